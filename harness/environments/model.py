"""What is asked for, and what is built."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..probes import Probe

UNREACHABLE = "the package index could not be reached"
DISK_FULL = "the disk is full"
TOO_SLOW = "the installer did not finish in its time"
PASSING = (UNREACHABLE, DISK_FULL, TOO_SLOW)
"""Failures that come of this machine's state, and say nothing of the release."""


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


class InstallFailed(Exception):
    """The message goes into results, so it is one line that is the same on any machine."""
