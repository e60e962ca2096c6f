"""What changed between two sets of results. Pure: `changes` puts it in words."""

from typing import get_args

from msgspec import Struct

from . import traffic
from .results import CONTROL, Cell, Replay, RequestGrade, Results, Verdict
from .text import listed

_BEST_FIRST: tuple[Verdict, ...] = ("redirected", "unsupported", "no-call", "unproven", "misrouted", "split", "leaked")
_CLIENTS = ("openai", "anthropic", "litellm")
"""The dependencies that most often cause a change, and so are named first."""


class Change(Struct, frozen=True, kw_only=True):
    id: str
    """A cell's id, or a replay's (`framework/surface`)."""
    old: str
    new: str
    """The verdict, or a replay's two grades. They are the same if only a detail changed."""
    details: tuple[str, ...]
    worse: bool


class NotCompared(Struct, frozen=True, kw_only=True):
    id: str
    reason: str


class NewHost(Struct, frozen=True, kw_only=True):
    """An outside host that a framework did not contact before, and to which nothing escapes."""

    framework: str
    host: str


class Moved(Struct, frozen=True, kw_only=True):
    """A version that changed: the framework's own if `package` is None. An absent package has no version."""

    framework: str
    package: str | None
    old: str | None
    new: str | None


class Comparison(Struct, frozen=True, kw_only=True):
    compared: int
    """How many cells and replays were measured on both sides."""
    changes: tuple[Change, ...]
    """Worst first."""
    not_compared: tuple[NotCompared, ...]
    new_hosts: tuple[NewHost, ...]
    moved: tuple[Moved, ...]

    @property
    def worse(self) -> bool:
        return any(change.worse for change in self.changes)

    @property
    def complete(self) -> bool:
        return self.compared > 0 and not self.not_compared


def compare(old: Results, new: Results, *, within_new: bool = False) -> Comparison:
    """With `within_new`, what only OLD holds is left out, as when a part of a run meets the published table."""
    before, after = _entries(old), _entries(new)
    changes: list[Change] = []
    skipped: list[NotCompared] = []
    cells: list[tuple[Cell, Cell]] = []
    ids = sorted(after if within_new else before.keys() | after.keys())
    for entry_id in ids:
        pair = before.get(entry_id), after.get(entry_id)
        match pair:
            case _ if reason := _obstacle(*pair):
                skipped.append(NotCompared(id=entry_id, reason=reason))
            case (Cell() as old_cell, Cell() as new_cell):
                cells.append((old_cell, new_cell))
                changes.extend(_cell_change(old_cell, new_cell))
            case (Replay() as old_replay, Replay() as new_replay):
                changes.extend(_replay_change(old_replay, new_replay))
            case _:
                raise ValueError(f"{entry_id} is the id of both a cell and a replay")
    return Comparison(
        compared=len(ids) - len(skipped),
        changes=tuple(sorted(changes, key=_urgency)),
        not_compared=tuple(skipped),
        new_hosts=_new_hosts(cells),
        moved=_moved(old, new),
    )


def _entries(results: Results) -> dict[str, Cell | Replay]:
    return {entry.id: entry for entry in (*results.cells, *results.replays)}


def _obstacle(old: Cell | Replay | None, new: Cell | Replay | None) -> str:
    reasons: list[str] = []
    for side, entry in (("old", old), ("new", new)):
        if entry is None:
            reasons.append(f"missing from the {side} results")
        elif entry.verdict == "broken" if isinstance(entry, Cell) else None in (entry.request, entry.result):
            reasons.append(f"broken in the {side} results" + (f" ({entry.reason})" if entry.reason else ""))
    return "; ".join(reasons)


