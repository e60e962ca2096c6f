"""What a framework's badge says."""

from msgspec import Struct

from .advice import advise
from .glossary import PROVIDER_TITLES, VARIABLES
from .table import Row, provider_of
from .text import shortened

_GOOD, _PARTLY, _BAD, _UNKNOWN = "#1a7f37", "#9a6700", "#cf222e", "#6e7781"


class Badge(Struct, frozen=True):
    label: str
    message: str
    colour: str


def badge(row: Row) -> Badge:
    """For the probe's first provider. Green needs a variable that redirects each of that provider's surfaces."""
    declared = list(row.probe.surfaces) if row.probe else []
    provider = next((name for name in PROVIDER_TITLES if name in map(provider_of, declared)), "openai")
    label = shortened(f"{PROVIDER_TITLES[provider]} base URL in {row.version or row.name}", 48)
    advice = next((advice for advice in advise(row) if advice.provider == provider), None)
    if advice is None or not all(row.cells.get(surface) for surface in declared if provider_of(surface) == provider):
        return Badge(label, "not fully measured", _UNKNOWN)
    if advice.lever in VARIABLES:
        return Badge(label, advice.words, _GOOD)
    if not advice.conclusive:
        return Badge(label, "not fully measured", _UNKNOWN)
    return Badge(label, f"needs {advice.words}", _PARTLY) if advice.lever else Badge(label, advice.words, _BAD)
