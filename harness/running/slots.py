"""A limit on how many interpreters are alive at once, which is what bounds memory."""

import asyncio
import heapq
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from enum import IntEnum
from itertools import count

PER_JOB = 3
"""More than one, since a failing call sleeps between its retries and uses no processor."""


class Priority(IntEnum):
    """Long chains of work go first, and short ones fill the gaps at the end."""

    PARENT = 0
    WITNESS = 1
    SMALL_PARENT = 2
    SLEEPER = 3
    COLD = 4


class Slots:
    def __init__(self, jobs: int) -> None:
        self._free = jobs * PER_JOB
        self._waiting: list[tuple[Priority, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    @asynccontextmanager
    async def hold(self, priority: Priority) -> AsyncGenerator[None]:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
        self._hand_out()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                # Not at once, so that urgent work which this job has made possible is in the queue by then.
                asyncio.get_running_loop().call_later(0.002, self._hand_out)

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.done():
                self._free -= 1
                turn.set_result(None)
