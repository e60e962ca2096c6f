"""Running jobs the reference way: one new process for each."""

from .interpreter import Bench, start_interpreter
from .jobs import Job, Start, Trial
from .slots import Priority


async def run_cold(bench: Bench, job: Job, priority: Priority = Priority.COLD) -> Trial:
    async with bench.slots.hold(priority):
        return await run_alone(bench, job)


async def run_alone(bench: Bench, job: Job) -> Trial:
    """For a caller that holds a slot."""
    async with start_interpreter(bench, Start.cold(job)) as interpreter:
        await interpreter.load(shared=False)
        return await interpreter.run(job)
