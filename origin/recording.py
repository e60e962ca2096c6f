"""The recording's file: a sequence of indented JSON objects, each with a checksum, appended as the run goes."""

import errno
import mmap
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Annotated

import msgspec
from blake3 import blake3
from msgspec import Meta, Struct
from msgspec.json import decode

from .errors import BadRecording
from .steps import Step, decode_step, indented

FORMAT = "baseprobe recording"
VERSION = 1
MAX_BYTES = 2 << 30

_SIGNATURE = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format":\s*"%s",\s*"version":\s*(\d{1,9})\b' % FORMAT.encode())
_CHECK = b',\n  "check": "%s"\n}'
_CHECK_DIGITS = 16
_CHECK_BYTES = len(_CHECK % (b"0" * _CHECK_DIGITS))
_END_OF_ENTRY = b"\n}"
_MALFORMED = (ValueError, RecursionError, msgspec.MsgspecError)
_RESTORE = "Restore it, or record again."


class Opening(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    id: Annotated[str, Meta(pattern=r"^[0-9a-f-]{1,40}\Z")]
    started: str
    command: list[Annotated[str, Meta(pattern=r"^[^\x00]*$")]]
    variables: list[str] = []
    """The names of the key and base-URL variables that were set. Never their values."""
    commit: Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")] | None = None
    uncommitted_changes: bool = False
    forked_from: str | None = None


class Ending(Struct, frozen=True):
    steps: int
    exit: int
    output: str
    """The SHA-256 of the program's standard output."""
    met_closed_port: bool = False
    """Whether a port on this machine refused the program, as one does while its own server starts."""


@dataclass(frozen=True)
class Recording:
    opening: Opening
    steps: list[Step]
    ending: Ending | None
    """None if the file stops short."""
    fingerprint: str
    """A digest of the opening."""
    seal: str
    """A digest of every entry."""


class Writer:
    """Appends whole entries. What it is given must already be free of credentials."""

    def __init__(self, file: FileIO, opening: Opening) -> None:
        self.steps = 0
        self._file = file
        self._size = 0
        self._seal = blake3()
        self._append([indented(opening)])
        self.fingerprint = self.seal

    @property
    def seal(self) -> str:
        return self._seal.hexdigest()

    def add(self, step: list[bytes]) -> None:
        """Takes what `encode_step` gave. Other threads run meanwhile."""
        self._append(step)
        self.steps += 1

    def finish(self, ending: Ending) -> None:
        self._append([indented(ending)])

    def _append(self, entry: list[bytes]) -> None:
        parts, digest = [*map(memoryview, entry)], blake3()
        parts[-1] = parts[-1][: -len(_END_OF_ENTRY)]
        for part in parts:
            digest.update(part)
        parts.append(memoryview(_CHECK % digest.hexdigest()[:_CHECK_DIGITS].encode() + b"\n"))
        if (size := self._size + sum(map(len, parts))) > MAX_BYTES:
            raise OSError(errno.EFBIG, f"A recording is limited to {MAX_BYTES >> 30} GiB")
        try:
            written = os.writev(self._file.fileno(), parts)
            if self._size + written < size:  # Trying the rest gives the reason.
                rest = memoryview(b"".join(parts))[written:]
                while rest:
                    rest = rest[self._file.write(rest) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise
        self._size = size
        self._seal.update(digest.digest())


def read(path: Path) -> Recording:
    """Every whole entry of a file. Raises BadRecording if one was changed, or if it is no recording of this version."""
    seal, fingerprint = blake3(), ""
    opening, steps, ending = None, list[Step](), None
    with _mapped(path) as data:
        try:
            for entry in _entries(data):
                if ending:
                    raise ValueError("something follows its ending")
                if not entry.endswith(_END_OF_ENTRY):
                    break
                seal.update(_checked_digest(entry))
                if opening is None:
                    opening, fingerprint = decode(entry, type=Opening), seal.hexdigest()
                elif entry.startswith(b'{\n  "step":'):
                    steps.append(decode_step(len(steps) + 1, entry))
                elif (ending := decode(entry, type=Ending)).steps != len(steps):
                    raise ValueError("a step is missing")
        except _MALFORMED as error:
            raise _damaged(path, f"after step {len(steps)}" if steps else "before its first step ends", error) from None
    if opening is None:
        raise BadRecording(f"{path} is truncated or was reformatted: it has no whole entry. {_RESTORE}")
    return Recording(opening, steps, ending, fingerprint, seal.hexdigest())


def outline(path: Path) -> tuple[Opening, Ending | None]:
    """The first and last entries, without reading the steps between."""
    with _mapped(path) as data:
        try:
            first, last = next(_entries(data)), next(_entries(data, data.rfind(b"\n{") + 1))
            _checked_digest(first)
            whole = last.startswith(b'{\n  "steps":') and last.endswith(_END_OF_ENTRY)
            return decode(first, type=Opening), decode(last, type=Ending) if whole else None
        except _MALFORMED as error:
            raise _damaged(path, "at one end", error) from None


@contextmanager
def _mapped(path: Path) -> Generator[mmap.mmap]:
    foreign = BadRecording(f"{path} is not a baseprobe recording. Make one with `baseprobe record`.")
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise BadRecording(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Record a shorter run.")
        if not (size and path.is_file()):
            raise foreign
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise BadRecording(f"Can't read {path}: {error.strerror}. Check the path.") from None
    with data:
        if not (signature := _SIGNATURE.match(start := data[:4096])):
            if FORMAT.encode() in start.replace(b"\0", b""):
                raise BadRecording(f"{path} was edited, truncated or saved in another encoding than UTF-8. {_RESTORE}")
            raise foreign
        if (version := int(signature[2])) != VERSION:
            advice = "Upgrade baseprobe." if version > VERSION else _RESTORE
            raise BadRecording(f"{path} has format version {version}, and this release reads {VERSION}. {advice}")
        yield data


def _entries(data: mmap.mmap, start: int = 0) -> Iterator[bytes]:
    """The last may be a part of one."""
    while start < len(data):
        found = data.find(_END_OF_ENTRY, start)
        end = found + len(_END_OF_ENTRY) if found >= 0 else len(data)
        # Line ends lie only between JSON tokens, so git and editors may convert them.
        if entry := data[start:end].removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").strip():
            yield entry
        start = end


def _checked_digest(entry: bytes) -> bytes:
    digest = blake3(memoryview(entry)[:-_CHECK_BYTES])
    if not entry.endswith(_CHECK % digest.hexdigest()[:_CHECK_DIGITS].encode()):
        raise ValueError("a checksum is wrong")
    return digest.digest()


def _damaged(path: Path, where: str, error: Exception) -> BadRecording:
    return BadRecording(f"{path} was edited or damaged {where}: {error}. {_RESTORE}")
