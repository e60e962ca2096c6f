"""A proxy that passes a program's connections on to where they were going, and keeps the model calls."""

import asyncio
import json
import re
import socket
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

import httptools

from .authority import TLS_HANDSHAKE, Authority, server_name
from .codings import decompressed, offering_readable_codings
from .messages import Request, Response
from .providers import is_model_call
from .replayer import Exchange
from .steps import LARGE_BYTES
from .upstreams import Destination, Upstreams, peek, read_head, reason
from .wire import Incoming, Reply, Stream, send_response, splice, with_length

_REQUEST_LINE = re.compile(rb"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) \S+ HTTP/1\.[01]\r\n")
_ABSOLUTE = re.compile(r"(https?://[^/?#]*)/?(.*)", re.IGNORECASE)
_ONLY_HTTP2 = re.compile(rb"\x00\x10\x00(\x05\x00\x03|\x0e\x00\x0c\x08grpc-exp)\x02h2")  # A ClientHello's ALPN.
# Clients hang up at a stream's last event, just before the response's own end arrives.
_GRACE_SECONDS = 0.25
# A program that asks its provider one of these can't be replayed without the answer.
_LOOKUP = re.compile(r"GET .*(/(v1|openai)/(models(/.+)?|responses/[^/]+)|/api/tags)|POST .*(/count_tokens|/api/show)")
_destination = lru_cache(maxsize=256)(Destination.of)

Outcome = Literal["tunnelled", "passed", "upgraded", "unreachable", "distrusted"]


def is_recorded(method: str, target: str) -> bool:
    """Whether a request is one that a recording keeps, and a replay answers."""
    return is_model_call(method, target) or _LOOKUP.fullmatch(f"{method} {target.partition('?')[0]}") is not None


@dataclass(frozen=True, slots=True)
class Call:
    """A call that was forwarded, and has ended."""

    exchange: Exchange
    changed: bool
    """Whether `decide` sent another request in its place."""
    fault: str | None = None
    """How the upstream failed."""


@dataclass
class Recorder:
    authority: Authority
    upstreams: Upstreams
    opens: Callable[[Destination], bool]
    """Whether TLS to a destination is opened. Plain HTTP is read wherever it goes."""
    keep: Callable[[Call], None] = lambda _: None
    decide: Callable[[Request], Request | Response] = lambda request: request
    """For a model call, the request to send on or the answer to give."""
    serves: Callable[[int], bool] = lambda _: False
    """Whether the program itself listens on a local port. What it says to itself is not kept."""
    reverse: str | None = None
    """The URL of the host that gets what is sent to the recorder as to a gateway. Its query is added to each target."""
    others: dict[Outcome, set[Destination]] = field(default_factory=dict[Outcome, set[Destination]])
    """The destinations of all that was not kept."""
    _own_ports: dict[int, bool] = field(default_factory=dict[int, bool])

    @asynccontextmanager
    async def listening(self) -> AsyncGenerator[int]:
        """Yields its port on 127.0.0.1. Calls still under way at the end are kept as far as they got."""
        tasks: set[asyncio.Task[None]] = set()

        async def accept() -> None:
            while True:
                try:
                    sock, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:
                    await asyncio.sleep(0.1)  # Out of descriptors, until a connection ends.
                    continue
                tasks.add(task := asyncio.create_task(_Connection(self).serve(sock, None)))
                task.add_done_callback(tasks.discard)

        with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
            listener.setblocking(False)
            accepting = asyncio.create_task(accept())
            try:
                yield listener.getsockname()[1]
            finally:
                if tasks:
                    await asyncio.wait(tasks, timeout=2 * _GRACE_SECONDS)
                for task in (left := [accepting, *tasks]):
                    task.cancel()
                await asyncio.wait(left)

    async def take(self, sock: socket.socket, destination: Destination) -> None:
        """Carry a connection whose destination is already known."""
        await _Connection(self).serve(sock, destination)

    def note(self, outcome: Outcome, destination: Destination) -> None:
        self.others.setdefault(outcome, set()).add(destination)
        if outcome == "unreachable":
            self._own_ports.pop(destination.port, None)  # The program may yet start a server there.

    def is_own(self, destination: Destination) -> bool:
        if not destination.is_local:
            return False
        if destination.port not in self._own_ports:
            self._own_ports[destination.port] = self.serves(destination.port)
        return self._own_ports[destination.port]


