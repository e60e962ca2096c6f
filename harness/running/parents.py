"""Parents: interpreters that import a framework once, and fork a child for each job."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from ...origin.providers import PROVIDERS
from ..judge import in_order
from ..levers import ALL_KEYS, Settings
from .cold import run_alone
from .interpreter import Ahead, Bench, Imported, Interpreter, start_interpreter
from .jobs import Job, Start, Trial
from .slots import Priority

_IDLE = Job(functions=(), lever="idle", settings=Settings())
_SETTINGS = {*ALL_KEYS, *(name for provider in PROVIDERS for name in provider.variables)}


@dataclass
class Family:
    """The jobs that can share a parent."""

    start: Start
    priority: Priority
    ahead: Ahead
    waiting: deque[tuple[Job, asyncio.Future[Trial | None]]] = field(
        default_factory=deque[tuple[Job, "asyncio.Future[Trial | None]"]]
    )
    imported: Imported | None = None
    """What the import did, once a parent is ready."""
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a parent is ready, or has turned out never to be."""
    parents: int = 0
    has_siblings: bool = False


class Parents:
    def __init__(self, bench: Bench, tasks: asyncio.TaskGroup, ahead: Ahead) -> None:
        self._bench, self._tasks, self._ahead = bench, tasks, ahead
        self._families: dict[Start, Family] = {}

    def family(self, start: Start, priority: Priority = Priority.SMALL_PARENT) -> Family:
        return self._families.setdefault(start, Family(start, priority, self._ahead))

    def fork(self, family: Family, job: Job) -> asyncio.Future[Trial | None]:
        """The job's trial, or None if the framework can't be forked after this family's start."""
        done = asyncio.get_running_loop().create_future()
        family.waiting.append((job, done))
        if not family.parents:
            self._add_parent(family, family.priority)
        return done

    def _add_parent(self, family: Family, priority: Priority) -> None:
        family.parents += 1
        self._tasks.create_task(self._parent(family, priority))

    async def _parent(self, family: Family, priority: Priority) -> None:
        async with self._bench.slots.hold(priority):
            while family.waiting:
                if family.ready.is_set() and not family.imported:
                    _finish(family.waiting.popleft()[1], None)
                elif len(family.waiting) == 1 and priority is not Priority.PARENT:
                    job, done = family.waiting.popleft()
                    _finish(done, await run_alone(self._bench, job))
                else:
                    began = time.monotonic()
                    async with start_interpreter(self._bench, family.start) as interpreter:
                        if await self._get_ready(interpreter, family):
                            await self._serve(interpreter, family, time.monotonic() - began)
            family.parents -= 1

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
            job, done = family.waiting.popleft()
            began = time.monotonic()
            _finish(done, await interpreter.run(job))
            alike = sum(other.lever == job.lever for other, _ in family.waiting)
            worth = min(alike - 1, int(alike * (time.monotonic() - began) / (2 * max(import_seconds, 0.5))))
            if worth > 0 and not family.has_siblings:
                # This lever sleeps between retries for longer than an import takes, so spread its other jobs.
                family.has_siblings = True
                for _ in range(worth):
                    self._add_parent(family, Priority.SIBLING)
            await asyncio.sleep(0)  # A job that this one has made possible joins the queue before it is found empty.


def _finish(done: asyncio.Future[Trial | None], trial: Trial | None) -> None:
    if not done.cancelled():
        done.set_result(trial)
