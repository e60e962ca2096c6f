"""A comparison as text, as Markdown for a pull request, and as JSON."""

from collections.abc import Iterable, Iterator
from itertools import starmap

import msgspec

from .compare import Change, Comparison, Moved
from .results import CONTROL
from .table import DEFAULT
from .text import counted, grouped, listed, literal, section


def headline(comparison: Comparison) -> str:
    """One sentence. It never says "no change" of something that was not compared."""
    if not comparison.compared:
        return "Could not compare: nothing was measured on both sides."
    worse = sum(change.worse for change in comparison.changes)
    found = f"{counted(len(comparison.changes), 'change')} ({worse:,} worse)" if comparison.changes else "No change"
    rest = f"; could not compare {len(comparison.not_compared):,} more" if comparison.not_compared else ""
    return f"{found} in {counted(comparison.compared, 'result')} compared{rest}."


def sentences(changes: Iterable[Change]) -> list[str]:
    """One for each kind of change: cells of a framework that changed alike share it."""
    described: list[tuple[str, str]] = []
    for change in changes:
        # With nothing set a call is meant to go to the provider, so that is no leak.
        control = change.id.endswith(f"/{CONTROL}")
        old, new = (DEFAULT if control and word == "leaked" else word for word in (change.old, change.new))
        step = f"still {new}" if old == new else f"{old} → {new}"
        described.append((change.id, "; ".join([step, *change.details])))
    return _grouped(described)


def _grouped(described: Iterable[tuple[str, str]]) -> list[str]:
    levers: dict[tuple[str, str, str], list[str]] = {}
    for entry_id, words in described:
        framework, surface, *lever = entry_id.split("/")
        levers.setdefault((framework, surface, words), []).extend(lever or ["replay"])
    surfaces: dict[tuple[str, str, str], list[str]] = {}
    for (framework, surface, words), names in levers.items():
        surfaces.setdefault((framework, listed(names), words), []).append(surface)
    lines: list[str] = []
    for (framework, names, words), group in surfaces.items():
        where = listed([f"{framework}/{group[0]}", *group[1:]])
        lines.append(f"{where} {'on' if names == 'replay' else 'under'} {names}: {words}")
    return lines


def _versions(moved: Iterable[Moved]) -> Iterator[str]:
    for framework, entries in grouped(moved, lambda entry: entry.framework).items():
        parts = {
            "": [f"{e.package or 'release'} {e.old} → {e.new}" for e in entries if None not in (e.old, e.new)],
            "added ": [f"{e.package} {e.new}" for e in entries if e.old is None],
            "removed ": [f"{e.package}" for e in entries if e.new is None],
        }
        yield f"{framework}: " + "; ".join(title + ", ".join(items) for title, items in parts.items() if items)


def _sections(comparison: Comparison) -> dict[str, list[str]]:
    sections = {
        "Worse": sentences(change for change in comparison.changes if change.worse),
        "Changed, and no worse": sentences(change for change in comparison.changes if not change.worse),
        "Could not compare": _grouped((entry.id, entry.reason) for entry in comparison.not_compared),
        "New outside hosts, with no key or prompt seen": [f"{n.framework}: {n.host}" for n in comparison.new_hosts],
        "Versions that moved": list(_versions(comparison.moved)),
    }
    return {title: lines for title, lines in sections.items() if lines}


def as_text(comparison: Comparison) -> str:
    return "\n\n".join([*starmap(section, _sections(comparison).items()), headline(comparison)])


def as_markdown(comparison: Comparison) -> str:
    blocks = [
        "\n".join([f"### {title}", "", *(f"- {literal(line)}" for line in lines)])
        for title, lines in _sections(comparison).items()
    ]
    return "\n\n".join([f"**{headline(comparison)}**", *blocks])


def as_json(comparison: Comparison) -> str:
    import json

    # ASCII only, so that no control character in it reaches a terminal.
    return json.dumps(msgspec.to_builtins(comparison), indent=1)


def agreement(comparison: Comparison) -> str:
    """The last line of a run, given `compare(published, results, within_new=True)`."""
    if not comparison.compared:
        return "Not compared with the published table: nothing here was measured in both."
    if comparison.changes:
        return f"Differs from the published table: {counted(len(comparison.changes), 'change')}."
    rest = f"; could not compare {len(comparison.not_compared):,} more" if comparison.not_compared else ""
    return f"Agrees with the published table on {counted(comparison.compared, 'result')}{rest}."
