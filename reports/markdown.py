"""Results as Markdown: the README's table, and matrix.md."""

from collections.abc import Iterable, Iterator

from tabulate import tabulate

from ..origin.providers import PROVIDERS
from .advice import advise, sealing
from .findings import findings, side_traffic, unmeasured
from .glossary import FINDINGS, GRADES, PROVIDER_TITLES, VERDICTS, lever_meaning
from .results import Cell, Results
from .table import DEFAULT, Row, levers, replay_summary, rows, shown, spread
from .text import listed, literal


def summary(results: Results) -> str:
    """One line a framework. A verdict is for its OpenAI surfaces, and any that differs is named."""
    return _summary(rows(results))


def matrix(results: Results) -> str:
    table = rows(results)
    found = findings(table)
    used = levers(results.cells)
    blocks = [
        "# Where the calls go",
        f"This is shard {results.shard.index}/{results.shard.count} of a run." if results.shard else "",
        _list("## Broken: not measured, so this says nothing about the framework", unmeasured(table)),
        _summary([row for row in table if row.probe]) if any(row.probe for row in table) else "",
        _list("## What leaked where", (finding.sentence for finding in found)),
        *(block for row in table for block in _framework(row)),
        "## Words",
        _glossary("verdict", {**VERDICTS, DEFAULT: "With nothing set, calls go to the provider, as they should."}),
        _glossary("lever", {lever: lever_meaning(lever) for lever in used}),
        _glossary("replay grade", GRADES),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _summary(table: list[Row]) -> str:
    main = [*PROVIDERS[0].variables, "explicit"]
    body = [
        [
            literal(row.name),
            literal(row.version),
            *(_verdicts(row.under(lever, "openai" if row.surfaces("openai") else None)) for lever in main),
            *(_advice(row, provider.name) for provider in PROVIDERS[1:]),
            ", ".join(dict.fromkeys(filter(None, replay_summary(row)))),
        ]
        for row in table
    ]
    others = [PROVIDER_TITLES[provider.name] for provider in PROVIDERS[1:]]
    return _table(["framework", "release", *(f"`{lever}`" for lever in main), *others, "replay"], body)


def _advice(row: Row, provider: str) -> str:
    advice = next((advice for advice in advise(row) if advice.provider == provider), None)
    return literal(advice.words) if advice else ""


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
    recipe = sealing(row)
    yield _list(
        "",
        [
            *(f"To redirect {listed(a.surfaces)}: {a.words}" for a in advise(row) if a.lever or a.conclusive),
            *([recipe.words] if recipe else []),
            *(f"Also contacts {contact.host}: {contact.what}" for contact in side_traffic(row)),
            *(
                f"On replay, {surface} differs at {listed(replay.differences, limit=6)}"
                for surface, replay in row.replays.items()
                if replay.differences
            ),
        ],
    )


def _table(headers: list[str], body: list[list[str]]) -> str:
    return tabulate(body, headers, tablefmt="github", disable_numparse=True) if body else ""


def _list(title: str, lines: Iterable[str]) -> str:
    items = "\n".join(f"- {literal(line)}" for line in lines)
    return f"{title}\n\n{items}".strip() if items else ""


def _glossary(title: str, meanings: dict[str, str]) -> str:
    return _table([title, "meaning"], [[literal(word), meaning] for word, meaning in meanings.items()])
