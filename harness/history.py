"""Finding the releases at which a framework's behaviour changed."""

from collections.abc import Callable
from datetime import UTC
from functools import cache

from msgspec.structs import asdict
from packaging.version import InvalidVersion, Version

from ..reports import history as model
from ..reports.compare import Change
from ..reports.results import SCHEMA, Results, Shard
from . import bisection
from .environments import Wanted
from .environments.building import DAY
from .environments.cache import digest
from .environments.releases import Release, list_releases
from .errors import BadInput
from .journal import Journal, open_journal
from .progress import Progress
from .upgrade import Subject, compare_releases, confirm, measured_ids


def history(
    subject: Subject,
    first: str,
    last: str | None,
    *,
    exhaustive: bool = False,
    shard: tuple[int, int] | None = None,
    progress: Progress | None = None,
) -> model.History:
    releases = _between(subject.probe.name, list_releases(subject.probe), first, last)
    plan = digest(subject.probe.name, [release.version for release in releases], subject.scope, exhaustive)
    index, count = shard or (1, 1)
    # Neighbouring shards share a release, so that every step from one to the next is in some shard.
    start, end = ((len(releases) - 1) * edge // count for edge in (index - 1, index))
    # Not by the plan, so that a release that comes out in the meantime loses no work.
    with open_journal((subject.probe.name, releases[0].version, subject.scope, shard), progress) as journal:
        search = _Search(subject, releases, journal)
        search.cover(start, end, exhaustive=exhaustive)
        steps = search.steps(start)
    own = {releases[at]: results for at, results in sorted(search.results.items()) if at >= start}
    return model.History(
        schema=SCHEMA,
        shard=Shard(index=index, count=count, plan=plan) if shard else None,
        framework=subject.probe.name,
        first=releases[0].version,
        last=releases[-1].version,
        releases=len(releases),
        exhaustive=exhaustive,
        scope=subject.scope,
        steps=steps,
        cells=_spans(own),
        tried=tuple(model.Release(version=r.version, date=_date(r), problem=_problem(own[r])) for r in own),
    )


class _Search:
    """Releases are known by their positions."""

    def __init__(self, subject: Subject, releases: list[Release], journal: Journal) -> None:
        self._subject, self._releases, self._journal = subject, releases, journal
        self.results: dict[int, Results] = {}
        self._measured: dict[int, set[str]] = {}
        self._differing: Callable[[int, int], dict[str, Change]] = cache(self._compare)

    def cover(self, start: int, end: int, *, exhaustive: bool) -> None:
        for position in range(start, end + 1) if exhaustive else ():
            self._measure(position)
        while (position := bisection.next_release(start, end, self._measured, self._differing)) is not None:
            self._measure(position)
        # A cell that is broken where a shard starts may have changed since an earlier shard last saw it.
        for cell in sorted(set[str]().union(*self._measured.values()) - self._measured[start]):
            self._look_back(cell, start, exhaustive=exhaustive)

    def steps(self, start: int) -> tuple[model.Step, ...]:
        found: dict[tuple[int, int], set[str]] = {}
        for old, new, cell in bisection.changes(self._measured, self._differing):
            if new > start:
                found.setdefault((new, old), set()).add(cell)
        return tuple(self._step(old, new, cells) for (new, old), cells in sorted(found.items()))

    def _look_back(self, cell: str, start: int, *, exhaustive: bool) -> None:
        """Finds the last release before `start` in which the cell can be measured."""
        for position in reversed(range(start)) if exhaustive else ():
            self._measure(position)
            if cell in self._measured[position]:
                return
        while True:
            seen = {position: cells & {cell} for position, cells in self._measured.items() if position <= start}
            if (position := bisection.next_release(0, start, seen, lambda _old, _new: ())) is None:
                return
            self._measure(position)

    def _measure(self, position: int) -> None:
        [self.results[position]] = self._journal.measure([self._wanted(position, position)], self._subject.options)
        self._measured[position] = measured_ids(self.results[position])

    def _compare(self, old: int, new: int) -> dict[str, Change]:
        return {change.id: change for change in compare_releases(self.results[old], self.results[new]).changes}

    def _step(self, old: int, new: int, cells: set[str]) -> model.Step:
        changes = [change for cell, change in self._differing(old, new).items() if cell in cells]
        # A fix to an old line can be younger than the release that follows it.
        newer = max(old, new, key=lambda position: self._releases[position].uploaded)
        pair, first = [self._wanted(old, newer), self._wanted(new, newer)], [self.results[old], self.results[new]]
        return model.Step(
            release=self._releases[new].version,
            date=_date(self._releases[new]),
            previous=self._releases[old].version,
            between=new - old - 1,
            **asdict(confirm(changes, first, pair, self._subject.options, self._journal.measure)),
        )

    def _wanted(self, position: int, day: int) -> Wanted:
        return self._subject.release(self._releases[position].version, self._releases[day].uploaded + DAY)


def _between(name: str, releases: list[Release], first: str, last: str | None) -> list[Release]:
    start, end = _position(name, releases, first), _position(name, releases, last or releases[-1].version)
    if start > end:
        raise BadInput(f"{first} comes after {last}. Swap --from and --to.")
    return releases[start : end + 1]


def _position(name: str, releases: list[Release], text: str) -> int:
    try:
        version = Version(text)
    except InvalidVersion:
        raise BadInput(f"{text[:100]!r} is not a version. Write one such as {releases[-1].version}.") from None
    position = sum(Version(release.version) < version for release in releases)
    if position < len(releases) and Version(releases[position].version) == version:
        return position
    nearest = " or ".join(release.version for release in releases[max(position - 1, 0) : position + 1])
    raise BadInput(f"{name} has no release {version}, leaving aside yanked ones and pre-releases. Try {nearest}.")


def _spans(results: dict[Release, Results]) -> dict[str, model.Span]:
    spans: dict[str, model.Span] = {}
    for release, measured in results.items():
        for cell in (cell for cell in measured.cells if cell.verdict != "broken"):
            first = spans[cell.id].first if cell.id in spans else release.version
            spans[cell.id] = model.Span(first=first, last=release.version, verdict=cell.verdict)
    return dict(sorted(spans.items()))


def _problem(results: Results) -> str | None:
    reasons = [cell.reason for cell in results.cells if cell.verdict == "broken"]
    return next(filter(None, [*reasons, *(replay.reason for replay in results.replays if not replay.request)]), None)


def _date(release: Release) -> str:
    return release.uploaded.astimezone(UTC).date().isoformat()