def _cell_change(old: Cell, new: Cell) -> list[Change]:
    leaks_before, leaks_after = traffic.escaped(old), traffic.escaped(new)
    started = _more(leaks_after, leaks_before, "now")
    rerouted: list[str] = []
    if set(old.winner or ()) != set(new.winner or ()):
        rerouted.append(f"the winner was {listed(old.winner or ['none'])}, and is now {listed(new.winner or ['none'])}")
    before, after = traffic.model_paths(old), traffic.model_paths(new)
    gone, added = listed(p for p in before if p not in after), listed(p for p in after if p not in before)
    if before and added:
        rerouted.append(f"model calls {f'went to {gone}, and now' if gone else 'now also'} go to {added}")
    dropped = [f"model calls no longer go to {gone}"] if after and gone and not added else []
    details = [*started, *_more(leaks_before, leaks_after, "no longer"), *rerouted, *dropped]
    if old.verdict == new.verdict and not details:
        return []
    if old.verdict != new.verdict and new.reason:
        details.append(new.reason)
    step = _BEST_FIRST.index(new.verdict) - _BEST_FIRST.index(old.verdict)
    # A gateway may serve only the old path, or the other variable's URL: a call that moves is worse until shown a fix.
    worse = step > 0 or bool(started) or (step == 0 and bool(rerouted))
    if new.lever == CONTROL and old.verdict == "unsupported":
        worse = False
    return [Change(id=new.id, old=old.verdict, new=new.verdict, details=tuple(details), worse=worse)]


def _more(these: dict[str, list[str]], those: dict[str, list[str]], adverb: str) -> list[str]:
    extra = {host: [thing for thing in things if thing not in those.get(host, ())] for host, things in these.items()}
    return [traffic.goes(things, host, adverb) for host, things in extra.items() if things]


def _replay_change(old: Replay, new: Replay) -> list[Change]:
    if (old.request, old.result) == (new.request, new.result):
        return []
    grades = get_args(RequestGrade)
    worse = grades.index(new.request) > grades.index(old.request) or (old.result, new.result) == ("stable", "differs")
    known = set(old.differences)
    appeared = [path for path in new.differences if path not in known]
    return [
        Change(
            id=new.id,
            old=f"request {old.request}, result {old.result}",
            new=f"request {new.request}, result {new.result}",
            details=(f"now differs at {listed(appeared, limit=5)}",) if appeared else (),
            worse=worse,
        )
    ]


def _urgency(change: Change) -> tuple[bool, int, bool, str]:
    finding = change.new in _BEST_FIRST and not change.id.endswith(f"/{CONTROL}")
    severity = _BEST_FIRST.index(change.new) if finding else -1
    if change.old == change.new:
        # An old leak that changed a little must not bury a new one.
        severity = min(severity, _BEST_FIRST.index("misrouted"))
    return not change.worse, -severity, change.old == change.new, change.id


def _new_hosts(cells: list[tuple[Cell, Cell]]) -> tuple[NewHost, ...]:
    known = {(old.framework, traffic.place(request)) for old, _ in cells for request in old.requests}
    seen = {(new.framework, traffic.place(request)) for _, new in cells for request in traffic.harmless(new)}
    leaky = {(new.framework, traffic.place(r)) for _, new in cells for r in new.requests if traffic.escapes(r)}
    return tuple(NewHost(framework=name, host=host) for name, host in sorted(seen - known - leaky))


def _moved(old: Results, new: Results) -> tuple[Moved, ...]:
    moved: list[Moved] = []
    for name in sorted(old.frameworks.keys() & new.frameworks.keys()):
        before, after = old.frameworks[name], new.frameworks[name]
        packages, own = before.packages.keys() | after.packages.keys(), after.probe and after.probe.package
        moved.append(Moved(framework=name, package=None, old=before.version, new=after.version))
        moved.extend(
            Moved(framework=name, package=package, old=before.packages.get(package), new=after.packages.get(package))
            for package in sorted(packages - {own}, key=lambda package: (package not in _CLIENTS, package))
        )
    return tuple(entry for entry in moved if entry.old != entry.new)
