"""Finding the key, the prompt and the gateway's name in traffic, however they are encoded."""

import binascii
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import TypeVar
from urllib.parse import unquote_to_bytes

import zstandard

from ..origin.messages import Request, Traffic
from ..origin.serving import MAX_BODY_BYTES

Name = TypeVar("Name")

MAX_DEPTH = 4
MAX_STREAMS = 256
_PLAIN_ENCODINGS = {"", "identity", "utf-8", "utf8"}
_COMPRESSING_ENCODINGS = {"gzip", "x-gzip", "deflate", "zstd"}
# With its first character apart, a pattern skips other bytes several times faster.
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-][A-Za-z0-9+/_-]{15,}")
_WRAPPED_BASE64 = re.compile(rb"(?<=[A-Za-z0-9+/_-]{4})(\r?\n|(\\+r)?\\+n)")
# JSON writers in .NET, Java and PHP escape two of base64's characters.
_JSON_ESCAPES = {rb"\/": b"/", rb"\u002B": b"+", rb"\u002b": b"+"}
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_ZSTD, _ZIP = b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_COMPRESSED = re.compile(rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd|\x78[\x01\x5e\x9c\xda]|PK\x03\x04.{4}\x08\0.{20}", re.S)
# bzip2, xz, LZ4 and Snappy.
_OPAQUE = re.compile(rb"BZh[1-9]1AY&SY|\xfd7zXZ\0|\x04\x22\x4d\x18[\x40-\x7d][\x40\x50\x60\x70]|\xff\x06\0\0sNaPpY")


class Unreadable(Exception):
    """Some of the traffic can't be decoded, so it might hold anything."""


def search(sent: Request | Traffic, needles: Mapping[Name, Sequence[bytes]]) -> tuple[set[Name], bool]:
    """The canaries that traffic carries, and whether all of it could be searched."""
    found: set[Name] = set()
    try:
        for view in views(sent):
            found.update(name for name, forms in needles.items() if any(form in view for form in forms))
            if len(found) == len(needles):
                break
    except Unreadable:
        return found, False
    return found, True


def views(sent: Request | Traffic) -> Iterator[bytes]:
    """What was sent, and then each decoding of it. Raises Unreadable after the last, if some part resisted."""
    whole = True
    if isinstance(sent, Traffic):
        layer = [sent.host.encode(errors="replace"), sent.data]
    else:
        head = "\n".join([sent.host, sent.target, *(f"{name}: {value}" for name, value in sent.headers)])
        body = _without_content_encoding(sent)
        whole, layer = body is not None, [head.encode(errors="replace"), sent.body]
        if body and body is not sent.body:
            layer.append(body)
    budget = 8 * MAX_BODY_BYTES
    yield from layer
    for _ in range(MAX_DEPTH):
        whole = whole and not any(map(_OPAQUE.search, layer))
        deeper: list[bytes] = []
        for view in (view for data in layer for view in _decodings(data)):
            if (budget := budget - len(view)) < 0:
                raise Unreadable
            deeper.append(view)
            yield view
        layer = deeper
    if not whole:
        raise Unreadable


def _without_content_encoding(request: Request) -> bytes | None:
    """None if the body can't be decoded as its header says."""
    body = request.body
    for encoding in reversed((request.header("Content-Encoding") or "").lower().replace(" ", "").split(",")):
        if not body or encoding in _PLAIN_ENCODINGS:
            continue
        if encoding not in _COMPRESSING_ENCODINGS:
            return None
        try:
            # Many clients take "deflate" to mean a stream with no header.
            body = _inflate(body, 0) or _inflate(body, 0, headless=True)
        except Unreadable:
            return None
        if not body:
            return None
    return body


def _decodings(data: bytes) -> Iterator[bytes]:
    if b"%" in data and (unquoted := _unquote(data)) != data:
        yield unquoted
        # In a form, + is a space, which matters only to a compressed stream.
        if b"+" in data and _COMPRESSED.search(unquoted):
            yield _unquote(data.replace(b"+", b" "))
    if runs := _base64_runs(data):
        # A run may begin with letters that are not part of the encoding, as in a path, so try each alignment.
        for skip in range(4):
            yield b"\0".join(_from_base64(run[skip:]) for run in runs)
    streams = filter(None, (_inflate(data, match.start()) for match in _COMPRESSED.finditer(data)))
    yield from islice(streams, MAX_STREAMS)
    if next(streams, None):
        raise Unreadable


def _unquote(data: bytes) -> bytes:
    # In pieces, as the library makes an object of every escape. The overlap keeps any canary whole in one piece.
    step, overlap = 1 << 20, 1 << 12
    return b"".join(unquote_to_bytes(data[start : start + step + overlap]) for start in range(0, len(data), step))


def _base64_runs(data: bytes) -> list[bytes]:
    for escape, character in _JSON_ESCAPES.items():
        data = data.replace(escape, character)
    return _BASE64.findall(_WRAPPED_BASE64.sub(b"", data) if b"\n" in data or rb"\n" in data else data)


def _from_base64(run: bytes) -> bytes:
    whole = run if len(run) % 4 != 1 else run[:-1]
    return binascii.a2b_base64(whole.translate(_URL_SAFE) + b"==")


def _inflate(data: bytes, start: int, *, headless: bool = False) -> bytes:
    """As much as can be read of a compressed stream that begins here."""
    if data.startswith(_ZIP, start) and len(data) >= start + 30:
        start, headless = start + 30 + sum(struct.unpack_from("<HH", data, start + 26)), True
    source = BytesIO(data)
    source.seek(start)
    read: Callable[[], bytes]
    if data.startswith(_ZSTD, start):
        reader = zstandard.ZstdDecompressor().stream_reader(source)
        read = lambda: reader.read(1 << 16)  # noqa: E731
    else:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS if headless else zlib.MAX_WBITS | 32)

        def read_zlib() -> bytes:
            while not inflater.eof and (piece := source.read(1 << 10)):
                if inflated := inflater.decompress(piece):
                    return inflated
            return b""

        read = read_zlib
    whole = bytearray()
    with suppress(zlib.error, zstandard.ZstdError):
        while piece := read():
            whole += piece
            if len(whole) > MAX_BODY_BYTES:
                raise Unreadable
    return bytes(whole)
