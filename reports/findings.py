"""What leaked where, and what could not be measured: many cells of one kind become one sentence."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from . import traffic
from .glossary import FINDINGS, VERDICTS, lever_rank
from .results import CONTROL, Cell, Request
from .table import Row, graded
from .text import counted, listed, shortened

_WIDESPREAD = 3


class Finding(Struct, frozen=True):
    verdict: str
    levers: list[str]
    who: str
    what: str
    cells: list[Cell]
    common: bool
    """Most of the frameworks measured under its lever share it."""

    @property
    def sentence(self) -> str:
        return f"{self.who} under {listed(self.levers)}: {self.verdict}" + (f"; {self.what}" if self.what else "")


def findings(table: list[Row], verdicts: Iterable[str] = FINDINGS) -> list[Finding]:
    """Rare ones first. A kind that several frameworks share is told by lever, and the rest by framework."""
    by_name = {row.name: row for row in table}
    kinds: defaultdict[tuple[str, str, str], defaultdict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    measured = defaultdict[str, set[str]](set)
    for row in table:
        for cell in row.all_cells:
            if cell.verdict not in ("broken", "unsupported"):
                measured[cell.lever].add(row.name)
            if cell.verdict in verdicts and (cell.lever != CONTROL or cell.verdict != "leaked"):
                kinds[cell.lever, cell.verdict, _kind(cell)][row.name].append(cell)

    found: list[Finding] = []
    rare = defaultdict[tuple[str, str, str], list[Cell]](list)
    for (lever, verdict, kind), frameworks in kinds.items():
        names = [_who(by_name[name], cells) for name, cells in frameworks.items()]
        if len(frameworks) < _WIDESPREAD:
            for name, cells in zip(names, frameworks.values(), strict=True):
                rare[name, verdict, kind].extend(cells)
            continue
        common = len(frameworks) > max(len(measured[lever]) / 2, 5)
        who = f"{len(frameworks)} of {len(measured[lever])} frameworks" if common else listed(names, limit=12)
        found.append(_finding(who, [cell for cells in frameworks.values() for cell in cells], common))

    alike = defaultdict[tuple[str, str, frozenset[str]], dict[str, list[Cell]]](dict)
    for (name, verdict, kind), cells in rare.items():
        alike[verdict, kind, frozenset(cell.lever for cell in cells)][name] = cells
    found.extend(
        _finding(listed(group), [c for cells in group.values() for c in cells], False) for group in alike.values()
    )
    order = list(VERDICTS)
    return sorted(found, key=lambda f: (f.common, order.index(f.verdict), lever_rank(f.levers[0]), f.who))


def _kind(cell: Cell) -> str:
    if leaks := traffic.escaped(cell):
        return listed(dict.fromkeys(thing for things in leaks.values() for thing in things))
    return "" if cell.verdict == "misrouted" else cell.reason or ""


def _who(row: Row, cells: list[Cell]) -> str:
    """The framework, with its surfaces unless it is all of them."""
    every = [cell for cell in row.under(cells[0].lever) if cell.verdict != "unsupported"]
    return row.name if len(cells) == len(every) else f"{row.name} ({', '.join(cell.surface for cell in cells)})"


def _finding(who: str, cells: list[Cell], common: bool) -> Finding:
    first = cells[0]
    if leaks := traffic.escaped(first):
        things = list(dict.fromkeys(thing for things in leaks.values() for thing in things))
        hosts = dict.fromkeys(host for cell in cells for host in traffic.escaped(cell))
        what = traffic.goes(things, listed(hosts, limit=3, last="or"))
    else:
        what = shortened(traffic.outcome(first), 200)
        if what and any(traffic.outcome(cell) != traffic.outcome(first) for cell in cells):
            what = f"for example, {what}"
    return Finding(first.verdict, sorted({cell.lever for cell in cells}, key=lever_rank), who, what, cells, common)


def unmeasured(table: list[Row]) -> list[str]:
    """A line for each reason that a framework's cells or replays are broken."""
    lines: list[str] = []
    for row in table:
        reasons = defaultdict[str | None, list[str]](list)
        for cell in row.all_cells:
            if cell.verdict == "broken":
                reasons[cell.reason].append(cell.id)
        for replay in row.replays.values():
            if not graded(replay):
                reasons[replay.reason].append(f"{replay.id}/replay")
        for reason, ids in reasons.items():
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
    groups = defaultdict[tuple[bool, str], list[tuple[Cell, Request]]](list)
    for cell in row.all_cells:
        for request in cell.requests:
            if request.to == "outside":
                groups[not traffic.calls_model(request), traffic.place(request)].append((cell, request))
    found: list[Contact] = []
    for (other, host), seen in sorted(groups.items()):
        requests = [request for _, request in seen]
        carried = traffic.cargo(requests)
        methods = listed(sorted({request.method for request in requests}))
        what = f"{methods} traffic" if other else "model calls"
        if carried:
            what += f" with the {listed(carried)}"
        if any(request.unreadable for request in requests):
            what += ", not all readable"
        elif not carried:
            what += ", with no key or prompt seen"
        cells = list({cell.id: cell for cell, _ in seen}.values())
        found.append(Contact(host, what, not other, cells))
    return found


def side_traffic(row: Row) -> list[Contact]:
    """The contacts that are not model calls: telemetry, tracing and downloads."""
    return [contact for contact in contacts(row) if not contact.model_calls]
