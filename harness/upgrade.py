"""What changes from one release of a framework to another, and whether the framework is the cause."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from ..reports import selectors
from ..reports.compare import Change, Comparison, compare
from ..reports.history import Causes
from ..reports.history_text import explained
from ..reports.results import CONTROL, Results
from ..reports.store import selected
from .choosing import choose
from .environments import InstallFailed, Wanted, day_of
from .environments.releases import list_releases
from .errors import BadInput
from .measure import Options, measure_each
from .plan import REPLAY, ids
from .probes import Probe
from .progress import Progress

Measure = Callable[[Sequence[Wanted], Options], Sequence[Results]]


@dataclass(frozen=True)
class Subject:
    """One framework, and how to measure its releases."""

    probe: Probe
    scope: tuple[str, ...]
    """Globs on cell ids. Empty: all cells."""
    python: str | None
    options: Options

    def release(self, version: str, as_of: datetime | None = None) -> Wanted:
        return Wanted(self.probe, version, as_of, self.python)


def subject(name: str, globs: Sequence[str], folders: Sequence[Path], python: str | None, options: Options) -> Subject:
    probe, *_ = (wanted.probe for wanted in choose([name], folders, python, None, None).wanted)
    if probe.name != name.strip().lower():
        raise BadInput(f"Name one framework, such as {probe.name}. Its releases follow, and --only takes globs.")
    selection = selectors.parse(globs, [probe.name])
    selection.require_matches(ids(probe))
    scope = tuple(sorted(set(selection.globs))) if selection.narrowed else ()
    return Subject(probe, scope, python, replace(options, matches=selection.matches))


def upgrade(subject: Subject, old: str, new: str | None, progress: Progress | None = None) -> Comparison:
    def measure(wanted: Sequence[Wanted], options: Options) -> list[Results]:
        return measure_each(wanted, options, progress)

    versions = old, new or list_releases(subject.probe)[-1].version
    days: list[datetime] = []
    # An unknown release is refused here, before anything is installed. Any other failure becomes broken cells.
    for version in versions:
        with suppress(InstallFailed):
            days.append(day_of(subject.probe, version, subject.python))
    before, after = measure([subject.release(version) for version in versions], subject.options)
    comparison = compare_releases(before, after)
    if not comparison.changes:
        return comparison
    pair = [subject.release(version, max(days, default=None)) for version in versions]
    causes = confirm(comparison.changes, (before, after), pair, subject.options, measure)
    told = {change.id: change for change in explained(causes)}
    return msgspec.structs.replace(comparison, changes=tuple(told[change.id] for change in comparison.changes))


def compare_releases(old: Results, new: Results) -> Comparison:
    """A surface that one release lacks has no replay there, and that is no failure to compare."""
    lacking = {
        f"{cell.framework}/{cell.surface}/{REPLAY}"
        for cell in (*old.cells, *new.cells)
        if cell.lever == CONTROL and cell.verdict == "unsupported"
    }
    return compare(*(selected(side, lambda cell_id: cell_id not in lacking) for side in (old, new)))


def confirm(
    changes: Sequence[Change], first: Sequence[Results], pair: Sequence[Wanted], options: Options, measure: Measure
) -> Causes:
    """Measures what changed again, cold, in a pair of releases that has the dependencies of one day."""
    changed = {change.id for change in changes}

    def matches(cell_id: str) -> bool:
        return cell_id.removesuffix(f"/{REPLAY}") in changed

    second = measure(pair, replace(options, cold=True, matches=matches))
    again = {change.id: _gist(change) for change in compare(*second).changes}
    repeated = {change.id for change in changes if again.get(change.id) == _gist(change)}
    vanished = measured_ids(second[0]) & measured_ids(second[1]) - again.keys()
    for earlier, later in zip(first, second, strict=True):
        # With the same packages and another result, the cell is unsteady, and no dependency is to blame.
        if not (rerun := compare(earlier, later, within_new=True)).moved:
            vanished -= {change.id for change in rerun.changes}
    return Causes(
        changes=tuple(change for change in changes if change.id in repeated),
        by_dependency=tuple(change for change in changes if change.id in vanished),
        unconfirmed=tuple(change for change in changes if change.id not in repeated | vanished),
    )


def measured_ids(results: Results) -> set[str]:
    cells = {cell.id for cell in results.cells if cell.verdict != "broken"}
    return cells | {replay.id for replay in results.replays if replay.request and replay.result}


def _gist(change: Change) -> tuple[str, ...]:
    """Beside a new verdict, the details quote an error, whose words may be a dependency's."""
    return (change.old, change.new, *(change.details if change.old == change.new else ()))
