"""The recording's file: a sequence of indented JSON objects, each with a checksum, appended as the run goes."""

import errno
import hashlib
import mmap
import re
import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Raw, Struct

from .errors import BadRecording
from .messages import DEFAULT_PORTS, Headers, Request, Response
from .replayer import Exchange

FORMAT = "baseprobe recording"
VERSION = 1
MAX_BYTES = 2 << 30
LARGE_BYTES = 1 << 19
"""From this size, a JSON body is not indented, which would take longer than forwarding it."""

_SIGNATURE = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format":\s*"%s",\s*"version":\s*(\d{1,9})\b' % FORMAT.encode())
_CHECK = b',\n  "check": "%s"\n}'
_CHECK_DIGITS = 16
_CHECK_BYTES = len(_CHECK % (b"0" * _CHECK_DIGITS))
_END_OF_ENTRY = b"\n}"
_LINE = re.compile(r"[^\n]*\n+|[^\n]+")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+): ([^\x00-\x08\n-\x1f\x7f\u0100-\U0010ffff]*)", re.ASCII)
_TOO_DEEP = b"\n" + b"  " * 64
_Layout = Literal["compact", "spaced", "indented", "verbatim"]
_BREAK = b"\n      "
_GAP = b'"%s"' % secrets.token_hex().encode()
_INDENTS: dict[_Layout, int] = {"compact": -1, "spaced": 0, "indented": 2}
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


@dataclass(frozen=True, slots=True)
class Step:
    exchange: Exchange
    model: str | None = None
    """The model that answered, if the request was changed to name another."""
    fault: str | None = None
    """How the upstream failed."""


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


class _Body(Struct, omit_defaults=True):
    """Exactly the bytes that were sent, in the first of three forms that can hold them."""

    layout: _Layout | None = None
    json: Raw = Raw()
    lines: list[str] = []
    base64: bytes = b""


class _Step(Struct, omit_defaults=True):
    step: int
    method: str
    url: str
    request_headers: list[str]
    request: _Body
    status: Annotated[int, Meta(ge=0, le=999)]
    response_headers: list[str]
    response: _Body
    cut: bool = False
    model: str | None = None
    fault: str | None = None


_Entry = TypeVar("_Entry", Opening, _Step, Ending)


@dataclass(frozen=True, slots=True)
class Encoded:
    """An entry as the file holds it."""

    parts: list[memoryview]
    digest: bytes


def encode_step(number: int, step: Step) -> Encoded:
    return _with_check(_step_text(number, step))


def _with_check(entry: list[bytes]) -> Encoded:
    parts, digest = [*map(memoryview, entry)], hashlib.sha256()
    parts[-1] = parts[-1][: -len(_END_OF_ENTRY)]
    for part in parts:
        digest.update(part)
    return Encoded([*parts, memoryview(_CHECK % digest.hexdigest()[:_CHECK_DIGITS].encode() + b"\n")], digest.digest())


