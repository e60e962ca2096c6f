import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import BadInput, NotMeasured


def check(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Your program, in any language.")
    ] = None,
    gateway: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Gate: run once, and pass only if every call goes here.")
    ] = None,
    var: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Also try a variable of your own.")] = None,
    drive: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="A shell command that calls your server once it is ready.")
    ] = None,
    ready: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="PORT", help="Where your server listens.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="HOST:PORT", help="Relay to a real service, such as a database.")
    ] = None,
    ignore_exit: Annotated[bool, typer.Option("--ignore-exit", help="Accept a command that fails.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Any outside traffic is an escape.")] = False,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The program's name in a report that others share.")
    ] = "command",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets results.json, matrix.md and site/.")] = Path(
        "build/check"
    ),
    fence: Annotated[Literal["auto", "namespace", "portable"], typer.Option(help="auto is the strongest.")] = "auto",
    timeout: Annotated[int, typer.Option(min=1, max=86400, metavar="SECONDS", help="For each run.")] = 600,
) -> None:
    """Find out where your own program's model calls go and what to set, or gate it on a gateway."""
    if sys.platform == "win32":
        raise NotMeasured("There is no fence for this system, so nothing was run. On Windows, use WSL 2.")
    import asyncio

    from ...reports import terminal
    from ...reports.text import printable
    from ..checking import addresses, modes, report, variables
    from ..checking.program import Program
    from ..endpoints import parse_endpoint

    if gateway and var:
        raise BadInput("--gateway runs with the environment as it is, so --var has no effect. Give one of them.")
    parsed = [addresses.parse_gateway(url) for url in gateway or []]
    gateways, keys = [each for each, _ in parsed], [key for _, key in parsed]
    program = Program(
        name=name,
        command=command or [],
        seconds=timeout,
        drive=drive,
        ready=ready,
        allowed=frozenset(addresses.relayed(map(parse_endpoint, allow or []), gateways, os.environ)),
        ignore_exit=ignore_exit,
        strict=strict,
    )
    own = variables.own(var or [])
    report.prepare(out, name)
    cells, answer = asyncio.run(
        modes.gate(program, fence, gateways, keys) if gateways else modes.find_out(program, fence, own)
    )
    results = report.results_of(name, cells)
    print(terminal.render(results, detail=True), end="\n\n")
    try:
        report.add(results, out, name)
        print(f"Wrote results.json, matrix.md and site/index.html to {printable(str(out))}.", end="\n\n")
    finally:
        print(answer.text)
    raise typer.Exit(answer.status)
