"""Whether `upgrade` costs more than its two runs, with environments built and nothing changed."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

FRAMEWORK, RELEASES = "openai", ("3.76.1", "3.77.0")
REPEATS = 2


def rows() -> Iterable[tuple[str, str, str]]:
    upgrade = ("upgrade", FRAMEWORK, *RELEASES)
    _seconds(*upgrade, "--only", "*/chat/none")  # Builds both environments.
    runs: list[float] = []
    upgrades: list[float] = []
    with tempfile.TemporaryDirectory() as out:
        for _ in range(REPEATS):
            runs.append(sum(_seconds("run", f"{FRAMEWORK}=={release}", "--out", out) for release in RELEASES))
            upgrades.append(_seconds(*upgrade))
    yield f"run {FRAMEWORK} {RELEASES[0]}, then {RELEASES[1]}", f"{min(runs):.1f} s", ""
    yield " ".join(upgrade), f"{min(upgrades):.1f} s", ""
    yield "upgrade over two plain runs", f"{min(upgrades) / min(runs):.2f}x", "under 1.3x"


def _seconds(*arguments: str) -> float:
    """Status 0 means that every cell was measured, and for `upgrade`, that nothing changed."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "baseprobe.harness", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
