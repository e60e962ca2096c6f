"""Results for a terminal: at most 100 columns, and no colour."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tabulate import tabulate

from ..origin.providers import PROVIDERS
from . import findings, traffic
from .advice import advise, sealing
from .glossary import LANGUAGES, MAIN_LEVERS, PROVIDER_TITLES, VERDICTS, lever_meaning
from .results import CONTROL, Cell, Results
from .table import DEFAULT, Row, default_hosts, graded, levers, replay_summary, rows, shown, story
from .text import WIDTH, counted, grouped, listed, printable, section, shortened, wrapped

_IN_FULL = 3
_SURFACES_THAT_FIT = 6
# That a framework ignores another's spelling surprises nobody.
_MINOR_SPELLINGS = [name for provider in PROVIDERS[1:] for name in list(provider.variables)[1:]]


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
        blocks = [*_overview(table)]
    elif len(table) > _IN_FULL:
        blocks = [*_side_by_side(table)]
    else:
        blocks = [block for row in table for block in (*_framework(row), section("History", since(row.name)))]
    part = f"This is shard {results.shard.index}/{results.shard.count} of a run." if results.shard else ""
    broken = section("BROKEN: not measured, so this says nothing about the framework", findings.unmeasured(table))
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


def _verdicts(row: Row, surface: str, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(shown(cell) if (cell := row.cells[surface].get(lever)) else "" for lever in names)


def _collapsed(row: Row, surfaces: list[str], names: Sequence[str], *more: str) -> Iterator[list[str]]:
    """The framework's line, with its commonest verdicts, and then a line for the surfaces that have others."""
    alike = grouped(surfaces, lambda surface: _verdicts(row, surface, names))
    usual, *others = sorted(alike, key=lambda verdicts: -len(alike[verdicts])) or [("",) * len(names)]
    yield [f"{row.name} {row.version}", *usual, *more]
    for verdicts in others:
        for label in wrapped(printable(", ".join(alike[verdicts])), "  ", "  ", 24).splitlines():
            yield [label, *verdicts, *(" " for _ in more)]


def _overview(table: list[Row]) -> Iterator[str]:
    body = [line for r in table for line in _collapsed(r, r.surfaces("openai"), MAIN_LEVERS, *replay_summary(r))]
    yield _grid(["framework", *MAIN_LEVERS, "replay", "result"], body)
    found = [finding for finding in findings.across(table) if finding.cells[0].lever not in _MINOR_SPELLINGS]
    yield section("What leaked where, on one surface or more", (finding.sentence for finding in found))
    yield section("Worth knowing", _caveats(table))
    cells = counted(sum(len(row.all_cells) for row in table), "cell")
    yield wrapped(
        "The verdicts in the table are for the OpenAI surfaces; any that differs has a line of its own. "
        f"For all {cells} and what to set: `baseprobe show FRAMEWORK`, or `baseprobe show '*/*/LEVER'`."
    )


def _caveats(table: list[Row]) -> Iterator[str]:
    if names := [row.name for row in table if (recipe := sealing(row)) and recipe.state == "none"]:
        yield f"No recipe is known to stop all outside traffic of {listed(names)}."
    if names := [row.naming(row.under("needs-download")) for row in table if findings.downloads(row)]:
        yield f"A download comes before the call in {listed(names)}."
    for row in table:
        if not row.surfaces("openai"):
            yield from (
                f"{row.name} has no OpenAI surface here. For {row.scope(a.surfaces)}: {a.words}." for a in advise(row)
            )
    yield from (finding.sentence for finding in findings.across(table, ["unproven"]))


def _side_by_side(table: list[Row]) -> Iterator[str]:
    for provider, title in PROVIDER_TITLES.items():
        measured = [
            (row, surfaces) for row in table if (surfaces := [s for s in row.surfaces(provider) if row.cells[s]])
        ]
        if names := levers(cell for row, surfaces in measured for s in surfaces for cell in row.cells[s].values()):
            which = listed(dict.fromkeys(surface for _, surfaces in measured for surface in surfaces))
            yield wrapped(printable(f"== {title}: {which}"))
            yield _grid(["framework", *names], [line for pair in measured for line in _collapsed(*pair, names)])
    yield section("What leaked where, on one surface or more", (f.sentence for f in findings.across(table)))
    yield section("Unproven", (finding.sentence for finding in findings.across(table, ["unproven"])))
    if replayed := [[f"{row.name} {row.version}", *replay_summary(row)] for row in table if row.replays]:
        yield _grid(["replay", "request", "result"], replayed)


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
    measured = [surface for surface, cells in row.cells.items() if cells]
    crowded = row.surfaces("openai") if len(measured) > _SURFACES_THAT_FIT else []
    for surfaces in grouped(measured, crowded.__contains__).values():
        names = levers(cell for surface in surfaces for cell in row.cells[surface].values())
        columns = [_verdicts(row, surface, names) for surface in surfaces]
        yield _grid(["lever", *surfaces], [list(line) for line in zip(names, *columns, strict=True)])
    yield section("What leaked where", (finding.sentence for finding in findings.within(row)))
    yield section("No call, or unproven", (f.sentence for f in findings.within(row, ["no-call", "unproven"])))
    yield section("With several variables set, this wins", _winners(row))
    yield section("With nothing set, calls go to", _defaults(row))
    yield section("Other outside traffic", [*findings.side_traffic(row), *findings.downloads(row)])
    yield section("Replay", _replays(row))
    yield _notes(row.notes_on([*(cell.id for cell in row.all_cells), *row.replay_ids]))


def _recipe(row: Row) -> str:
    recipe = sealing(row)
    if recipe is None or recipe.state != "works":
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
        yield f"{row.scope(cell.surface for cell in cells)}: {hosts}"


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
    surface = row.probe.surfaces.get(cell.surface) if row.probe else None
    facts = {
        "Seen": story(cell),
        "Verdict": "" if shown(cell) == DEFAULT else VERDICTS[cell.verdict],
        "Lever": lever_meaning(cell.lever),
        "Measured": f"{_heading(row)}, in the {cell.fence} fence",
        "Uses": surface.uses if surface else "",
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
