"""An interpreter's own project, HOME and temporary folder."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..environments import Environment
from .jobs import Start

INSIDE = Path(__file__).parent.parent / "inside"


class Workspace:
    def __init__(self, environment: Environment, start: Start) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="baseprobe-", ignore_cleanup_errors=True)
        self.root = Path(self._folder.name).resolve()
        self.project = self.root / "project"
        self._kept: dict[str, tuple[int, bytes] | None] = {}
        self._dotenv: Mapping[str, str] = {}
        probe = environment.probe
        unneeded = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "*.toml", "requirements.txt", "package*")
        shutil.copytree(probe.folder, self.project, ignore=unneeded, copy_function=shutil.copyfile)
        self.project.chmod(0o700)
        for name in ("home", "tmp"):
            (self.root / name).mkdir()
        # Searches for a .env go upwards, and must stop before they reach one of the user's.
        (self.root / ".env").touch()
        self.write_dotenv(dict(start.dotenv))
        if probe.language == "node":
            (self.project / "node_modules").symlink_to(environment.root / "node_modules")
            shutil.copyfile(INSIDE / "driver.mjs", self.project / "main.mjs")
            self.command = [shutil.which("node") or "node", "main.mjs"]
        else:
            (self.project / ".venv").symlink_to(environment.root)
            shutil.copyfile(INSIDE / "driver.py", self.project / "main.py")
            shutil.copyfile(INSIDE / "fields.py", self.project / "baseprobe_fields.py")
            self.command = [str(self.project / ".venv/bin/python"), "main.py"]
        self.environment = {
            "PATH": os.pathsep.join([str(Path(self.command[0]).parent), os.defpath]),
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            "TZ": start.world.time_zone,
            "PYTHONHASHSEED": str(start.world.hash_seed),
            "PYTHONDONTWRITEBYTECODE": "1",
            **{name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
            **dict(start.variables),
        }

    def write_dotenv(self, variables: Mapping[str, str]) -> None:
        if variables:
            (self.project / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        elif self._dotenv:
            (self.project / ".env").unlink(missing_ok=True)
        self._dotenv = variables

    def keep(self) -> None:
        """Remember every file as the import left it."""
        self.write_dotenv({})
        self._kept = {
            entry.path: (entry.stat().st_mtime_ns, Path(entry).read_bytes()) if _is_file(entry) else None
            for entry in _entries(str(self.root))
        }

    def restore(self) -> None:
        """Undo what a call did, in place, since the import may hold these files open."""
        untouched = set[str]()
        for entry in _entries(str(self.root)):
            if entry.path not in self._kept:
                shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else Path(entry).unlink()
            elif not (kept := self._kept[entry.path]) or _is_as_kept(entry, *kept):
                untouched.add(entry.path)
        for name, kept in self._kept.items():
            if name in untouched:
                continue
            if kept is None:
                Path(name).mkdir()
                continue
            with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.truncate(file.write(kept[1]))
            os.utime(name, ns=(kept[0], kept[0]))

    def close(self) -> None:
        self._folder.cleanup()


def _is_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False)


def _is_as_kept(entry: os.DirEntry[str], modified: int, content: bytes) -> bool:
    status = entry.stat()
    return (status.st_mtime_ns, status.st_size) == (modified, len(content))


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Parents before children. A folder that is removed once it has been yielded is not entered."""
    for entry in list(os.scandir(folder)):
        yield entry
        if entry.is_dir(follow_symlinks=False) and os.path.lexists(entry):
            yield from _entries(entry.path)
