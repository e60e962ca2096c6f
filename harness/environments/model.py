"""What is asked for, and what is built."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..probes import Probe

UNREACHABLE = "the package index could not be reached"
DISK_FULL = "the disk is full"


@dataclass(frozen=True)
class Wanted:
    probe: Probe
    version: str | None = None
    """None: the probe's pins."""
    as_of: datetime | None = None
    """Nothing newer is installed. For a version, the default is that release's own day."""
    python: str | None = None
    """A version or a path. The default is the harness's own."""
    venv: Path | None = None
    """The user's own environment or Node project, which is never changed."""
    scratch: Path | None = None
    """A folder for the environment, its downloads and its bytecode, in place of the shared caches."""


@dataclass(frozen=True)
class Environment:
    probe: Probe
    """The probe that speaks this release's API."""
    root: Path
    """A virtual environment's folder. For Node, the folder that holds node_modules."""
    version: str
    runtime: str
    packages: dict[str, str]
    borrowed: bool = False
    """The user's own."""


class InstallFailed(Exception):
    """The message goes into results, so it is one line that is the same on any machine."""

    @property
    def passing(self) -> bool:
        """Whether the cause is this machine's state, which says nothing of the release."""
        return str(self) in (UNREACHABLE, DISK_FULL)
