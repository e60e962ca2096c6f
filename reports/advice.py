"""What to set for a framework. It rests on measured verdicts alone, never on what a probe declares."""

import re
import shlex
from typing import Literal

from msgspec import Struct

from ..origin.providers import PROVIDERS
from . import traffic
from .results import Cell
from .table import Row
from .text import listed, printable

_TEST_GATEWAY = re.compile(r"[\w.-]*\.baseprobe\.test(:\d+)?")


class Advice(Struct, frozen=True):
    """For the surfaces of one provider."""

    provider: str
    surfaces: list[str]
    lever: str | None
    """The first that redirected every one of them: a variable, `explicit` or `recipe`."""
    conclusive: bool
    """Whether every candidate was measured, so that having no lever is a fact about the framework."""

    @property
    def words(self) -> str:
        if self.lever is None:
            return "no one setting redirects it all" if self.conclusive else "not measured"
        return {"explicit": "the argument", "recipe": "the recipe"}.get(self.lever, self.lever)


class Sealing(Struct, frozen=True):
    """The recipe, and whether it was seen to stop all outside traffic."""

    state: Literal["works", "fails", "unmeasured"]
    words: str
    shell: str
    code: str | None
    arguments: dict[str, str]
    """The surfaces that take the gateway as an argument, with that argument in words."""


def advise(row: Row) -> list[Advice]:
    found: list[Advice] = []
    for provider in PROVIDERS:
        surfaces = [surface for surface in row.surfaces(provider.name) if _exists(row, surface)]
        if not surfaces or row.probe is None:
            continue
        verdicts = {
            lever: {cell.verdict if (cell := row.cells[surface].get(lever)) else "broken" for surface in surfaces}
            for lever in (*provider.variables, "explicit", "recipe")
        }
        lever = next((lever for lever, seen in verdicts.items() if seen == {"redirected"}), None)
        conclusive = all(seen - {"redirected", "broken", "unproven"} for seen in verdicts.values())
        found.append(Advice(provider.name, surfaces, lever, conclusive))
    return found


def _exists(row: Row, surface: str) -> bool:
    cells = row.cells[surface].values()
    return any(cell.verdict != "unsupported" for cell in cells)


def sealing(row: Row) -> Sealing | None:
    cells = [cell for cell in row.under("recipe") if cell.verdict != "unsupported"]
    if not cells or row.probe is None:
        return None
    recipe, surfaces = row.probe.recipe, row.probe.surfaces
    settings = {name: value for cell in cells for name, value in cell.settings.items() if name != "explicit"}
    state, words = _judged(row, cells)
    return Sealing(
        state=state,
        words=words,
        shell="\n".join(_export(*item) for item in (settings | (recipe.env if recipe else {})).items()),
        code=recipe.code.strip() if recipe and recipe.code else None,
        arguments={
            cell.surface: surfaces[cell.surface].explicit or "the argument"
            for cell in cells
            if "explicit" in cell.settings and cell.surface in surfaces
        },
    )


def _judged(row: Row, cells: list[Cell]) -> tuple[Literal["works", "fails", "unmeasured"], str]:
    if leaky := [cell for cell in cells if cell.verdict in ("leaked", "split")]:
        hosts = sorted({host for cell in leaky for host in traffic.escaped(cell)})
        return "fails", f"No settings stop all outside traffic: it still reaches {listed(hosts, limit=3)}."
    if failed := [cell for cell in cells if cell.verdict not in ("redirected", "broken")]:
        verdicts = listed(f"{cell.surface} is {cell.verdict}" for cell in failed)
        return "fails", f"No settings were seen to stop all outside traffic: under the recipe, {verdicts}."
    if broken := [cell.surface for cell in cells if cell.verdict == "broken"]:
        return "unmeasured", f"The recipe could not be measured on {listed(broken)}."
    words = f"With the recipe, nothing went outside on {listed(cell.surface for cell in cells)}."
    if downloading := [cell.surface for cell in row.under("needs-download")]:
        words += f" That is by the offline route: the default route of {listed(downloading)} downloads first."
    return "works", words


def _export(name: str, value: str) -> str:
    value = _TEST_GATEWAY.sub("your-gateway.example", value)
    return f"export {shlex.quote(printable(name))}={shlex.quote(printable(value))}"