class _Connection:
    """One connection from the program, with at most one to an upstream."""

    _client: Stream

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._cleanup = ExitStack()
        self._tunnelled: Destination | None = None
        self._upstream: tuple[Destination, Stream] | None = None

    async def serve(self, sock: socket.socket, destination: Destination | None) -> None:
        broken = (OSError, ValueError, httptools.HttpParserError)
        with suppress(*broken), self._cleanup, sock:
            self._cleanup.callback(self._close_upstream)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if destination:
                return await self._tunnel(sock, destination, asked=False)
            if not (start := await peek(sock)).startswith(b"CON"):
                return await self._converse(sock, "127.0.0.1" if start.startswith(TLS_HANDSHAKE) else None)
            connect = Incoming(await read_head(sock))
            destination = Destination.of(f"https://{connect.target}")
            # The guard brings connections that were not meant for a proxy, such as a database's.
            if connect.field("baseprobe-guard") and (destination.is_local or not self._recorder.opens(destination)):
                destination = replace(destination, direct=True)
            return await self._tunnel(sock, destination, asked=True)

    async def _tunnel(self, sock: socket.socket, destination: Destination, *, asked: bool) -> None:
        recorder = self._recorder
        opened = recorder.opens(destination) and not recorder.is_own(destination)
        # Elsewhere the server is reached first, as a refusal or a greeting may be what the program waits for.
        try:
            far = None if opened else self._cleanup.enter_context(await recorder.upstreams.tunnel(destination))
        except OSError:
            recorder.note("unreachable", destination)
            sock.send(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n" if asked else b"")
            return
        sock.send(b"HTTP/1.1 200 Connection established\r\n\r\n" if asked else b"")
        start = await _first_words(sock, far)
        if not recorder.is_own(destination):
            if opened and start.startswith(TLS_HANDSHAKE) and not _ONLY_HTTP2.search(start):
                self._tunnelled = destination
                return await self._converse(sock, server_name(start) or destination.host)
            if _REQUEST_LINE.match(start):
                self._tunnelled = replace(destination, scheme="http", direct=destination.direct or not opened)
                if far:
                    self._upstream = self._tunnelled, await Stream.over(_taken(far))
                return await self._converse(sock, None)
            if opened and not start:
                return
            recorder.note("tunnelled", destination)
        far = far or self._cleanup.enter_context(await recorder.upstreams.tunnel(destination))
        await splice(await self._stream(sock), await self._stream(far))

    async def _stream(self, sock: socket.socket, tls: ssl.SSLContext | None = None) -> Stream:
        stream = await Stream.over(_taken(sock), tls)
        self._cleanup.callback(stream.transport.close)
        return stream

    async def _converse(self, sock: socket.socket, tls_name: str | None) -> None:
        try:
            self._client = await self._stream(sock, self._recorder.authority.context(tls_name) if tls_name else None)
        except OSError:
            if self._tunnelled:
                self._recorder.note("distrusted", self._tunnelled)
            return
        while True:
            incoming = Incoming(await self._client.read_head())
            if not (await self._handle(incoming) and incoming.keeps_alive):
                return

    async def _handle(self, incoming: Incoming) -> bool:
        """Whether the connection can carry another request."""
        recorder, absolute = self._recorder, _ABSOLUTE.match(incoming.target)
        target = f"/{absolute[2]}" if absolute else incoming.target
        destination = self._tunnelled or _destination(recorder.reverse or (absolute[1] if absolute else ""))
        request = Request(
            incoming.method, destination.scheme, destination.host, destination.port, target, tuple(incoming.fields)
        )
        if recorder.is_own(destination):
            pass
        elif not is_recorded(request.method, target):
            recorder.note("passed", destination)
        else:
            if not incoming.upgrades:
                request = replace(request, body=await incoming.body(self._client))
            if isinstance(decided := recorder.decide(request), Response):
                await send_response(self._client, decided)
                return not (decided.cut or incoming.upgrades)
            if not incoming.upgrades:
                sent = offering_readable_codings(self._onward(decided, absolute))
                return await self._forward(request, sent, destination, incoming.version, changed=decided is not request)
            recorder.note("upgraded", destination)
        sent = self._onward(request, absolute)
        head = recorder.upstreams.request_head(destination, sent.method, sent.target, incoming.version, sent.headers)
        return await self._pass_on(incoming, head, destination)

    def _onward(self, request: Request, absolute: re.Match[str] | None) -> Request:
        """A request as its next hop should get it."""
        if self._tunnelled:
            # An absolute target here is for a proxy that the program itself chose.
            return replace(request, target=absolute[1] + request.target) if absolute else request
        if not self._recorder.reverse:
            headers = [header for header in request.headers if not header[0].lower().startswith("proxy-")]
            return replace(request, headers=tuple(headers))
        url = urlsplit(self._recorder.reverse)
        target = f"{request.target}{'&' if request.query else '?'}{url.query}" if url.query else request.target
        headers = [(name, url.netloc if name.lower() == "host" else value) for name, value in request.headers]
        return replace(request, target=target, headers=tuple(headers))

    async def _forward(
        self, request: Request, sent: Request, destination: Destination, version: str, *, changed: bool
    ) -> bool:
        recorder, reply, last = self._recorder, Reply(request.method), b""
        try:
            upstream = await self._reach(destination)
        except OSError as error:
            recorder.note("unreachable", destination)
            fault = f"{destination} could not be reached: {reason(error)}"
            body = {"type": "error", "error": {"type": "api_error", "message": f"baseprobe record: {fault}"}}
            response = Response(502, (("Content-Type", "application/json"),), (json.dumps(body).encode(),))
            recorder.keep(Call(Exchange(request, response), changed, fault))
            await send_response(self._client, response)
            return True
        ended_by_us = True
        try:
            head = recorder.upstreams.request_head(destination, sent.method, sent.target, version, with_length(sent))
            await upstream.send(head, sent.body)
            # A provider goes on generating, and billing, until it is hung up on.
            self._client.when_left(
                lambda: asyncio.get_running_loop().call_later(_GRACE_SECONDS, upstream.transport.abort)
            )
            last = await self._relay(upstream, reply)
            ended_by_us = self._client.left
            if len(request.body) + sum(map(len, reply.chunks)) >= LARGE_BYTES:
                # Keeping so much takes longer than the program need wait.
                self._client.write(last)
                last = b""
                await asyncio.sleep(0)
        finally:
            self._client.when_left(None)
            fault = None if reply.complete or ended_by_us else f"{destination} cut its response short"
            recorder.keep(Call(Exchange(request, decompressed(reply.response())), changed, fault))
        await self._client.send(last)
        return reply.complete and reply.keeps_alive

    async def _pass_on(self, incoming: Incoming, head: bytes, destination: Destination) -> bool:
        try:
            upstream = await self._reach(destination)
        except OSError:
            self._recorder.note("unreachable", destination)
            return False
        await upstream.send(head)
        if incoming.upgrades:
            await splice(self._client, upstream)
            return False

        async def upload() -> None:
            try:
                async for piece in incoming.pieces(self._client):
                    await upstream.send(piece)
            except (OSError, httptools.HttpParserError):
                upstream.transport.close()

        reply, uploading = Reply(incoming.method), asyncio.create_task(upload())
        try:
            await self._client.send(await self._relay(upstream, reply, hold=False))
        finally:
            uploading.cancel()
        if reply.upgrades:
            await asyncio.wait([uploading])
            await splice(self._client, upstream)
        return incoming.complete and reply.complete and reply.keeps_alive

    async def _relay(self, upstream: Stream, reply: Reply, *, hold: bool = True) -> bytes:
        """Pass on a response but for its last bytes, so that it can be on disk before the program has all of it."""
        while True:
            reply.feed(data := await upstream.read())
            if not data or reply.complete or reply.upgrades:
                return data
            if not hold:
                reply.chunks.clear()
                if self._client.transport.is_closing():
                    return b""
            await self._client.send(data)

    async def _reach(self, destination: Destination) -> Stream:
        if not self._upstream or self._upstream[0] != destination or self._upstream[1].left:
            self._close_upstream()
            self._upstream = destination, await self._recorder.upstreams.open(destination)
        return self._upstream[1]

    def _close_upstream(self) -> None:
        if self._upstream:
            self._upstream[1].transport.close()
        self._upstream = None


async def _first_words(near: socket.socket, far: socket.socket | None) -> bytes:
    """What the program says first. Empty if the server speaks before it."""
    tasks = [asyncio.create_task(peek(sock)) for sock in (near, far) if sock]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    return tasks[0].result() if tasks[0] in done else b""


def _taken(sock: socket.socket) -> socket.socket:
    """The same connection, for a transport to own and close."""
    return socket.socket(fileno=sock.detach())
