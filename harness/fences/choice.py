"""Choosing the strongest fence that works here."""

import sys
import tempfile
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..errors import NotMeasured

if TYPE_CHECKING:
    from .enclosure import Fence, Kind

FenceName = Literal["auto", "namespace", "portable"]

_KINDS: "dict[str, dict[str, Kind]]" = {
    "linux": {"namespace": "namespace", "portable": "seccomp"},
    "darwin": {"portable": "seatbelt"},
}
_ADVICE = {
    "linux": "Use Linux 5.9 or newer with glibc, and let baseprobe call seccomp(2), as Docker does by default.",
    "darwin": "Use --fence portable, outside any other sandbox, or run baseprobe in a Linux container.",
}


@asynccontextmanager
async def open_fence(wanted: FenceName = "auto") -> "AsyncGenerator[Fence]":
    """A fence that has passed its self-test. Raises NotMeasured if there is none."""
    if sys.platform not in _KINDS:
        raise NotMeasured("There is no fence for this system, so nothing was run. On Windows, use WSL 2.")
    # These need a POSIX system even to be imported.
    from ...origin.authority import Authority
    from .enclosure import Fence
    from .selftest import prove

    _allow_many_sockets()
    authority, failures = Authority(), list[str]()
    with tempfile.NamedTemporaryFile(prefix="baseprobe-", suffix=".pem", buffering=0) as ca_file:
        ca_file.write(authority.pem)
        Path(ca_file.name).chmod(0o644)  # A program may switch to another user.
        for name, kind in _KINDS[sys.platform].items():
            if wanted not in ("auto", name):
                continue
            fence = Fence(kind, authority, Path(ca_file.name))
            try:
                await prove(fence)
            except NotMeasured as error:
                failures.append(f"{name}: {error}")
            else:
                yield fence
                return
    advice = "Try --fence portable." if wanted == "namespace" else _ADVICE[sys.platform]
    raise NotMeasured(f"No fence works here ({'; '.join(failures) or 'not Linux'}), so nothing was run. {advice}")


def _allow_many_sockets() -> None:
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
