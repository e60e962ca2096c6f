"""A connection before it is taken as HTTP or TLS: its first bytes, a proxy's tunnel, and relaying it whole."""

import asyncio
import socket
from contextlib import closing, suppress

from . import upstreams
from .conversation import MAX_HEADER_BYTES
from .resolver import canonical_host
from .wire import Stream, splice

SILENCE_SECONDS = 10
"""How long a client may wait for the server to speak first."""

Endpoint = tuple[str, int]


async def peek(connection: socket.socket) -> bytes:
    """The first bytes of a connection, left in place. Empty if the client sends none."""
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            return await upstreams.peek(connection)
    except TimeoutError:
        return b""


async def read_head(connection: socket.socket) -> bytes:
    """A request's line and headers, which some clients send one by one, and not a byte more."""
    head = b""
    while not head.endswith(b"\r\n\r\n") and len(head) < MAX_HEADER_BYTES and (more := await peek(connection)):
        start, end, _ = (head + more).partition(b"\r\n\r\n")
        head += connection.recv(len(start + end) - len(head))
    return head


def open_tunnel(connection: socket.socket, head: bytes) -> Endpoint | None:
    """Agree to a proxy's CONNECT request, and return where it was for."""
    host, _, port = head.split(b" ")[1].decode("latin-1").rpartition(":")
    if not (head.endswith(b"\r\n\r\n") and host and port.isdecimal()):
        return None
    with suppress(OSError):
        connection.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
    return canonical_host(host), int(port)


async def relay(connection: socket.socket, host: str, port: int) -> None:
    with suppress(OSError):
        transport, far = await asyncio.get_running_loop().create_connection(Stream, host, port)
        with closing(transport):
            near = await Stream.over(connection.dup())
            with closing(near.transport):
                await splice(near, far)
