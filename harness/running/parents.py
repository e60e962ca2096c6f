"""Parents: interpreters that import a framework once, and fork a child for each job."""

import asyncio
import time
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from ...origin.providers import PROVIDERS
from ..judge import in_order
from ..levers import ALL_KEYS, Settings
from .cold import run_alone
from .interpreter import Ahead, Bench, Imported, Interpreter, start_interpreter
from .jobs import Job, Start, Trial
from .slots import Priority

Pending = asyncio.Future[Trial | None]

_IDLE = Job(functions=(), lever="idle", settings=Settings())
_SETTINGS = {*ALL_KEYS, *(name for provider in PROVIDERS for name in provider.variables)}


@dataclass
class Family:
    """The jobs that can share a parent."""

    start: Start
    priority: Priority
    ahead: Ahead
    waiting: dict[Job, Pending] = field(default_factory=dict[Job, Pending])
    trials: dict[object, Pending] = field(default_factory=dict[object, Pending])
    """By the effect of each job that was ever asked for."""
    imported: Imported | None = None
    """What the import did, once a parent is ready."""
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a parent is ready, or has turned out never to be."""
    has_parent: bool = False

    def take(self) -> tuple[Job, Pending]:
        job = next(iter(self.waiting))
        return job, self.waiting.pop(job)


class Parents:
    def __init__(self, bench: Bench, tasks: asyncio.TaskGroup, ahead: Ahead) -> None:
        self._bench, self._tasks, self._ahead = bench, tasks, ahead
        self._families: dict[Start, Family] = {}

    def family(self, start: Start, priority: Priority = Priority.SMALL_PARENT) -> Family:
        return self._families.setdefault(start, Family(start, priority, self._ahead))

    def fork(self, family: Family, job: Job) -> Pending:
        """The job's trial, or None if the framework can't be forked after this family's start."""
        if (effect := job.effect) not in family.trials:
            family.trials[effect] = family.waiting[job] = asyncio.get_running_loop().create_future()
        if family.waiting and not family.has_parent:
            family.has_parent = True
            self._tasks.create_task(self._parent(family))
        return family.trials[effect]

    async def _parent(self, family: Family) -> None:
        async with self._bench.slots.hold(family.priority):
            while family.waiting:
                if family.ready.is_set() and not family.imported:
                    _finish(family.take()[1], None)
                elif len(family.waiting) == 1 and family.priority is not Priority.PARENT:
                    job, done = family.take()
                    _finish(done, await run_alone(self._bench, job))
                else:
                    began = time.monotonic()
                    async with start_interpreter(self._bench, family.start) as interpreter:
                        if await self._get_ready(interpreter, family):
                            await self._serve(interpreter, family, time.monotonic() - began)
            family.has_parent = False

    async def _get_ready(self, interpreter: Interpreter, family: Family) -> bool:
        ahead = family.ahead
        imported = await interpreter.warm(ahead) if await interpreter.load(shared=True) else None
        if imported and ahead != Ahead():
            at_exit = (await interpreter.run(_IDLE)).requests != frozenset(in_order(interpreter.imported.requests))
            if imported.sent_ahead or at_exit or imported.changed_ahead & _SETTINGS:
                # That belongs only to the jobs that import those modules, so each must do so itself.
                family.ahead = Ahead()
                return False
        family.imported = imported
        family.ready.set()
        return imported is not None

    async def _serve(self, interpreter: Interpreter, family: Family, import_seconds: float) -> None:
        while family.waiting and interpreter.alive:
            job, done = family.take()
            with self._sleeping(import_seconds) if job.sleeps else nullcontext():
                _finish(done, await interpreter.run(job))
            await asyncio.sleep(0)  # A job that this one has made possible joins the queue before it is found empty.

    @contextmanager
    def _sleeping(self, import_seconds: float) -> Generator[None]:
        too_long = asyncio.get_running_loop().call_later(2 * max(import_seconds, 0.5), self._spread_sleepers)
        try:
            with self._bench.slots.resting():
                yield
        finally:
            too_long.cancel()

    def _spread_sleepers(self) -> None:
        """Free slots run them cold. Other slow jobs must fork: recipes and replays rest on what those forks show."""
        for job in {job: None for family in self._families.values() for job in family.waiting if job.sleeps}:
            self._tasks.create_task(self._run_if_waiting(job))

    async def _run_if_waiting(self, job: Job) -> None:
        async with self._bench.slots.hold(Priority.SLEEPER):
            if waiting := [family.waiting.pop(job) for family in self._families.values() if job in family.waiting]:
                trial = await run_alone(self._bench, job)
                for done in waiting:
                    _finish(done, trial)


def _finish(done: Pending, trial: Trial | None) -> None:
    if not done.cancelled():
        done.set_result(trial)
