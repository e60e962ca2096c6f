"""Finding Python and Node. What a search finds is remembered, so that a second run starts no process."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ..errors import BadInput
from .cache import cache_folder, digest
from .model import InstallFailed
from .tools import ToolFailed, run_tool
from .uv import uv


class Runtime(msgspec.Struct, frozen=True):
    name: str
    """As results give it: "python 3.12"."""
    executable: str
    modified: float


def node_available() -> bool:
    return bool(shutil.which("node") and shutil.which("npm"))


def find_node() -> Runtime:
    if not (node := shutil.which("node")):
        raise InstallFailed("Node is not installed")

    def ask() -> Runtime:
        script = "`node ${parseInt(process.versions.node)}\\n${process.execPath}`"
        return _runtime(*run_tool(node, "-p", script, cwd=Path.cwd()).splitlines())

    try:
        return _remembered(os.path.realpath(node), ask)
    except ToolFailed:
        raise InstallFailed("Node does not start") from None


def find_python(request: str | None) -> Runtime:
    own = "{}.{}".format(*sys.version_info)
    if request in (None, own):
        return _runtime(f"python {own}", getattr(sys, "_base_executable", sys.executable))
    wanted = os.path.realpath(Path(request).expanduser()) if os.sep in request else request

    def ask() -> Runtime:
        # pyenv's shims fail for every version but the active one.
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/*/bin")
        path = os.pathsep.join([*(f for f in os.get_exec_path() if Path(f).name != "shims"), *sorted(map(str, pyenv))])
        found = uv("python", "find", "--no-project", "--system", "--", wanted, PATH=path).strip()
        script = "import sys; print('python %d.%d' % sys.version_info[:2]); print(sys._base_executable)"
        return _runtime(*run_tool(found, "-I", "-S", "-c", script, cwd=Path.cwd()).splitlines())

    try:
        return _remembered(wanted, ask)
    except ToolFailed:
        raise BadInput(
            f'No Python "{request}" was found. Give --python the path of one, or add one with `uv python install`.'
        ) from None


def _runtime(name: str, executable: str) -> Runtime:
    path = Path(executable).resolve()
    return Runtime(name, str(path), path.stat().st_mtime)


def _remembered(request: str, ask: Callable[[], Runtime]) -> Runtime:
    memo = cache_folder("runtimes") / digest(request)
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode(memo.read_bytes(), type=Runtime)
        if known == _runtime(known.name, known.executable):
            return known
    found = ask()
    with suppress(OSError):
        memo.write_bytes(msgspec.json.encode(found))
    return found
