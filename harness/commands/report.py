from pathlib import Path
from typing import Annotated

import typer


def report(
    files: Annotated[
        list[str],
        typer.Argument(metavar="RESULTS...", help="Results or history files, folders from --out, or `published`."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets results.json, matrix.md and site/.")],
) -> None:
    """Merge results files, such as the shards of a run, and render them."""
    from ...reports import lookup, output, terminal
    from ...reports.text import listed, printable

    results, histories = lookup.gather(files)
    if results:
        output.write(results, out, histories)
        print(terminal.render(results, detail=False), end="\n\n")
    output.write_histories(histories, out)
    written = ["results.json", "matrix.md", "site/index.html"] if results else []
    print(printable(f"Wrote {listed([*written, *map(output.history_file, histories)], limit=5)} to {out}."))
