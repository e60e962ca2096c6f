"""Calling uv, with the user's index and none of their choices of versions."""

import os
import re
from pathlib import Path

from uv import find_uv_bin

from .cache import cache_folder
from .model import InstallFailed
from .tools import ToolFailed, one_line, run_tool

_NOT_OURS = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)|UV_(PYTHON|SYSTEM_PYTHON|CONSTRAINT|OVERRIDE|EXCLUDE|EXCLUDE_NEWER"
    r"|PRERELEASE|RESOLUTION|COMPILE_BYTECODE|REQUIRE_HASHES|VENV_SEED|LINK_MODE|WORKING_DIR|PROJECT)"
)


def uv(*arguments: str | Path, **variables: str) -> str:
    env = {name: value for name, value in os.environ.items() if not _NOT_OURS.fullmatch(name)} | variables
    # Away from the user's project, whose overrides and constraints would apply.
    return run_tool(find_uv_bin(), "--color=never", "--quiet", *arguments, cwd=cache_folder("environments"), env=env)


def explain(failure: ToolFailed) -> InstallFailed:
    text = " ".join(str(failure).split())
    if unbuilt := re.search(r"Wheels are required for `([^`]+)`", text):
        return InstallFailed(f"{unbuilt[1]} has no wheel, and `build` in probe.toml does not name it")
    if built := re.search(r"Failed to build `([^`]+)`", text):
        return InstallFailed(f"{built[1]} failed to build")
    if re.search(r"Failed to (fetch|download)|Request failed|network was disabled", text):
        return InstallFailed("the package index could not be reached")
    return InstallFailed(one_line(text.split("hint:")[0].split("cause:", 1)[-1].removeprefix("error:")))
