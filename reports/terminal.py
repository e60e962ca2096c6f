"""Results for a terminal: at most 100 columns, and no colour."""

from collections.abc import Iterable, Iterator

from tabulate import tabulate

from ..origin.providers import PROVIDERS
from . import traffic
from .advice import advise, sealing
from .findings import findings, side_traffic, unmeasured
from .glossary import LANGUAGES, PROVIDER_TITLES, VERDICTS, lever_meaning
from .results import CONTROL, Cell, Results
from .table import DEFAULT, Row, default_hosts, graded, levers, replay_summary, rows, shown, story
from .text import WIDTH, counted, listed, printable, shortened, wrapped

_MAIN = (*PROVIDERS[0].variables, "explicit")


def render(results: Results, *, detail: bool) -> str:
    """A line a framework and the surprises; with `detail`, every cell; and for one cell, its evidence."""
    table = rows(results)
    if not table:
        return "These results hold no cells."
    asked_for = sum(cell.lever != CONTROL for cell in results.cells)
    if detail and asked_for <= 1 and 1 <= len(results.cells) <= 2 and not results.replays:
        blocks = [block for row in table for cell in reversed(row.all_cells) for block in _evidence(row, cell)]
    elif detail and len(table) > 3:
        blocks = [*_side_by_side(table), *_surprises(table), _section("Replay", _replays(table))]
    elif detail or not any(row.under(lever) for row in table for lever in ("explicit", *_MAIN) if row.probe):
        blocks = [block for row in table for block in _framework(row)]
    else:
        blocks = [*_overview(table), *_surprises(table), _hint(table)]
    part = f"This is shard {results.shard.index}/{results.shard.count} of a run." if results.shard else ""
    broken = _section("BROKEN: not measured, so this says nothing about the framework", unmeasured(table))
    return "\n\n".join(filter(None, [*blocks, part, broken]))


