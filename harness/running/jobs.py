"""One run of a probe's function, and what came of it."""

from dataclasses import dataclass, field
from typing import Any

from ...origin.replayer import Exchange, Replayer
from ...reports.results import Request
from ..judge import Ending
from ..levers import EMPTY, Settings, Variables


@dataclass(frozen=True)
class World:
    """What differs between a recording and its replays, besides the directory."""

    hash_seed: int
    time_zone: str
    delay: float = 0
    """Before each answer, so that a result which holds a duration can't match in every world by chance."""


HOME_WORLD = World(0, "<-12>12")
REPLAY_WORLDS = (World(1, "<+14>-14"), World(2, "<+14>-14"), World(3, "<+14>-14", delay=0.05))


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    functions: tuple[str, ...]
    lever: str
    settings: Settings
    world: World = HOME_WORLD
    keep: bool = False
    """Whether to keep the exchanges and the result."""
    recording: tuple[Exchange, ...] | None = None
    """Answers to give in place of the canned provider's."""
    each: dict[str, Variables] = field(default_factory=dict[str, Variables])
    """Variables to set for one function only, when a job calls several."""

    @property
    def sleeps(self) -> bool:
        """Whether its call is likely to fail, and to wait between retries."""
        return self.lever == EMPTY

    @property
    def effect(self) -> object:
        """Equal for jobs that run alike, as a variable's does with a recipe that only names that variable."""
        settings = self.settings
        variables = [tuple(sorted(some.items())) for some in (settings.environment, settings.late, settings.dotenv)]
        return self.functions, *variables, settings.argument, settings.code, self.world, self.keep


@dataclass(frozen=True, kw_only=True)
class Trial:
    requests: frozenset[Request]
    endings: dict[str, Ending]
    """By function."""
    forked: bool
    tripped: bool = False
    """Whether a value from before the fork turned up."""
    result: Any = None
    exchanges: tuple[Exchange, ...] = ()
    replayer: Replayer | None = None
    modules: tuple[str, ...] = ()
    """For a job that calls several functions: what they imported, and the Pydantic models that they built."""
    models: tuple[str, ...] = ()

    @property
    def ending(self) -> Ending:
        return next(iter(self.endings.values()))

    @property
    def called(self) -> bool:
        return any(request.model_call for request in self.requests)


@dataclass(frozen=True)
class Start:
    """What an interpreter finds when it starts."""

    world: World
    variables: tuple[tuple[str, str], ...]
    dotenv: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, world: World, variables: Variables, dotenv: Variables) -> "Start":
        return cls(world, tuple(sorted(variables.items())), tuple(sorted(dotenv.items())))

    @classmethod
    def cold(cls, job: Job) -> "Start":
        return cls.of(job.world, job.settings.environment, job.settings.dotenv)
