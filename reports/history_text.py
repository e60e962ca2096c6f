"""A history in words."""

from itertools import groupby

from msgspec.structs import replace

from .changes import sentences
from .compare import Change
from .history import Causes, History, Step, since
from .results import CONTROL
from .text import counted, listed, printable, section, wrapped

BY_DEPENDENCY = "a dependency's doing: it vanishes when both releases get the same day's dependencies"
UNCONFIRMED = "unconfirmed: a cold run with the same day's dependencies could not repeat it"


def explained(causes: Causes) -> list[Change]:
    """Every change. One that is not the framework's own says so."""
    others = ((causes.by_dependency, BY_DEPENDENCY), (causes.unconfirmed, UNCONFIRMED))
    return [*causes.changes, *(replace(c, details=(*c.details, why)) for changes, why in others for c in changes)]


def history_as_text(history: History) -> str:
    blocks = [
        *(section(_title(step), sentences(explained(step))) for step in history.steps),
        section("Since which release", _levers(history)),
        section("Could not be measured, in whole or part", _failed(history)),
        wrapped(printable(_summary(history))),
    ]
    return "\n\n".join(filter(None, blocks))


def since_lines(history: History) -> list[str]:
    """For a reader of the table. The last line says what the history covers."""
    return [*_levers(history), _summary(history)]


def _title(step: Step) -> str:
    doubt = f" and {counted(step.between, 'unmeasured release')} that may hold the change" if step.between else ""
    return f"{step.release} ({step.date}), after {step.previous}{doubt}"


def _levers(history: History) -> list[str]:
    """What each lever does now and since when, those that work first."""
    cells: dict[str, list[str]] = {}
    for cell, start in sorted(since(history).items(), key=lambda entry: entry[1].verdict != "redirected"):
        if not cell.endswith(f"/{CONTROL}") and start.verdict != "unsupported":
            words = f"{start.verdict} since {start.release}" + (" or earlier" if start.or_earlier else "")
            if (last := history.cells[cell].last) != history.last:
                words += f", and last measured in {last}"
            cells.setdefault(words, []).append(cell.partition("/")[2])
    return [f"{listed(names, limit=12)}: {words}" for words, names in cells.items()]


def _failed(history: History) -> list[str]:
    runs = groupby(history.tried, key=lambda release: release.problem)
    return [f"{listed(release.version for release in run)}: {problem}" for problem, run in runs if problem]


def _summary(history: History) -> str:
    part = f", shard {history.shard.index}/{history.shard.count}" if history.shard else ""
    changed = {step.release for step in history.steps}
    found = f"{counted(len(changed), 'release')} changed behaviour" if changed else "no change was found"
    outcome = found if history.cells else "nothing could be measured"
    scope = f" It covers only {listed(history.scope)}." if history.scope else ""
    caveat = "" if history.exhaustive else " Bisecting can miss a change that was later undone: --all measures each."
    return (
        f"{history.framework} {history.first} to {history.last}{part}: {outcome}. "
        f"Tried {len(history.tried):,} of {counted(history.releases, 'release')}.{scope}{caveat}"
    )
