"""Where a cell's calls are meant to go."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from ..origin.messages import DEFAULT_PORTS

DOMAIN = "baseprobe.test"
PORT = 9979


@dataclass(frozen=True)
class Gateway:
    scheme: str
    host: str
    port: int
    prefix: str = ""
    query: str = ""
    routes: str | None = None
    """A pattern for what follows the prefix in a model call's path. None accepts anything."""

    def url(self, ending: str = "") -> str:
        port = "" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.host}{port}{self.prefix}{ending}{'?' * bool(self.query)}{self.query}"

    def is_at(self, host: str, port: int) -> bool:
        # Nothing else lives at a made-up name, so there a dropped port is a misrouted call and not a leak.
        return host == self.host and (port == self.port or host.endswith(DOMAIN))

    def serves(self, host: str, port: int, target: str) -> bool:
        """Whether a real gateway at this URL would take a model call."""
        path, _, query = target.partition("?")
        return (
            (host, port) == (self.host, self.port)
            and re.fullmatch(re.escape(self.prefix) + (self.routes or "/.*"), path) is not None
            and set(parse_qsl(self.query)) <= set(parse_qsl(query))
        )
