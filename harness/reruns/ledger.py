"""Which recordings this user made. It is kept outside the project, where a download or a pull can't write."""

import os
from pathlib import Path

import platformdirs

from ...origin.recording import Recording, Writer


class Note:
    """Follows a recording as it grows, so that one that a crash has cut short is known too."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = (_folder() / writer.fingerprint).open("wb", buffering=0)

    def update(self) -> None:
        os.pwrite(self._file.fileno(), self._writer.seal.encode(), 0)

    def close(self) -> None:
        self._file.close()


def is_ours(recording: Recording) -> bool:
    """Whether it is, entry for entry, what this user's recorder wrote."""
    try:
        return (_folder() / recording.fingerprint).read_bytes() == recording.seal.encode()
    except OSError:
        return False


def _folder() -> Path:
    return platformdirs.user_state_path("baseprobe") / "recordings"
