"""Node environments, by npm."""

import json
import re
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from ..errors import BadInput
from ..probes import Probe
from .cache import cache_folder
from .companions import install_what_fits
from .model import DISK_FULL, UNREACHABLE, InstallFailed, Wanted
from .runtimes import Runtime
from .tools import ToolFailed, one_line, run_tool

PINS = "package-lock.json"
_QUIET = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--json")


class _Locked(msgspec.Struct):
    version: str = ""
    dependencies: dict[str, str] = {}


class _Lock(msgspec.Struct):
    packages: dict[str, _Locked]


def read_pins(probe: Probe) -> dict[str, str]:
    return {path.removeprefix("node_modules/"): locked.version for path, locked in _read_lock(probe).items() if path}


def install(root: Path, wanted: Wanted, runtime: Runtime) -> None:
    probe = wanted.probe
    (root / "node_modules").mkdir()
    if not probe.package:
        return
    options = [f"--cache={wanted.scratch / 'npm'}"] if wanted.scratch else []
    if wanted.as_of:
        first, *others = probe.manifest.packages
        options.append(f"--before={wanted.as_of.isoformat()}")
        release = f"{first}@{wanted.version}" if wanted.version else first
        install_what_fits(lambda packages: _add(root, packages, *options), [release, *others])
    elif locked := _read_lock(probe):
        (root / "package.json").write_text(json.dumps({"dependencies": locked.get("", _Locked()).dependencies}))
        (root / PINS).write_text((probe.folder / PINS).read_text("utf-8-sig"))
        npm("ci", *options, cwd=root)
    else:
        _add(root, probe.manifest.packages, *options)
    if probe.manifest.build:
        npm("rebuild", "--ignore-scripts=false", *probe.manifest.build, cwd=root)


def released_at(probe: Probe, version: str, runtime: Runtime) -> datetime:
    if version not in (times := upload_times(probe)):
        raise BadInput(f"{probe.package} has no release {version} in your npm registry.")
    return times[version]


def upload_times(probe: Probe) -> dict[str, datetime]:
    found = json.loads(npm("view", str(probe.package), "time", "versions", cwd=cache_folder("environments")))
    if "time" not in found:
        raise BadInput(f"Your npm registry gives no upload dates for {probe.package}. Configure one that does.")
    return {
        version: datetime.fromisoformat(at) for version, at in found["time"].items() if version in found["versions"]
    }


def pin(probe: Probe) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _add(Path(folder), probe.manifest.packages, "--package-lock-only")
        lock = json.loads(Path(folder, PINS).read_bytes())
    lock["name"] = probe.name
    lock["packages"] = {path: _without_urls(entry) for path, entry in lock["packages"].items()}
    (probe.folder / PINS).write_text(json.dumps(lock, indent=2) + "\n")


def npm(command: str, *arguments: str, cwd: Path) -> str:
    try:
        return run_tool("npm", command, *_QUIET, f"--prefix={cwd}", *arguments, cwd=cwd)
    except ToolFailed as failure:
        code = re.search(r"npm (?:error|ERR!) code (\S+)", str(failure))
        if code and re.fullmatch(r"ENOSPC|ENOTFOUND|ENOTCACHED|EAI_AGAIN|E(CONN|NET|HOST)\w+|\w*TIME\w+|E5..", code[1]):
            raise InstallFailed(DISK_FULL if code[1] == "ENOSPC" else UNREACHABLE) from None
        missing = re.search(r"No matching version found for \S+", str(failure))
        reason = missing[0] if missing else code[1] if code else "it gave no error code"
        raise InstallFailed(one_line(f"npm {command} failed: {reason}")) from None


def _add(root: Path, packages: Sequence[str], *options: str) -> None:
    (root / "package.json").write_text("{}")
    npm("install", "--save-exact", *options, "--", *packages, cwd=root)


def _without_urls(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in ("resolved", "funding", "deprecated")}


def _read_lock(probe: Probe) -> dict[str, _Locked]:
    path = probe.folder / PINS
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=_Lock).packages if path.is_file() else {}
    except (UnicodeError, msgspec.DecodeError) as error:
        raise BadInput(f"{path} is not an npm lock file: {error}.") from None
