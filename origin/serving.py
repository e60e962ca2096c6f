"""Between aiohttp's server and plain messages. Servers are made with `auto_decompress=False`."""

import asyncio
import re
from contextlib import suppress

from aiohttp import HttpVersion11, web

from .messages import Request, Response

MAX_BODY_BYTES = 64 * 1024 * 1024

_FIXED_HEADERS = {"Date": "Wed, 01 Jan 2025 00:00:00 GMT", "Server": "baseprobe"}
_SCHEME_AND_AUTHORITY = re.compile(r"[a-z][a-z0-9+.-]*://[^/?#]*/?", re.IGNORECASE)


class BodyTooLarge(Exception):
    """A request's body is past the limit. `request` is what was read of it."""

    def __init__(self, request: Request) -> None:
        super().__init__(f"The request's body is over the limit of {MAX_BODY_BYTES >> 20} MiB.")
        self.request = request


async def receive(request: web.BaseRequest, *, scheme: str, host: str, port: int) -> Request:
    """Read a request as it was sent. A proxy's absolute target becomes its path and query."""
    absolute = _SCHEME_AND_AUTHORITY.match(request.raw_path)
    target = "/" + request.raw_path[absolute.end() :] if absolute else request.raw_path
    headers = tuple((name.decode("latin-1"), value.decode("latin-1")) for name, value in request.raw_headers)

    def with_body(chunks: list[bytes]) -> Request:
        return Request(request.method, scheme, host, port, target, headers, b"".join(chunks))

    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise BodyTooLarge(with_body([]))
    # curl waits a second for this before it sends a large body, and aiohttp's low-level server never sends it.
    if request.version == HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    chunks: list[bytes] = []
    size = 0
    async for chunk in request.content.iter_any():
        size += len(chunk)
        if size > MAX_BODY_BYTES:
            raise BodyTooLarge(with_body(chunks))
        chunks.append(chunk)
    return with_body(chunks)


async def send(request: web.BaseRequest, response: Response) -> web.StreamResponse:
    """Write a response, with no clock time or version in its headers. A client that has hung up is no error."""
    if response.delay:
        await asyncio.sleep(response.delay)
    streamed = (response.cut or len(response.chunks) > 1) and request.method != "HEAD"
    if streamed:
        reply = web.StreamResponse(status=response.status, headers=response.headers)
    else:
        reply = web.Response(status=response.status, headers=response.headers, body=b"".join(response.chunks))
    for name, value in _FIXED_HEADERS.items():
        reply.headers.setdefault(name, value)
    with suppress(ConnectionError):
        if response.status:
            await reply.prepare(request)
        if streamed and reply.prepared:
            for chunk in response.chunks:
                await reply.write(chunk)
        if not response.cut:
            await reply.write_eof()
        elif request.transport:
            request.transport.close()
    return reply
