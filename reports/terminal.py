"""Results for a terminal: at most 100 columns, and no colour."""

from collections.abc import Callable, Iterable, Iterator

from . import findings, traffic
from .advice import advise, sealing
from .glossary import LANGUAGES, MAIN_LEVERS, VERDICTS, lever_meaning
from .grid import grid
from .overview import overview, side_by_side
from .results import CONTROL, Cell, Results
from .table import DEFAULT, Row, default_hosts, graded, levers, rows, shown, story
from .text import WIDTH, grouped, listed, printable, section, wrapped

_IN_FULL = 3


def render(results: Results, *, detail: bool, since: Callable[[str], list[str]] = lambda _: []) -> str:
    """A line a framework and the surprises; with `detail`, every cell; and for one cell, its evidence.

    `since` gives a framework's history in lines.
    """
    table = rows(results)
    if not table:
        return "These results hold no cells."
    asked_for = sum(cell.lever != CONTROL for cell in results.cells)
    if detail and asked_for <= 1 and 1 <= len(results.cells) <= 2 and not results.replays:
        blocks = [block for row in table for cell in reversed(row.all_cells) for block in _evidence(row, cell)]
    elif not detail and all(row.probe for row in table) and set(MAIN_LEVERS) & set(levers(results.cells)):
        blocks = [*overview(table)]
    elif len(table) > _IN_FULL:
        blocks = [*side_by_side(table)]
    else:
        blocks = [block for row in table for block in (*_framework(row), section("History", since(row.name)))]
    part = f"This is shard {results.shard.index}/{results.shard.count} of a run." if results.shard else ""
    broken = section("BROKEN: not measured, so this says nothing about the framework", findings.unmeasured(table))
    return "\n\n".join(filter(None, [*blocks, part, broken]))


def _heading(row: Row) -> str:
    language = f" ({row.title}, {LANGUAGES[row.probe.language]})" if row.probe else ""
    return f"{row.name} {row.version}".strip() + language


def _framework(row: Row) -> Iterator[str]:
    yield wrapped(printable(f"== {_heading(row)}"))
    advice = advise(row)
    variables = [f"{listed(surfaces)}: {words}" for a in advice for words, surfaces in a.variables.items()]
    together = [f"{listed(a.surfaces)}, all at once: {a.words}" for a in advice if a.lever == "both"]
    yield section("What to set", [*variables, *together])
    yield section(
        "In code", (f"{listed(surfaces)}: {words}" for a in advice for words, surfaces in a.arguments.items())
    )
    yield _recipe(row)
    for names, surfaces in row.blocks():
        columns = [row.verdicts(surface, names) for surface in surfaces]
        yield grid(["lever", *surfaces], [list(line) for line in zip(names, *columns, strict=True)])
    yield section("What leaked where", (finding.sentence for finding in findings.within(row)))
    yield section("No call, or unproven", (f.sentence for f in findings.within(row, ["no-call", "unproven"])))
    yield section("With several variables set, this wins", _winners(row))
    yield section("With nothing set, calls go to", _defaults(row))
    yield section("Other outside traffic", [*findings.side_traffic(row), *findings.downloads(row)])
    yield section("Replay", _replays(row))
    yield _notes(row.notes_on([*(cell.id for cell in row.all_cells), *row.replay_ids]))


def _recipe(row: Row) -> str:
    recipe = sealing(row)
    if recipe is None or not recipe.proved:
        return wrapped(printable(recipe.words)) if recipe else ""
    lines = recipe.shell.splitlines()
    if recipe.code:
        lines += ["# After the import:", *recipe.code.splitlines()]
    lines += [f"# For {listed(surfaces)}, in code: {words}" for words, surfaces in recipe.arguments.items()]
    return section(recipe.words, lines)


def _winners(row: Row) -> Iterator[str]:
    for words, cells in grouped(row.under("both"), lambda cell: listed(cell.winner or ())).items():
        if words:
            yield f"{row.scope(cell.surface for cell in cells)}: {words}"


def _defaults(row: Row) -> Iterator[str]:
    controls = (cell for cell in row.under(CONTROL) if shown(cell) == DEFAULT)
    for hosts, cells in grouped(controls, lambda cell: listed(default_hosts(cell), limit=3)).items():
        yield f"{row.scope(cell.surface for cell in cells)}: {hosts}" if row.probe else hosts


def _replays(row: Row) -> Iterator[str]:
    replays = {surface: replay for surface, replay in row.replays.items() if graded(replay)}
    for surfaces in grouped(
        replays, lambda s: (replays[s].request, replays[s].result, replays[s].differences)
    ).values():
        replay = replays[surfaces[0]]
        at = f", at {listed(replay.differences, limit=3 if len(replays) > 1 else None)}" if replay.differences else ""
        yield f"{row.scope(surfaces)}: request {replay.request}, result {replay.result}{at}"


def _notes(notes: Iterable[str]) -> str:
    return section("Causes in the source (model-labelled)", (f"- {' '.join(note.split())}" for note in notes), "    ")


def _evidence(row: Row, cell: Cell) -> Iterator[str]:
    facts = {
        "Seen": story(cell),
        "Verdict": "" if shown(cell) == DEFAULT else VERDICTS[cell.verdict],
        "Lever": lever_meaning(cell.lever),
        "Measured": f"{_heading(row)}, in the {cell.fence} fence",
        "Uses": row.uses(cell.surface),
        "Argument": row.argument(cell.surface) if "explicit" in cell.settings else "",
    }
    yield section(f"{cell.id}: {shown(cell)}", (f"{k:<10}{fact}" for k, fact in facts.items() if fact), " " * 12)
    yield section("Settings", (f"{name}={value}" for name, value in cell.settings.items()))
    requests = (
        f"{r.to}  {r.method} {traffic.place(r)}{r.path or ''}  {traffic.remarks(cell, r)}" for r in cell.requests
    )
    yield section("Requests", requests) or "No request was seen."
    yield _notes(row.notes_on([cell.id]))
    if command := row.command(cell.surface, cell.lever):
        # Continued with backslashes, so that a long one can still be pasted.
        yield "Measure it again\n" + wrapped(printable(command), "  ", "      ", WIDTH - 2).replace("\n", " \\\n")
