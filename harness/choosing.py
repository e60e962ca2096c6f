"""From a run's arguments to the frameworks that it measures."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..reports import selectors
from ..reports.results import Shard
from .environments import Wanted, installed_in, node_available
from .errors import BadInput, NotMeasured
from .plan import ids, plan
from .probes import find_probes


@dataclass(frozen=True)
class Choice:
    wanted: list[Wanted]
    selection: selectors.Selection
    needs_node: list[str]
    """Frameworks that are left out, since Node is not installed."""
    shard: Shard | None


def choose(
    texts: Sequence[str], probe_folders: Sequence[Path], python: str | None, venv: Path | None, shard: str | None
) -> Choice:
    probes = find_probes(probe_folders)
    selection = selectors.parse(texts, probes)
    chosen = [probes[name].for_release(at) if at else probes[name] for name, at in selection.frameworks.items()]
    selection.require_matches(cell_id for probe in chosen for cell_id in ids(probe))
    names = [probe.name for probe in chosen if plan(probe, selection.matches)]
    if venv:
        if python or any(selection.frameworks.values()):
            raise BadInput("--venv measures what is installed there, so it can't be given a release or --python.")
        present = {
            probe.name
            for probe in installed_in(venv, [probes[name] for name in names])
            if plan(probe, selection.matches)
        }
        asked_for = {text.partition("/")[0].lower() for text in texts}
        if missing := sorted(asked_for & set(names) - present):
            raise BadInput(f"{venv} does not have {', '.join(missing)}. Install it there, or leave it out.")
        if not (names := [name for name in names if name in present]):
            raise BadInput(f"{venv} has none of the frameworks that there are probes for.")
    part = None
    if shard:
        index, count = parse_shard(shard)
        everything = repr(([(name, selection.frameworks[name]) for name in names], sorted(selection.globs)))
        part = Shard(index=index, count=count, plan=hashlib.sha256(everything.encode()).hexdigest()[:16])
        names = names[index - 1 :: count]
    needs_node = [name for name in names if probes[name].language == "node" and not node_available()]
    if needs_node and needs_node == names and not shard:
        raise NotMeasured(f"Node is not installed, so {', '.join(needs_node)} can't be measured. Install Node.")
    wanted = [
        Wanted(probes[name], selection.frameworks[name], python=python, venv=venv)
        for name in names
        if name not in needs_node
    ]
    return Choice(wanted, selection, needs_node, part)


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"--shard takes I/N with I from 1 to N, such as 2/3, and not {text!r}.")
    return int(match[1]), int(match[2])
