"""How a command ends."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    GATE_TRIPPED = 1
    BAD_INPUT = 2
    NOT_MEASURED = 3


class BadInput(Exception):
    """Wrong usage or input. The message is one line: the cause, then the next step."""


class NotMeasured(Exception):
    """Something could not be measured. The message is one line, and says why."""
