"""Recognises any number of prompts, however they are quoted, in flat memory and without keeping their text."""

import os
import re
import sqlite3
import sys
from array import array
from collections.abc import Iterator
from itertools import compress

SHORTEST = 16
"""In characters. Shorter text turns up by chance."""
OPENING = 64
"""A prompt is known by this many of its first bytes, since tracing services cut long ones short."""

_WORD = 8
_SLOTS = 500_009
# Any number of backslashes, for JSON that is inside JSON.
_ESCAPE = re.compile(
    rb"\\++(?:u([dD][89abAB][0-9a-fA-F]{2})\\++(?=u[dD][c-fC-F][0-9a-fA-F]{2}))?"
    rb"(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[bfnrt])?"
)
_QUOTING = bytes(range(33)) + b"\\\"'+"


def skeleton(data: bytes) -> bytes:
    """Text without what quoting changes: escapes, quotes, white space, and the plus that a form makes of a space."""
    return _ESCAPE.sub(_unescaped, data).translate(None, _QUOTING)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape[2]:
        units = bytes.fromhex(((escape[1] or b"") + escape[2]).decode())
        return units.decode("utf-16-be", "surrogatepass").encode(errors="surrogatepass")
    return bytes.fromhex(escape[3].decode()) if escape[3] else b""


class Prompts:
    """A table of fixed size says where a prompt may begin, and salted hashes in a temporary database confirm it."""

    def __init__(self) -> None:
        # For the first word of each opening, a bit for the opening's length.
        self._lengths = array("Q", [0]) * _SLOTS
        self._salt = os.urandom(16)
        self._known = sqlite3.connect("")
        self._known.executescript(
            "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF;"
            "CREATE TABLE prompts (opening INTEGER PRIMARY KEY, size INTEGER)"
        )

    def add(self, text: str) -> bool:
        """Returns whether the text is long enough to be a prompt."""
        if len(text) < SHORTEST or len(whole := skeleton(text.encode(errors="surrogatepass"))) < _WORD:
            return False
        opening = whole[:OPENING]
        self._lengths[_slot(opening)] |= 1 << (len(opening) - 1)
        self._known.execute(
            "INSERT INTO prompts VALUES (?, ?) ON CONFLICT (opening) DO UPDATE SET size = max(size, excluded.size)",
            (hash(self._salt + opening), len(whole)),
        )
        return True

    def are_in(self, data: bytes) -> bool:
        # In a binary format, the byte before a prompt may happen to be a backslash.
        return any(any(self.spans(form)) for form in {skeleton(data), data.translate(None, _QUOTING)})

    def spans(self, bones: bytes) -> Iterator[range]:
        """Where prompts lie in a skeleton, in no order."""
        for offset in range(min(_WORD, len(bones) - _WORD + 1)):
            words = memoryview(bones)[offset : len(bones) - (len(bones) - offset) % _WORD].cast("Q")
            # Iterators alone, so that no Python code runs for most bytes.
            possible = map(self._lengths.__getitem__, map(_SLOTS.__rmod__, words))
            for start in compress(range(offset, len(bones), _WORD), possible):
                if size := self._size_of(bones[start : start + OPENING]):
                    yield range(start, start + size)

    def _size_of(self, window: bytes) -> int | None:
        lengths = self._lengths[_slot(window)]
        while length := lengths.bit_length():
            lengths ^= 1 << (length - 1)
            opening = hash(self._salt + window[:length])
            if row := self._known.execute("SELECT size FROM prompts WHERE opening = ?", (opening,)).fetchone():
                return row[0]
        return None

    def close(self) -> None:
        self._known.close()


def _slot(opening: bytes) -> int:
    return int.from_bytes(opening[:_WORD], sys.byteorder) % _SLOTS
