"""The least CPU time that a matrix could take: the imports that can't be avoided, plus the calls."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import psutil
from baseprobe.harness.environments import Environment
from baseprobe.harness.fences.choice import open_fence
from baseprobe.harness.framework import Measurement
from baseprobe.harness.plan import plan
from baseprobe.harness.running.cold import run_alone
from baseprobe.harness.running.forked import rehearsal
from baseprobe.harness.running.interpreter import Ahead, Bench, start_interpreter
from baseprobe.harness.running.jobs import REPLAY_WORLDS, Job, Start
from baseprobe.harness.running.slots import Slots
from baseprobe.reports.results import CONTROL

HASH_SEEDS = 1 + len(REPLAY_WORLDS)
REPEATS = 3


def floor_seconds(environments: Iterable[Environment]) -> dict[str, float]:
    """By framework. Each job is priced as its surface's control."""

    async def price_each() -> dict[str, float]:
        async with open_fence() as fence:
            return {each.probe.name: await _price(Bench(fence, each, Slots(1), 120)) for each in environments}

    return asyncio.run(price_each())


async def _price(bench: Bench) -> float:
    probe = bench.environment.probe
    jobs = Measurement(bench, plan(probe, lambda _: True), lambda _: None).jobs
    controls = {surface: job for (surface, lever), job in jobs.items() if lever == CONTROL}
    counts = {job: HASH_SEEDS + sum(surface == name for name, _ in jobs) for surface, job in controls.items()}
    if probe.language == "node":  # It can't fork, so no import can be avoided.
        return sum([count * await _cold_seconds(bench, job) for job, count in counts.items()])
    rehearsed = rehearsal(list(controls))
    witness = await run_alone(bench, rehearsed)
    start = _used()
    async with start_interpreter(bench, Start.cold(rehearsed)) as parent:
        await parent.load(shared=True)
        await parent.warm(Ahead(rehearsed.functions, witness.modules, witness.models))
        total = (_used() - start) * (HASH_SEEDS + bool(probe.manifest.recipe.env))
        for job, count in counts.items():
            start = _used()
            for _ in range(REPEATS):
                await parent.run(job)
            total += count * (_used() - start) / REPEATS
    return total


async def _cold_seconds(bench: Bench, job: Job) -> float:
    start = _used()
    await run_alone(bench, job)
    return _used() - start


def _used() -> float:
    """CPU time of every descendant, alive or not."""
    own = psutil.Process()
    while True:
        with suppress(psutil.NoSuchProcess):  # Its time has moved to its parent's count, so start again.
            return sum(own.cpu_times()[2:4]) + sum(sum(each.cpu_times()[:4]) for each in own.children(recursive=True))
