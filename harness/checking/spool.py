"""Keeps a user's data for later, in flat memory, without ever writing it in the clear."""

import os
import tempfile
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAX_BYTES = 4 << 30
_SIZE_BYTES, _NONCE_BYTES = 4, 12


class Spool:
    """A file with no name, under a key that lives in memory only."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._cipher = AESGCM(AESGCM.generate_key(128))
        self._end = 0

    def add(self, record: bytes) -> None:
        """Raises OSError if there is no room. The records before it stay readable."""
        sealed = self._cipher.encrypt(self._end.to_bytes(_NONCE_BYTES), record, None)
        framed = len(sealed).to_bytes(_SIZE_BYTES) + sealed
        if self._end + len(framed) > MAX_BYTES:
            raise OSError(0, f"over the limit of {MAX_BYTES >> 30} GiB")
        if os.pwrite(self._file.fileno(), framed, self._end) < len(framed):
            raise OSError(0, "no room in the temporary folder")
        self._end += len(framed)

    def __iter__(self) -> Iterator[bytes]:
        start = 0
        while start < self._end:
            size = int.from_bytes(os.pread(self._file.fileno(), _SIZE_BYTES, start))
            sealed = os.pread(self._file.fileno(), size, start + _SIZE_BYTES)
            yield self._cipher.decrypt(start.to_bytes(_NONCE_BYTES), sealed, None)
            start += _SIZE_BYTES + size

    def close(self) -> None:
        self._file.close()
