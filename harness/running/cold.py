"""Running jobs the reference way: one new process for each."""

from .interpreter import Bench, run_cold
from .jobs import Job, Trial
from .slots import Priority, Slots


class ColdRunner:
    def __init__(self, bench: Bench, slots: Slots) -> None:
        self._bench, self._slots = bench, slots

    async def run(self, job: Job, priority: Priority = Priority.COLD) -> Trial:
        async with self._slots.hold(priority):
            return await run_cold(self._bench, job)
