"""Writing a report's folder."""

import tempfile
from pathlib import Path

from . import store
from .errors import BadResults
from .results import Results
from .text import printable


def prepare(out_dir: Path) -> None:
    """Fails now, rather than after the measuring, if the report could not be written."""
    try:
        out_dir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out_dir).close()
    except OSError as error:
        raise BadResults(f"Can't write to {printable(str(out_dir))}: {error.strerror}. Give another --out.") from error


def write(results: Results, out_dir: Path) -> None:
    store.write_atomically(out_dir / "results.json", store.encode(results))
