"""Python environments, by uv."""

import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..errors import BadInput
from ..probes import Probe
from .cache import cache_folder
from .companions import install_what_fits
from .model import InstallFailed, Wanted
from .runtimes import Runtime
from .tools import ToolFailed, run_tool
from .uv import explain, index_options, uv

PINS = "requirements.txt"
# macOS first: it has the fewer wheels, so what resolves there resolves on Linux too.
PIN_TARGETS = [
    (python, platform) for platform in ("aarch64-apple-darwin", "linux") for python in ("3.11", "3.12", "3.13")
]


def read_pins(probe: Probe) -> dict[str, str]:
    path = probe.folder / PINS
    return _parse_pins(path.read_text("utf-8-sig", errors="replace"), path) if path.is_file() else {}


def install(root: Path, wanted: Wanted, runtime: Runtime) -> None:
    probe = wanted.probe
    options = [f"--python={root}"]
    if wanted.as_of:
        options.append(f"--exclude-newer={wanted.as_of.isoformat()}")
    if wanted.scratch:
        options.append(f"--cache-dir={wanted.scratch / 'uv'}")

    def add(packages: Sequence[str]) -> None:
        # As constraints, pins leave out what this platform doesn't need, and let in what only it needs.
        with _explained():
            _resolve("install", probe, packages, {} if wanted.as_of else read_pins(probe), *options)

    with _explained():
        uv("venv", "--no-project", "--relocatable", "--python", runtime.executable, root)
        if not probe.package:
            return
        if wanted.as_of:
            install_what_fits(add, _requirements(wanted))
        else:
            add(probe.manifest.packages)
        _compile_bytecode(root, runtime, cache_folder("bytecode", wanted.scratch))


def released_at(probe: Probe, version: str, runtime: Runtime) -> datetime:
    try:
        wanted = f"{probe.package}=={Version(version)}"
        lock = _resolve("compile", probe, [wanted], {}, "--no-deps", "--format=pylock.toml", "-p", runtime.executable)
    except InvalidVersion:
        raise BadInput(f'"{version}" is not a version. Write one such as 1.2.3.') from None
    except ToolFailed as failure:
        if re.search(r"there is no version of|not found in the", " ".join(str(failure).split())):
            raise BadInput(f"{probe.package} has no release {version} in your package index.") from None
        raise explain(failure) from None
    [package] = tomllib.loads(lock)["packages"]
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    if times := [file["upload-time"] for file in files if "upload-time" in file]:
        return min(times)
    raise undated(probe)


def undated(probe: Probe) -> BadInput:
    return BadInput(
        f"Your package index gives no upload dates for {probe.package}, so a release can't get the dependencies of "
        "its day. Set UV_DEFAULT_INDEX to an index that does."
    )


def pin(probe: Probe) -> None:
    """One set of pins for every target: each is resolved within the pins of those before it."""
    pins: dict[str, str] = {}
    for python, platform in PIN_TARGETS:
        target = [f"--python-version={python}", f"--python-platform={platform}", "--no-header", "--no-annotate"]
        target.append(f"--python={sys.executable}")
        try:
            found = _resolve("compile", probe, probe.manifest.packages, pins, *target, MACOSX_DEPLOYMENT_TARGET="14.0")
            pins |= _parse_pins(found, probe.folder / PINS)
        except ToolFailed as failure:
            raise InstallFailed(f"for Python {python} on {platform}: {explain(failure)}") from None
    (probe.folder / PINS).write_text(_format_pins(pins))


@contextmanager
def _explained() -> Generator[None]:
    try:
        yield
    except ToolFailed as failure:
        raise explain(failure) from None


def _requirements(wanted: Wanted) -> list[str]:
    first, *others = wanted.probe.manifest.packages
    if wanted.version:
        extras = ",".join(sorted(Requirement(first).extras))
        first = f"{wanted.probe.package}[{extras}]=={wanted.version}"
    return [first, *others]


def _resolve(
    action: str, probe: Probe, wanted: Iterable[str], pins: dict[str, str], *options: str | Path, **variables: str
) -> str:
    wheels_only = ["--only-binary=:all:", *(f"--no-binary={name}" for name in probe.manifest.build)]
    with tempfile.TemporaryDirectory() as folder:
        requirements, constraints = Path(folder, "wanted.txt"), Path(folder, "pins.txt")
        requirements.write_text("\n".join(wanted))
        constraints.write_text(_format_pins(pins))
        source = ["-r", requirements] if action == "install" else [requirements]
        return uv("pip", action, *source, "-c", constraints, *wheels_only, *index_options(), *options, **variables)


def _compile_bytecode(root: Path, runtime: Runtime, store: Path) -> None:
    # Not uv's --compile-bytecode, which starts the environment's Python and so runs its .pth files.
    script = Path(__file__).with_name("bytecode.py")
    command = [runtime.executable, "-I", "-S", "-Wignore", script, root / "lib", store]
    parts = min(os.cpu_count() or 1, 4)
    with ThreadPoolExecutor(parts) as pool:
        for job in [pool.submit(run_tool, *command, str(part), str(parts), cwd=root) for part in range(parts)]:
            job.result()


def _format_pins(pins: dict[str, str]) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


def _parse_pins(text: str, path: Path) -> dict[str, str]:
    pins: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.partition("#")[0].strip():
            if not (found := re.fullmatch(r"([\w.-]+)\s*==\s*([\w.!+-]+)", line)):
                raise BadInput(f"{path}, line {number}: expected name==version, in UTF-8.")
            pins[canonicalize_name(found[1])] = found[2]
    return pins
