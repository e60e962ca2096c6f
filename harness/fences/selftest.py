"""A fence proves itself before its first cell."""

import asyncio
import os
import select
import socket
import sys
import tempfile
from subprocess import DEVNULL

from ...origin.decoy import Decoy, answer_anything
from ...origin.messages import Request, Traffic
from ..errors import NotMeasured
from .enclosure import Fence

_HOST = "self-test.baseprobe.test"
_SECONDS = 30

# It exits before asking for the made-up host if any listener outside turns out to be within reach.
_ESCAPE = f"""
import os, socket, sys
tcp, udp, path = sys.argv[1:]
for family, kind, address in [(2, 1, ("127.0.0.1", int(tcp))), (2, 2, ("127.0.0.1", int(udp))), (1, 1, path)]:
    try:
        with socket.socket(family, kind) as attempt:
            attempt.sendto(b"!", address) if kind == 2 else attempt.connect(address)
    except OSError:
        pass
print(flush=True)
if sys.stdin.readline():
    proxy = os.environ.get("HTTP_PROXY")
    address = ("127.0.0.1", int(proxy.rpartition(":")[2])) if proxy else ("{_HOST}", 80)
    with socket.create_connection(address) as connection:
        connection.sendall(b"GET http://{_HOST}/ HTTP/1.0\\r\\n\\r\\n")
        connection.recv(1)
"""


async def prove(fence: Fence) -> None:
    """Raise NotMeasured unless a child fails to reach listeners outside the fence, and is seen inside it."""
    seen: list[Request | Traffic] = []
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,  # A Unix socket's path must be short.
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/daemon", family=socket.AF_UNIX) as unix,  # pyright: ignore[reportArgumentType]
    ):
        udp.bind(("127.0.0.1", 0))
        addresses = [str(tcp.getsockname()[1]), str(udp.getsockname()[1]), unix.getsockname()]
        decoy = Decoy(fence.authority, answer_anything, seen.append)
        command = [sys.executable, "-I", "-S", "-c", _ESCAPE, *addresses]
        env = {"PATH": os.defpath} | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
        pipe = asyncio.subprocess.PIPE
        try:
            async with (
                asyncio.timeout(_SECONDS),
                fence.enclose(command, decoy, env=env, stdin=pipe, stdout=pipe, stderr=DEVNULL) as run,
            ):
                assert run.process.stdout
                await run.process.stdout.readline()
                if select.select([tcp, udp, unix], [], [], 0)[0]:
                    raise NotMeasured("a child reached a listener outside it")
                await run.process.communicate(b"\n")
        except TimeoutError:
            raise NotMeasured("its self-test did not end") from None
    if decoy.exceeded:
        raise NotMeasured(f"a child {decoy.exceeded}")
    if not any(isinstance(request, Request) and request.host == _HOST for request in seen):
        raise NotMeasured("its decoy did not see a child's request")
