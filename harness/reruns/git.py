"""The commit that a run was recorded at, and a temporary worktree of it."""

import os
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...reports.text import printable
from ..errors import BadInput
from .program import Program
from .variables import Variables


class _GitFailed(Exception):
    pass


def state(out: Path | None) -> tuple[str | None, bool]:
    """The commit, if this is a repository, and whether anything but the recording differs from it."""
    try:
        commit, root = _git("rev-parse", "--verify", "HEAD"), _root()
        others = [f":(top,exclude,literal){out.relative_to(root)}"] if out and out.is_relative_to(root) else []
        return commit, bool(_git("status", "--porcelain", "--untracked-files=all", "--", ":/", *others))
    except _GitFailed:
        return None, False


@contextmanager
def worktree(commit: str, program: Program, variables: Variables) -> Generator[tuple[Program, Variables]]:
    """The program as it is run from the same folder of a worktree."""
    try:
        root = _root()
        _git("cat-file", "-e", f"{commit}^{{commit}}")
    except _GitFailed:
        advice = "Run it in the project, after `git fetch`."
        raise BadInput(f"--worktree needs commit {commit[:12]}, which git does not find here. {advice}") from None
    with tempfile.TemporaryDirectory(prefix="baseprobe-", ignore_cleanup_errors=True) as folder:
        tree = Path(folder, root.name).resolve()
        try:
            _git("worktree", "add", "--detach", str(tree), commit)
        except _GitFailed as error:
            raise BadInput(f"git could not make a worktree: {printable(str(error))}") from None
        try:
            yield _moved(program, variables, root, tree)
        finally:
            with suppress(_GitFailed):
                _git("worktree", "remove", "--force", "--force", str(tree))


def _moved(program: Program, variables: Variables, root: Path, tree: Path) -> tuple[Program, Variables]:
    inner = Path.cwd().relative_to(root)
    (directory := tree / inner).mkdir(parents=True, exist_ok=True)

    def in_tree(word: str) -> str:
        """An absolute path into the project would reach today's files."""
        option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        with suppress(OSError, ValueError):
            if (path := Path(value)).is_absolute():
                return f"{option}{equals}{tree / (path.parent.resolve() / path.name).relative_to(root)}"
        return word

    # What is installed, such as .venv/bin/python, is in no commit.
    name = program.command[0]
    if os.sep in name:
        name = str(then if (then := directory / in_tree(name)).exists() else Path(name).absolute())
    for level in {inner, *inner.parents}:
        if (root / level / "node_modules").is_dir() and not os.path.lexists(tree / level / "node_modules"):
            (tree / level / "node_modules").symlink_to(root / level / "node_modules")
    search = [in_tree(entry) for entry in variables.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    # Ahead of an editable install, which would import today's files.
    for project in (tree / level for level in (inner, *inner.parents)):
        if any((project / marker).exists() for marker in ("pyproject.toml", "setup.py")):
            search.append(str(project / "src" if (project / "src").is_dir() else project))
    moved = variables.setting({"PWD": str(directory), "PYTHONPATH": os.pathsep.join(search)})
    return Program([name, *map(in_tree, program.command[1:])], directory), moved


def _root() -> Path:
    return Path(_git("rev-parse", "--show-toplevel"))


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise _GitFailed(error.strerror) from None
    if ended.returncode:
        raise _GitFailed(os.fsdecode(ended.stderr).strip().rpartition("\n")[2])
    return os.fsdecode(ended.stdout).removesuffix("\n")