def _grid(headers: list[str], body: list[list[str]]) -> str:
    """A table, cut into several that repeat the first column if it is too wide."""
    lines = [[shortened(printable(text), 48) or "-" for text in line] for line in (headers, *body)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    parts: list[list[int]] = [[0]]
    for column in range(1, len(headers)):
        if sum(widths[index] + 2 for index in parts[-1]) + widths[column] > WIDTH:
            parts.append([0])
        parts[-1].append(column)
    tables: list[str] = []
    for part in parts:
        # The headers go in as a row, since tabulate pads real ones by two columns each.
        cut = [[line[index] for index in part] for line in lines]
        rule, head, *rest, _ = tabulate(cut, disable_numparse=True, preserve_whitespace=True).splitlines()
        tables.append("\n".join([head, rule, *rest]))
    return "\n\n".join(tables)


def _section(title: str, lines: Iterable[str]) -> str:
    body = [wrapped(printable(line), "  ", "      ") for line in lines]
    return "\n".join([wrapped(printable(title)), *body]) if body else ""


def _verdicts(row: Row, surface: str, names: Iterable[str]) -> list[str]:
    return [shown(cell) if (cell := row.cells[surface].get(lever)) else "" for lever in names]


def _overview(table: list[Row]) -> Iterator[str]:
    body: list[list[str]] = []
    for row in table:
        alike: dict[tuple[str, ...], list[str]] = {}
        for surface in row.surfaces("openai") or row.cells:
            alike.setdefault(tuple(_verdicts(row, surface, _MAIN)), []).append(surface)
        usual, *others = sorted(alike, key=lambda verdicts: -len(alike[verdicts]))
        body.append([f"{row.name} {row.version}", *usual, *replay_summary(row)])
        body.extend([f"  {surface}", *verdicts, " ", " "] for verdicts in others for surface in alike[verdicts])
    yield _grid(["framework", *_MAIN, "replay", "result"], body)


def _surprises(table: list[Row]) -> Iterator[str]:
    found = findings(table)
    yield _section("What leaked where", (finding.sentence for finding in found if not finding.common))
    yield _section("Shared by most", (finding.sentence for finding in found if finding.common))
    yield _section("Unproven", (finding.sentence for finding in findings(table, ["unproven"])))


def _hint(table: list[Row]) -> str:
    cells = counted(sum(len(row.all_cells) for row in table), "cell")
    return wrapped(printable(f"{cells}. Name a framework to see all of its cells, or one cell to see its evidence."))


def _side_by_side(table: list[Row]) -> Iterator[str]:
    for provider in PROVIDER_TITLES:
        pairs = [(row, surface) for row in table for surface in row.surfaces(provider) if row.cells[surface]]
        if names := levers(cell for row, surface in pairs for cell in row.cells[surface].values()):
            body = [[f"{row.name}/{surface}", *_verdicts(row, surface, names)] for row, surface in pairs]
            yield _grid(["surface", *names], body)


def _heading(row: Row) -> str:
    language = f" ({row.title}, {LANGUAGES[row.probe.language]})" if row.probe else ""
    return f"{row.name} {row.version}".strip() + language


def _framework(row: Row) -> Iterator[str]:
    yield wrapped(printable(f"== {_heading(row)}"))
    for provider in PROVIDER_TITLES:
        surfaces = [surface for surface in row.surfaces(provider) if row.cells[surface]]
        if names := levers(cell for surface in surfaces for cell in row.cells[surface].values()):
            columns = [_verdicts(row, surface, names) for surface in surfaces]
            yield _grid(["lever", *surfaces], [list(line) for line in zip(names, *columns, strict=True)])
    yield _section("What to set", _advice(row))
    yield _section("What leaked where", (finding.sentence for finding in findings([row])))
    yield _section("No call, or unproven", (f.sentence for f in findings([row], ["no-call", "unproven"])))
    yield _section("Where calls go", _destinations(row))
    yield _section("Other outside traffic", (f"{contact.host}: {contact.what}" for contact in side_traffic(row)))
    yield _section("Replay", _replays([row]))
    on_replay = [note for surface in row.replays for note in row.notes(surface, "replay")]
    yield _notes(dict.fromkeys([*row.notes_on(row.all_cells), *on_replay]))


def _advice(row: Row) -> Iterator[str]:
    for advice in advise(row):
        if advice.lever or advice.conclusive:
            yield f"{listed(advice.surfaces)}: {advice.words}"
    arguments: dict[str, list[str]] = {}
    for cell in row.under("explicit"):
        surface = row.probe.surfaces.get(cell.surface) if row.probe else None
        if surface and surface.explicit and cell.verdict == "redirected":
            arguments.setdefault(surface.explicit, []).append(cell.surface)
    yield from (f"The argument for {listed(surfaces)}: {words}" for words, surfaces in arguments.items())
    if recipe := sealing(row):
        yield recipe.words
        if recipe.state == "works":
            yield from (f"  {line}" for line in f"{recipe.shell}\n{recipe.code or ''}".splitlines() if line)
            if recipe.arguments:
                yield f"  and the argument for {listed(recipe.arguments)}"


def _destinations(row: Row) -> Iterator[str]:
    surfaces: dict[str, list[str]] = {}
    for cell in row.all_cells:
        if shown(cell) == DEFAULT:
            surfaces.setdefault(f"With nothing set, to {listed(default_hosts(cell), limit=3)}", []).append(cell.surface)
        elif cell.winner and cell.lever == "both":
            surfaces.setdefault(f"With every variable set, to {listed(cell.winner)}", []).append(cell.surface)
    return (f"{words} ({', '.join(names)})" for words, names in sorted(surfaces.items(), reverse=True))


def _replays(table: list[Row]) -> Iterator[str]:
    for row in table:
        surfaces: dict[str, list[str]] = {}
        for surface, replay in row.replays.items():
            if graded(replay):
                at = f", at {listed(replay.differences, limit=4)}" if replay.differences else ""
                surfaces.setdefault(f"request {replay.request}, result {replay.result}{at}", []).append(surface)
        yield from (f"{row.name}/{listed(names)}: {words}" for words, names in surfaces.items())


def _notes(notes: Iterable[str]) -> str:
    return _section("Notes (causes in the source, model-labelled)", (" ".join(note.split()) for note in notes))


def _evidence(row: Row, cell: Cell) -> Iterator[str]:
    surface = row.probe.surfaces.get(cell.surface) if row.probe else None
    facts = [
        story(cell),
        "" if shown(cell) == DEFAULT else f"Verdict:   {VERDICTS[cell.verdict]}",
        f"Lever:     {lever_meaning(cell.lever)}",
        f"Measured:  {_heading(row)}, in the {cell.fence} fence",
        f"Uses:      {surface.uses}" if surface else "",
        f"Argument:  {surface.explicit}" if surface and surface.explicit and "explicit" in cell.settings else "",
    ]
    yield _section(f"{cell.id}: {shown(cell)}", filter(None, facts))
    yield _section("Settings", (f"{name}={value}" for name, value in cell.settings.items()))
    requests = (
        f"{r.to}  {r.method} {traffic.place(r)}{r.path or ''}  {traffic.remarks(cell, r)}" for r in cell.requests
    )
    yield _section("Requests", requests) or "No request was seen."
    yield _notes(row.notes(cell.surface, cell.lever))
    if command := row.command(cell.surface, cell.lever):
        yield "Measure it again\n" + _command(printable(command))


def _command(command: str) -> str:
    """Continued with backslashes, so that a long one can still be pasted."""
    return wrapped(command, "  ", "      ", WIDTH - 2).replace("\n", " \\\n")
