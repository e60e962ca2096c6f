"""Calling uv, with the user's index and none of their choices of versions."""

import configparser
import os
import re
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import platformdirs
from uv import find_uv_bin

from .cache import cache_folder
from .model import DISK_FULL, UNREACHABLE, InstallFailed
from .tools import ToolFailed, one_line, run_tool

_NOT_OURS = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)|UV_(PYTHON|SYSTEM_PYTHON|CONSTRAINT|OVERRIDE|EXCLUDE|EXCLUDE_NEWER"
    r"|PRERELEASE|RESOLUTION|COMPILE_BYTECODE|REQUIRE_HASHES|VENV_SEED|LINK_MODE|WORKING_DIR|PROJECT)"
)
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")

# Installs run in threads and ask sysconfig where uv is. On Python 3.11, two first uses at once see it half filled.
sysconfig.get_config_vars()


def uv(*arguments: str | Path, **variables: str) -> str:
    env = {name: value for name, value in os.environ.items() if not _NOT_OURS.fullmatch(name)} | variables
    env["UV_PYTHON_DOWNLOADS"] = "never"
    # Away from the user's project, whose overrides and constraints would apply.
    return run_tool(find_uv_bin(), "--color=never", *arguments, cwd=cache_folder("environments"), env=env)


def index_options() -> list[str]:
    """uv's own settings come first. It ignores pip's, where many people have named their company's index."""
    pips = _pips_index()
    if not pips or any(map(os.environ.get, _INDEX_VARIABLES)) or _indexes() != _indexes("--no-config"):
        return []
    return [f"--default-index={pips}"]


def indexes() -> list[str]:
    """The indexes' URLs, in the order that uv tries them."""
    default, *others = _indexes(*index_options())
    return [*others, default]


def explain(failure: ToolFailed) -> InstallFailed:
    text = " ".join(str(failure).split())
    if unbuilt := re.search(r"Wheels are required for `([^`]+)`", text):
        return InstallFailed(f"{unbuilt[1]} has no wheel, and `build` in probe.toml does not name it")
    if "No space left on device" in text:
        return InstallFailed(DISK_FULL)
    # A company's index refuses some files for good. To call that an outage would stop a history there every time.
    if refused := re.search(r"client error \((40[34]|410|451) [^)]*\) for url \(\S*/([^/\s]+\.(?:whl|gz|zip))", text):
        return InstallFailed(f"the package index answered with status {refused[1]} for {refused[2]}")
    if re.search(r"Failed to fetch|Request failed|HTTP status|network (was disabled|timeout)|not be queried", text):
        return InstallFailed(UNREACHABLE)
    if broken := re.search(r"Failed to (?:download and )?(build|download) `([^`]+)`", text):
        return InstallFailed(f"{broken[2]} failed to {broken[1]}")
    return InstallFailed(one_line(text.split("error:", 1)[-1].split("cause:", 1)[-1].split("hint:")[0]))


def _indexes(*options: str) -> list[str]:
    listing = uv("pip", "compile", "-", "--no-header", "--emit-index-url", "--python", sys.executable, *options)
    return re.findall(r"^--(?:extra-)?index-url (\S+)", listing, re.MULTILINE)


def _pips_index() -> str | None:
    folders = ["/etc", "~/.pip", "~/.config/pip", platformdirs.user_config_dir("pip"), sys.prefix]
    files = [Path(folder, "pip.conf").expanduser() for folder in folders]
    config = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        if (own := os.environ.get("PIP_CONFIG_FILE", "")) != os.devnull:
            config.read([*files, own])
    settings = (
        config.get(section, key, fallback=None)
        for section in ("install", "global")
        for key in ("index-url", "index_url")
    )
    return os.environ.get("PIP_INDEX_URL") or next(filter(None, settings), None)
