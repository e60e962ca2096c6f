from typing import Annotated

import typer

from ..errors import BadInput
from ._reruns import Gateways, Out, Upstream, require_posix


def record(
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The program to run.")] = None,
    out: Out = None,
    upstream: Upstream = None,
    gateways: Gateways = None,
) -> None:
    """Run a program for real and keep its model calls.

    Exits 3 if nothing was captured, an upstream failed or the file could not be written.
    """
    require_posix()
    from ..reruns import capture
    from ..reruns.interception import Route
    from ..reruns.program import Program

    if not command:
        raise BadInput("There is no command to record. Give it after `--`, as in `baseprobe record -- python app.py`.")
    captured = capture.record(Program(command), Route.parse(gateways or [], upstream), out)
    capture.tell(captured)
    raise typer.Exit(captured.status)
