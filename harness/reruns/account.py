"""How a replay went, as a verdict and in words."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ...origin.differences import texts_at
from ...origin.messages import Request
from ...origin.recording import Ending
from ...origin.replayer import Match
from ...reports.text import counted, listed, printable, shortened
from ..errors import Exit
from .answers import Answers
from .program import Ended

_SHOWN_REQUESTS = 10
_SHOWN_PATHS = 10
_BEFORE, _EXCERPT = 30, 90


@dataclass(frozen=True)
class Account:
    answers: Answers
    ended: Ended
    recorded: Ending | None
    """How the recorded program ended, where this one should end the same."""
    blocked: Collection[str] = ()
    let_out: Collection[str] = ()
    live: int | None = None

    def status(self, *, strict: bool) -> int:
        if self.ended.stopped_by:
            return 128 + self.ended.stopped_by
        failed = self.answers.replayer.grade == "diverged" or self._exit_differs or (strict and self._inexact)
        return Exit.GATE_TRIPPED if failed else Exit.OK

    def text(self, *, strict: bool) -> str:
        lines = [*self._refusal_lines(), *self._remarks(strict), self._summary()]
        return "\n" * (not self.ended.ends_line) + "\n".join(map(printable, lines))

    @property
    def _exit_differs(self) -> bool:
        return self.recorded is not None and self.recorded.exit != self.ended.status

    @cached_property
    def _inexact(self) -> list[Match]:
        return [match for match in self.answers.replayer.served if match.comparison.differences]

    @cached_property
    def _refusals(self) -> list[tuple[Request, Match | None]]:
        return self.answers.replayer.explain_refusals()

    def _refusal_lines(self) -> Iterator[str]:
        for request, match in self._refusals[:_SHOWN_REQUESTS]:
            call = f"{request.method} {shortened(request.target, 200)}"
            if match is None:
                yield f"Unmatched, as no step was left for it: {call}"
                continue
            yield f"Step {match.index + 1} diverged: {call}"
            paths = match.comparison.differences[:_SHOWN_PATHS]
            recorded = texts_at(self.answers.replayer.exchanges[match.index].request, paths)
            for path, old, new in zip(paths, recorded, texts_at(request, paths), strict=True):
                start = max(0, len(os.path.commonprefix([old or "", new or ""])) - _BEFORE)  # noqa: RUF071
                yield f"  {shortened(path, 200)}"
                yield f"    recorded: {_excerpt(old, start)}"
                yield f"    sent:     {_excerpt(new, start)}"
            if more := len(match.comparison.differences) - len(paths):
                yield f"  and {counted(more, 'more path')}"
        if len(self._refusals) > _SHOWN_REQUESTS:
            yield f"And {counted(len(self._refusals) - _SHOWN_REQUESTS, 'more refused request')}."

    def _remarks(self, strict: bool) -> Iterator[str]:
        diverged = {match.index for _, match in self._refusals if match}
        if unused := [index for index in self.answers.replayer.unused if index not in diverged]:
            yield f"Left unused: {_steps(unused)}."
        if self._inexact:
            paths = sorted({path for match in self._inexact for path in match.comparison.differences})
            named = [f"{path} (key order or spacing)" if path in ("body", "query") else path for path in paths]
            effect = "--strict fails" if strict else "passes without --strict"
            yield f"Not exact, which {effect}: {_steps([m.index for m in self._inexact])}, at {listed(named, 20)}."
        if self.answers.rebased:
            yield "The base URL had another host and path than when recorded, so only the route was compared."
        if self.blocked:
            yield f"Blocked: {listed(sorted(self.blocked), 20)}. If a tool needs one, give --allow HOST:PORT."
        if self.let_out:
            yield f"Let out: {listed(sorted(self.let_out), 20)}."
        if self.recorded and self._exit_differs:
            yield f"The program exited {self.ended.status}, and {self.recorded.exit} when recorded."
        if self.recorded:
            matched = self.recorded.output == self.ended.output
            yield f"The program's output {'matched' if matched else 'differs from'} the recording."
        if self.live is not None:
            yield f"{counted(self.live, 'step')} went live."

    def _summary(self) -> str:
        replayer = self.answers.replayer
        exact = sum(match.comparison.grade == "exact" for match in replayer.served)
        unmatched = sum(match is None for _, match in self._refusals)
        return (
            f"reused={len(replayer.served)}/{len(replayer.exchanges)} exact={exact} "
            f"divergences={len(self._refusals) - unmatched} unmatched={unmatched} exit={self.ended.status}"
        )


def _excerpt(text: str | None, start: int) -> str:
    return "(absent)" if text is None else "..." * bool(start) + shortened(text[start:], _EXCERPT)


def _steps(indexes: list[int]) -> str:
    """Such as "steps 2 and 5-9"."""
    runs = [[index + 1 for _, index in run] for _, run in groupby(enumerate(sorted(indexes)), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"step{'s' * (len(indexes) > 1)} {listed(spans, 10)}"
