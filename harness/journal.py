"""Measuring many releases one by one: each result is kept until the job is done, and no environment is."""

import shutil
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from ..reports import store
from ..reports.errors import BadResults
from ..reports.results import Results
from .environments import InstallFailed, Wanted, discard, prepare
from .environments.cache import cache_folder, digest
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
        key = digest(probe.manifest, probe.script.read_bytes(), wanted.version, wanted.as_of, asked, options.cold)
        path = self._folder / f"{key}.json"
        with suppress(BadResults):
            return store.load(path)
        results = self._measured(wanted, options)
        store.write_atomically(path, store.encode(results))
        return results

    def _measured(self, wanted: Wanted, options: Options) -> Results:
        environment = None
        try:
            environment = prepare(wanted)
        except InstallFailed as failure:
            if failure.passing:
                raise NotMeasured(f"Stopped at {wanted.version}: {failure}. Run it again to resume.") from None
        results = measure([wanted], options, self._progress)
        if environment:
            discard(environment)
        if sum(path.lstat().st_size for path in self._scratch.rglob("*")) > MAX_DOWNLOAD_BYTES:
            shutil.rmtree(self._scratch)
        return results


@contextmanager
def open_journal(job: object, progress: Progress | None) -> Generator[Journal]:
    """The same job finds what an interrupted one measured."""
    journals = cache_folder("histories")
    for left in journals.glob("*/scratch"):
        with suppress(Timeout), _lock(left.parent).acquire(blocking=False):
            shutil.rmtree(left, ignore_errors=True)
    folder = journals / digest(job)
    with _lock(folder):
        try:
            yield Journal(folder, progress)
        finally:
            shutil.rmtree(folder / "scratch", ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)


def _lock(folder: Path) -> FileLock:
    return FileLock(cache_folder("locks") / folder.name)
