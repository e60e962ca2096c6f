"""Running installers, so that none outlives the harness."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from .model import TOO_SLOW, InstallFailed

# The pipe on standard input closes when the harness ends, however it ends. The watcher then kills the process group.
_TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'
MAX_SECONDS = 1800
MAX_REASON = 400

_tethers: set[IO[bytes]] = set()
_abandoned = threading.Event()


class ToolFailed(Exception):
    """Holds all that the tool wrote to standard error."""


def run_tool(*command: str | Path, cwd: Path, env: Mapping[str, str] = os.environ) -> str:
    """The command's output."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *command],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin
        _tethers.add(process.stdin)
        try:
            status = None if _abandoned.is_set() else process.wait(MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise InstallFailed(TOO_SLOW) from None
        finally:
            _tethers.discard(process.stdin)
        if _abandoned.is_set():
            raise KeyboardInterrupt
        output.seek(0)
        errors.seek(0)
        if status:
            raise ToolFailed(errors.read())
        return output.read()


def abandon_installs() -> None:
    """For Ctrl-C, which reaches only the main thread: ends every installer, now and from now on."""
    _abandoned.set()
    for tether in _tethers.copy():
        tether.close()


def one_line(text: str) -> str:
    """A tool's complaint, without what differs between machines."""
    text = re.sub(r"\b[a-z+]+://[^\s`'\")]+", "<url>", text)
    text = re.sub(r"(?<![\w.@])(?:~|\.{0,2})/[^\s`'\")]+", "<path>", text)
    text = " ".join(text.split())
    return text if len(text) <= MAX_REASON else text[: MAX_REASON - 3] + "..."
