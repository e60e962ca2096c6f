"""Running the user's program: its output is shown as it comes and digested, and it gets our signals."""

import asyncio
import hashlib
import os
import select
import signal
import sys
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...reports.text import printable
from ..errors import BadInput

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    directory: Path | None = None


@dataclass(frozen=True)
class Ended:
    status: int
    output: str
    """The SHA-256 of its standard output."""
    stopped_by: int | None
    """The signal that we were sent, if any."""
    ends_line: bool


class Watcher:
    """Make it before the program starts, so that no signal is missed."""

    def __init__(self) -> None:
        self._reading, self.stdout = os.pipe()
        self._digest = hashlib.sha256()
        self._last = b"\n"
        self._closed = asyncio.Event()
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._stopped_by: int | None = None

    @classmethod
    @asynccontextmanager
    async def opened(cls) -> AsyncGenerator["Watcher"]:
        watcher, loop = cls(), asyncio.get_running_loop()
        # Under nohup, a hang-up is ignored.
        handlers = {number: handler for number in _STOPPING if (handler := signal.getsignal(number)) != signal.SIG_IGN}
        for number in handlers:
            loop.add_signal_handler(number, watcher._signals.put_nowait, number)
        loop.add_reader(watcher._reading, watcher._copy)
        try:
            yield watcher
        finally:
            loop.remove_reader(watcher._reading)
            os.close(watcher._reading)
            for number, handler in handlers.items():
                loop.remove_signal_handler(number)
                signal.signal(number, handler)

    async def wait(
        self, process: asyncio.subprocess.Process, send: Callable[[int], None], kill: Callable[[], None]
    ) -> Ended:
        """Until the program has ended and its output is closed. A second signal kills it."""
        os.close(self.stdout)

        async def pass_signals() -> None:
            self._stopped_by = await self._signals.get()
            with suppress(ProcessLookupError):
                send(self._stopped_by)
            if process.returncode is None:
                await self._signals.get()
            with suppress(ProcessLookupError):
                kill()
            self._closed.set()

        passing = asyncio.create_task(pass_signals())
        status = await process.wait()
        await self._closed.wait()
        passing.cancel()
        status = status if status >= 0 else 128 - status
        return Ended(status, self._digest.hexdigest(), self._stopped_by, self._last == b"\n")

    def _copy(self) -> None:
        if not (data := os.read(self._reading, 1 << 16)):
            asyncio.get_running_loop().remove_reader(self._reading)
            return self._closed.set()
        self._digest.update(data)
        self._last = data[-1:]
        with suppress(OSError):  # Our own reader may have left, as `head` does.
            while data:
                select.select([], [sys.stdout], [])
                with suppress(BlockingIOError):
                    data = data[os.write(sys.stdout.fileno(), data) :]


def with_live_output(environ: Mapping[str, str]) -> dict[str, str]:
    """Python would hold back what it writes to a pipe."""
    return {"PYTHONUNBUFFERED": "1", **environ}


async def run_unfenced(program: Program, environ: Mapping[str, str]) -> Ended:
    async with Watcher.opened() as watcher:
        try:
            process = await asyncio.create_subprocess_exec(
                *program.command, env=with_live_output(environ), cwd=program.directory, stdout=watcher.stdout
            )
        except OSError as error:
            raise BadInput(f'Can\'t run "{printable(program.command[0])}": {error.strerror}.') from None

        def send(number: int) -> None:
            # The program shares our terminal, whose Ctrl-C has reached it already.
            if number != signal.SIGINT or not _in_the_foreground():
                _signal_descendants(number)

        return await watcher.wait(process, send, lambda: _signal_descendants(signal.SIGKILL))


def serves(port: int) -> bool:
    """Whether a process that we started listens on a port."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp")
            if any(one.status == psutil.CONN_LISTEN and one.laddr[1] == port for one in sockets if one.laddr):
                return True
    return False


def _signal_descendants(number: int) -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)


def _in_the_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
