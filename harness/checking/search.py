"""Finding the smallest set of variables that redirects a program, by running it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from ...reports.results import CONTROL
from ...reports.table import shown
from .runs import Lever, Run, Runner, say
from .variables import ALWAYS, KNOWN, Variable, of_providers_called, stock

MAX_COMBINATIONS = 30


@dataclass(frozen=True)
class Finding:
    runs: list[Run]
    telling: Run
    """The run that the answer rests on: the one that proves it, or else the one with the most set."""
    variables: Sequence[Variable]
    """What that run set."""
    stopped: str | None
    """Why the search did not go to its end."""
    levers: list[str]
    """Every variable that was unset."""


class Search:
    def __init__(self, runner: Runner, own: Sequence[Variable]) -> None:
        self._runner = runner
        self._variables = {variable.name: variable for variable in (*ALWAYS, *own)}
        self._levers = list(KNOWN | self._variables)
        self._runs: dict[tuple[Variable, ...], Run] = {}

    async def find(self) -> Finding:
        control = await self._run()
        # Each further run would stop at the same place, perhaps after the whole time limit.
        if not control.called and _is_hopeless(control):
            return self._finding((), control.ending.reason)
        while not self._stopped:
            if untried := [each for each in self._variables.values() if (each,) not in self._runs]:
                await self._try_alone(untried[0])
            elif self._proven() or (everything := tuple(self._variables.values())) in self._runs:
                break
            else:
                await self._run(*everything)
        everything = tuple(self._variables.values())
        narrowed = await self._narrow(everything)
        stopped = "it was interrupted" if self._stopped else None if narrowed else "there were too many sets to try"
        fallback = everything if everything in self._runs else list(self._runs)[-1]
        return self._finding(self._proven() or fallback, stopped)

    @property
    def _stopped(self) -> bool:
        return self._runner.interrupted.is_set()

    def _proven(self) -> tuple[Variable, ...] | None:
        working = [tried for tried, run in self._runs.items() if run.cell.verdict == "redirected"]
        return min(working, key=len, default=None)

    async def _try_alone(self, variable: Variable) -> None:
        run = await self._run(variable)
        if variable.is_guess and run.seen.astray and not self._stopped:
            other = variable.with_other_ending()
            # They are one lever, so one of the two runs is its cell.
            kept, dropped = (variable, other) if (await self._run(other)).seen.astray else (other, variable)
            self._variables[variable.name] = kept
            del self._runs[dropped,]

    async def _narrow(self, everything: tuple[Variable, ...]) -> bool:
        """Try smaller sets, smallest first. Returns whether every one that could matter was tried."""
        whole = self._runs.get(everything)
        if whole is None or whole.cell.verdict not in ("redirected", "misrouted"):
            return True
        reached = {request.host for run in self._runs.values() for request in run.cell.requests}
        obeyed = [variable for variable in everything if variable.gateway.host in reached]
        sets = (each for size in range(2, min(len(obeyed) + 1, len(everything))) for each in combinations(obeyed, size))
        for count, variables in enumerate(sets):
            if count == MAX_COMBINATIONS or self._stopped:
                return False
            if (await self._run(*variables)).cell.verdict == "redirected":
                return True
        return True

    async def _run(self, *variables: Variable) -> Run:
        name = "+".join(variable.name for variable in variables) or CONTROL
        say(f"Running under {name}")
        values = stock(os.environ) | {variable.name: variable.value for variable in variables}
        lever = Lever(name=name, gateways=[each.gateway for each in variables], variables=values, unset=self._levers)
        self._runs[variables] = run = await self._runner.run(lever)
        say(f"  {shown(run.cell)}")
        # A program may get as far as its second provider only once the first is redirected.
        for variable in of_providers_called(run.cell.requests):
            self._variables.setdefault(variable.name, variable)
        return run

    def _finding(self, variables: tuple[Variable, ...], stopped: str | None) -> Finding:
        return Finding(list(self._runs.values()), self._runs[variables], variables, stopped, self._levers)


def _is_hopeless(run: Run) -> bool:
    return run.ending.how == "overran" or run.timed_out or (run.ending.how == "failed" and bool(run.seen.installing))
