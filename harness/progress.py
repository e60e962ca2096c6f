"""Saying what a run is doing, on standard error."""

import asyncio
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..reports.text import printable

if TYPE_CHECKING:
    import rich.progress

    from .fences.enclosure import Fence

SLOW_INSTALL_SECONDS = 0.5


class Progress:
    """Silent, unless it comes from `showing_progress`."""

    def __init__(
        self, say: Callable[[str], None] = lambda _: None, bars: "rich.progress.Progress | None" = None
    ) -> None:
        self._say, self._bars = say, bars
        self._fence: str | None = None

    def fenced(self, fence: "Fence") -> None:
        if self._fence != fence.name:
            self._fence = fence.name
            self._say(f"Fence: {fence.name}{f' ({fence.blind_spot})' if fence.blind_spot else ''}.")

    @contextmanager
    def installing(self, label: str) -> Generator[None]:
        notice = asyncio.get_running_loop().call_later(SLOW_INSTALL_SECONDS, self._say, f"Installing {label}")
        try:
            yield
        finally:
            notice.cancel()

    @contextmanager
    def measuring(self, label: str) -> Generator[Callable[[float], None]]:
        """Yields a function that takes the fraction done."""
        if (bars := self._bars) is None:
            yield lambda _: None
            self._say(f"Measured {label}")
            return
        bar = bars.add_task(printable(label), total=1)
        yield lambda fraction: bars.update(bar, completed=fraction)
        bars.update(bar, completed=1)


@contextmanager
def showing_progress() -> Generator[Progress]:
    """Bars in a terminal, and plain lines in a log."""
    if not sys.stderr.isatty():
        yield Progress(lambda line: print(printable(line), file=sys.stderr))
        return
    from rich import console, progress

    columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn())
    terminal = console.Console(stderr=True, markup=False, highlight=False)
    with progress.Progress(
        *columns, progress.TaskProgressColumn(), console=terminal, transient=True, refresh_per_second=2
    ) as bars:
        yield Progress(lambda line: terminal.print(printable(line)), bars)
