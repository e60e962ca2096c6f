"""Reruns a recorded program: what may be run, where, and against what."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ...origin.credentials import REDACTED
from ...origin.decoy import Endpoint
from ...origin.differences import Field
from ...origin.errors import BadRecording
from ...origin.recording import Recording, read
from ...origin.scrubber import PLACEHOLDER
from ...reports.text import counted, printable
from ..checking.program import require_runnable
from ..errors import BadInput
from ..fences.choice import FenceName
from . import folder, git
from .account import Account
from .answers import Answers
from .capture import Captured, capture, new_keeper
from .fenced import run_fenced
from .fork import Fork
from .interception import Route, intercept, new_recorder
from .keeper import say
from .ledger import is_ours
from .program import Program
from .steps import shown_command
from .variables import Variables


@dataclass(frozen=True)
class Rerun:
    recording: Recording
    program: Program
    route: Route
    ignore: Sequence[Field]
    worktree: bool


def load(run: str, command: Sequence[str], *, partial: bool) -> tuple[Recording, Program]:
    path = folder.find(run)
    recording, name = read(path), printable(str(path))
    ours, steps = is_ours(recording), counted(len(recording.steps), "whole step")
    if not recording.ending:
        if not (ours or partial):
            raise BadRecording(f"{name} is truncated: it has {steps} and no ending. --partial replays what it has.")
        say(f"{name} stops short, after {steps}: its recorder was killed or could not write, or it is truncated.")
    if not command and not ours:
        raise BadInput(
            f"{name} was not recorded by you here, or has changed since, so its command is not trusted. "
            f"Give the one to run after `--`. The file says: {shown_command(recording.opening)}"
        )
    return recording, Program(command or recording.opening.command)


def replay(rerun: Rerun, fence: FenceName | None, allowed: Sequence[Endpoint]) -> Account:
    recording, users = rerun.recording, Variables.of(rerun.program.command)
    answers = Answers(recording.steps, users.scrubber(), rerun.ignore)
    # Opening a host only makes more of it answerable from the recording, so the file may name these.
    route = replace(rerun.route, gateways=(*rerun.route.gateways, *answers.destinations))
    with _placed(rerun, users.for_replay(recording)) as (program, variables):
        require_runnable(program.command)
        if fence is None:
            recorder = new_recorder(variables, route)
            recorder.decide = answers.answer
            ended = intercept(program, variables, recorder)
            let_out = {str(to) for kind in ("tunnelled", "passed") for to in recorder.others.get(kind, ())}
            return Account(answers, ended, recording.ending, let_out=let_out)
        closed_ports = bool(recording.ending and recording.ending.met_closed_port)
        ended, blocked = run_fenced(
            program, variables, answers, route, fence_name=fence, allowed=allowed, closed_ports=closed_ports
        )
        return Account(answers, ended, recording.ending, blocked=blocked)


def continue_from(rerun: Rerun, step: int, model: str | None, out: Path | None) -> tuple[Account, Captured]:
    recording, users = rerun.recording, Variables.of(rerun.program.command)
    fork = Fork(recording, step, model, users, rerun.route, rerun.ignore)
    if any(PLACEHOLDER in word or REDACTED in word for word in rerun.program.command):
        raise BadInput("A key was taken out of the recorded command, and live steps need it. Give it after `--`.")
    route = replace(rerun.route, gateways=(*rerun.route.gateways, *fork.earlier.destinations))
    with _placed(rerun, users) as (program, variables):
        require_runnable(program.command)
        keeper = new_keeper(rerun.program, users, route, out, recording.opening.id)
        if rerun.worktree:
            keeper.commit, keeper.uncommitted_changes = recording.opening.commit, False
        captured = capture(program, variables, route, keeper, lambda request: fork.decide(request, keeper), model)
    if fork.withheld:
        raise BadInput(fork.withheld)
    return Account(fork.earlier, captured.ended, None, live=fork.live), captured


def _placed(rerun: Rerun, variables: Variables) -> AbstractContextManager[tuple[Program, Variables]]:
    opening = rerun.recording.opening
    if not rerun.worktree:
        return nullcontext((rerun.program, variables))
    if not opening.commit:
        raise BadInput("The run was not recorded in a git repository with a commit, so --worktree has none to use.")
    if opening.uncommitted_changes:
        say(f"The tree had uncommitted changes when it was recorded, which commit {opening.commit[:12]} lacks.")
    return git.worktree(opening.commit, rerun.program, variables)
