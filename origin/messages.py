"""HTTP requests and responses as plain values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Headers = tuple[tuple[str, str], ...]

DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    scheme: str
    host: str
    port: int
    target: str
    """The path and query, as sent."""
    headers: Headers = ()
    body: bytes = b""
    """As sent: a Content-Encoding is not undone."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers = ()
    """Without Content-Length or Transfer-Encoding, which the server adds."""
    chunks: tuple[bytes, ...] = ()
    """The body. More than one chunk is sent as a stream."""
    cut: bool = False
    """The connection breaks after the chunks. With status 0, it breaks before any byte."""
    delay: float = 0
    """Seconds to wait before the first byte."""


Responder = Callable[[Request], Response]


@dataclass(frozen=True, slots=True)
class Traffic:
    """Whatever a program sent, or tried to, that was not an HTTP request."""

    protocol: Literal["TCP", "TLS", "UDP", "DNS", "UNIX", "RAW"]
    host: str
    port: int
    data: bytes = b""
    readable: bool = False
    """Whether all that it held is known."""


Observer = Callable[[Request | Traffic], None]
