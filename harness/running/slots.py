"""A limit on how many interpreters are alive at once, which is what bounds memory."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager
from enum import IntEnum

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
        self._jobs = jobs
        self._held = self._borrowed = self._resting = 0
        self._waiting = {priority: deque[asyncio.Future[bool]]() for priority in Priority}

    @asynccontextmanager
    async def hold(self, priority: Priority) -> AsyncGenerator[None]:
        borrowed = asyncio.get_running_loop().create_future()
        self._waiting[priority].append(borrowed)
        self._hand_out()
        try:
            await borrowed
            yield
        finally:
            if not borrowed.cancelled():
                self._borrowed -= borrowed.result()
                self._held -= not borrowed.result()
                # Not at once, so that urgent work which this job has made possible is in the queue by then.
                asyncio.get_running_loop().call_later(0.002, self._hand_out)

    @contextmanager
    def resting(self) -> Generator[None]:
        """While a holder sleeps, short work may borrow a slot: at most one more for each job."""
        self._resting += 1
        self._hand_out()
        try:
            yield
        finally:
            self._resting -= 1

    def _hand_out(self) -> None:
        for queue in self._waiting.values():
            while queue and self._held < self._jobs * PER_JOB:
                self._held += _grant(queue.popleft(), borrowed=False)
        short = self._waiting[Priority.COLD]
        while short and self._borrowed < min(self._resting, self._jobs):
            self._borrowed += _grant(short.popleft(), borrowed=True)


def _grant(turn: asyncio.Future[bool], *, borrowed: bool) -> bool:
    if wanted := not turn.cancelled():
        turn.set_result(borrowed)
    return wanted
