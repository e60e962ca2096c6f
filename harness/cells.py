"""From a job's trial to a cell, and from a recording's replays to their grades. Pure functions."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..origin.differences import GRADES, differences
from ..reports.results import Cell, Replay
from .judge import in_order, judge, obeyed, without_ids
from .levers import Settings
from .running.jobs import Trial

MAX_DIFFERENCES = 40


def cell(cell_id: str, fence: str, settings: Settings, trial: Trial, control: Trial) -> Cell:
    requests = trial.requests
    if settings.recipe is not None:
        requests = {replace(request, escapes=request.to == "outside") for request in requests}
    judgement = judge(requests, trial.ending, settings.intended, control_called=control.called)
    return Cell(
        id=cell_id,
        verdict=judgement.verdict,
        fence=fence,
        reason=judgement.reason,
        winner=obeyed(requests, settings.gateways) if settings.contest else None,
        settings=settings.shown(),
        # How far a flood got before it was stopped is chance.
        requests=in_order(r for r in requests if r.escapes or trial.ending.how != "overran"),
    )


def unrecordable(recorded: Trial) -> str | None:
    if recorded.ending.how != "finished":
        return f"the run to record did not finish: {recorded.ending.reason}"
    return None if recorded.exchanges else "the run to record made no model call"


def replay(replay_id: str, recorded: Trial, replays: Sequence[Trial]) -> Replay:
    """The worst of the replays counts."""
    if reason := unrecordable(recorded):
        return Replay(id=replay_id, differences=(), reason=reason)
    grade, in_requests, in_results = 0, set[str](), set[str]()
    for trial in replays:
        if trial.ending.how in ("cut-short", "overran") or trial.replayer is None:
            return Replay(id=replay_id, differences=(), reason=f"a replay was not measured: {trial.ending.reason}")
        grade = max(grade, GRADES.index(trial.replayer.grade))
        in_requests.update(trial.replayer.differences)
        finished = trial.ending.how == "finished"
        in_results.update(differences(recorded.result, trial.result, "result") if finished else ["result"])
    paths = [sorted({without_ids(path) for path in kind})[:MAX_DIFFERENCES] for kind in (in_requests, in_results)]
    return Replay(
        id=replay_id,
        request=GRADES[grade],
        result="differs" if in_results else "stable",
        differences=(*paths[0], *paths[1]),
    )
