"""Whether rendering grows linearly: the published matrix against ten copies of it."""

import time

from baseprobe.reports import markdown, site, store, terminal
from baseprobe.reports.results import Results
from msgspec.structs import replace

COPIES = 10
REPEATS = 3


def rows() -> list[tuple[str, str]]:
    published = store.published()
    if not published.cells:
        return [("rendering", "not measured: nothing is published")]
    small, large = _copies(published, 1), _copies(published, COPIES)
    once, tenfold = (min(_seconds(results) for _ in range(REPEATS)) for results in (small, large))
    return [
        (f"render {len(small.cells):,} cells (JSON, terminal, Markdown, site)", f"{once:.2f} s"),
        (f"render {len(large.cells):,} cells", f"{tenfold:.2f} s"),
        (f"rendering, {COPIES}x the cells over 1x", f"{tenfold / once:.1f}x"),
    ]


def _copies(results: Results, count: int) -> Results:
    prefixes = [f"copy{number}-" for number in range(count)]
    return replace(
        results,
        frameworks={prefix + name: info for prefix in prefixes for name, info in results.frameworks.items()},
        cells=tuple(replace(cell, id=prefix + cell.id) for prefix in prefixes for cell in results.cells),
        replays=tuple(replace(replay, id=prefix + replay.id) for prefix in prefixes for replay in results.replays),
    )


def _seconds(results: Results) -> float:
    start = time.process_time()
    store.encode(results)
    terminal.render(results, detail=False)
    markdown.matrix(results)
    site.pages(results, {})
    return time.process_time() - start


if __name__ == "__main__":
    for label, value in rows():
        print(f"{label}: {value}")
