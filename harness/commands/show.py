import gc
from pathlib import Path
from typing import Annotated

import typer


def show(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SELECTOR]...", help="A framework, framework/surface, a cell, or a glob on cell ids."),
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read this results file instead of the published table.")
    ] = None,
) -> None:
    """Answer from the published table, at once and offline. For one cell, show its evidence."""
    # Looking for garbage would take a seventh of so short a run.
    gc.freeze()
    gc.disable()
    from ...reports import lookup, terminal

    found = lookup.look_up(selectors or [], results)
    print(
        terminal.render(
            found, detail=bool(selectors), since=lambda name: [] if results else lookup.published_since(name)
        )
    )
