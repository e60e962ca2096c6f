"""What a framework's badge says."""

from msgspec import Struct

from .advice import advise
from .table import Row
from .text import shortened

_GOOD, _PARTLY, _BAD, _UNKNOWN = "#1a7f37", "#9a6700", "#cf222e", "#6e7781"


class Badge(Struct, frozen=True):
    label: str
    message: str
    colour: str


def badge(row: Row) -> Badge:
    """Green needs a variable for each provider that redirects every surface the probe has."""
    label = shortened(f"base URL, {row.version}" if row.version else "base URL", 40)
    advice = advise(row)
    levers = [entry.lever for entry in advice]
    if not advice or (row.probe and not row.probe.surfaces.keys() <= row.cells.keys()):
        return Badge(label, "not fully measured", _UNKNOWN)
    if any(entry.lever is None and entry.conclusive for entry in advice):
        return Badge(label, "no one setting", _BAD)
    if None in levers:
        return Badge(label, "not fully measured", _UNKNOWN)
    if "recipe" in levers:
        return Badge(label, "needs the recipe", _PARTLY)
    if "explicit" in levers:
        return Badge(label, "needs an argument", _PARTLY)
    return Badge(label, advice[0].words, _GOOD)
