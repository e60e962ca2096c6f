"""Results as Markdown: the README's table, and matrix.md."""

from collections.abc import Iterable, Iterator

from tabulate import tabulate

from . import findings
from .advice import advise, sealing
from .glossary import DEFAULT_MEANING, FINDINGS, GRADES, MAIN_LEVERS, VERDICTS, lever_meaning
from .results import Cell, Results
from .table import DEFAULT, Row, levers, replay_summary, rows, shown, spread
from .text import listed, literal

_LEGEND = (
    "A verdict is for the framework's OpenAI surfaces, and any surface that differs is named. "
    "**leaked**: the call, the key or the prompt went outside. **split**: so did something, though a call reached "
    "the gateway. *Azure, Anthropic*: what redirects those surfaces. *Recipe*: whether known settings stop all outside "
    "traffic. *Replay*: counts are of surfaces."
)


def summary(results: Results) -> str:
    """One line a framework, and a legend."""
    table = [row for row in rows(results) if row.probe]
    headers = [
        "Framework",
        *(f"`{lever}`" for lever in MAIN_LEVERS),
        "Azure, Anthropic",
        "Recipe",
        "Replay: request, result",
    ]
    return f"{_table(headers, list(map(_line, table)))}\n\n{_LEGEND}" if table else ""


def matrix(results: Results) -> str:
    table = rows(results)
    blocks = [
        "# Where the calls go",
        f"This is shard {results.shard.index}/{results.shard.count} of a run." if results.shard else "",
        _list("## Broken: not measured, so this says nothing about the framework", findings.unmeasured(table)),
        summary(results),
        _list("## What leaked where, on one surface or more", (f.sentence for f in findings.across(table))),
        *(block for row in table for block in _framework(row)),
        "## Words",
        _glossary("verdict", {**VERDICTS, DEFAULT: DEFAULT_MEANING}),
        _glossary("lever", {lever: lever_meaning(lever) for lever in levers(results.cells)}),
        _glossary("replay grade", GRADES),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _line(row: Row) -> list[str]:
    others = [advice for advice in advise(row) if advice.provider != "openai"]
    return [
        literal(f"{row.name} {row.version}"),
        *(_verdicts(row.under(lever, "openai")) for lever in MAIN_LEVERS),
        literal(", ".join(a.words if a.lever == a.words else f"{a.provider}: {a.words}" for a in others)),
        _recipe(row),
        ", ".join(dict.fromkeys(filter(None, replay_summary(row)))),
    ]


def _recipe(row: Row) -> str:
    if (recipe := sealing(row)) is None:
        return ""
    if recipe.failed:
        return "**none**" + f" for {literal(row.scope(c.surface for c in recipe.failed))}" * bool(recipe.proved)
    unknown = any(cell.verdict in ("broken", "unproven") for cell in row.under("recipe"))
    return "not proved" if unknown else literal(f"works{recipe.caveat}")


def _verdicts(cells: list[Cell]) -> str:
    return "; ".join(
        _marked(verdict) if not index else f"{literal(listed(c.surface for c in group))}: {_marked(verdict)}"
        for index, (verdict, group) in enumerate(spread(cells).items())
    )


def _marked(verdict: str) -> str:
    return f"**{verdict}**" if verdict in FINDINGS else f"*{verdict}*" if verdict == "broken" else verdict


def _framework(row: Row) -> Iterator[str]:
    yield f"## {literal(f'{row.name} {row.version}')}"
    body = [
        [literal(lever), *(_marked(shown(cells[lever])) if lever in cells else "" for cells in row.cells.values())]
        for lever in levers(row.all_cells)
    ]
    if row.replays:
        replays = [row.replays.get(surface) for surface in row.cells]
        body.append(["replay: request", *(r.request or "*broken*" if r else "" for r in replays)])
        body.append(["replay: result", *(r.result or "*broken*" if r else "" for r in replays)])
    yield _table(["lever", *map(literal, row.cells)], body)
    yield _list("", _remarks(row))


def _remarks(row: Row) -> Iterator[str]:
    yield from (f"To redirect {listed(a.surfaces)}: {a.words}" for a in advise(row) if a.lever or a.conclusive)
    if recipe := sealing(row):
        arguments = (f"{words} for {listed(surfaces)}" for words, surfaces in recipe.arguments.items())
        steps = [*recipe.shell.splitlines(), *(recipe.code or "").splitlines(), *arguments]
        yield f"{recipe.words} {'; '.join(steps)}"
    yield from (f"Under {finding.sentence}" for finding in findings.within(row))
    yield from (f"Also contacts {words}" for words in findings.side_traffic(row))
    yield from findings.downloads(row)
    for surface, replay in row.replays.items():
        if replay.differences:
            yield f"On replay, {surface} differs at {listed(replay.differences, limit=6)}"


def _table(headers: list[str], body: list[list[str]]) -> str:
    return tabulate(body, headers, tablefmt="github", disable_numparse=True) if body else ""


def _list(title: str, lines: Iterable[str]) -> str:
    items = "\n".join(f"- {literal(line)}" for line in lines)
    return f"{title}\n\n{items}".strip() if items else ""


def _glossary(title: str, meanings: dict[str, str]) -> str:
    return _table([title, "meaning"], [[literal(word), meaning] for word, meaning in meanings.items()])
