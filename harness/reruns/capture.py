"""Runs a program for real and keeps its model calls."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...origin.messages import Request, Response
from ...origin.recorder import Call, Outcome, Recorder
from ...origin.steps import Step
from ...reports.text import counted, listed
from ..checking.program import require_runnable
from ..errors import Exit
from .interception import Route, intercept, new_recorder
from .keeper import Keeper, say
from .program import Ended, Program
from .variables import Variables

_OTHERS: dict[Outcome, str] = {
    "tunnelled": "Tunnelled unread",
    "passed": "Passed on and not kept, being no model call",
    "upgraded": "Passed on unread, being a WebSocket",
    "unreachable": "Could not be reached",
    "distrusted": "Not reached, as the program did not trust baseprobe's certificate",
}


@dataclass(frozen=True)
class Captured:
    keeper: Keeper
    recorder: Recorder
    ended: Ended

    @property
    def status(self) -> int:
        """The program's own failure is what was recorded, and no failure of ours."""
        if self.ended.stopped_by:
            return 128 + self.ended.stopped_by
        keeper = self.keeper
        return Exit.NOT_MEASURED if keeper.failure or keeper.faults or not keeper.steps else Exit.OK


def record(program: Program, route: Route, out: Path | None) -> Captured:
    variables = Variables.of(program.command)
    require_runnable(program.command)
    return capture(program, variables, route, new_keeper(program, variables, route, out))


def new_keeper(
    program: Program, variables: Variables, route: Route, out: Path | None, forked_from: str | None = None
) -> Keeper:
    as_the_program_has_them = variables.pointed_at(0, route.upstream) if route.upstream else variables
    return Keeper(program.command, as_the_program_has_them, out, forked_from)


def capture(
    program: Program,
    variables: Variables,
    route: Route,
    keeper: Keeper,
    decide: Callable[[Request], Request | Response] = lambda request: request,
    model: str | None = None,
) -> Captured:
    def keep(call: Call) -> None:
        keeper.note_fault(call.fault)
        keeper.add(Step(call.exchange, model if call.changed else None, call.fault))

    recorder = new_recorder(variables, route)
    recorder.keep, recorder.decide = keep, decide
    ended = intercept(program, variables, recorder)
    keeper.finish(ended, met_closed_port=any(to.is_local for to in recorder.others.get("unreachable", ())))
    return Captured(keeper, recorder, ended)


def tell(captured: Captured) -> None:
    keeper, others = captured.keeper, captured.recorder.others
    for outcome in filter(others.__contains__, _OTHERS):
        say(f"{_OTHERS[outcome]}: {listed(sorted(map(str, others[outcome])), 50)}.")
    exit_status = f"exit={captured.ended.status}"
    if keeper.failure:
        kept = f"It keeps the {counted(keeper.steps, 'step')} before that" if keeper.steps else "No step was kept"
        say(f"{keeper.failure} {kept}. {exit_status}")
    elif keeper.steps:
        say(f"Recorded {counted(keeper.steps, 'step')} as run {keeper.id}, in {keeper.path}. {exit_status}")
    else:
        say(f"Nothing was captured, so no recording was written. {_advice(captured.recorder)} {exit_status}")


def _advice(recorder: Recorder) -> str:
    if recorder.reverse:
        return "The program made no model call, or ignores the base-URL variables: try without --upstream."
    if "tunnelled" in recorder.others:
        return "If a tunnelled host serves the model, name it with --gateway URL."
    return "The program made no model call, or its client ignores proxies: try --upstream URL."
