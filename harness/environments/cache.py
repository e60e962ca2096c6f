"""The cache of built folders. One is either whole or absent, since it gets its name last."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from ..errors import BadInput

LAYOUT = 1


def cache_folder(name: str, root: Path | None = None) -> Path:
    root = root or Path(os.environ.get("BASEPROBE_CACHE") or platformdirs.user_cache_dir("baseprobe")).expanduser()
    folder = root.absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(root, error) from None
    return folder


def digest(*content: object) -> str:
    return hashlib.sha256(repr((LAYOUT, *content)).encode()).hexdigest()[:16]


def built_once(folder: Path, build: Callable[[Path], object]) -> Path:
    if folder.is_dir():
        return folder
    try:
        with lock(folder):
            if not folder.is_dir():
                draft = _new_draft(folder)
                try:
                    build(draft)
                    draft.chmod(0o755)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise _unwritable(folder.parent, error) from None
    return folder


def lock(folder: Path) -> FileLock:
    return FileLock(cache_folder("locks") / folder.name)


def _new_draft(folder: Path) -> Path:
    """Called under the lock, so any other draft was left by a run that was killed."""
    for stale in folder.parent.glob(f".{folder.name}.*"):
        shutil.rmtree(stale, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))


def _unwritable(folder: Path, error: OSError) -> BadInput:
    return BadInput(f"Can't write the cache in {folder}: {error.strerror}. Set BASEPROBE_CACHE to another folder.")
