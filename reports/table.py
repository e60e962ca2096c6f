"""Results arranged by framework, surface and lever, as every report reads them."""

import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from . import store, traffic
from .glossary import PROVIDER_TITLES, VERDICTS, lever_rank
from .results import CONTROL, SURFACES, Cell, Framework, ProbeInfo, Replay, Results
from .text import grouped, listed

DEFAULT = "default"
_SURFACES_THAT_FIT = 6


class Row(Struct):
    """One framework."""

    name: str
    framework: Framework | None
    cells: dict[str, dict[str, Cell]] = {}
    """By surface, then lever. A surface that has only a replay is here too."""
    replays: dict[str, Replay] = {}

    @property
    def probe(self) -> ProbeInfo | None:
        return self.framework.probe if self.framework else None

    @property
    def title(self) -> str:
        return self.probe.title if self.probe else self.name

    @property
    def version(self) -> str:
        return self.framework.version if self.framework else ""

    @property
    def all_cells(self) -> list[Cell]:
        return [cell for cells in self.cells.values() for cell in cells.values()]

    @property
    def replay_ids(self) -> list[str]:
        """As selectors and notes name them."""
        return [f"{replay.id}/replay" for replay in self.replays.values()]

    def surfaces(self, provider: str) -> list[str]:
        return [surface for surface in self.cells if provider_of(surface) == provider]

    def blocks(self) -> list[tuple[list[str], list[str]]]:
        """Levers and surfaces for each of its tables. Many surfaces make two, as providers share no variable."""
        measured = [surface for surface, cells in self.cells.items() if cells]
        apart = self.surfaces("openai") if len(measured) > _SURFACES_THAT_FIT else []
        groups = grouped(measured, apart.__contains__).values()
        return [(levers(cell for s in surfaces for cell in self.cells[s].values()), surfaces) for surfaces in groups]

    def under(self, lever: str, provider: str | None = None) -> list[Cell]:
        surfaces = self.surfaces(provider) if provider else self.cells
        return [self.cells[surface][lever] for surface in surfaces if lever in self.cells[surface]]

    def verdicts(self, surface: str, levers: Iterable[str]) -> tuple[str, ...]:
        return tuple(shown(cell) if (cell := self.cells[surface].get(lever)) else "" for lever in levers)

    def scope(self, surfaces: Iterable[str]) -> str:
        """Surfaces in few words. A group is named only if each surface that the probe has in it is meant."""
        meant = list(dict.fromkeys(surfaces))
        every = {*self.cells, *(self.probe.surfaces if self.probe else ())}
        openai = {surface for surface in every if provider_of(surface) == "openai"}
        if len(every) > 2 and every <= set(meant):
            return "all surfaces"
        if len(openai) > 2 and openai <= set(meant):
            return listed(["OpenAI surfaces", *(surface for surface in meant if surface not in openai)])
        return listed(meant)

    def naming(self, cells: Iterable[Cell]) -> str:
        """The framework, with the surfaces of these cells. A user's own program has only one."""
        return f"{self.name} ({self.scope(cell.surface for cell in cells)})" if self.probe else self.name

    def uses(self, surface: str) -> str:
        return self.probe.surfaces[surface].uses if self.probe and surface in self.probe.surfaces else ""

    def argument(self, surface: str) -> str:
        declared = self.probe.surfaces.get(surface) if self.probe else None
        return declared.explicit if declared and declared.explicit else "the argument"

    def notes_on(self, ids: Iterable[str]) -> list[str]:
        """The probe's notes on any of these cells or replays."""
        places = [entry_id.partition("/")[2] for entry_id in ids]
        notes = self.probe.notes if self.probe else ()
        return [note.text for note in notes if any(fnmatchcase(place, g) for g in note.cells for place in places)]

    def command(self, *parts: str) -> str | None:
        """What measures this framework, or one of its cells, again. A user's own program has no such command."""
        if self.probe is None:
            return None
        release = [f"{self.name}=={self.version}"] if self.probe.package and self.version else []
        cells = ["/".join([self.name, *parts])] if parts or not release else []
        return shlex.join(["baseprobe", "run", *release, *cells])


def rows(results: Results) -> list[Row]:
    table = {name: Row(name, results.frameworks.get(name)) for name in store.names(results)}
    for cell in sorted(results.cells, key=lambda cell: lever_rank(cell.lever)):
        name, surface, lever = cell.id.split("/")
        table[name].cells.setdefault(surface, {})[lever] = cell
    for replay in sorted(results.replays, key=lambda replay: _surface_rank(replay.id.partition("/")[2])):
        name, surface = replay.id.split("/")
        table[name].cells.setdefault(surface, {})
        table[name].replays[surface] = replay
    for row in table.values():
        row.cells = {surface: row.cells[surface] for surface in sorted(row.cells, key=_surface_rank)}
    return list(table.values())


def _surface_rank(surface: str) -> tuple[int, str]:
    return SURFACES.index(surface) if surface in SURFACES else len(SURFACES), surface


def provider_of(surface: str) -> str:
    return surface if surface in PROVIDER_TITLES else "openai"


def levers(cells: Iterable[Cell]) -> list[str]:
    return sorted({cell.lever for cell in cells}, key=lever_rank)


def shown(cell: Cell) -> str:
    """The verdict. The control is meant to go to production, so there a leak is only the default."""
    return DEFAULT if cell.verdict == "leaked" and cell.lever == CONTROL else cell.verdict


def spread(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """Cells by verdict: the commonest first, and of two as common, the worse."""
    order = list(VERDICTS)
    return dict(
        sorted(grouped(cells, shown).items(), key=lambda item: (-len(item[1]), order.index(item[1][0].verdict)))
    )


def story(cell: Cell) -> str:
    """What happened in one cell, in a clause."""
    if shown(cell) == DEFAULT:
        return f"by default, calls go to {listed(default_hosts(cell), limit=3)}"
    if cell.verdict == "broken":
        return f"could not be measured: {cell.reason or 'no reason was given'}"
    obeyed = f"obeys {listed(cell.winner)}" if cell.winner and cell.verdict != "misrouted" else ""
    reason = cell.reason if traffic.escaped(cell) else ""
    return "; ".join(filter(None, [traffic.outcome(cell), obeyed, reason]))


def default_hosts(cell: Cell) -> list[str]:
    return list(traffic.leaked_calls(cell) or traffic.escaped(cell))


def graded(replay: Replay) -> bool:
    return replay.request is not None and replay.result is not None


def replay_summary(row: Row) -> tuple[str, str]:
    """The request grade and the result grade over all surfaces: one word if they agree, or else a count."""
    replays = row.replays.values()
    return _tally([r.request for r in replays], "exact"), _tally([r.result for r in replays], "stable")


def _tally(grades: list[str | None], best: str) -> str:
    measured = [grade for grade in grades if grade]
    if not measured:
        return "broken" if grades else ""
    if len(set(grades)) == 1:
        return measured[0]
    return f"{measured.count(best)}/{len(measured)} {best}"
