"""The options that `record` and `replay` share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import NotMeasured

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Where the new run goes. Default: .baseprobe/runs/.")]
Upstream = Annotated[
    str | None, typer.Option(metavar="URL", help="Point the base-URL variables at the recorder, and forward to URL.")
]
Gateways = Annotated[list[str] | None, typer.Option("--gateway", metavar="URL", help="Also open TLS to this host.")]


def require_posix() -> None:
    if sys.platform == "win32":
        raise NotMeasured("Programs are recorded and replayed on Linux and macOS only. On Windows, use WSL 2.")
