"""Each framework's own environment, built before any fence closes."""

from .building import day_of, pin, pinned_version, prepare
from .installed import installed_in
from .model import Environment, InstallFailed, Wanted
from .runtimes import node_available
from .tools import abandon_installs

__all__ = [
    "Environment",
    "InstallFailed",
    "Wanted",
    "abandon_installs",
    "day_of",
    "installed_in",
    "node_available",
    "pin",
    "pinned_version",
    "prepare",
]
