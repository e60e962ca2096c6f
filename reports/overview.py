"""Many frameworks in a terminal: a line for each, and then the surprises."""

from collections.abc import Iterator, Sequence

from ..origin.providers import PROVIDERS
from . import findings, traffic
from .advice import advise, sealing
from .glossary import MAIN_LEVERS, PROVIDER_TITLES, lever_gloss
from .grid import grid
from .results import Cell
from .table import Row, levers, replay_summary
from .text import WIDTH, counted, grouped, listed, printable, section, wrapped

_MAX_ODDITIES = 5
_MAX_NAMES = 6
# That a framework ignores another's spelling surprises nobody, and `both` only repeats the variables.
_UNSURPRISING = ("both", *(name for provider in PROVIDERS[1:] for name in list(provider.variables)[1:]))


def overview(table: list[Row]) -> Iterator[str]:
    """The main levers and replay. The rest has a bounded length, so that the whole stays near one screen."""
    body = [line for r in table for line in _collapsed(r, r.surfaces("openai"), MAIN_LEVERS, *replay_summary(r))]
    yield grid(["framework (OpenAI surfaces)", *MAIN_LEVERS, "replay", "result"], body)
    found = [(row, *findings.odd_and_plain(row)) for row in table]
    plain = [cell for *_, cells in found for cell in cells if cell.lever not in _UNSURPRISING]
    leaks = [cell for cell in plain if cell.verdict != "misrouted"]
    yield _by_lever(f"Leaked, on one surface or more: {findings.where_calls_go(leaks, 2)}", leaks, table)
    astray = [cell for cell in plain if cell.verdict == "misrouted"]
    yield _by_lever("Misrouted, on one surface or more: a call reaches the wrong gateway or path", astray, table)
    oddities = [line for row, odd, _ in found for line in _oddities(row, odd)]
    if len(oddities) > _MAX_ODDITIES + 1:
        oddities[_MAX_ODDITIES:] = [f"And {len(oddities) - _MAX_ODDITIES} more such escapes."]
    yield section("Also", [*oddities, *_caveats(table)])
    cells = counted(sum(len(row.all_cells) for row in table), "cell")
    yield f"{cells}. For what to set: baseprobe show FRAMEWORK. For one lever: baseprobe show '*/*/LEVER'."


def side_by_side(table: list[Row]) -> Iterator[str]:
    """Every lever that was asked for."""
    for provider, title in PROVIDER_TITLES.items():
        measured = [(row, found) for row in table if (found := [s for s in row.surfaces(provider) if row.cells[s]])]
        if names := levers(cell for row, surfaces in measured for s in surfaces for cell in row.cells[s].values()):
            which = listed(dict.fromkeys(surface for _, surfaces in measured for surface in surfaces))
            yield wrapped(printable(f"== {title}" + f": {which}" * (which != provider)))
            yield grid(["framework", *names], [line for pair in measured for line in _collapsed(*pair, names)])
    yield section("What leaked where, on one surface or more", (f.sentence for f in findings.across(table)))
    yield section("Unproven", (finding.sentence for finding in findings.across(table, ["unproven"])))
    if replayed := [[f"{row.name} {row.version}", *replay_summary(row)] for row in table if row.replays]:
        yield grid(["replay", "request", "result"], replayed)


def _collapsed(row: Row, surfaces: list[str], names: Sequence[str], *more: str) -> Iterator[list[str]]:
    """The framework's line, with its commonest verdicts, and then a line for the surfaces that have others."""
    alike = grouped(surfaces, lambda surface: row.verdicts(surface, names))
    usual, *others = sorted(alike, key=lambda verdicts: -len(alike[verdicts])) or [("",) * len(names)]
    yield [f"{row.name} {row.version}", *usual, *more]
    for verdicts in others:
        for label in wrapped(printable(", ".join(alike[verdicts])), "  ", "  ", 27).splitlines():
            yield [label, *verdicts, *(" " for _ in more)]


def _by_lever(title: str, cells: list[Cell], table: list[Row]) -> str:
    """A line for each lever, which names the frameworks as fully as fits."""
    by_name = {row.name: row for row in table}
    by_lever = grouped(cells, lambda cell: cell.lever)
    width = max((len(lever_gloss(lever)) for lever in by_lever), default=0)
    lines: list[str] = []
    for lever in levers(cells):
        own = grouped(by_lever[lever], lambda cell: cell.framework)
        measured = findings.measured(table, lever)
        count = f"{len(own)} of {len(measured)}"
        rest = [name for name in measured if name not in own]
        # "All but" would clear a framework from which something else escapes under this lever.
        clear = not any(traffic.escaped(cell) for name in rest for cell in by_name[name].under(lever))
        choices = [
            listed(by_name[name].naming(own[name]) for name in own),
            listed(own),
            *([f"{count}: all but {listed(rest)}" if rest else count] if clear else []),
            *(f"{count}: {listed(own, limit)}" for limit in range(_MAX_NAMES, 0, -1)),
        ]
        fitting = next((choice for choice in choices if len(choice) <= WIDTH - width - 4), count)
        lines.append(f"{lever_gloss(lever):<{width}}  {fitting}")
    return section(title, lines)


def _oddities(row: Row, odd: list[Cell]) -> Iterator[str]:
    """A line for each place that something escapes to, besides the provider's own routes."""
    cells = [cell for cell in odd if cell.lever != "recipe"]
    escapes = ((where, things, cell) for cell in cells for where, things in traffic.escaped(cell).items())
    for where, seen in grouped(escapes, lambda escape: escape[0]).items():
        things = list(dict.fromkeys(thing for _, things, _ in seen for thing in things))
        names = levers(cell for *_, cell in seen)
        when = f"under {listed(names)}" if len(names) < 3 else f"in {counted(len(seen), 'cell')}"
        yield f"{row.name}, {when}: {listed(things)} can go to {where}"


def _caveats(table: list[Row]) -> Iterator[str]:
    if names := [row.naming(recipe.failed) for row in table if (recipe := sealing(row)) and recipe.failed]:
        yield f"No recipe is known to stop all outside traffic of {listed(names)}."
    if names := [row.naming(row.under("needs-download")) for row in table if findings.downloads(row)]:
        yield f"A download comes before the call in {listed(names)}."
    unproven = ((row, [cell for cell in row.all_cells if cell.verdict == "unproven"]) for row in table)
    if names := [row.naming(cells) for row, cells in unproven if cells]:
        yield f"Some cells are unproven in {listed(names)}."
    for row in (row for row in table if not row.surfaces("openai")):
        for advice in advise(row):
            title = PROVIDER_TITLES[advice.provider]
            yield f"{row.name} has no OpenAI surface here. What redirects its {title} calls: {advice.words}."
