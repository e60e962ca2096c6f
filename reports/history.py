"""The history model: the releases at which a framework's behaviour changed."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from . import store
from .compare import Change
from .errors import BadResults
from .results import SCHEMA, Shard, Verdict
from .text import printable, shortened

PUBLISHED = store.PUBLISHED / "history"


class Release(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A release that was tried."""

    version: str
    date: str
    """Of its upload, as YYYY-MM-DD in UTC."""
    problem: str | None = None
    """Why some of its cells, or all, could not be measured."""


class Causes(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Changes, sorted by a second, cold run in which both releases had the dependencies of one day."""

    changes: tuple[Change, ...] = ()
    """The framework's own: they stayed."""
    by_dependency: tuple[Change, ...] = ()
    """They vanished."""
    unconfirmed: tuple[Change, ...] = ()
    """That run could not measure them, or did not find the same change."""

    @property
    def every_change(self) -> tuple[Change, ...]:
        return (*self.changes, *self.by_dependency, *self.unconfirmed)


class Step(Causes, frozen=True, omit_defaults=True, kw_only=True):
    """A release that behaves unlike the one before it."""

    release: str
    date: str
    previous: str
    """The last release seen with the old behaviour."""
    between: int = 0
    """How many releases lie between the two, unmeasured. The change may be in any of them."""


class Span(Struct, frozen=True, kw_only=True):
    """The oldest and newest releases in which a cell was measured, and its verdict in the newest."""

    first: str
    last: str
    verdict: Verdict


class History(Struct, frozen=True, omit_defaults=True, kw_only=True):
    schema: int
    shard: Shard | None = None
    framework: str
    first: str
    last: str
    releases: int
    """How many there are from `first` to `last`."""
    exhaustive: bool
    """False: bisected, which can miss a change that was later undone."""
    scope: tuple[str, ...]
    """The globs that chose the cells. Empty: all of them."""
    steps: tuple[Step, ...]
    """Oldest first."""
    cells: dict[str, Span]
    tried: tuple[Release, ...]
    """Oldest first."""


class _Header(Struct):
    schema: int


class Since(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    release: str
    or_earlier: bool
    """True if the releases just before this one were not measured."""


def since(history: History) -> dict[str, Since]:
    """For each cell, its newest verdict and the release since which it has had it."""
    found = {cell: Since(verdict=s.verdict, release=s.first, or_earlier=True) for cell, s in history.cells.items()}
    for step in history.steps:
        for change in step.every_change:
            if change.id in found and change.old != change.new:
                found[change.id] = replace(found[change.id], release=step.release, or_earlier=step.between > 0)
    return found


def is_history(data: bytes) -> bool:
    """Tells a history file from a results file."""
    try:
        return "steps" in msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def load_history(path: Path) -> History:
    return decode_history(store.read(path), str(path))


def decode_history(data: bytes, name: str) -> History:
    name = printable(name)
    try:
        # First, since a later schema may have another shape.
        if (schema := msgspec.json.decode(data, type=_Header).schema) > SCHEMA:
            raise BadResults(f"{name} has schema {schema}, and this baseprobe reads {SCHEMA}. Upgrade baseprobe.")
        history = msgspec.json.decode(data, type=History)
        _validate(history)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        cause = shortened(printable(str(error)), 200)
        raise BadResults(f"{name} is not a history: {cause}. Give one from `baseprobe history`.") from None
    return history


def _validate(history: History) -> None:
    if (shard := history.shard) and not 1 <= shard.index <= shard.count <= store.MAX_SHARDS:
        raise ValueError(f"there is no shard {shard.index}/{shard.count}")
    for entry in (*history.cells, *(change.id for step in history.steps for change in step.every_change)):
        if not (store.CELL_ID.fullmatch(entry) or store.REPLAY_ID.fullmatch(entry)):
            raise ValueError(f'"{shortened(entry, 80)}" is not the id of a cell or a replay')


def encode_history(history: History) -> bytes:
    return msgspec.json.format(msgspec.json.encode(history, order="deterministic"), indent=1) + b"\n"


def published_history(name: str) -> History | None:
    path = PUBLISHED / f"{name}.json"
    return load_history(path) if path in PUBLISHED.glob("*.json") else None


def merge_histories(parts: Iterable[History]) -> dict[str, History]:
    """Each framework's whole history. Its shards must all be there."""
    grouped: dict[str, list[History]] = {}
    for part in parts:
        grouped.setdefault(part.framework, []).append(part)
    return {name: _whole(grouped[name]) for name in sorted(grouped)}


def _whole(parts: list[History]) -> History:
    store.require_every_shard([part.shard for part in parts if part.shard])
    by_shard = {part.shard.index if part.shard else 0: part for part in parts}
    if any(part not in by_shard.values() for part in parts) or (0 in by_shard and len(by_shard) > 1):
        raise _conflict(parts[0], "they are different histories")
    ordered = [by_shard[index] for index in sorted(by_shard)]
    cells: dict[str, Span] = {}
    tried: dict[str, Release] = {}
    for part in ordered:
        for cell, span in part.cells.items():
            cells[cell] = replace(span, first=cells.get(cell, span).first)
        for release in part.tried:
            if tried.setdefault(release.version, release) != release:
                raise _conflict(part, f"they disagree on {release.version}")
    steps = tuple(step for part in ordered for step in part.steps)
    return replace(ordered[0], shard=None, steps=steps, cells=dict(sorted(cells.items())), tried=tuple(tried.values()))


def _conflict(part: History, how: str) -> BadResults:
    return BadResults(printable(f"The parts for {part.framework} conflict: {how}. Leave one out, or measure again."))
