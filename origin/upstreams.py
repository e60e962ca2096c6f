"""Connecting to where a program sent its request, through the user's own proxy if there is one."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from aiohappyeyeballs import start_connection  # pyright: ignore[reportUnknownVariableType]

from .messages import DEFAULT_PORTS, Headers
from .resolver import LOCALHOST, canonical_host
from .wire import Stream, head

_MAX_HEAD_BYTES = 1 << 16
_canonical_host = lru_cache(maxsize=1024)(canonical_host)


@dataclass(frozen=True, slots=True)
class Destination:
    scheme: str
    host: str
    port: int
    direct: bool = False
    """Whether the program would not have used a proxy for it."""

    @classmethod
    def of(cls, url: str) -> "Destination":
        """Raises ValueError unless it is an http or https URL."""
        parts = urlsplit(url)
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
            raise ValueError(url)
        return cls(parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme])

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        return self.endpoint[0] == LOCALHOST

    @property
    def endpoint(self) -> tuple[str, int]:
        """Equal for the spellings of one server."""
        return _canonical_host(self.host), self.port


class Upstreams:
    """`environ` holds the user's proxy variables, and `authorities` the certificates that the user trusts, as PEM."""

    def __init__(self, environ: Mapping[str, str], authorities: str) -> None:
        self._settings = {
            name: environ.get(f"{name}_proxy", environ.get(f"{name}_proxy".upper(), ""))
            for name in ("http", "https", "all", "no")
        }
        self._exceptions = self._settings["no"].lower().replace(",", " ").split()
        self.authorities = authorities

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.authorities)
        return context

    async def open(self, destination: Destination) -> Stream:
        """A stream for HTTP requests. Raises OSError, also for a certificate that can't be verified."""
        if destination.scheme == "https":
            return await Stream.over(await self.tunnel(destination), self._tls, destination.host)
        proxy = self._proxy(destination)
        return await Stream.over(await (_dial_proxy(proxy) if proxy else _dial(destination.host, destination.port)))

    async def tunnel(self, destination: Destination) -> socket.socket:
        if not (proxy := self._proxy(destination)):
            return await _dial(destination.host, destination.port)
        sock = await _dial_proxy(proxy)
        try:
            greeting = head(f"CONNECT {destination} HTTP/1.1", (("Host", str(destination)), *_credentials(proxy)))
            await asyncio.get_running_loop().sock_sendall(sock, greeting)
            status = (await read_head(sock)).partition(b"\r\n")[0].partition(b" ")[2]
            if not status.startswith(b"200"):
                raise OSError(f"your proxy answered {status.decode('latin-1')}")
        except BaseException:
            sock.close()
            raise
        return sock

    def request_head(self, destination: Destination, method: str, target: str, version: str, headers: Headers) -> bytes:
        if destination.scheme == "http" and (proxy := self._proxy(destination)):
            target, headers = f"http://{destination}{target}", headers + _credentials(proxy)
        return head(f"{method} {target} {version}", headers)

    def _proxy(self, destination: Destination) -> SplitResult | None:
        url = self._settings[destination.scheme] or self._settings["all"]
        if not url or destination.direct or any(_excepts(entry, destination) for entry in self._exceptions):
            return None
        try:
            return urlsplit(url if "://" in url else f"http://{url}")
        except ValueError:
            raise OSError("your proxy variable is not a URL") from None


async def peek(sock: socket.socket) -> bytes:
    """What has arrived, left in place. Empty if the connection has ended."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    while True:
        try:
            return sock.recv(_MAX_HEAD_BYTES, socket.MSG_PEEK)
        except BlockingIOError:
            readable.clear()
            loop.add_reader(descriptor := sock.fileno(), readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(descriptor)
        except OSError:
            return b""


async def read_head(sock: socket.socket) -> bytes:
    """A message's head, and no byte more."""
    found = b""
    while not found.endswith(b"\r\n\r\n"):
        if not (arrived := await peek(sock)) or len(found) > _MAX_HEAD_BYTES:
            raise ConnectionResetError("the connection was closed")
        before, end, _ = (found + arrived).partition(b"\r\n\r\n")
        found += sock.recv(len(before + end) - len(found))
    return found


def reason(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"its certificate can't be verified ({cause}). If it has a private CA, name that in SSL_CERT_FILE"
    if isinstance(error, ssl.SSLError | socket.gaierror) or not error.errno:
        return error.strerror or str(error) or "the connection was closed"
    return os.strerror(error.errno)


async def _dial(host: str, port: int) -> socket.socket:
    try:
        addresses = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise OSError("that is not a host name") from None
    # Racing the addresses keeps a broken IPv6 route from stalling every connection.
    return await start_connection(addresses, happy_eyeballs_delay=0.25)


async def _dial_proxy(proxy: SplitResult) -> socket.socket:
    if proxy.scheme != "http":
        raise OSError(f"your proxy is {proxy.scheme}://, and only an http:// proxy can be used")
    try:
        return await _dial(proxy.hostname or "", proxy.port or 80)
    except OSError as error:
        raise OSError(f"your proxy at {proxy.hostname} can't be reached ({reason(error)})") from None
    except ValueError:
        raise OSError("your proxy's port is not a number") from None


def _credentials(proxy: SplitResult) -> Headers:
    if proxy.username is None:
        return ()
    pair = unquote(f"{proxy.username}:{proxy.password or ''}")
    return (("Proxy-Authorization", f"Basic {b64encode(pair.encode()).decode()}"),)


def _excepts(entry: str, destination: Destination) -> bool:
    """Whether an entry of NO_PROXY covers a destination."""
    with suppress(ValueError):
        return ip_address(destination.host) in ip_network(entry, strict=False)
    suffix = "." + entry.lstrip("*.")
    return entry == "*" or f".{destination.host}".endswith(suffix) or f".{destination}".endswith(suffix)
