"""A report that several programs share, each under its own name."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path

from ...reports import output, store
from ...reports.results import SCHEMA, Cell, Framework, Results
from ...reports.text import printable
from ..errors import BadInput


def prepare(out: Path, name: str) -> None:
    """Fails now, rather than after the runs, if the report could not be written."""
    output.prepare(out)
    _others(out, name)


def results_of(name: str, cells: Iterable[Cell]) -> Results:
    program = Framework(version="", runtime="", packages={})
    return store.merge([Results(schema=SCHEMA, frameworks={name: program}, cells=tuple(cells), replays=())])


def add(results: Results, out: Path, name: str) -> None:
    """Replaces this name's cells, and keeps every other's, even if they are being checked at the same time."""
    output.prepare(out)  # The program may have removed its build folder.
    folder = os.open(out, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        output.write(store.merge([*_others(out, name), results]), out)
    finally:
        os.close(folder)


def _others(out: Path, name: str) -> list[Results]:
    path = out / "results.json"
    if not path.is_file() or not path.stat().st_size:
        return []
    earlier = store.load(path)
    if earlier.shard or (name in earlier.frameworks and earlier.frameworks[name].probe):
        raise BadInput(
            f"{printable(str(path))} holds results of `baseprobe run` that would be lost. Give another --out."
        )
    return [store.selected(earlier, lambda entry: entry.partition("/")[0] != name)]
