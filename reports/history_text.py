"""A history in words."""

from itertools import groupby

from msgspec.structs import replace

from .changes import sentences
from .compare import Change
from .history import Causes, History, Step, since
from .text import counted, listed, printable, wrapped

BY_DEPENDENCY = "a dependency's doing: it vanishes when both releases get the same day's dependencies"
UNCONFIRMED = "unconfirmed: a cold run with the same day's dependencies could not repeat it"


def explained(causes: Causes) -> list[Change]:
    """Every change. One that is not the framework's own says so."""
    others = ((causes.by_dependency, BY_DEPENDENCY), (causes.unconfirmed, UNCONFIRMED))
    return [*causes.changes, *(replace(c, details=(*c.details, why)) for changes, why in others for c in changes)]


def history_as_text(history: History) -> str:
    sections = [(_title(step), sentences(explained(step))) for step in history.steps]
    sections += [("Redirected since", _working(history)), ("Could not be measured, in whole or part", _failed(history))]
    blocks = [
        "\n".join([printable(title), *(wrapped(printable(line), "  ", "      ") for line in lines)])
        for title, lines in sections
        if lines
    ]
    return "\n\n".join([*blocks, wrapped(printable(_summary(history)))])


def _title(step: Step) -> str:
    doubt = f", or one of {counted(step.between, 'release')} between that could not be measured" if step.between else ""
    return f"{step.release} ({step.date}), after {step.previous}{doubt}"


def _working(history: History) -> list[str]:
    cells: dict[str, list[str]] = {}
    for cell, start in since(history).items():
        if start.verdict == "redirected":
            when = start.release + (" or earlier" if start.or_earlier else "")
            if (last := history.cells[cell].last) != history.last:
                when += f" (last measured in {last})"
            cells.setdefault(when, []).append(cell.partition("/")[2])
    return [f"{when}: {listed(names, limit=12)}" for when, names in cells.items()]


def _failed(history: History) -> list[str]:
    runs = groupby(history.tried, key=lambda release: release.problem)
    return [f"{listed(release.version for release in run)}: {problem}" for problem, run in runs if problem]


def _summary(history: History) -> str:
    part = f", shard {history.shard.index}/{history.shard.count}" if history.shard else ""
    found = counted(len({step.release for step in history.steps}), "release") if history.steps else "no release"
    outcome = f"{found} changed behaviour" if history.cells else "nothing could be measured"
    scope = f" Only {listed(history.scope)}." if history.scope else ""
    caveat = "" if history.exhaustive else " Bisecting can miss a change that was later undone: --all measures each."
    return (
        f"{history.framework} {history.first} to {history.last}{part}: {outcome}. "
        f"Tried {len(history.tried):,} of {counted(history.releases, 'release')}.{scope}{caveat}"
    )
