"""Measuring one framework, in an environment that is ready."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from ..reports.results import CONTROL, Cell, Replay
from . import cells
from .levers import NEEDS_DOWNLOAD, every_variable, provider_of
from .plan import REPLAY, SurfacePlan
from .running.cold import run_cold
from .running.forked import Unforkable, forked_runners
from .running.interpreter import Bench
from .running.jobs import REPLAY_WORLDS, Job, Trial

Run = Callable[[Job], Coroutine[Any, Any, Trial]]
Measured = tuple[list[Cell], list[Replay]]
Recorded = tuple[Job, Trial]

FEW_JOBS = 3
"""So few that new processes are quicker than a witness and a parent."""


class Measurement:
    def __init__(self, bench: Bench, plans: list[SurfacePlan], progress: Callable[[float], None]) -> None:
        self._bench, self._plans, self._progress = bench, plans, progress
        self._probe = bench.environment.probe
        self.supported = [plan for plan in plans if self._probe.has_surface(plan.name, bench.environment.version)]
        self.jobs = {
            (plan.name, lever): Job(
                functions=(f"{plan.name}_default" if lever == NEEDS_DOWNLOAD else plan.name,),
                lever=lever,
                settings=settings,
            )
            for plan in self.supported
            for lever, settings in plan.levers.items()
            if not self._unsupported(plan, lever)
        }
        self._size = len(self.jobs) + sum(plan.replay for plan in self.supported) * (1 + len(REPLAY_WORLDS))

    async def cold(self) -> Measured:
        async with asyncio.TaskGroup() as tasks:
            measured = await self._measure(partial(run_cold, self._bench), tasks, controls_first=True)
        return measured

    async def quickly(self) -> Measured:
        """By forks as far as they can be trusted. Only Linux can follow a fork's daemons to their end."""
        if self._probe.language != "python" or sys.platform != "linux" or self._size <= FEW_JOBS:
            return await self.cold()
        measured = None
        try:
            async with asyncio.TaskGroup() as tasks:
                runners = await forked_runners(self._bench, tasks, [plan.name for plan in self.supported])

                async def run(job: Job) -> Trial:
                    runner = runners.get(job.functions[0])
                    return await (runner.run(job) if runner else run_cold(self._bench, job))

                measured = await self._measure(run, tasks, controls_first=False)
        except* Unforkable:
            measured = None
        return measured or await self.cold()

    async def _measure(self, run: Run, tasks: asyncio.TaskGroup, *, controls_first: bool) -> Measured:
        finished = 0

        async def counted(job: Job, control: asyncio.Task[Trial] | None = None) -> Trial:
            nonlocal finished
            # What can't be imported, or hangs before any call, would only do so again under each lever.
            trial = await control if control and controls_first and _is_dead(await control) else await run(job)
            finished += 1
            self._progress(finished / self._size)
            return trial

        async def record(name: str) -> Recorded:
            job = Job(functions=(name,), lever=REPLAY, settings=every_variable(provider_of(name)), keep=True)
            trial = await counted(job, controls[name])
            if not trial.called and (await controls[name]).called:
                # It obeys none of the variables, and has no endpoint of its own.
                job = replace(self.jobs[name, CONTROL], keep=True)
                trial = await run(job)
            return job, trial

        controls = {p.name: tasks.create_task(counted(self.jobs[p.name, CONTROL])) for p in self.supported}
        recordings = {plan.name: tasks.create_task(record(plan.name)) for plan in self.supported if plan.replay}
        jobs = sorted(self.jobs.items(), key=lambda item: not item[1].sleeps)
        trials = {
            (name, lever): controls[name] if lever == CONTROL else tasks.create_task(counted(job, controls[name]))
            for (name, lever), job in jobs
        }
        replays = await self._replay({name: await task for name, task in recordings.items()}, counted, tasks)
        return self._cells({key: await trial for key, trial in trials.items()}), replays

    async def _replay(self, recorded: dict[str, Recorded], run: Run, tasks: asyncio.TaskGroup) -> list[Replay]:
        usable = {name: pair for name, pair in recorded.items() if not cells.unrecordable(pair[1])}
        replays: dict[str, list[asyncio.Task[Trial]]] = {name: [] for name in recorded}
        for world in REPLAY_WORLDS if usable else ():
            if world is REPLAY_WORLDS[-1]:
                await asyncio.sleep(1)  # So that a clock that counts whole seconds has moved, however quick the probe.
            for name, (job, trial) in usable.items():
                replays[name].append(tasks.create_task(run(replace(job, world=world, recording=trial.exchanges))))
        return [
            cells.replay(f"{self._probe.name}/{name}", trial, [await task for task in replays[name]])
            for name, (_, trial) in recorded.items()
        ]

    def _cells(self, trials: dict[tuple[str, str], Trial]) -> list[Cell]:
        return [self._cell(plan, lever, trials) for plan in self._plans for lever in plan.levers]

    def _cell(self, plan: SurfacePlan, lever: str, trials: dict[tuple[str, str], Trial]) -> Cell:
        cell_id, fence = f"{self._probe.name}/{plan.name}/{lever}", self._bench.fence.name
        if reason := self._unsupported(plan, lever):
            return Cell(id=cell_id, verdict="unsupported", fence=fence, reason=reason, requests=())
        control = trials[plan.name, CONTROL]
        if _is_dead(control) and lever != CONTROL:
            return Cell(id=cell_id, verdict="broken", fence=fence, reason=control.ending.reason, requests=())
        return cells.cell(cell_id, fence, plan.levers[lever], trials[plan.name, lever], control)

    def _unsupported(self, plan: SurfacePlan, lever: str) -> str | None:
        if plan not in self.supported:
            return "this release has no such surface"
        if plan.levers[lever].argument and not self._probe.explicit(plan.name):
            return "this surface has no argument for the base URL"
        return None


def _is_dead(control: Trial) -> bool:
    return control.ending.how in ("cut-short", "overran") and not control.called
