"""A fenced process of one framework, with the driver in it."""

import asyncio
import signal
import socket
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

import msgspec

from ...origin.decoy import Decoy, answer_anything
from ..environments import Environment
from ..fences.enclosure import Enclosure, Fence
from ..judge import Ending, in_order
from ..levers import PROMPT, Variables
from .jobs import Job, Start, Trial
from .reasons import steady
from .slots import Slots
from .watch import TRIPWIRE, Watch
from .workspace import Workspace

MAX_OUTPUT_BYTES = 16 << 20
MAX_REPORT_BYTES = 64 << 20


@dataclass(frozen=True)
class Bench:
    """What every process of one framework shares."""

    fence: Fence
    environment: Environment
    slots: Slots
    seconds: float
    """The time limit of an import, and of a call."""


@dataclass(frozen=True)
class Ahead:
    """What a parent does once, so that each child need not."""

    functions: tuple[str, ...] = ()
    """Whose own imports to run."""
    modules: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """Pydantic models, which are built when first used."""


@dataclass(frozen=True, kw_only=True)
class Imported:
    """What a parent's imports did."""

    environment: Variables
    changed_ahead: frozenset[str]
    """The variables that importing ahead changed."""
    uses: dict[str, int]
    """How often they read or wrote each variable."""
    left_threads: bool
    sent_ahead: bool
    """Whether importing ahead sent something that not every job would."""

    @property
    def walked(self) -> bool:
        """Whether they went through all the variables, as a copy does."""
        return "=" in self.uses  # The driver's name for that, which no variable can have.


class Outcome(msgspec.Struct):
    import_error: str | None = None
    error: str | None = None
    result: Any = None


class Report(msgspec.Struct):
    """Any line from the driver."""

    import_error: str | None = None
    environment: Variables = {}
    uses: dict[str, int] = {}
    left_threads: bool = False
    left_processes: bool = False
    outcomes: dict[str, Outcome] = {}
    modules: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    status: int | None = None


