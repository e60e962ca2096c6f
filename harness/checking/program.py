"""What a user asks to have checked."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from ...origin.decoy import Endpoint
from ...origin.resolver import LOCALHOST
from ...reports.text import printable, shortened
from ..errors import BadInput


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    command: Sequence[str]
    seconds: int
    """The time limit of each run."""
    drive: str | None = None
    """A shell command to run once `command` listens on port `ready`."""
    ready: int | None = None
    allowed: frozenset[Endpoint] = frozenset()
    ignore_exit: bool = False
    strict: bool = False

    def __post_init__(self) -> None:
        require_runnable(self.command)
        if not re.fullmatch(r"\w[\w.@+-]{0,99}", self.name):
            raise BadInput("--name takes up to 100 letters, digits, dots, dashes and underscores, such as billing-api.")
        if (self.drive is None) != (self.ready is None):
            raise BadInput(
                "--drive and --ready go together: the command that calls your server, and the server's port."
            )
        if self.drive is not None and not self.drive.strip():
            raise BadInput("--drive is empty. Give a shell command that calls your server.")
        if (LOCALHOST, self.ready) in self.allowed:
            raise BadInput(f"Port {self.ready} is your server's own, inside the fence. Leave it out of --allow.")


def require_runnable(command: Sequence[str]) -> None:
    if not command or not command[0].strip():
        raise BadInput("There is no command to run. Put it after --, as in: -- python app.py")
    if shutil.which(command[0]):
        return
    # The rest of a command line may hold a key.
    word = re.split(r"[\s=]", command[0].strip())[0]
    shown = shortened(printable(word), 200)
    if os.path.isfile(command[0]):  # noqa: PTH113 (Path.is_file can raise)
        raise BadInput(f'"{shown}" is a file, but not a command. Put its interpreter before it, or run it as ./NAME.')
    if command[0].startswith(f"{word}="):
        raise BadInput(f'"{shown}=..." is not a command. Set the variable before `baseprobe`, or begin with `env`.')
    if word != command[0]:
        raise BadInput(f'"{shown} ..." is one word, and no command. Leave out the quotes, or begin with `sh -c`.')
    raise BadInput(f'The command "{shown}" was not found. Check its spelling and your PATH.')