class Writer:
    """Appends whole entries. What it is given must already be free of credentials."""

    def __init__(self, file: FileIO, opening: Opening) -> None:
        self.steps = 0
        self._file = file
        self._size = 0
        self._seal = hashlib.sha256()
        self._append(_with_check([_text(opening)]))
        self.fingerprint = self.seal

    @property
    def seal(self) -> str:
        return self._seal.hexdigest()

    def add(self, step: Encoded) -> None:
        self._append(step)
        self.steps += 1

    def finish(self, ending: Ending) -> None:
        self._append(_with_check([_text(ending)]))

    def _append(self, entry: Encoded) -> None:
        if (size := self._size + sum(map(len, entry.parts))) > MAX_BYTES:
            raise OSError(errno.EFBIG, f"A recording is limited to {MAX_BYTES >> 30} GiB")
        try:
            for part in entry.parts:
                while part:
                    part = part[self._file.write(part) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise
        self._size = size
        self._seal.update(entry.digest)


def read(path: Path) -> Recording:
    """Every whole entry of a file. Raises BadRecording if one was changed, or if it is no recording of this version."""
    seal, fingerprint = hashlib.sha256(), ""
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
                    opening, fingerprint = _decode(entry, Opening), seal.hexdigest()
                elif entry.startswith(b'{\n  "step":'):
                    steps.append(_restored(len(steps) + 1, _decode(entry, _Step)))
                elif (ending := _decode(entry, Ending)).steps != len(steps):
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
            return _decode(first, Opening), _decode(last, Ending) if whole else None
        except _MALFORMED as error:
            raise _damaged(path, "at one end", error) from None


def url_of(request: Request) -> str:
    host = f"[{request.host}]" if ":" in request.host else request.host
    port = "" if request.port == DEFAULT_PORTS.get(request.scheme) else f":{request.port}"
    return f"{request.scheme}://{host}{port}{request.target}"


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
    digest = hashlib.sha256(memoryview(entry)[:-_CHECK_BYTES])
    if not entry.endswith(_CHECK % digest.hexdigest()[:_CHECK_DIGITS].encode()):
        raise ValueError("a checksum is wrong")
    return digest.digest()


def _damaged(path: Path, where: str, error: Exception) -> BadRecording:
    return BadRecording(f"{path} was edited or damaged {where}: {error}. {_RESTORE}")


def _decode(entry: bytes, kind: type[_Entry]) -> _Entry:
    return msgspec.json.decode(entry, type=kind)


def _text(entry: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(entry))


def _step_text(number: int, step: Step) -> list[bytes]:
    large: list[bytes] = []

    def stored_body(body: bytes) -> _Body:
        if not (broken := len(body) >= LARGE_BYTES and _broken_into_lines(body)):
            return _as_json(body)
        large.append(broken)
        return _Body("verbatim", Raw(_GAP))

    # Deep nesting would swell when indented, and might not be read back.
    with suppress(RecursionError):
        if _TOO_DEEP not in (text := _text(_stored(number, step, stored_body))):
            first, *rest = text.split(_GAP)
            return [first, *(part for pair in zip(large, rest, strict=True) for part in pair)]
    return [_text(_stored(number, step, _as_lines))]


def _broken_into_lines(body: bytes) -> bytes | None:
    """A line for each message, if the body is one line of JSON."""
    if b"\n" in body or b"\r" in body or (body[:1], body[-1:]) != (b"{", b"}"):
        return None
    # Finding one byte is ten times as fast as finding several.
    cuts, view, at = [0], memoryview(body), 0
    while at := body.find(b"}", at) + 1:
        if body.startswith((b',{"', b', {"'), at):
            cuts.append(at + 1)
    broken = _BREAK.join([view[start:end] for start, end in pairwise([*cuts, len(body)])])
    try:
        msgspec.json.decode(broken, type=Raw)
        return broken if broken.isascii() or broken.decode() else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _stored(number: int, step: Step, stored_body: Callable[[bytes], _Body]) -> _Step:
    request, response = step.exchange.request, step.exchange.response
    return _Step(
        number,
        request.method,
        url_of(request),
        [f"{name}: {value}" for name, value in request.headers],
        stored_body(request.body),
        response.status,
        [f"{name}: {value}" for name, value in response.headers],
        stored_body(b"".join(response.chunks)),
        response.cut,
        step.model,
        step.fault,
    )


def _restored(number: int, step: _Step) -> Step:
    if step.step != number:
        raise ValueError(f"step {step.step} comes next")
    url = urlsplit(step.url)
    target = step.url[len(f"{url.scheme}://{url.netloc}") :]
    destination = url.scheme, url.hostname or "", url.port or DEFAULT_PORTS.get(url.scheme, 0)
    request = Request(step.method, *destination, target, _headers(step.request_headers), _bytes(step.request))
    response = Response(step.status, _headers(step.response_headers), (_bytes(step.response),), step.cut)
    return Step(Exchange(request, response), step.model, step.fault)


def _headers(lines: list[str]) -> Headers:
    found = [header for line in lines if (header := _HEADER.fullmatch(line))]
    if len(found) < len(lines):
        raise ValueError("a header is malformed")
    return tuple([(header[1], header[2]) for header in found])


def _as_json(body: bytes) -> _Body:
    # Likeliest first, as each try is a pass over the body.
    likely: tuple[_Layout, ...] = ("spaced", "compact") if b'": ' in body[:64] else ("compact", "spaced")
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        for layout in ("indented",) if b"\n" in body else likely:
            # Formatting moves only white space: escapes, numbers and key order stay as they were sent.
            if msgspec.json.format(body, indent=_INDENTS[layout]) == body and (body.isascii() or body.decode()):
                return _Body(layout, Raw(body))
    return _as_lines(body)


def _as_lines(body: bytes) -> _Body:
    try:
        return _Body(lines=_LINE.findall(body.decode()))
    except UnicodeDecodeError:
        return _Body(base64=body)


def _bytes(body: _Body) -> bytes:
    if body.layout == "verbatim":
        return bytes(body.json).replace(_BREAK, b"")
    if body.layout:
        return msgspec.json.format(bytes(body.json), indent=_INDENTS[body.layout])
    return body.base64 or "".join(body.lines).encode()
