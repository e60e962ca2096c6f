import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import Exit
from ._options import Fence, Jobs, Probes, Python, Timeout


def run(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SELECTOR]...", help="A framework, NAME==VERSION, or a glob such as '*/stream/*'."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets results.json, matrix.md and site/.")] = Path(
        "build/probe"
    ),
    cold: Annotated[
        bool, typer.Option("--cold", help="One new process for each cell: slow, and the reference.")
    ] = False,
    jobs: Jobs = None,
    fence: Fence = "auto",
    probes: Probes = None,
    python: Python = None,
    venv: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Measure what this environment or Node project has installed.")
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Measure one of N parts, for `report`.")] = None,
    timeout: Timeout = 120,
) -> None:
    """Measure frameworks and print the matrix."""
    from msgspec.structs import replace

    from ...reports import changes, output, store, terminal
    from ...reports.compare import compare
    from ..choosing import choose
    from ..measure import Options, measure
    from ..progress import showing_progress

    choice = choose(selectors or [], probes or [], python, venv, shard)
    output.prepare(out)
    if choice.needs_node:
        print(f"Node is not installed, so these are left out: {', '.join(choice.needs_node)}.", file=sys.stderr)
    options = Options(matches=choice.selection.matches, cold=cold, jobs=jobs, fence=fence, seconds=timeout)
    with showing_progress() as progress:
        results = replace(measure(choice.wanted, options, progress), shard=choice.shard)
    output.write(results, out)
    print(terminal.render(results, detail=bool(selectors)))
    print(f"\nWrote results.json, matrix.md and site/index.html to {out}.")
    print(changes.agreement(compare(store.published(results.frameworks), results, within_new=True)))
    raise typer.Exit(Exit.NOT_MEASURED if any(cell.verdict == "broken" for cell in results.cells) else Exit.OK)
