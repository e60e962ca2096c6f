"""A step of a recording as JSON that can be read and diffed, and that gives back its exact bytes."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
import stringzilla
from msgspec import Meta, Raw, Struct

from .messages import DEFAULT_PORTS, Headers, Request, Response
from .replayer import Exchange

LARGE_BYTES = 1 << 19
"""From this size, a JSON body is not indented, which would take longer than forwarding it."""

_LINE = re.compile(r"[^\n]*\n+|[^\n]+")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+): ([^\x00-\x08\n-\x1f\x7f\u0100-\U0010ffff]*)", re.ASCII)
_TOO_DEEP = b"\n" + b"  " * 64
_Layout = Literal["compact", "spaced", "indented", "verbatim"]
_BREAK = b"\n      "
_GAP = b'"%s"' % secrets.token_hex().encode()
_INDENTS: dict[_Layout, int] = {"compact": -1, "spaced": 0, "indented": 2}


@dataclass(frozen=True, slots=True)
class Step:
    exchange: Exchange
    model: str | None = None
    """The model that answered, if the request was changed to name another."""
    fault: str | None = None
    """How the upstream failed."""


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


def url_of(request: Request) -> str:
    host = f"[{request.host}]" if ":" in request.host else request.host
    port = "" if request.port == DEFAULT_PORTS.get(request.scheme) else f":{request.port}"
    return f"{request.scheme}://{host}{port}{request.target}"


def indented(entry: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(entry))


def encode_step(number: int, step: Step) -> list[bytes]:
    """In parts, so that a large body is not copied again."""
    large: list[bytes] = []

    def stored_body(body: bytes) -> _Body:
        if not (broken := len(body) >= LARGE_BYTES and _broken_into_lines(body)):
            return _as_json(body)
        large.append(broken)
        return _Body("verbatim", Raw(_GAP))

    # Deep nesting would swell when indented, and might not be read back.
    with suppress(RecursionError):
        if _TOO_DEEP not in (text := indented(_stored(number, step, stored_body))):
            first, *rest = text.split(_GAP)
            return [first, *(part for pair in zip(large, rest, strict=True) for part in pair)]
    return [indented(_stored(number, step, _as_lines))]


def _broken_into_lines(body: bytes) -> bytes | None:
    """A line for each message, if the body is one line of JSON."""
    if b"\n" in body or b"\r" in body or (body[:1], body[-1:]) != (b"{", b"}"):
        return None
    broken = body
    for start_of_next in (b'{"', b' {"'):
        # Five times as fast as bytes.split or bytes.replace.
        if len(messages := stringzilla.split(broken, b"}," + start_of_next)) > 1:
            broken = (b"}," + _BREAK + start_of_next).join(messages)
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


def decode_step(number: int, text: bytes) -> Step:
    step = msgspec.json.decode(text, type=_Step)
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
