"""macOS: a sandbox profile blocks the network, and proxy variables and a socket guard lead clients to the decoy."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress

from ...origin.decoy import Decoy

_PROFILE = """(version 1) (allow default) (deny network-outbound)
(allow network-outbound (remote tcp "localhost:{port}"))
(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))"""


class Seatbelt:
    def __init__(self, decoy: Decoy) -> None:
        self._decoy = decoy
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        asyncio.get_running_loop().add_reader(self._listener, self.flush)

    def command(self, command: Sequence[str]) -> list[str]:
        return ["sandbox-exec", "-p", _PROFILE.format(port=self.port), *command]

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self._decoy.accept_as_proxy(self._listener.accept()[0])

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
