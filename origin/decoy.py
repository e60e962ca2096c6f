"""The decoy plays the whole internet to a fenced program, and reports all that it is sent."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .authority import TLS_HANDSHAKE, Authority, server_name
from .canned import answer
from .conversation import Conversation
from .messages import Observer, Request, Responder, Response, Traffic
from .providers import is_model_call
from .resolver import DNS_MESSAGE, Resolver, canonical_host, is_address, query_over_http
from .serving import MAX_BODY_BYTES
from .tunnels import SILENCE_SECONDS, Endpoint, open_tunnel, peek, read_head, relay

DNS_PORT = 53
MAX_OPEN_CONNECTIONS = 4096
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES


def answer_anything(request: Request) -> Response:
    """The canned provider, which also accepts any upload, so that telemetry does not retry."""
    response = answer(request)
    if response.status == 404 and request.method not in ("GET", "HEAD"):
        return Response(200, (("Content-Type", "application/json"),), (b"{}",))
    return response


class _Listening(socket.socket):
    """asyncio stops reading at a failed write, which would lose what a client sent before it hung up."""

    @classmethod
    def on(cls, connection: socket.socket) -> "_Listening":
        same = cls(fileno=connection.dup().detach())
        same.setblocking(False)
        return same

    def send(self, data: Any, flags: int = 0, /) -> int:
        try:
            return super().send(data, flags)
        except ConnectionError:
            return len(data)

    def sendmsg(self, buffers: Iterable[Any], *_: Any) -> int:
        return self.send(b"".join(buffers))


class Decoy:
    """It forwards nothing, except to the `allowed` endpoints. `respond` and `observe` may be replaced after a drain."""

    def __init__(
        self, authority: Authority, respond: Responder, observe: Observer, allowed: Collection[Endpoint] = ()
    ) -> None:
        self.respond, self.observe = respond, observe
        self.resolver = Resolver()
        self.allowed = {(canonical_host(host), port) for host, port in allowed}
        self.relay: Callable[[socket.socket, str, int], Awaitable[None]] = relay
        """Serves a connection to an allowed endpoint. The decoy closes the socket afterwards."""
        self.exceeded: str | None = None
        """The limit that a program has passed, in words."""
        self.on_exceeded: Callable[[], None] = lambda: None
        self._authority = authority
        self._connections: dict[asyncio.Task[None], socket.socket] = {}
        self._lookups: dict[str, Traffic] = {}
        self._given_address: set[str] = set()
        self._held = 0
        self._reached: set[str] = set()
        self._spoke: set[Endpoint] = set()
        self._called: set[Endpoint] = set()
        self._silent: set[Traffic] = set()

    def accept(self, connection: socket.socket, address: str, port: int) -> None:
        """Take a connection that a program meant for this address."""
        host = self.resolver.name_of(address)
        serve = self._resolve_over_tcp(connection, host) if port == DNS_PORT else self._serve(connection, host, port)
        self._start(connection, serve)

    def accept_as_proxy(self, connection: socket.socket) -> None:
        """Take a connection whose first request names its destination."""
        self._start(connection, self._serve(connection, "", 0))

    def datagram(self, data: bytes, address: str, port: int, *, reply_is_trusted: bool) -> bytes | None:
        """Take a datagram, and return the reply to a DNS query.

        A resolver may ignore a reply from another address than it asked. What it would then have sent is unknown.
        """
        if port == DNS_PORT and (reply := self._resolve(data, readable=reply_is_trusted)):
            return reply
        host = self.resolver.name_of(address)
        self._reached.add(host)
        self.observe(Traffic("UDP", host, port, data))
        return None

    async def drain(self) -> None:
        """Read what has been sent, end every connection, and report what was left unexplained."""
        while self._connections:
            for connection in self._connections.values():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RD)
            _, stuck = await asyncio.wait(self._connections, timeout=SILENCE_SECONDS)
            for task in stuck:
                task.cancel()
        # A client that was given no address, as for AAAA or SRV alone, could not go on to send what it had.
        unexplained = [
            lookup if name in self._given_address else replace(lookup, readable=False)
            for name, lookup in self._lookups.items()
            if name not in self._reached
        ]
        unexplained += [traffic for traffic in self._silent if not self._is_spare(traffic)]
        for held in (self._lookups, self._given_address, self._reached, self._silent, self._spoke, self._called):
            held.clear()
        for traffic in unexplained:
            self.observe(traffic)

    def _is_spare(self, silent: Traffic) -> bool:
        """Connection pools open spare connections to a host that they use.

        A client that pins its certificate looks the same, so over TLS that is believed only where it can hide nothing.
        """
        return (silent.host, silent.port) in (self._called if silent.protocol == "TLS" else self._spoke)

    def _start(self, connection: socket.socket, serve: Coroutine[Any, Any, None]) -> None:
        if len(self._connections) + len(self._silent) >= MAX_OPEN_CONNECTIONS:
            self.exceed(f"held more than {MAX_OPEN_CONNECTIONS:,} connections")
            serve.close()
            connection.close()
            return
        connection.setblocking(False)
        task = asyncio.create_task(serve)
        self._connections[task] = connection
        task.add_done_callback(self._finish)

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._connections.pop(task).close()
        if not task.cancelled() and (error := task.exception()):
            self.exceed(f"opened a connection that the decoy failed on ({type(error).__name__})")

    def exceed(self, limit: str) -> None:
        """Say that some traffic went unseen, so that no verdict rests on what was."""
        self.exceeded = self.exceeded or limit
        self.on_exceeded()

    def _resolve(self, query: bytes, *, readable: bool) -> bytes | None:
        if not (resolved := self.resolver.answer(query)):
            return None
        reply, name, has_address = resolved
        if len(self._lookups) >= MAX_OPEN_CONNECTIONS:
            self.exceed(f"looked up more than {MAX_OPEN_CONNECTIONS:,} names")
        elif name and (host := name.lower()) != socket.gethostname().lower():
            readable = readable and (host not in self._lookups or self._lookups[host].readable)
            self._lookups[host] = Traffic("DNS", host, DNS_PORT, name.encode(), readable)
            if has_address:
                self._given_address.add(host)
        return reply

    def _respond(self, request: Request) -> Response:
        if (query := query_over_http(request)) and (reply := self._resolve(query, readable=True)):
            return Response(200, (("Content-Type", DNS_MESSAGE),), (reply,))
        if is_model_call(request.method, request.target):
            self._called.add((request.host, request.port))
        return self.respond(request)

    def _hold(self, size: int) -> None:
        self._held += size
        if self._held > MAX_HELD_BYTES:
            self.exceed(f"sent more than {MAX_HELD_BYTES >> 20} MiB")

    async def _resolve_over_tcp(self, connection: socket.socket, host: str) -> None:
        loop = asyncio.get_running_loop()
        pending = b""
        with suppress(OSError), _Listening.on(connection) as listening:
            while data := await loop.sock_recv(listening, 65536):
                pending += data
                while len(pending) >= (end := 2 + int.from_bytes(pending[:2])):
                    if not (reply := self._resolve(pending[2:end], readable=True)):
                        self.observe(Traffic("TCP", host, DNS_PORT, pending))
                        return
                    pending = pending[end:]
                    await loop.sock_sendall(listening, len(reply).to_bytes(2) + reply)
        if pending:
            self.observe(Traffic("TCP", host, DNS_PORT, pending))

    async def _serve(self, connection: socket.socket, host: str, port: int) -> None:
        self._reached.add(host)
        if (host, port) in self.allowed:
            return await self.relay(connection, host, port)
        start = await peek(connection)
        if start.startswith(b"CONNECT "):
            head = await read_head(connection)
            tunnel = open_tunnel(connection, head)
            if host or not tunnel:
                self.observe(Traffic("TCP", host, port, head, readable=bool(tunnel)))
            return await self._serve(connection, *tunnel) if tunnel else None
        secure = start.startswith(TLS_HANDSHAKE)
        name = (server_name(start) if secure else None) or host
        # A bare address that merely claims a made-up name, such as a gateway's, is not that host.
        if is_address(host) and not name.endswith(".test"):
            host = canonical_host(name)
            self._reached.add(host)
        if not start:
            self._silent.add(Traffic("TCP", host, port))
            return None
        return await self._converse(connection, host, port, name if secure else None)

    async def _converse(self, connection: socket.socket, host: str, port: int, tls_name: str | None) -> None:
        conversation = Conversation(
            "https" if tls_name else "http", host, port, self._respond, self.observe, self._hold
        )
        protocol = "TLS" if tls_name else "TCP"
        try:
            transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                lambda: conversation,
                _Listening.on(connection),
                ssl=self._authority.context(tls_name) if tls_name else None,
            )
        except OSError:
            self.observe(Traffic(protocol, host, port))
            return
        try:
            await conversation.ended.wait()
        finally:
            self._held -= conversation.held
            if conversation.too_large:
                self.exceed(f"sent a body over the limit of {MAX_BODY_BYTES >> 20} MiB")
            if conversation.unread or conversation.left_waiting:
                self.observe(Traffic(protocol, host, port, bytes(conversation.unread)))
            elif conversation.requests_read:
                self._spoke.add((host, port))
            else:
                self._silent.add(Traffic(protocol, host, port))
            if not conversation.ended.is_set():  # Early releases of Python 3.11 can't abort TLS that has closed.
                transport.abort()
