"""From what is wanted to an environment."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from ...origin.providers import PROVIDERS
from ..errors import BadInput
from ..probes import Probe
from . import node, python
from .cache import built_once, cache_folder, digest
from .installed import find_root, package_key, packages_in, python_of, within, working_tree
from .model import Environment, InstallFailed, Wanted
from .runtimes import Runtime, find_node, find_python

NO_VERSION = "0"
# A project uploads its packages one after another, so a release may need one that is hours younger.
DAY = timedelta(days=1)

_INSTALLERS = {"python": python, "node": node}


def prepare(wanted: Wanted) -> Environment:
    """Builds the environment, unless it is built. Safe from threads, from two runs together, and under a kill."""
    if wanted.venv:
        return _users_own(wanted, wanted.venv)
    probe = wanted.probe.for_release(wanted.version) if wanted.version else wanted.probe
    runtime = _runtime(probe, wanted.python)
    installer = _INSTALLERS[probe.language]
    as_of = wanted.as_of or (day_of(probe, wanted.version, wanted.python) if wanted.version else None)
    manifest = probe.manifest
    content = (manifest.packages, manifest.build, wanted.version, as_of or installer.read_pins(probe))
    name = f"{probe.name}-{digest(runtime, content)}" if probe.package else f"bare-{digest(runtime)}"
    folder = cache_folder("environments", wanted.scratch) / name
    root = built_once(
        folder, lambda draft: installer.install(draft, replace(wanted, probe=probe, as_of=as_of), runtime)
    )
    return _describe(wanted.probe, root, runtime.name)


def day_of(probe: Probe, version: str, python: str | None = None) -> datetime:
    """The end of a release's own day. The index is asked once."""
    probe = probe.for_release(version)
    if not probe.package:
        raise BadInput(f"{probe.name} installs no package, so it has no release {version}.")

    def ask(draft: Path) -> None:
        uploaded = _INSTALLERS[probe.language].released_at(probe, version, _runtime(probe, python))
        (draft / "at").write_text(uploaded.isoformat())

    memo = built_once(cache_folder("dates") / digest(probe.language, probe.package, version), ask)
    return datetime.fromisoformat((memo / "at").read_text()) + DAY


def pinned_version(probe: Probe) -> str | None:
    """None for a probe that has packages and no pins."""
    return _INSTALLERS[probe.language].read_pins(probe).get(package_key(probe)) if probe.package else NO_VERSION


def pin(probe: Probe) -> None:
    """Rewrites the probe's pins at the latest release."""
    if probe.package:
        _INSTALLERS[probe.language].pin(probe)


def _runtime(probe: Probe, python: str | None) -> Runtime:
    return find_node() if probe.language == "node" else find_python(python)


def _users_own(wanted: Wanted, venv: Path) -> Environment:
    probe = wanted.probe
    if wanted.version or wanted.python:
        raise BadInput("--venv is measured as it is, so it takes neither a release nor --python. Leave one out.")
    root = find_root(venv, probe.language)
    if not root or (probe.package and package_key(probe) not in packages_in(root, probe.language)):
        raise BadInput(f"{probe.package or probe.name} is not installed in {venv}. Install it, or leave out --venv.")
    runtime = find_node().name if probe.language == "node" else python_of(root)
    environment = _describe(probe, root, runtime)
    if probe.package and "python-dotenv" in environment.packages and (tree := working_tree(root, probe.package)):
        _refuse_own_settings(tree)
    return replace(environment, probe=within(environment.probe, environment.packages))


def _refuse_own_settings(tree: Path) -> None:
    """python-dotenv searches upwards from the code that calls it, so a cell would get the maintainer's settings."""
    path = next((folder / ".env" for folder in (tree, *tree.parents) if (folder / ".env").is_file()), None)
    text = path.read_text("utf-8-sig", errors="replace") if path else ""
    variables = "|".join(name for provider in PROVIDERS for name in provider.variables)
    if found := re.search(rf"^\s*(?:export\s+)?({variables})\s*=", text, re.MULTILINE):
        raise BadInput(f"{path} sets {found[1]}, and the working tree may load it in every cell. Move it aside.")


def _describe(probe: Probe, root: Path, runtime: str) -> Environment:
    packages = packages_in(root, probe.language)
    version = packages.get(package_key(probe)) if probe.package else NO_VERSION
    if not version:
        raise InstallFailed(f"{probe.package} is not among the packages that were installed")
    return Environment(probe.for_release(version), root, version, runtime, packages)
