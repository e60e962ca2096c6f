"""Measuring frameworks: build each one's environment, and run its cells in a fence."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from ..reports.results import SCHEMA, Cell, Framework, Results
from ..reports.store import merge
from .environments import InstallFailed, Wanted, abandon_installs, pinned_version, prepare
from .fences.choice import FenceName, open_fence
from .fences.enclosure import Fence
from .framework import Measurement
from .plan import plan
from .progress import Progress
from .running.interpreter import Bench
from .running.slots import Slots


@dataclass(frozen=True, kw_only=True)
class Options:
    matches: Callable[[str], bool] = lambda _: True
    """Which cell ids to measure. A replay is asked for as `framework/surface/replay`."""
    cold: bool = False
    jobs: int | None = None
    fence: FenceName = "auto"
    seconds: float = 120


def measure(wanted: Sequence[Wanted], options: Options, progress: Progress | None = None) -> Results:
    """One set of results for different frameworks."""
    return merge(measure_each(wanted, options, progress))


def measure_each(wanted: Sequence[Wanted], options: Options, progress: Progress | None = None) -> list[Results]:
    """Results for each, measured side by side. They may be releases of one framework."""
    try:
        return asyncio.run(_measure_all(wanted, options, progress or Progress()))
    except BaseExceptionGroup as errors:
        first: BaseException = errors
        while isinstance(first, BaseExceptionGroup):
            first = cast("BaseException", first.exceptions[0])  # pyright: ignore[reportUnknownMemberType]
        raise first from None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


async def _measure_all(wanted: Sequence[Wanted], options: Options, progress: Progress) -> list[Results]:
    jobs = options.jobs or cores()
    slots, installs = Slots(jobs), asyncio.Semaphore(jobs)
    try:
        async with open_fence(options.fence) as fence, asyncio.TaskGroup() as tasks:
            progress.fenced(fence)
            parts = [tasks.create_task(_measure_one(one, options, fence, slots, installs, progress)) for one in wanted]
    except asyncio.CancelledError:
        abandon_installs()
        raise
    return [part.result() for part in parts]


async def _measure_one(
    wanted: Wanted, options: Options, fence: Fence, slots: Slots, installs: asyncio.Semaphore, progress: Progress
) -> Results:
    name = wanted.probe.name
    label = f"{name} {wanted.version}" if wanted.version else name
    try:
        async with installs:
            with progress.installing(label):
                environment = await asyncio.to_thread(prepare, wanted)
    except InstallFailed as failure:
        return _not_installed(wanted, options, fence, f"it did not install: {failure}")
    probe = environment.probe
    with progress.measuring(label) as advance:
        bench = Bench(fence, environment, slots, options.seconds)
        measurement = Measurement(bench, plan(probe, options.matches), advance)
        cells, replays = await (measurement.cold() if options.cold else measurement.quickly())
    framework = Framework(
        version=environment.version, runtime=environment.runtime, packages=environment.packages, probe=probe.info()
    )
    return merge([Results(schema=SCHEMA, frameworks={name: framework}, cells=tuple(cells), replays=tuple(replays))])


def _not_installed(wanted: Wanted, options: Options, fence: Fence, reason: str) -> Results:
    version = wanted.version or pinned_version(wanted.probe) or "unknown"
    probe = wanted.probe.for_release(version)
    cells = [
        Cell(id=f"{probe.name}/{surface.name}/{lever}", verdict="broken", fence=fence.name, reason=reason, requests=())
        for surface in plan(probe, options.matches)
        for lever in surface.levers
    ]
    framework = Framework(version=version, runtime=probe.language, packages={}, probe=probe.info())
    return merge([Results(schema=SCHEMA, frameworks={probe.name: framework}, cells=tuple(cells), replays=())])