class Interpreter:
    def __init__(
        self,
        bench: Bench,
        start: Start,
        workspace: Workspace,
        enclosure: Enclosure,
        channel: tuple[asyncio.StreamReader, asyncio.StreamWriter],
    ) -> None:
        self._bench, self._start, self._workspace, self._enclosure = bench, start, workspace, enclosure
        self._reader, self._writer = channel
        self._forks = self._timed_out = False
        self._output = 0
        self._last_output = b""
        self._import_error: str | None = None
        self._loaded = Variables()
        self.imported = Watch(enclosure.decoy)
        """What the import sent, which belongs to every job."""
        self.alive = True

    async def load(self, *, shared: bool) -> bool:
        """Import the probe. False if that failed, which the next job will report."""
        with self._time_limit():
            self._send(order="load", shared=shared)
            report = await self._receive()
        self._import_error, self._loaded = (report.import_error, report.environment) if report else (None, {})
        return report is not None and not self._import_error

    async def import_for(self, function: str) -> bool:
        """Run a function's own imports as part of the import. True if they sent anything."""
        _, watch = await self._watched(order="import", function=function)
        self.imported.requests |= watch.requests
        self.imported.tripped |= watch.tripped
        return bool(watch.requests)

    async def warm(self, ahead: Ahead) -> Imported | None:
        """Import more, and get ready to fork. None if that failed, or left a process that every child would share."""
        loud = [function for function in ahead.functions if await self.import_for(function)]
        report, watch = await self._watched(order="warm", modules=ahead.modules, models=ahead.models)
        self._workspace.keep()
        self._forks = True
        if report is None or report.left_processes:
            return None
        return Imported(
            environment=report.environment,
            changed_ahead=frozenset(name for name, _ in report.environment.items() ^ self._loaded.items()),
            uses=report.uses,
            left_threads=report.left_threads,
            sent_ahead=bool(watch.requests or (loud and len(ahead.functions) > 1)),
        )

    async def run(self, job: Job) -> Trial:
        """Run a job to the end of its last process: in a fork once warm, and otherwise as this process's only one."""
        watch = Watch(self._enclosure.decoy, job)
        self._output = 0
        if self._forks:
            self._workspace.restore()
            self._workspace.write_dotenv(job.settings.dotenv)
        report, status = Report(), None
        with self._time_limit():
            self._order_call(job)
            while status is None and (line := await self._receive()):
                report, status = (line, None) if line.status is None else (report, line.status)
            if status is None:
                status = await self._enclosure.process.wait()
        await self._enclosure.drain()
        outcomes = [report.outcomes.get(function) for function in job.functions]
        return Trial(
            requests=frozenset(in_order(watch.requests | self.imported.requests)),
            endings={name: self._ending(each, status) for name, each in zip(job.functions, outcomes, strict=True)},
            forked=self._forks,
            tripped=watch.tripped or self.imported.tripped or TRIPWIRE.encode() in msgspec.json.encode(outcomes),
            result=outcomes[0].result if outcomes and outcomes[0] else None,
            exchanges=tuple(watch.exchanges),
            replayer=watch.replayer,
            modules=report.modules,
            models=report.models,
        )

    async def discard_output(self) -> None:
        assert self._enclosure.process.stdout
        while data := await self._enclosure.process.stdout.read(1 << 16):
            self._output += len(data)
            self._last_output = (self._last_output + data)[-4096:]
            if self._output > MAX_OUTPUT_BYTES:
                self._enclosure.decoy.exceed(f"wrote more than {MAX_OUTPUT_BYTES >> 20} MiB of output")

    async def _watched(self, **order: object) -> tuple[Report | None, Watch]:
        await self._enclosure.drain()
        watch = Watch(self._enclosure.decoy)
        with self._time_limit():
            self._send(**order)
            report = await self._receive()
        await self._enclosure.drain()
        return report, watch

    def _order_call(self, job: Job) -> None:
        settings, at_start = job.settings, dict(self._start.variables)
        self._send(
            order="call",
            functions=job.functions,
            unset=list(at_start.keys() - settings.environment.keys()),
            set={name: value for name, value in settings.environment.items() if at_start.get(name) != value},
            late=settings.late,
            each=job.each,
            code=settings.code,
            prompt=PROMPT,
            base_url=settings.argument,
            keep_result=job.keep,
            survey=bool(job.each),
        )

    def _send(self, **order: object) -> None:
        if self.alive:
            self._writer.write(msgspec.json.encode(order) + b"\n")

    async def _receive(self) -> Report | None:
        try:
            if line := await self._reader.readline():
                return msgspec.json.decode(line, type=Report)
        except (ValueError, msgspec.DecodeError, RecursionError):
            self._enclosure.decoy.exceed(f"returned a result that is not JSON, or is over {MAX_REPORT_BYTES >> 20} MiB")
        except ConnectionError:
            pass
        self.alive = False
        return None

    @contextmanager
    def _time_limit(self) -> Generator[None]:
        alarm = asyncio.get_running_loop().call_later(self._bench.seconds, self._time_out)
        try:
            yield
        finally:
            alarm.cancel()

    def _time_out(self) -> None:
        self._timed_out = True
        self._enclosure.kill()

    def _ending(self, outcome: Outcome | None, status: int) -> Ending:
        if limit := self._enclosure.decoy.exceeded:
            return Ending("overran", f"it {limit}")
        if self._timed_out:
            return Ending("cut-short", f"it was still running at the time limit of {self._bench.seconds:g} s")
        if import_error := self._import_error or (outcome and outcome.import_error):
            return Ending("cut-short", f"the import failed: {self._stable(import_error)}")
        if status > 128 and status - 128 in signal.Signals.__members__.values():
            return Ending("cut-short", f"it was killed by {signal.Signals(status - 128).name}")
        if outcome is None:
            last_line = self._last_output.decode(errors="replace").strip().rpartition("\n")[2]
            said = f": {self._stable(last_line)}" if status and last_line else ""
            return Ending("failed", f"it exited with status {status} before the call returned{said}")
        if outcome.error:
            return Ending("failed", self._stable(outcome.error))
        return Ending("failed", f"it exited with status {status}") if status else Ending("finished")

    def _stable(self, message: str) -> str:
        return steady(message, (self._workspace.project / ".venv", self._bench.environment.root, self._workspace.root))


@asynccontextmanager
async def start_interpreter(bench: Bench, start: Start) -> AsyncGenerator[Interpreter]:
    ours, theirs = socket.socketpair()
    with ours, theirs, closing(Workspace(bench.environment, start)) as workspace:
        async with bench.fence.enclose(
            [*workspace.command, str(theirs.fileno())],
            Decoy(bench.fence.authority, answer_anything, lambda _: None),
            env=workspace.environment,
            cwd=workspace.project,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            pass_fds=[theirs.fileno()],
        ) as enclosure:
            theirs.close()
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MAX_REPORT_BYTES)
            interpreter = Interpreter(bench, start, workspace, enclosure, (reader, writer))
            output = asyncio.create_task(interpreter.discard_output())
            try:
                yield interpreter
            finally:
                enclosure.kill()
                writer.transport.abort()
                with suppress(ConnectionError):
                    await output
