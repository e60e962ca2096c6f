"""The two ways to check a program: a gate of one run, and a search for what to set."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...reports.results import Cell
from ..fences.choice import FenceName
from ..gateways import Gateway
from .answers import Answer, of_gate, of_search
from .program import Program
from .runs import Lever, open_runner, say
from .search import Search
from .variables import Variable

AS_CONFIGURED = "as-configured"


async def gate(
    program: Program, fence: FenceName, gateways: Sequence[Gateway], keys: Sequence[str]
) -> tuple[list[Cell], Answer]:
    async with open_runner(program, fence, repeats=False) as runner:
        run = await runner.run(Lever(name=AS_CONFIGURED, gateways=gateways, keys=keys))
    cell = replace(run.cell, settings={"--gateway": " ".join(run.gateway_urls)})
    return [cell], of_gate(run, program, runner.dotenvs)


async def find_out(program: Program, fence: FenceName, own: Sequence[Variable]) -> tuple[list[Cell], Answer]:
    async with open_runner(program, fence, repeats=True) as runner:
        say("The command will run several times. Its model calls get canned answers and stay inside the fence.")
        say("Its other effects, on files and on any service that --allow names, are real each time.")
        finding = await Search(runner, own).find()
    return [run.cell for run in finding.runs], of_search(finding, program, runner.dotenvs)
