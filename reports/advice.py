"""What to set for a framework. It rests on measured verdicts alone, never on what a probe declares."""

import re
import shlex

from msgspec import Struct

from ..origin.providers import PROVIDERS, Provider
from . import traffic
from .results import Cell, Recipe
from .table import Row
from .text import grouped, listed, printable

_TEST_GATEWAY = re.compile(r"[\w.-]*\.baseprobe\.test(:\d+)?")
_IN_WORDS = {"explicit": "the argument", "recipe": "the recipe"}
_UNKNOWN = {"broken", "unproven"}


class Advice(Struct, frozen=True):
    """For the surfaces of one provider."""

    provider: str
    surfaces: list[str]
    lever: str | None
    """The first that redirected every one of them: a variable, `both`, `explicit` or `recipe`."""
    words: str
    conclusive: bool
    """Whether each simpler lever was seen to fail, so that needing this one, or having none, is a fact."""
    variables: dict[str, list[str]]
    """The variables that work alone, in words, with their surfaces."""
    arguments: dict[str, list[str]]
    """The arguments that work, in words, with their surfaces."""


class Sealing(Struct, frozen=True):
    """The recipe, and where it was seen to stop all outside traffic."""

    proved: list[Cell]
    failed: list[Cell]
    caveat: str
    words: str
    shell: str
    """This and what follows are only what the proved cells were given."""
    code: str | None
    arguments: dict[str, list[str]]
    """The arguments that must take the gateway, in words, with their surfaces."""


def advise(row: Row) -> list[Advice]:
    """A user's own program gets none: `check` proves its answer by a run."""
    found = (_advice(row, provider) for provider in PROVIDERS if row.probe)
    return [advice for advice in found if advice.surfaces]


def _exists(row: Row, surface: str) -> bool:
    return any(cell.verdict != "unsupported" for cell in row.cells[surface].values())


def _advice(row: Row, provider: Provider) -> Advice:
    surfaces = [surface for surface in row.surfaces(provider.name) if _exists(row, surface)]

    def verdict(surface: str, lever: str) -> str:
        return cell.verdict if (cell := row.cells[surface].get(lever)) else "broken"

    def working(surface: str) -> str:
        verdicts = {name: verdict(surface, name) for name in provider.variables}
        names = listed((name for name in verdicts if verdicts[name] == "redirected"), last="or")
        if names or _UNKNOWN & set(verdicts.values()):
            return names
        other = next((name for name in _IN_WORDS if verdict(surface, name) == "redirected"), None)
        astray = listed((name for name in verdicts if verdicts[name] == "misrouted"), last="or")
        why = f"{astray} reaches the gateway at a wrong path" if astray else "no usual variable is enough"
        return why + (f", so use {_IN_WORDS[other]}" if other else "")

    candidates = {name: name for name in provider.variables}
    candidates |= {"both": " + ".join(provider.variables), **_IN_WORDS}
    lever, conclusive = None, True
    for candidate in candidates:
        seen = {verdict(surface, candidate) for surface in surfaces}
        if seen == {"redirected"}:
            lever = candidate
            break
        conclusive &= bool(seen - _UNKNOWN - {"redirected"})
    return Advice(
        provider=provider.name,
        surfaces=surfaces,
        lever=lever,
        words=candidates[lever] if lever else "no one setting" if conclusive else "not measured",
        conclusive=conclusive,
        variables={words: group for words, group in grouped(surfaces, working).items() if words},
        arguments=grouped((s for s in surfaces if verdict(s, "explicit") == "redirected"), row.argument),
    )


def sealing(row: Row) -> Sealing | None:
    cells = [cell for cell in row.under("recipe") if _exists(row, cell.surface)]
    if not cells or row.probe is None:
        return None
    proved = [cell for cell in cells if cell.verdict == "redirected"]
    unknown = [cell for cell in cells if cell.verdict in _UNKNOWN]
    failed = [cell for cell in cells if cell.verdict not in ("redirected", *_UNKNOWN)]
    hosts = sorted({host for cell in failed for host in traffic.escaped(cell)})
    still = f": it still reaches {listed(hosts, limit=3)}" if hosts else ""
    offline = [cell.surface for cell in proved if "needs-download" in row.cells[cell.surface]]
    caveat = f" ({listed(offline)} only by its offline route)" if offline else ""
    sentences = [
        (failed, "No recipe is known to stop all outside traffic on", still),
        (unknown, "The recipe could not be proved on", ""),
        (proved, "This recipe was seen to stop all outside traffic on", caveat),
    ]
    recipe = (row.probe.recipe if proved else None) or Recipe()
    settings = {name: value for cell in proved for name, value in cell.settings.items() if name != "explicit"}
    return Sealing(
        proved=proved,
        failed=failed,
        caveat=caveat,
        words=" ".join(f"{start} {row.scope(c.surface for c in on)}{end}." for on, start, end in sentences if on),
        shell="\n".join(_export(*item) for item in (settings | recipe.env).items()),
        code=recipe.code and recipe.code.strip(),
        arguments=grouped((cell.surface for cell in proved if "explicit" in cell.settings), row.argument),
    )


def _export(name: str, value: str) -> str:
    value = _TEST_GATEWAY.sub("your-gateway.example", value)
    return f"export {shlex.quote(printable(name))}={shlex.quote(printable(value))}"
