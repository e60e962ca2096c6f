"""Measuring one framework, in an environment that is ready."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from ..reports.results import CONTROL, Cell, Replay
from . import cells
from .levers import EMPTY, NEEDS_DOWNLOAD, Settings, every_variable, provider_of
from .plan import REPLAY, SurfacePlan
from .running.cold import run_cold
from .running.forked import ForkedRunner, Unforkable, rehearsal
from .running.interpreter import Bench
from .running.jobs import REPLAY_WORLDS, Job, Trial
from .running.slots import Priority

Run = Callable[[Job], Coroutine[Any, Any, Trial]]
Measured = tuple[list[Cell], list[Replay]]

FEW_CELLS = 3
"""So few that new processes are quicker than a witness and a parent."""


class Measurement:
    def __init__(self, bench: Bench, plans: list[SurfacePlan], progress: Callable[[float], None]) -> None:
        self._bench, self._progress = bench, progress
        self._probe = bench.environment.probe
        self._plans = plans
        self._supported = [plan for plan in plans if self._probe.has_surface(plan.name, bench.environment.version)]
        self._size = sum(len(plan.levers) + plan.replay * (1 + len(REPLAY_WORLDS)) for plan in self._supported)

    async def cold(self) -> Measured:
        async with asyncio.TaskGroup() as tasks:
            measured = await self._measure(partial(run_cold, self._bench), tasks, controls_first=True)
        return measured

    async def quickly(self) -> Measured:
        """By forks as far as they can be trusted. Only Linux can follow a fork's daemons to their end."""
        if self._probe.language != "python" or sys.platform != "linux" or self._size <= FEW_CELLS:
            return await self.cold()
        job = rehearsal([plan.name for plan in self._supported])
        witness = await run_cold(self._bench, job, Priority.WITNESS)
        measured = None
        if any(ending.how in ("finished", "failed") for ending in witness.endings.values()):
            try:
                async with asyncio.TaskGroup() as tasks:
                    runner = ForkedRunner(self._bench, tasks, job, witness)
                    measured = await self._measure(runner.run, tasks, controls_first=False)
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

        controls = {
            p.name: tasks.create_task(counted(_job(p.name, CONTROL, p.levers[CONTROL]))) for p in self._supported
        }
        recordings = {
            plan.name: tasks.create_task(counted(_replay_job(plan.name), controls[plan.name]))
            for plan in self._supported
            if plan.replay
        }
        wanted = [(plan, lever) for plan in self._supported for lever in plan.levers if self._runs(plan, lever)]
        wanted.sort(key=lambda pair: pair[1] != EMPTY)  # Failing calls sleep, so start them first.
        trials = {
            (p.name, lever): tasks.create_task(counted(_job(p.name, lever, p.levers[lever]), controls[p.name]))
            for p, lever in wanted
        }
        recorded = {name: await recording for name, recording in recordings.items()}
        replays = await self._replay(recorded, counted, tasks)
        results: list[Cell] = []
        for plan in self._plans:
            for lever, settings in plan.levers.items():
                cell_id, fence = f"{self._probe.name}/{plan.name}/{lever}", self._bench.fence.name
                if reason := self._unsupported(plan, lever):
                    results.append(Cell(id=cell_id, verdict="unsupported", fence=fence, reason=reason, requests=()))
                    continue
                control = await controls[plan.name]
                trial = control if lever == CONTROL else await trials[plan.name, lever]
                if _is_dead(control) and lever != CONTROL:
                    results.append(
                        Cell(id=cell_id, verdict="broken", fence=fence, reason=control.ending.reason, requests=())
                    )
                else:
                    results.append(cells.cell(cell_id, fence, settings, trial, control))
        return results, replays

    async def _replay(self, recorded: dict[str, Trial], run: Run, tasks: asyncio.TaskGroup) -> list[Replay]:
        usable = {name: trial for name, trial in recorded.items() if not cells.unrecordable(trial)}
        replays: dict[str, list[asyncio.Task[Trial]]] = {name: [] for name in recorded}
        for world in REPLAY_WORLDS if usable else ():
            if world is REPLAY_WORLDS[-1]:
                await asyncio.sleep(1)  # So that a clock that counts whole seconds has moved, however quick the probe.
            for name, trial in usable.items():
                replays[name].append(tasks.create_task(run(_replay_job(name, world=world, recording=trial.exchanges))))
        return [
            cells.replay(f"{self._probe.name}/{name}", recorded[name], [await task for task in replays[name]])
            for name in recorded
        ]

    def _runs(self, plan: SurfacePlan, lever: str) -> bool:
        return lever != CONTROL and not self._unsupported(plan, lever)

    def _unsupported(self, plan: SurfacePlan, lever: str) -> str | None:
        if plan not in self._supported:
            return "this release has no such surface"
        if plan.levers[lever].argument and not self._probe.explicit(plan.name):
            return "this surface has no argument for the base URL"
        return None


def _job(surface: str, lever: str, settings: Settings) -> Job:
    function = f"{surface}_default" if lever == NEEDS_DOWNLOAD else surface
    return Job(functions=(function,), lever=lever, settings=settings)


def _replay_job(surface: str, **replayed: Any) -> Job:
    return Job(functions=(surface,), lever=REPLAY, settings=every_variable(provider_of(surface)), keep=True, **replayed)


def _is_dead(control: Trial) -> bool:
    return control.ending.how in ("cut-short", "overran") and not control.called
