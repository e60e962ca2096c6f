"""Running jobs the quick way, by forks, as far as a fork can be shown to behave as a new process does.

- The usual parent imports with no lever set, and notes which variables the import reads.
- A job that sets one of those also runs under a parent that imported with every lever set to a tripwire. If the
  tripwire turns up, or the two differ, the job gets a parent that imported with its own settings.
- A witness, which is a real new process, calls every surface. A fork does the same, and must be seen to send the same
  and end the same. That catches the threads that a fork loses, and what only a whole exit sends.
- A surface whose own imports send anything gets a witness and parents of its own, since that traffic is its alone.
"""

import asyncio
from dataclasses import replace

from ...origin.providers import OPENAI, PROVIDERS
from ...reports.results import CONTROL, Recipe
from ..levers import ALL_KEYS, KEY, Settings, Variables, levers, provider_of
from .cold import run_cold
from .interpreter import Ahead, Bench, Imported, start_interpreter
from .jobs import HOME_WORLD, REPLAY_WORLDS, Job, Start, Trial
from .parents import Parents
from .slots import Priority
from .watch import TRIPWIRE

_DOTENV_MARK = "BASEPROBE_DOTENV_WAS_LOADED"
_UNASKED = "BASEPROBE_UNASKED"
"""A copy of the environment, or of a .env, uses each variable as often as this one, which nothing asks for by name."""
_URL_TRIPWIRES = {_UNASKED: TRIPWIRE} | {
    name: f"{provider.scheme}://{name.lower().replace('_', '-')}.{TRIPWIRE}.test{ending}"
    for provider in PROVIDERS
    for name, ending in provider.variables.items()
}
# The usual key is the same in every cell that has it, so there is no harm in its being read at import.
_USUAL_KEYS = dict.fromkeys(OPENAI.keys, KEY)
_STOCK_TRIPWIRES = {name: TRIPWIRE for provider in PROVIDERS for name in provider.stock}
_TRIPWIRES = _STOCK_TRIPWIRES | _URL_TRIPWIRES | dict.fromkeys(ALL_KEYS, f"sk-{TRIPWIRE}") | _USUAL_KEYS
# The first replays need an import of their own anyway, so that is the one with the tripwires.
_TRIPPED_START = Start.of(REPLAY_WORLDS[0], _TRIPWIRES, _URL_TRIPWIRES | {_DOTENV_MARK: "1"})


class Unforkable(Exception):
    """A fork of this framework does not behave as a new process does."""


def rehearsal(surfaces: list[str]) -> Job:
    """Every surface's control, one after another in one process."""
    controls = {name: levers(provider_of(name), Recipe())[CONTROL].environment for name in surfaces}
    each = {name: {k: v for k, v in own.items() if k not in _USUAL_KEYS} for name, own in controls.items()}
    return Job(functions=tuple(surfaces), lever="rehearsal", settings=Settings(keys=_USUAL_KEYS), each=each)


async def forked_runners(bench: Bench, tasks: asyncio.TaskGroup, surfaces: list[str]) -> "dict[str, ForkedRunner]":
    """A runner for each surface."""
    job = rehearsal(surfaces)
    async with bench.slots.hold(Priority.WITNESS), start_interpreter(bench, Start.cold(job)) as witness:
        if not await witness.load(shared=False):
            raise Unforkable
        loud = [name for name in surfaces if await witness.import_for(name)]
        if not loud or len(surfaces) == 1:
            return dict.fromkeys(surfaces, ForkedRunner(bench, tasks, job, await witness.run(job)))
    groups = filter(None, [[name for name in surfaces if name not in loud], *([name] for name in loud)])
    parts = [tasks.create_task(forked_runners(bench, tasks, group)) for group in groups]
    return {name: runner for part in parts for name, runner in (await part).items()}


