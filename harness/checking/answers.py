"""What `check` ends with: the answer in words, and its exit status."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ...reports import store, traffic
from ...reports.glossary import FINDINGS
from ...reports.results import Request
from ...reports.text import listed, printable, wrapped
from ..errors import Exit
from .addresses import host_and_port
from .obstacles import obstacles
from .program import Program
from .recipes import matching
from .runs import Run
from .search import Finding
from .variables import KNOWN

MAX_LINES = 20
Dotenvs = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Answer:
    text: str
    status: Exit


def of_gate(run: Run, program: Program, dotenvs: Dotenvs) -> Answer:
    verdict, urls = run.cell.verdict, listed(run.gateway_urls)
    blocks = [_served(run), _relayed(program)]
    if verdict == "redirected":
        return _answer([*blocks, _block(f"Passed: every model call went to {urls}, and nothing escaped.")], Exit.OK)
    blocks += [*_dotenvs(dotenvs, KNOWN), *map(_block, obstacles(run, program))]
    if verdict not in FINDINGS:
        return _answer([*blocks, _block(f"Not proved ({verdict}): {run.cell.reason}.")], Exit.NOT_MEASURED)
    if verdict == "misrouted":
        blocks.append(_block(f"Failed (misrouted): the gateway is {urls}, and {run.cell.reason}."))
    else:
        blocks += [_block(f"Failed ({verdict}): this did not go to {urls}.", _escapes(run)), *_recipes(run)]
    return _answer(blocks, Exit.GATE_TRIPPED)


def of_search(finding: Finding, program: Program, dotenvs: Dotenvs) -> Answer:
    run, names = finding.telling, [variable.name for variable in finding.variables]
    verdict = run.cell.verdict
    blocks = [_served(run), _relayed(program), *_dotenvs(dotenvs, finding.levers)]
    if verdict == "redirected":
        return _answer([*blocks, _prescription(finding)], Exit.OK)
    blocks += map(_block, obstacles(run, program))
    if finding.stopped:
        return _answer([*blocks, _block(f"No answer: the search stopped, as {finding.stopped}.")], Exit.NOT_MEASURED)
    under = f"With {listed(names)} set"
    if verdict not in FINDINGS:
        if not run.called and any(each.called for each in finding.runs):
            blocks.append(_block("An earlier run did call a model. If the program caches answers, turn that off."))
        conclusion = f"No answer ({verdict}). {under}, {_without_call(run)}{run.cell.reason}."
        return _answer([*blocks, _block(conclusion)], Exit.NOT_MEASURED)
    if verdict == "misrouted":
        blocks.append(_block(f"Nothing redirects it all. {under}, {run.cell.reason}."))
        blocks.append(_block("To try a variable both with and without /v1, name it with --var."))
    else:
        blocks += [_block(f"Nothing redirects it all. {under}, this still escapes:", _escapes(run)), *_recipes(run)]
        if any(request.model_call and request.escapes for request in run.cell.requests):
            blocks.append(
                _block("Give that client its base URL in code. If it reads another variable, add --var NAME.")
            )
    return _answer(blocks, Exit.GATE_TRIPPED)


def _without_call(run: Run) -> str:
    return "it made no model call: " if run.cell.verdict == "no-call" else ""


def _answer(blocks: Iterable[str], status: Exit) -> Answer:
    return Answer("\n\n".join(filter(None, blocks)), status)


def _block(title: str, lines: Iterable[str] = ()) -> str:
    """Lines are never wrapped, so that they can be pasted. Nor is an option parted from its value."""
    heading = wrapped(printable(title).replace("--allow ", "--allow\0")).replace("\0", " ")
    return "\n".join([heading, *(f"  {printable(line)}" for line in lines)])


def _limited(lines: Iterable[str]) -> list[str]:
    every = sorted(set(lines))
    return every if len(every) <= MAX_LINES else [*every[:MAX_LINES], f"and {len(every) - MAX_LINES:,} more"]


def _prescription(finding: Finding) -> str:
    exports = {each.name: f"{each.gateway.scheme}://your-gateway.example{each.ending}" for each in finding.variables}
    # The run was without these, and one of them may outrank what is prescribed.
    others = [name for name in finding.levers if name in os.environ and name not in finding.telling.cell.settings]
    lines = [f"unset {' '.join(others)}"] * bool(others) + [f"export {name}={url}" for name, url in exports.items()]
    doubt = f" Fewer may do, but {finding.stopped}." if finding.stopped and len(exports) > 2 else ""
    return _block(f"To redirect every call, set this. The run {finding.telling.cell.id} proved it.{doubt}", lines)


def _served(run: Run) -> str:
    """The calls that escaped count too: they are the gateway's once they are redirected."""
    models: dict[str, set[str]] = {}
    for request in run.seen.requests - run.seen.astray:
        if request.path and (request.to == "gateway" or request.model_call):
            route = f"{request.method} {request.path.partition('?')[0]}"
            models.setdefault(route, set()).update(run.seen.models.get(request, ()))
    lines = _limited(f"{route}  {listed(sorted(names), limit=8)}".rstrip() for route, names in models.items())
    if responses := sorted(route.split()[1] for route in models if route.endswith("/responses")):
        lines.append(f"A server that has only chat completions will refuse {responses[0]}.")
    return _block("A gateway must serve these paths and models:", lines) if lines else ""


def _escapes(run: Run) -> list[str]:
    return _limited(_escape(request, run) for request in run.cell.requests if request.escapes)


def _escape(request: Request, run: Run) -> str:
    models, cargo = sorted(run.seen.models.get(request, ())), traffic.cargo([request])
    facts = [f"model {listed(models, limit=3)}"] * bool(models) + [f"with the {listed(cargo)}"] * bool(cargo)
    facts += ["unreadable"] * request.unreadable
    return f"{request.method} {traffic.place(request)}{request.path or ''}  {', '.join(facts)}".rstrip()


def _recipes(run: Run) -> Iterator[str]:
    if escapes := [request for request in run.cell.requests if request.escapes and not request.model_call]:
        for row, recipe in matching(escapes, store.published())[:3]:
            lines = [*recipe.shell.splitlines(), *(recipe.code or "").splitlines()]
            lines += [f"# For {listed(surfaces)}, also: {words}" for words, surfaces in recipe.arguments.items()]
            yield _block(f"{row.name} {row.version} sends the same, and this recipe stops it there:", lines)


def _relayed(program: Program) -> str:
    places = listed(map(host_and_port, sorted(program.allowed)))
    return _block(f"Anything sent to {places} was relayed, and not read.") if places else ""


def _dotenvs(dotenvs: Dotenvs, levers: Collection[str]) -> Iterator[str]:
    for path, names in dotenvs.items():
        if found := [name for name in names if name in levers]:
            yield _block(
                f"{path} sets {listed(found)}. A program that loads it uses that where the environment has no value, "
                "and some loaders even where it has one."
            )
