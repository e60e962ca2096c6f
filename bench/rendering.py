"""How fast the commands that only read results start, and whether rendering grows linearly."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import venv
from collections.abc import Iterator
from pathlib import Path

from baseprobe.harness.errors import Exit
from baseprobe.reports import markdown, site, store, terminal
from baseprobe.reports.results import Results
from msgspec.structs import replace

COPIES = 10


def rows() -> Iterator[tuple[str, str, str]]:
    published = store.published()
    yield from _starts(published)
    once, tenfold = (_rendering(_copies(published, count)) for count in (1, COPIES))
    yield f"Rendering {len(published.cells):,} cells (JSON, terminal, Markdown, site)", f"{once:.2f} s of CPU", ""
    yield f"Rendering {COPIES} times as many", f"{tenfold / once:.1f} times as long", f"about {COPIES}"


def _starts(published: Results) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        # An empty environment, since this one's .pth files would make the yardstick longer.
        venv.create(folder, symlinks=True)
        file = Path(folder, "results.json")
        file.write_bytes(store.encode(published))
        # An installed program has its bytecode after its first run.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}

        def seconds(*command: str) -> float:
            def run() -> None:
                ended = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=False)
                if ended.returncode != Exit.NOT_MEASURED:  # A published cell that is broken still times `diff`.
                    ended.check_returncode()

            return min(timeit.repeat(run, number=1, repeat=12))

        bare = seconds(f"{folder}/bin/python", "-c", "pass")
        for name, *arguments in (["--help"], ["show"], ["diff", "published", str(file)]):
            taken = seconds(sys.executable, "-m", "baseprobe.harness", name, *arguments)
            yield f"`{name}`, against `python -c pass`", f"{taken / bare:.1f} times ({taken:.3f} s)", "under 15"


def _copies(results: Results, count: int) -> Results:
    prefixes = [f"copy{number}-" for number in range(count)]
    return replace(
        results,
        frameworks={prefix + name: info for prefix in prefixes for name, info in results.frameworks.items()},
        cells=tuple(replace(cell, id=prefix + cell.id) for prefix in prefixes for cell in results.cells),
        replays=tuple(replace(replay, id=prefix + replay.id) for prefix in prefixes for replay in results.replays),
    )


def _rendering(results: Results) -> float:
    def render() -> None:
        store.encode(results)
        terminal.render(results, detail=False)
        markdown.matrix(results)
        site.pages(results, {})

    return min(timeit.repeat(render, timer=time.process_time, number=1, repeat=3))