class ForkedRunner:
    def __init__(self, bench: Bench, tasks: asyncio.TaskGroup, rehearsed: Job, witness: Trial) -> None:
        if all(ending.how in ("cut-short", "overran") for ending in witness.endings.values()):
            raise Unforkable
        self._bench = bench
        self._parents = Parents(bench, tasks, Ahead(rehearsed.functions, witness.modules, witness.models))
        self._usual = self._parents.family(Start.of(HOME_WORLD, _USUAL_KEYS, {}), Priority.PARENT)
        self._tripped = self._parents.family(_TRIPPED_START, Priority.PARENT)
        self._captured: set[tuple[tuple[str, ...], str]] = set()
        """The functions and levers whose outcome depends on what the import found."""
        self._failure_witnessed = False
        tasks.create_task(_require_same(self._parents.fork(self._usual, rehearsed), witness))

    async def run(self, job: Job) -> Trial:
        trial = None if (job.functions, job.lever) in self._captured else await self._fork(job)
        if trial is None and not job.settings.late:
            trial = await self._parents.fork(self._parents.family(Start.cold(job)), job)
        # A fork can hang on a lock that a lost thread held, so only a new process can say that a job is broken.
        if trial is None or (trial.forked and trial.ending.how in ("cut-short", "overran")):
            return await run_cold(self._bench, job)
        failed = trial.forked and trial.ending.how == "failed"
        if failed and (await self._imported()).left_threads and not self._failure_witnessed:
            # The witness saw no failure, and one of those threads may be there to report errors.
            self._failure_witnessed = True
            if not _same(trial, await run_cold(self._bench, job)):
                raise Unforkable
        return trial

    async def _fork(self, job: Job) -> Trial | None:
        """None if the job needs an import with its own settings."""
        if job.world == _TRIPPED_START.world:
            trial = await self._fork_tripped(job)
            if trial and trial.tripped:
                raise Unforkable  # It was read in some way that the usual parent did not notice.
            return trial
        recipe = job.settings.recipe.env if job.settings.recipe else {}
        forked = self._parents.fork(self._parents.family(Start.of(job.world, _USUAL_KEYS | recipe, {})), job)
        imported = await self._imported()
        if job.world == HOME_WORLD and _sets_what_was_read(job.settings, imported):
            plain = replace(job, settings=replace(job.settings, recipe=None)) if recipe else job
            if await self._depends_on_import(plain):
                self._captured.add((job.functions, job.lever))
                return None
        return await forked

    async def _depends_on_import(self, job: Job) -> bool:
        usual = self._parents.fork(self._usual, job)
        tripped = await self._fork_tripped(job)
        split = self._tripped.imported and _splits_spellings(job.settings, self._tripped.imported)
        return bool(split or not tripped or tripped.tripped or not _same(tripped, await usual))

    async def _fork_tripped(self, job: Job) -> Trial | None:
        trial = await self._parents.fork(self._tripped, job)
        left: Variables = self._tripped.imported.environment if self._tripped.imported else _TRIPWIRES
        # A setting that the import copied, changed or loaded would outlive the job's own.
        copied = {name: value for name, value in left.items() if name in _TRIPWIRES or TRIPWIRE in value} != _TRIPWIRES
        return None if copied or (job.settings.dotenv and _DOTENV_MARK in left) else trial

    async def _imported(self) -> Imported:
        await self._usual.ready.wait()
        if not self._usual.imported:
            raise Unforkable
        return self._usual.imported


def _sets_what_was_read(settings: Settings, imported: Imported) -> bool:
    names = (settings.keys | settings.variables | settings.late).keys() - _USUAL_KEYS.keys()
    return bool(settings.dotenv or names & imported.uses.keys() or (names and imported.walked))


def _splits_spellings(settings: Settings, tripped: Imported) -> bool:
    """An import that compares two spellings may treat one alone unlike both or neither, which no tripwire shows."""
    named = {name for name, count in tripped.uses.items() if count > tripped.uses.get(_UNASKED, 0)}
    names = settings.variables.keys()
    return any(names & used and used - names for used in (named & set(provider.variables) for provider in PROVIDERS))


def _same(one: Trial, other: Trial | None) -> bool:
    return other is not None and (one.requests, one.endings) == (other.requests, other.endings)


async def _require_same(forked: asyncio.Future[Trial | None], witness: Trial) -> None:
    if not _same(witness, await forked):
        raise Unforkable
