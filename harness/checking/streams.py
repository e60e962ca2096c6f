"""A checked program's standard input and output."""

import asyncio
import os
import re
import stat
from collections.abc import Callable

from .spool import Spool

SHOWN_LINES = 2000
KEPT_BYTES = 4 << 20
"""Far more than is shown, since a prompt is known by its opening."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FRAMES = r"Traceback \(most recent call last\):\n(?: .*\n)*+"
# What Python prints when baseprobe stops it.
_INTERRUPTION = re.compile(
    rf"^(?:{_FRAMES}.*\n\nDuring handling.*\n\n){{0,4}}{_FRAMES}KeyboardInterrupt\n", re.MULTILINE
)


class Input:
    """Gives each of several runs the same standard input. A terminal is simply shared."""

    def __init__(self) -> None:
        mode = os.fstat(0).st_mode
        self.is_piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
        self._spool = Spool()

    def rewind(self) -> None:
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)

    async def feed(self, program: asyncio.StreamWriter, fail: Callable[[str], None]) -> None:
        """What earlier runs were given, and then more as the program takes it, since a pipe may never end."""
        try:
            for data in self._spool:
                program.write(data)
                await program.drain()
            while data := await _read_input():
                self._spool.add(data)
                program.write(data)
                await program.drain()
        except ConnectionError:
            pass
        except OSError as error:
            fail(f"read more input than could be kept for the next run ({error.strerror})")
        program.close()

    def close(self) -> None:
        self._spool.close()


async def _read_input() -> bytes:
    # Not as a stream, which would leave the pipe non-blocking for whoever else holds it.
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(0)
    return os.read(0, 1 << 16)


class Output:
    """The end of what a program printed. It is held until the run is over, when its prompts are known."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._is_cut = False

    async def collect(self, program: asyncio.StreamReader) -> None:
        while data := await program.read(1 << 16):
            self._kept += data
            if len(self._kept) > KEPT_BYTES:
                self._is_cut = True
                del self._kept[:-KEPT_BYTES]

    def lines(self) -> list[str]:
        text = _INTERRUPTION.sub("", _COLOUR.sub("", self._kept.decode(errors="replace")))
        # A line that lost its start may begin in the middle of a key.
        return text.rstrip().splitlines()[self._is_cut :]
