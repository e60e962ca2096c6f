"""The options that the commands which measure share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Framework = Annotated[str, typer.Argument(metavar="FRAMEWORK", help="A probe's name.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Measure only these cells, such as '*/chat/*'. Repeatable.")
]
Jobs = Annotated[int | None, typer.Option(min=1, max=256, metavar="N", help="Cores to keep busy. Default: all.")]
Fence = Annotated[Literal["auto", "namespace", "portable"], typer.Option(help="auto is the strongest.")]
Probes = Annotated[list[Path] | None, typer.Option(metavar="DIR", help="Adds probes, or overrides by name.")]
Python = Annotated[str | None, typer.Option(metavar="VERSION_OR_PATH", help="The Python to measure on.")]
Timeout = Annotated[int, typer.Option(min=1, max=86400, metavar="SECONDS", help="For an import, and a call.")]
