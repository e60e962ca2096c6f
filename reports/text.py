"""Small pieces of wording, and the one way to show text that a framework or a user wrote."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import TypeVar

WIDTH = 100
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def printable(text: str) -> str:
    """The text on one line, with escapes, bidi controls and other invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def literal(text: str) -> str:
    """Markdown for the text itself. Each word that could be markup, a link or a mention is made inert."""
    words = " ".join(word if _PLAIN_WORD.fullmatch(word) else _code(word) for word in printable(text).split())
    return re.sub(r"^(\d+)\)", r"\1\\)", words)  # "1)" would start a list.


_PLAIN_WORD = re.compile(r"[(\"']?[A-Za-z0-9]+([-/',][A-Za-z0-9]+|\.[0-9]+)*[)\"']?[,:;]?|[A-Za-z]+\)?\.|→")


def _code(word: str) -> str:
    if "|" in word:
        # No code span holds a pipe both inside and outside a table.
        return "".join(char if char.isalnum() else f"&#{ord(char)};" for char in word)
    core = word.rstrip(",:;.") or word
    ticks = "`" * (max(map(len, re.findall("`+", core)), default=0) + 1)
    pad = " " if "`" in core else ""
    return f"{ticks}{pad}{core}{pad}{ticks}{word[len(core) :]}"


def wrapped(text: str, first: str = "", rest: str = "", width: int = WIDTH) -> str:
    # textwrap is quadratic in the length of a word.
    text = re.sub(r"\S{2000}(?=\S)", r"\g<0> ", text) if len(text) > 2000 else text
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def section(title: str, lines: Iterable[str], indent: str = "      ") -> str:
    """A title over indented lines, for a terminal. Without lines, nothing."""
    body = [wrapped(printable(line), "  ", indent) for line in lines]
    return "\n".join([wrapped(printable(title)), *body]) if body else ""


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Things of which the same can be said, in the order in which they first came."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(items: Iterable[str], limit: int | None = None, last: str = "and") -> str:
    """Such as "a, b and c", or past the limit, "a, b and 5 more"."""
    words = list(items)
    if limit is not None and len(words) > limit + 1:
        words = [*words[:limit], f"{len(words) - limit:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
