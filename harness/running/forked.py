"""Running jobs the quick way: import a framework once, and fork a child for each job.

A fork is used only while it can be shown to behave as a new process does:

- A parent imports with every lever set to a tripwire. If one turns up, the framework keeps what it read at import,
  and gets a parent for each distinct setting instead.
- A witness, which is a real new process, calls every surface. A fork does the same, and must be seen to send the same
  and end the same. That catches threads that a fork lost, and decisions made at import.
- A parent imports ahead what the witness imported lazily, unless doing so sends anything.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field, replace

from ...origin.providers import OPENAI, PROVIDERS
from ...reports.results import CONTROL, Recipe
from ..levers import ALL_KEYS, KEY, Settings, Variables, levers, provider_of
from .cold import ColdRunner
from .interpreter import Bench, Interpreter, Report, run_cold, start_interpreter
from .jobs import HOME_WORLD, Job, Start, Trial
from .slots import Priority, Slots
from .watch import TRIPWIRE

_DOTENV_MARK = "BASEPROBE_DOTENV_WAS_LOADED"
_URL_TRIPWIRES = {
    name: f"{provider.scheme}://{TRIPWIRE}.test{ending}"
    for provider in PROVIDERS
    for name, ending in provider.variables.items()
}
# The usual key is the same in every cell that has it, so there is no harm in its being read at import.
_USUAL_KEYS = dict.fromkeys(OPENAI.keys, KEY)
_TRIPWIRES = _URL_TRIPWIRES | dict.fromkeys(ALL_KEYS, f"sk-{TRIPWIRE}") | _USUAL_KEYS
_IDLE = Job(functions=(), lever="idle", settings=Settings())


class Captured(Exception):
    """The framework keeps a setting that it read at import."""


class Unforkable(Exception):
    """A fork of this framework does not behave as a new process does."""


def rehearsal(surfaces: list[str]) -> Job:
    """Every surface's control, one after another in one process."""
    controls = {name: levers(provider_of(name), Recipe())[CONTROL].environment for name in surfaces}
    each = {name: {k: v for k, v in own.items() if k not in _USUAL_KEYS} for name, own in controls.items()}
    settings = Settings(keys=_USUAL_KEYS, dotenv={_DOTENV_MARK: "1"})
    return Job(functions=tuple(surfaces), lever="rehearsal", settings=settings, each=each)


@dataclass
class _Family:
    """The jobs that can share a parent."""

    start: Start
    waiting: deque[tuple[Job, asyncio.Future[Trial]]] = field(
        default_factory=deque[tuple[Job, "asyncio.Future[Trial]"]]
    )
    parents: int = 0
    has_siblings: bool = False


class ForkedRunner:
    def __init__(
        self, bench: Bench, slots: Slots, tasks: asyncio.TaskGroup, witnessed: tuple[Job, Trial], *, captures: bool
    ) -> None:
        self._bench, self._slots, self._tasks, self._captures = bench, slots, tasks, captures
        self._rehearsal, self._witness = witnessed
        self._cold = ColdRunner(bench, slots)
        self._families: dict[Start, _Family] = {}
        self._imports_ahead = True
        self._loads_dotenv = _DOTENV_MARK in self._witness.environment
        tasks.create_task(self._rehearse())

    async def run(self, job: Job) -> Trial:
        if self._captures and job.settings.late:
            return await self._cold.run(job)
        start = self._start_for(job)
        family = self._families.setdefault(start, _Family(start))
        done = asyncio.get_running_loop().create_future()
        family.waiting.append((job, done))
        if not family.parents:
            main = job is self._rehearsal or (job.world == HOME_WORLD and not self._captures)
            self._add_parent(family, Priority.PARENT if main else Priority.SMALL_PARENT)
        return await done

    async def _rehearse(self) -> None:
        job = self._rehearsal
        if self._loads_dotenv:
            job = self._rehearsal = replace(job, settings=replace(job.settings, dotenv={}))
        forked = await self.run(job)
        if (forked.requests, forked.endings) != (self._witness.requests, self._witness.endings):
            raise Unforkable

    def _start_for(self, job: Job) -> Start:
        settings = job.settings
        if self._captures or (self._loads_dotenv and settings.dotenv):
            return Start.cold(job)
        variables = _TRIPWIRES | (settings.recipe.env if settings.recipe else {})
        return Start.of(job.world, variables, {} if self._loads_dotenv else _URL_TRIPWIRES)

    def _add_parent(self, family: _Family, priority: Priority) -> None:
        family.parents += 1
        self._tasks.create_task(self._parent(family, priority))

    async def _parent(self, family: _Family, priority: Priority) -> None:
        async with self._slots.hold(priority):
            while family.waiting:
                if len(family.waiting) == 1 and family.waiting[0][0] is not self._rehearsal:
                    await self._run_alone(*family.waiting.popleft())
                    continue
                began = time.monotonic()
                async with start_interpreter(self._bench, family.start) as interpreter:
                    if await self._get_ready(interpreter, family):
                        await self._serve(interpreter, family, time.monotonic() - began)
            family.parents -= 1

    async def _run_alone(self, job: Job, done: asyncio.Future[Trial]) -> None:
        trial = await run_cold(self._bench, job)
        if not done.done():
            done.set_result(trial)

    async def _get_ready(self, interpreter: Interpreter, family: _Family) -> bool:
        """False if importing ahead sent something, which would belong to some jobs only."""
        self._check_import(await interpreter.load(shared=True), family.start)
        ahead = self._imports_ahead
        functions, modules = (self._rehearsal.functions, self._witness.modules) if ahead else ((), ())
        report, sent = await interpreter.warm(functions, modules)
        self._check_import(report, family.start)
        if interpreter.imported.tripped or sent.tripped:
            raise Captured
        if ahead and (sent.requests or (await interpreter.run(_IDLE)).requests != interpreter.imported.requests):
            self._imports_ahead = False
            return False
        return True

    def _check_import(self, report: Report | None, start: Start) -> None:
        if report is None or report.left_processes:
            raise Unforkable if self._captures else Captured
        given: Variables = dict(start.variables)
        for name, value in report.environment.items():
            # A setting that the import copied or changed would outlive the job's own.
            if not self._captures and value != given.get(name) and (name in _TRIPWIRES or TRIPWIRE in value):
                raise Captured

    async def _serve(self, interpreter: Interpreter, family: _Family, import_seconds: float) -> None:
        while family.waiting and interpreter.alive:
            job, done = family.waiting.popleft()
            began = time.monotonic()
            trial = await interpreter.run(job)
            if trial.tripped:
                raise Captured
            if job is not self._rehearsal and trial.ending.how in ("cut-short", "overran"):
                # A fork can hang on a lock that a lost thread held, so only a new process can say that a job is broken.
                self._tasks.create_task(self._confirm(job, done))
            elif not done.done():
                done.set_result(trial)
            alike = sum(other.lever == job.lever for other, _ in family.waiting)
            worth = min(alike - 1, int(alike * (time.monotonic() - began) / (2 * max(import_seconds, 0.5))))
            if worth > 0 and job is not self._rehearsal and not family.has_siblings:
                # This lever sleeps between retries for longer than an import takes, so spread its other jobs.
                family.has_siblings = True
                for _ in range(worth):
                    self._add_parent(family, Priority.SIBLING)

    async def _confirm(self, job: Job, done: asyncio.Future[Trial]) -> None:
        async with self._slots.hold(Priority.COLD):
            await self._run_alone(job, done)
