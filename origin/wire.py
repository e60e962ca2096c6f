"""HTTP/1.1 between two streams. A response's bytes pass through as they come, and are parsed on the side."""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from http.client import responses
from typing import cast

import httptools

from .messages import Headers, Request, Response

BUFFER_BYTES = 1 << 20
_FRAMING = frozenset({"content-length", "transfer-encoding", "connection", "keep-alive"})


class Stream(asyncio.Protocol):
    """One end of a connection. Unlike asyncio's, it copies nothing, and can tell at once that its peer has left."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.left = False
        self._on_leaving: Callable[[], object] | None = None
        self._arrived: deque[bytes] = deque()
        self._held = 0
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    @classmethod
    async def over(cls, sock: socket.socket, tls: ssl.SSLContext | None = None, server: str | None = None) -> "Stream":
        """With `tls`, this end is the client of `server`, or else a server."""
        loop, stream = asyncio.get_running_loop(), cls()
        if tls and not server:
            await loop.connect_accepted_socket(lambda: stream, sock, ssl=tls)
        else:
            await loop.create_connection(lambda: stream, sock=sock, ssl=tls, server_hostname=server)
        return stream

    async def read(self, limit: int = BUFFER_BYTES) -> bytes:
        """Empty once the connection has ended, cleanly or not."""
        while not self._arrived:
            if self.left:
                return b""
            if self._held:
                self._held = 0
                if not self.transport.is_closing():
                    self.transport.resume_reading()
            self._readable.clear()
            await self._readable.wait()
        if len(data := self._arrived.popleft()) > limit:
            self._arrived.appendleft(data[limit:])
        return data[:limit]

    async def read_head(self) -> bytes:
        found = b""
        while (end := found.find(b"\r\n\r\n")) < 0:
            if len(found) > BUFFER_BYTES or not (more := await self.read()):
                raise ConnectionResetError
            found += more
        if rest := found[end + 4 :]:
            self._arrived.appendleft(rest)
        return found[: end + 4]

    async def read_exactly(self, size: int) -> bytes:
        pieces: list[bytes] = []
        while size:
            if not (piece := await self.read(size)):
                raise ConnectionResetError
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def write(self, *parts: bytes) -> None:
        """A peer that has left is no error here: reading shows it."""
        if any(parts) and not self.transport.is_closing():
            self.transport.writelines([part for part in parts if part])

    async def send(self, *parts: bytes) -> None:
        self.write(*parts)
        await self._writable.wait()

    def when_left(self, call: Callable[[], object] | None) -> None:
        self._on_leaving = call
        if self.left:
            self._leave()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._arrived.append(data)
        self._held += len(data)
        self._readable.set()
        # Not under TLS, where uvloop drops what it holds for a paused reader if the peer hangs up.
        if self._held > BUFFER_BYTES and self.transport.can_write_eof():
            self.transport.pause_reading()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def eof_received(self) -> bool:
        self._leave()
        return self.transport.can_write_eof()  # TLS has no half-open state.

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()
        self._writable.set()

    def _leave(self) -> None:
        self.left = True
        self._readable.set()
        if self._on_leaving:
            self._on_leaving()


class _Message:
    def __init__(self) -> None:
        self.fields: list[tuple[str, str]] = []
        self.chunks: list[bytes] = []
        self.on_body = self.chunks.append
        self.has_head = self.complete = self.keeps_alive = self.upgrades = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.has_head:  # Later ones are trailers.
            self.fields.append((name.decode("latin-1"), value.decode("latin-1").rstrip(" \t")))

    def field(self, name: str) -> str:
        return next((value for key, value in self.fields if key.lower() == name), "")


class Incoming(_Message):
    """A request whose head has been read. Raises httptools.HttpParserError if it is not HTTP."""

    def __init__(self, head: bytes) -> None:
        super().__init__()
        self._parser = httptools.HttpRequestParser(self)
        try:
            self._parser.feed_data(head)
        except httptools.HttpParserUpgrade:
            self.upgrades = True
        self.method, self.target, self.version = head.partition(b"\r\n")[0].decode("latin-1").split(" ")

    def on_headers_complete(self) -> None:
        self.has_head, self.keeps_alive = True, self._parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self.complete = True

    async def pieces(self, client: Stream) -> AsyncIterator[bytes]:
        """The body as it is framed on the wire, without holding it."""
        left = int(self.field("content-length") or 1 << 62)
        while not self.complete:
            self.chunks.clear()
            if not (piece := await client.read(min(left, BUFFER_BYTES))):
                raise ConnectionResetError
            left -= len(piece)
            self._parser.feed_data(piece)
            yield piece

    async def body(self, client: Stream) -> bytes:
        if self.field("expect").lower() == "100-continue":
            await client.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        if length := self.field("content-length"):
            return await client.read_exactly(int(length))
        return b"".join([chunk async for _ in self.pieces(client) for chunk in self.chunks])


class Reply(_Message):
    """A response, as far as it has been fed."""

    def __init__(self, method: str) -> None:
        super().__init__()
        self.status = 0
        self._method = method
        self._left = 0
        """Of a body whose length is known, which then need not be copied through the parser."""
        self._parser = httptools.HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        """Empty data is the end of the connection."""
        if not data:
            self.complete = self.has_head and not (self.field("content-length") or self.field("transfer-encoding"))
            self.keeps_alive = False
            return
        if self._left:
            self.chunks.append(body := data[: self._left])
            self._left -= len(body)
            self.complete = not self._left
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.upgrades = not self.complete  # The client may make more of it than this parser can.
        if self.has_head and not (self.complete or self.upgrades) and (length := self.field("content-length")):
            self._left = int(length) - sum(map(len, self.chunks))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) < 200:
            self.fields.clear()
            return
        self.status, self.has_head, self.keeps_alive = status, True, self._parser.should_keep_alive()
        self.complete = self._method == "HEAD"

    def on_message_complete(self) -> None:
        self.complete = self.has_head

    def response(self) -> Response:
        headers = tuple([field for field in self.fields if field[0].lower() not in _FRAMING])
        return Response(self.status, headers if self.has_head else (), (b"".join(self.chunks),), not self.complete)


def head(first_line: str, headers: Headers) -> bytes:
    return "\r\n".join([first_line, *[f"{name}: {value}" for name, value in headers], "\r\n"]).encode("latin-1")


def with_length(request: Request) -> Headers:
    """A request's headers, for sending its body in one piece."""
    dropped = ("content-length", "transfer-encoding", "expect")
    kept = [header for header in request.headers if header[0].lower() not in dropped]
    return tuple(kept) if request.method == "GET" else (*kept, ("Content-Length", str(len(request.body))))


async def send_response(client: Stream, response: Response) -> None:
    """A response that is cut lacks its last chunk, and the caller closes the connection."""
    if not response.status:
        return
    status, body = f"HTTP/1.1 {response.status} {responses.get(response.status, '')}", b"".join(response.chunks)
    framing = ("Transfer-Encoding", "chunked") if response.cut else ("Content-Length", str(len(body)))
    framed = b"%x\r\n%s\r\n" % (len(body), body) if response.cut and body else body
    await client.send(head(status, (*response.headers, framing)), framed)


async def splice(one: Stream, other: Stream) -> None:
    """Pass bytes both ways until both ends are done."""

    async def pump(source: Stream, sink: Stream) -> None:
        while not sink.transport.is_closing() and (data := await source.read()):
            await sink.send(data)
        with suppress(OSError, RuntimeError):
            if sink.transport.can_write_eof() and not source.transport.is_closing():
                return sink.transport.write_eof()
        sink.transport.close()
        source.transport.close()

    await asyncio.gather(pump(one, other), pump(other, one))
