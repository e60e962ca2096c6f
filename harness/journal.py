"""Measuring many releases one by one: each result is kept until the job is done, and no environment is."""

import os
import shutil
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from ..reports import store
from ..reports.errors import BadResults
from ..reports.results import Results
from .environments import Wanted
from .environments.cache import cache_folder, digest, lock
from .environments.model import PASSING
from .errors import NotMeasured
from .measure import Options, measure
from .plan import ids
from .progress import Progress

MAX_DOWNLOAD_BYTES = 2 << 30


class Journal:
    def __init__(self, folder: Path, progress: Progress | None) -> None:
        self._folder, self._scratch, self._progress = folder, folder / "scratch", progress

    def measure(self, wanted: Sequence[Wanted], options: Options) -> list[Results]:
        return [self._recalled(replace(one, scratch=self._scratch), options) for one in wanted]

    def _recalled(self, wanted: Wanted, options: Options) -> Results:
        probe = wanted.probe.for_release(str(wanted.version))
        asked = [cell_id for cell_id in ids(probe) if options.matches(cell_id)]
        code = probe.manifest, probe.script.read_bytes()
        key = digest(code, wanted.version, wanted.as_of, wanted.python, asked, options.cold, options.seconds)
        path = self._folder / f"{key}.json"
        with suppress(BadResults):
            return store.load(path)
        results = measure([wanted], options, self._progress)
        for reason in (cell.reason or "" for cell in results.cells if cell.verdict == "broken"):
            if reason.endswith(PASSING):
                raise NotMeasured(f"Stopped at {wanted.version}, as {reason}. Run it again to resume.")
        store.write_atomically(path, store.encode(results))
        self._free_space()
        return results

    def _free_space(self) -> None:
        """Downloads and bytecode stay while they are small, since neighbouring releases share most of them."""
        shutil.rmtree(self._scratch / "environments", ignore_errors=True)
        files = (f"{folder}/{name}" for folder, _, names in os.walk(self._scratch) for name in names)
        if sum(os.lstat(file).st_size for file in files) > MAX_DOWNLOAD_BYTES:
            shutil.rmtree(self._scratch)


@contextmanager
def open_journal(job: object, progress: Progress | None) -> Generator[Journal]:
    """The same job finds what an interrupted one measured."""
    journals = cache_folder("histories")
    for left in journals.glob("*/scratch"):
        with suppress(Timeout), lock(left.parent).acquire(blocking=False):
            shutil.rmtree(left, ignore_errors=True)
    folder = journals / digest(job)
    with lock(folder):
        try:
            yield Journal(folder, progress)
        finally:
            shutil.rmtree(folder / "scratch", ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)
