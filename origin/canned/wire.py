"""What every provider's format shares: JSON in, JSON or server-sent events out."""

import hashlib
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from ..messages import Request, Response

Json = dict[str, Any]
_Shape = TypeVar("_Shape")

CREATED = 1735689600
CREATED_AT = "2025-01-01T00:00:00Z"
OUTPUT_TOKENS = 8
MODEL = "canned"
"""Stands in when the body names none, as on Azure."""

_MAX_INFLATED_BYTES = 64 * 1024 * 1024


class Refused(Exception):
    """The request can't be answered. The message quotes nothing from it."""


@dataclass(frozen=True)
class Call:
    request: Request
    path: str
    """The part of the target that ends in the route."""
    body: bytes
    """With its Content-Encoding undone."""

    def parse(self, shape: type[_Shape]) -> _Shape:
        return msgspec.json.decode(self.body, type=shape)

    @cached_property
    def digest(self) -> str:
        """For ids. The body grows with each turn, so no id comes twice in a conversation."""
        return hashlib.sha256(self.body).hexdigest()[:20]

    @property
    def input_tokens(self) -> int:
        return len(self.body) // 4 + 1


def inflated(request: Request) -> bytes:
    encoding = (request.header("Content-Encoding") or "identity").strip().lower()
    if encoding == "identity":
        return request.body
    if encoding not in ("gzip", "deflate"):
        raise Refused("this Content-Encoding is not supported. Send gzip, deflate or none.")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Reads either header.
    try:
        body = inflater.decompress(request.body, _MAX_INFLATED_BYTES)
    except zlib.error:
        raise Refused(f"the body is not {encoding}, as its Content-Encoding says.") from None
    if not inflater.eof:
        raise Refused(f"the {encoding} body is cut short, or inflates past {_MAX_INFLATED_BYTES >> 20} MiB.")
    return body


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def pieces(text: str) -> list[str]:
    """A text as a stream's deltas: a few words one by one, then the rest."""
    return [piece for piece in re.split(r"(?<=[ :])", text, maxsplit=7) if piece]


def json_response(value: object, status: int = 200) -> Response:
    return Response(status, (("Content-Type", "application/json"),), (msgspec.json.encode(value),))


def event_stream(events: Iterable[Json], *, named: bool = False, done: bool = False) -> Response:
    """`named` repeats each event's type as its name. `done` adds the closing line of Chat Completions."""
    chunks = [((f"event: {event['type']}\n" if named else "") + f"data: {to_json(event)}\n\n") for event in events]
    if done:
        chunks.append("data: [DONE]\n\n")
    return Response(200, (("Content-Type", "text/event-stream; charset=utf-8"),), tuple(map(str.encode, chunks)))
