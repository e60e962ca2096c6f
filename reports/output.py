"""Writing a report's folder. Each file is replaced whole, and only files that baseprobe wrote are ever touched."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import markdown, site, store
from .errors import BadResults
from .history import History, encode_history
from .results import Results
from .text import printable


def prepare(out_dir: Path) -> None:
    """Fails now, rather than after the measuring, if the report could not be written."""
    try:
        out_dir.mkdir(parents=True, exist_ok=True)
        for folder in (out_dir, out_dir / "site"):
            if folder.exists():
                tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(out_dir, error) from error
    for name in ("results.json", "matrix.md", "site/index.html"):
        _existing(out_dir / name)


def write(results: Results, out_dir: Path, histories: Mapping[str, History] | None = None) -> None:
    """Writes results.json, matrix.md and site/. A framework without a history given shows its published one."""
    prepare(out_dir)
    encoded = store.encode(results)
    # First, so that a measurement outlives any failure to render it.
    store.write_atomically(out_dir / "results.json", encoded)
    pages = {f"site/{name}": text for name, text in site.pages(results, histories or {}).items()}
    pages["matrix.md"] = f"<!-- {site.SIGNATURE} -->\n{markdown.matrix(results)}"
    _replace(out_dir, {"site/results.json": encoded} | {n: text.encode(errors="replace") for n, text in pages.items()})
    try:
        for folder in site.FOLDERS:
            _remove_stale(out_dir / "site" / folder, {out_dir / name for name in pages})
    except OSError as error:
        raise _unwritable(out_dir, error) from error


def history_file(framework: str) -> str:
    return f"history/{site.slug(framework)}.json"


def write_histories(histories: Mapping[str, History], out_dir: Path) -> None:
    _replace(out_dir, {history_file(name): encode_history(history) for name, history in histories.items()})


def _replace(out_dir: Path, files: dict[str, bytes]) -> None:
    changed = {out_dir / name: data for name, data in files.items() if _existing(out_dir / name) != data}
    for path, data in changed.items():
        store.write_atomically(path, data)


def _existing(path: Path) -> bytes | None:
    """What is there now, provided that it may be replaced."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unwritable(path, error) from error
    if data and not _signed(data) and not (path.suffix == ".json" and b'"schema"' in data):
        raise BadResults(f"{printable(str(path))} was not written by baseprobe. Move it, or give another --out.")
    return data


def _signed(data: bytes) -> bool:
    return site.SIGNATURE.encode() in data[:300]


def _remove_stale(folder: Path, current: set[Path]) -> None:
    for path in [*folder.glob("*"), *folder.glob("*/*")]:
        if path in current or path.suffix not in (".html", ".svg") or path.is_symlink() or path.parent.is_symlink():
            continue
        if path.is_file() and _signed(path.read_bytes()):
            path.unlink()
            with contextlib.suppress(OSError):
                path.parent.rmdir()


def _unwritable(path: Path, error: OSError) -> BadResults:
    return BadResults(f"Can't write to {printable(str(path))}: {error.strerror}. Give another --out.")
