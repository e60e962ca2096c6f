"""One HTTP connection to the decoy, which accounts for every byte that it is sent."""

import asyncio
import logging
from collections.abc import Callable

from aiohttp import WSMsgType, web
from yarl import URL

from .messages import Observer, Request, Responder, Traffic
from .resolver import canonical_host
from .serving import MAX_BODY_BYTES, BodyTooLarge, receive, send

MAX_HEADER_BYTES = 1 << 20
KEPT_UNREAD_BYTES = 1 << 20
_KEPT_LAST_BYTES = 64
WEBSOCKET_SILENCE_SECONDS = 2

# Malformed input is reported as unreadable traffic, not logged.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class Conversation(web.RequestHandler):
    """`hold` is told of each change in how many bytes wait for the end of their request."""

    def __init__(
        self, scheme: str, host: str, port: int, respond: Responder, observe: Observer, hold: Callable[[int], None]
    ) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            web.Server(self._handle),
            loop=loop,
            logger=_SILENT,
            access_log=None,  # pyright: ignore[reportArgumentType]
            auto_decompress=False,
            lingering_time=0,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        self._scheme, self._host, self._port = scheme, host, port
        self._respond, self._observe, self._hold = respond, observe, hold
        self._last = b""
        self.held = 0
        self.requests_read = 0
        self.too_large = False
        self.left_waiting = False
        """Whether the decoy hung up on a client that may have had more to say, had it been answered."""
        self.unread = bytearray()
        """The start of what was sent after the last whole request."""
        self.ended = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        if len(self.unread) < KEPT_UNREAD_BYTES:
            self.unread += data
        self._last = (self._last + data[-_KEPT_LAST_BYTES:])[-_KEPT_LAST_BYTES:]
        self.held += len(data)
        self._hold(len(data))
        super().data_received(data)

    def _ends_with(self, request: Request) -> bool:
        """Whether nothing came after a request's body. aiohttp would keep that to itself."""
        chunked = request.header("Transfer-Encoding") is not None
        ending = b"\r\n0\r\n\r\n" if chunked else request.body[-_KEPT_LAST_BYTES // 2 :] or b"\r\n\r\n"
        return self._last.endswith((ending, ending + b"\r\n"))

    def _all_read(self) -> None:
        self.unread.clear()
        self._hold(-self.held)
        self.held = 0

    def connection_lost(self, exc: BaseException | None) -> None:
        self._closing = asyncio.ensure_future(self._close_after_reading(exc))

    async def _close_after_reading(self, exc: BaseException | None) -> None:
        # A client may send and leave at once. aiohttp would drop a request that it has parsed but not handled.
        for _ in range(8 if self.unread else 0):
            await asyncio.sleep(0)
        super().connection_lost(exc)
        self.ended.set()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        if incoming.method == "CONNECT":  # A tunnel inside TLS, which stays unread.
            return _refusal(501)
        scheme, host, port = self._scheme, self._host, self._port
        if proxied := not incoming.raw_path.startswith(("/", "*")):
            url = URL(incoming.raw_path)
            scheme, host, port = url.scheme, canonical_host(url.raw_host or ""), url.port or 80
        try:
            request = await receive(incoming, scheme=scheme, host=host, port=port)
        except BodyTooLarge:
            self.too_large = True
            return _refusal(413)
        if proxied and self._host and (host, port) != (self._host, self._port):
            self._observe(Traffic("TCP", self._host, self._port, bytes(self.unread), readable=True))
        # First, since aiohttp swallows errors: a request that could not be observed must stay unread.
        self._observe(request)
        self.requests_read += 1
        if self.requests_read == self._request_count and self._ends_with(request):
            self._all_read()
        if incoming.headers.get("Upgrade", "").lower() == "websocket":
            return await self._listen(incoming, request)
        return await send(incoming, self._respond(request))

    async def _listen(self, incoming: web.BaseRequest, upgrade: Request) -> web.StreamResponse:
        """Read a WebSocket, taking each message as one more body of its upgrade request."""
        offered = [name.strip() for name in incoming.headers.get("Sec-WebSocket-Protocol", "").split(",")]
        socket = web.WebSocketResponse(protocols=offered, max_msg_size=MAX_BODY_BYTES, timeout=1)
        await socket.prepare(incoming)
        # The decoy never speaks, so hang up on a client that is waiting for it to.
        try:
            while (message := await socket.receive(WEBSOCKET_SILENCE_SECONDS)).type in (
                WSMsgType.TEXT,
                WSMsgType.BINARY,
            ):
                body = message.data.encode() if isinstance(message.data, str) else bytes(message.data)
                self._observe(Request("GET", upgrade.scheme, upgrade.host, upgrade.port, upgrade.target, (), body))
                self._all_read()
            if message.type is not WSMsgType.CLOSE:
                return socket
        except TimeoutError:
            self.left_waiting = True
        await socket.close()
        self._all_read()
        return socket


def _refusal(status: int) -> web.Response:
    refusal = web.Response(status=status)
    refusal.force_close()
    return refusal
