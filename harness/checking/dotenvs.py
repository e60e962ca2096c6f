"""The .env files that a program may load, which can set a lever behind the environment's back."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 1 << 20

_EXAMPLES = (".example", ".sample", ".template", ".dist")


def read_dotenvs(command: Sequence[str]) -> dict[str, dict[str, str]]:
    """By relative path: those in or above the directory, or above a file that the command names."""
    named = [Path(path).absolute() for word in command if os.path.isfile(path := word.rpartition("=")[2])]  # noqa: PTH113
    near = dict.fromkeys([Path.cwd(), *(path.parent for path in named)])
    paths = [path for path in named if path.suffix == ".env"]
    paths += [path for folder in near for path in sorted(folder.glob(".env.*")) if path.suffix not in _EXAMPLES]
    paths += [above / ".env" for folder in near for above in (folder, *folder.parents)]
    return {os.path.relpath(path): variables for path in dict.fromkeys(paths) if (variables := _read(path))}


def _read(path: Path) -> dict[str, str]:
    with suppress(OSError):
        # A password manager may put a pipe here, and a read would use it up.
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            from dotenv.parser import parse_stream

            bindings = parse_stream(io.StringIO(path.read_text("utf-8-sig", errors="replace")))
            return {each.key: each.value for each in bindings if each.key and each.value is not None}
    return {}
