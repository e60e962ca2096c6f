"""A framework's error message, as results keep it."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..judge import without_ids
from .watch import without_canaries

MAX_REASON = 240
_UNSTABLE = re.compile(r"0x[0-9a-f]{6,}|\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d+\.\d+ ?(ms|s|seconds)\b")


def steady(message: str, folders: Iterable[Path]) -> str:
    """Without what differs between runs or machines."""
    for folder in folders:
        message = message.replace(str(folder), "…")
    message = re.sub(r"(?<![\w/:…])/(?:[\w.@+-]+/)+([\w.-]+\.(?:py|so|m?js)\b)", r"…/\1", message)
    message = re.sub(r"/lib/python3\.\d+/site-packages", "", message)
    message = " ".join(_UNSTABLE.sub("…", without_ids(without_canaries(message))).split())
    return message if len(message) <= MAX_REASON else message[: MAX_REASON - 1] + "…"
