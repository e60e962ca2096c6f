"""What leaked where, and what could not be measured: many cells of one kind become one sentence."""

from collections.abc import Collection, Iterable
from functools import partial

from msgspec import Struct

from . import traffic
from .glossary import FINDINGS, VERDICTS, lever_gloss, lever_rank
from .results import CONTROL, Cell
from .table import DEFAULT, Row, graded, levers, shown
from .text import counted, grouped, listed, shortened

_NAMED = 4


class Finding(Struct, frozen=True):
    """Cells with one verdict, for one kind of reason."""

    under: str
    where: str
    what: str
    cells: list[Cell]

    @property
    def verdict(self) -> str:
        return self.cells[0].verdict

    @property
    def sentence(self) -> str:
        return f"{self.under}: {self.verdict} {self.where}".strip() + (f"; {self.what}" if self.what else "")


def within(row: Row, verdicts: Collection[str] = FINDINGS) -> list[Finding]:
    """One framework's findings. Each holds for every lever that it names, on every surface that it names."""
    return [
        Finding(listed(levers(cells)), _on(row, cells), _what(cells), cells)
        for cells in _blocks(cell for cell in row.all_cells if shown(cell) in verdicts)
    ]


def across(table: list[Row], verdicts: Collection[str] = FINDINGS) -> list[Finding]:
    """First each framework's own oddities. Then, by lever and rarest first, calls that simply were not moved."""
    by_name = {row.name: row for row in table}
    odd: list[Finding] = []
    plain: list[Cell] = []
    for row in table:
        own, usual = odd_and_plain(row, verdicts)
        plain += usual
        for block in _blocks(own):
            odd.append(Finding(_under(block), f"in {row.naming(block)}", _what(block), block))
    common: list[Finding] = []
    for (lever, *_), cells in grouped(plain, lambda c: (c.lever, c.verdict, _carried(c))).items():
        frameworks = grouped(cells, lambda cell: cell.framework)
        if len(frameworks) <= _NAMED:
            where = listed(by_name[name].naming(own) for name, own in frameworks.items())
        else:
            where = f"{len(frameworks)} of {len(measured(table, lever))} frameworks"
        common.append(Finding(_under(cells), f"in {where}", where_calls_go(cells, 1) or _what(cells), cells))
    return odd + sorted(common, key=lambda f: (len({c.framework for c in f.cells}), lever_rank(f.cells[0].lever)))


def _on(row: Row, cells: list[Cell]) -> str:
    """A user's own program has no surfaces to tell apart."""
    return f"on {row.scope(cell.surface for cell in cells)}" if row.probe else ""


def measured(table: list[Row], lever: str) -> list[str]:
    """The frameworks that have a verdict under the lever."""
    return [row.name for row in table if any(c.verdict not in ("broken", "unsupported") for c in row.under(lever))]


def odd_and_plain(row: Row, verdicts: Collection[str] = FINDINGS) -> tuple[list[Cell], list[Cell]]:
    """In an odd cell, what escaped was not a model call to where the control's goes."""
    cells = grouped((cell for cell in row.all_cells if shown(cell) in verdicts), partial(_is_odd, row))
    return cells.get(True, []), cells.get(False, [])


def _is_odd(row: Row, cell: Cell) -> bool:
    control = row.cells[cell.surface].get(CONTROL)
    hosts = set(traffic.leaked_calls(cell))
    if hosts and control and shown(control) == DEFAULT:
        return not hosts <= set(traffic.leaked_calls(control))
    return not hosts and bool(traffic.escaped(cell))


