"""Selectors: a framework, one release of it, a `framework/surface` prefix, or a glob on cell ids."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from .errors import BadResults
from .text import listed, printable, shortened

_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+!_-]{0,99}")
_WILDCARD = re.compile(r"[*?\[]")
_MAX_LENGTH = 1000


class Selection(Struct, frozen=True):
    frameworks: dict[str, str | None]
    """Those that can match, each with the release asked for."""
    whole: frozenset[str]
    """The frameworks of which every cell is selected."""
    globs: tuple[str, ...]

    @property
    def narrowed(self) -> bool:
        """Whether a glob or a prefix leaves out some cells of a selected framework."""
        return self.whole != self.frameworks.keys()

    def matches(self, cell_id: str) -> bool:
        """A replay is asked for as `framework/surface/replay`."""
        return cell_id.partition("/")[0] in self.whole or any(_fits(cell_id, glob) for glob in self.globs)

    def require_matches(self, cell_ids: Iterable[str]) -> None:
        """Raises if any glob or prefix matches none of the ids."""
        cell_ids = list(cell_ids)
        if idle := [glob for glob in self.globs if not any(_fits(cell_id, glob) for cell_id in cell_ids)]:
            raise BadResults(" ".join(_no_match(glob, cell_ids) for glob in idle))


def parse(texts: Sequence[str], known: Iterable[str]) -> Selection:
    """No selector means everything. A release selects all its cells, unless a glob says which."""
    names = sorted(known)
    whole = set[str]() if texts else set(names)
    releases: dict[str, str] = {}
    globs: list[str] = []
    globbed = set[str]()
    for text in map(str.strip, texts):
        if len(text) > _MAX_LENGTH:
            raise BadResults(f"The selector {_quoted(text)} is over {_MAX_LENGTH:,} characters. Shorten it.")
        if text in names:
            whole.add(text)
        elif re.search(r"[=<>~@]", text):
            name, version = _release(text, names)
            if releases.setdefault(name, version) != version:
                raise BadResults(
                    f"Two releases of {name} were given, {releases[name]} and {version}. "
                    f"Choose one, or compare them with `baseprobe upgrade {name} {releases[name]} {version}`."
                )
        elif "/" in (glob := text.rstrip("/")) or _WILDCARD.search(glob):
            globs.append(glob)
            globbed.update(_within_reach(glob, names))
        else:
            whole.add(_framework(glob, names))
    whole |= releases.keys() - globbed
    return Selection({name: releases.get(name) for name in sorted(whole | globbed)}, frozenset(whole), tuple(globs))


def _release(text: str, names: list[str]) -> tuple[str, str]:
    name, _, version = (part.strip() for part in text.partition("=="))
    if not _VERSION.fullmatch(version):
        raise BadResults(f"{_quoted(text)} is not one exact release. Write it as NAME==VERSION, such as openai==1.3.0.")
    return _framework(name, names), version


def _framework(text: str, names: list[str]) -> str:
    if found := next((name for name in names if name.lower() == text.lower()), None):
        return found
    known = f"The frameworks are {printable(listed(names, limit=40))}." if names else "There are no frameworks."
    raise BadResults(f"No probe named {_quoted(text)}. {_suggestion(text, names) or known}")


def _within_reach(glob: str, names: list[str]) -> list[str]:
    head = glob.partition("/")[0]
    if not _WILDCARD.search(head):
        return [_framework(head, names)]
    if "*" in head and glob.count("/") < 2:
        # A star may run on over a slash, so only what comes before it must fit the name.
        head = head.partition("*")[0] + "*"
    if reached := [name for name in names if fnmatchcase(name.lower(), head.lower())]:
        return reached
    raise BadResults(_no_match(glob, []))


def _fits(cell_id: str, glob: str) -> bool:
    cell_id, glob = cell_id.lower(), glob.lower()
    return cell_id == glob or fnmatchcase(cell_id, glob) or fnmatchcase(cell_id, f"{glob}/*")


def _no_match(glob: str, cell_ids: list[str]) -> str:
    # Each candidate keeps the selector's wildcards, so that `*/steam/*` finds `*/stream/*`.
    parts = glob.split("/")
    candidates = {
        "/".join(own if _WILDCARD.search(own) else real for own, real in zip(parts, cell_id.split("/"), strict=False))
        for cell_id in cell_ids
    }
    usable = [text for text in sorted(candidates) if text != glob]
    hint = _suggestion(glob, usable) or "A cell is framework/surface/lever, as in '*/stream/*'."
    return f"No cell matches {_quoted(glob)}. {hint}"


def _suggestion(text: str, candidates: list[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in candidates}
    close = get_close_matches(text.lower(), spellings, n=1)
    return f"Did you mean {_quoted(spellings[close[0]])}?" if close else None


def _quoted(text: str) -> str:
    return f'"{shortened(printable(text), 100)}"'
