"""Slots bound how many interpreters are alive, and so the memory of a run."""

import asyncio
from contextlib import ExitStack

import pytest
from baseprobe.harness.running.slots import PER_JOB, Priority, Slots


@pytest.mark.parametrize(
    ("priority", "sleepers", "borrowed"),
    [(Priority.COLD, 0, 0), (Priority.COLD, 1, 1), (Priority.COLD, 5, 2), (Priority.PARENT, 5, 0)],
)
def test_only_short_work_borrows_a_sleepers_slot_and_only_one_for_each_job(priority, sleepers, borrowed):
    alive, counts = set(), []

    async def work(slots, number):
        async with slots.hold(priority):
            alive.add(number)
            counts.append(len(alive))
            await asyncio.sleep(0)
            alive.remove(number)

    async def main():
        slots = Slots(jobs=2)
        with ExitStack() as stack:
            for _ in range(sleepers):
                stack.enter_context(slots.resting())
            await asyncio.gather(*(work(slots, number) for number in range(40)))

    asyncio.run(main())
    assert (len(counts), max(counts)) == (40, 2 * PER_JOB + borrowed)
