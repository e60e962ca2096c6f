"""Running a command inside a fence."""

import asyncio
import socket
import sys
from collections.abc import AsyncGenerator, Container, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from ...origin.authority import Authority
from ...origin.decoy import Decoy
from ..errors import NotMeasured
from ..inside import warden
from .seatbelt import Seatbelt
from .switchboard import Switchboard

Kind = Literal["namespace", "seccomp", "seatbelt"]
Stream = int | IO[Any] | None

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "DENO_CERT",
    # Where these are configured, as behind a company's proxy, they outrank the others.
    "npm_config_cafile",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
)
# Search domains would add this machine's names to those that a program looks up. And over TCP, a resolver can't tell
# that another address replied than its nameserver's.
_RESOLVER_VARIABLES = {"LOCALDOMAIN": ".", "RES_OPTIONS": "ndots:0 use-vc"}
_BLIND_SPOTS = {
    "seccomp": "a client with its own DNS resolver is blocked, but only the name that it asks for may be seen",
    "seatbelt": "UDP, Unix sockets, and a client that ignores proxy variables and is not Python or Node, "
    "are blocked but not seen",
}


@dataclass(frozen=True)
class Enclosure:
    """A fenced command and all that it starts. Its traffic, and no other, reaches its decoy."""

    process: asyncio.subprocess.Process
    """Ends when the last process does, with the command's status (128 + N after signal N)."""
    decoy: Decoy
    _watch: Switchboard | Seatbelt
    _channel: socket.socket

    async def drain(self) -> None:
        """Have everything that was sent so far observed, and end the open connections."""
        self._watch.flush()
        await self.decoy.drain()

    def signal(self, number: int) -> None:
        """Signal the command's process group."""
        with suppress(OSError):
            self._channel.send(bytes([number]))

    def kill(self) -> None:
        """Kill every process, daemons too."""
        self._channel.close()


@dataclass(frozen=True)
class Fence:
    kind: Kind
    authority: Authority
    ca_file: Path

    @property
    def name(self) -> str:
        return "namespace" if self.kind == "namespace" else "portable"

    @property
    def blind_spot(self) -> str | None:
        """What this fence blocks but can't see, for the user."""
        return _BLIND_SPOTS.get(self.kind)

    @asynccontextmanager
    async def enclose(
        self,
        command: Sequence[str],
        decoy: Decoy,
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        stdin: Stream = None,
        stdout: Stream = None,
        stderr: Stream = None,
        pass_fds: Sequence[int] = (),
        local_ports: Container[int] | None = None,
    ) -> AsyncGenerator[Enclosure]:
        """Start a command. Leaving the block kills what is left of it, and drains the decoy.

        A loopback port that the command does not serve itself is the decoy's if it is in `local_ports`, or if
        that is None. Otherwise the connection is refused, and observed as unreadable.
        """
        env = {**env, **dict.fromkeys(CA_VARIABLES, str(self.ca_file)), **_RESOLVER_VARIABLES}
        with ExitStack() as stack:
            watch = None
            if self.kind == "seatbelt":
                from .proxy import proxy_environment

                watch = stack.enter_context(closing(Seatbelt(decoy)))
                command, env = watch.command(command), env | proxy_environment(watch.port, env)
            ours, theirs = map(stack.enter_context, socket.socketpair())
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", warden.__file__, self.kind, str(theirs.fileno()), *command),
                env=env,
                cwd=cwd,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno(), *pass_fds],
                start_new_session=True,
            )
            theirs.close()
            try:
                descriptors = await _hear_from_warden(ours)
            except BaseException:
                ours.close()
                await process.wait()
                raise
            watch = watch or stack.enter_context(closing(Switchboard(descriptors, decoy, local_ports)))
            enclosure = Enclosure(process, decoy, watch, ours)
            decoy.on_exceeded = enclosure.kill
            try:
                yield enclosure
            finally:
                enclosure.kill()
                await process.wait()
                await enclosure.drain()


async def _hear_from_warden(channel: socket.socket) -> list[int]:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    message, descriptors, _, _ = socket.recv_fds(channel, 4096, 8)
    if message != warden.READY:
        raise NotMeasured(message.removeprefix(warden.FAILED).decode() or "the fence was killed as it closed")
    return descriptors