def _blocks(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Cells that are alike, in blocks of some levers by some surfaces. The worst come first."""
    blocks: list[list[Cell]] = []
    for alike in grouped(cells, lambda c: (c.verdict, traffic.outcome(c) if traffic.escaped(c) else "")).values():
        by_lever = grouped(alike, lambda cell: cell.lever).values()
        for same in grouped(by_lever, lambda group: tuple((c.surface, traffic.outcome(c)) for c in group)).values():
            blocks.append([cell for group in same for cell in group])
    return sorted(blocks, key=lambda block: list(VERDICTS).index(block[0].verdict))


def _under(cells: list[Cell]) -> str:
    names = levers(cells)
    return lever_gloss(names[0]) if len(names) == 1 else listed(names, limit=2)


def _what(cells: list[Cell]) -> str:
    outcomes = list(dict.fromkeys(map(traffic.outcome, cells)))
    return "for example, " * (len(outcomes) > 1) + shortened(outcomes[0], 160)


def _carried(cell: Cell) -> str:
    return listed(traffic.cargo(call for calls in traffic.leaked_calls(cell).values() for call in calls))


def where_calls_go(cells: list[Cell], most_hosts: int) -> str:
    """Where these cells' model calls leaked to, and what went in every one of them."""
    leaks = [(host, traffic.cargo(calls)) for cell in cells for host, calls in traffic.leaked_calls(cell).items()]
    if not leaks:
        return ""
    hosts = dict.fromkeys(host for host, _ in leaks)
    things = [thing for thing in leaks[0][1] if all(thing in carried for _, carried in leaks)] or [traffic.MODEL_CALL]
    return traffic.goes(things, listed(hosts, last="or") if len(hosts) <= most_hosts else "the provider")


def downloads(row: Row) -> list[str]:
    """A sentence for each surface whose default route was seen to reach outside, beside its model calls."""
    return [
        f"The default route of {cell.surface} needs a download from {listed(hosts, limit=3)}. "
        f"Its other levers were measured by the offline route, {row.uses(cell.surface)}."
        for cell in row.under("needs-download")
        if (hosts := list(traffic.by_place(traffic.harmless(cell))))
    ]


def unmeasured(table: list[Row]) -> list[str]:
    """A line for each reason that a framework's cells or replays are broken."""
    lines: list[str] = []
    for row in table:
        broken = [(cell.id, cell.reason) for cell in row.all_cells if cell.verdict == "broken"]
        broken += [(f"{replay.id}/replay", replay.reason) for replay in row.replays.values() if not graded(replay)]
        for reason, entries in grouped(broken, lambda entry: entry[1]).items():
            ids = [entry_id for entry_id, _ in entries]
            which = listed(ids) if len(ids) < 3 else f"{ids[0]} and {counted(len(ids) - 1, 'other')}"
            lines.append(f"{which}: {shortened(reason or 'no reason was given', 600)}")
    return lines


class Contact(Struct, frozen=True):
    """An outside host, and what was seen to go there."""

    host: str
    what: str
    model_calls: bool
    cells: list[Cell]


def contacts(row: Row) -> list[Contact]:
    """Every outside host that the framework reached. Model calls and other traffic to one host stand apart."""
    outside = ((cell, request) for cell in row.all_cells for request in cell.requests if request.to == "outside")
    groups = grouped(outside, lambda seen: (not traffic.calls_model(seen[1]), traffic.destination(seen[1])))
    found: list[Contact] = []
    for (other, host), seen in sorted(groups.items()):
        requests = [request for _, request in seen]
        carried = traffic.cargo(requests)
        what = f"{listed(sorted({request.method for request in requests}))} traffic" if other else "model calls"
        always = [thing for thing in carried if all(thing in traffic.cargo([request]) for request in requests)]
        if always:
            what += f" with the {listed(always)}"
        if sometimes := [thing for thing in carried if thing not in always]:
            what += f", at times with the {listed(sometimes)}"
        if any(request.unreadable for request in requests):
            what += ", not all readable"
        elif not carried:
            what += ", with no key or prompt seen"
        found.append(Contact(host, what, not other, list({cell.id: cell for cell, _ in seen}.values())))
    return found


def side_traffic(row: Row) -> list[str]:
    """The contacts that are not model calls: telemetry, tracing and downloads."""
    return [
        ", ".join(filter(None, [f"{contact.host}: {contact.what}", _on(row, contact.cells)]))
        for contact in contacts(row)
        if not contact.model_calls
    ]
