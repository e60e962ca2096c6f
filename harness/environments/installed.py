"""Reading what an environment holds from its metadata, without running any of it."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.utils import canonicalize_name

from ..errors import BadInput
from ..probes import Probe


class _PackageJson(msgspec.Struct):
    version: str


class _DirectUrl(msgspec.Struct):
    url: str
    dir_info: dict[str, object] = {}


def installed_in(venv: Path, probes: Iterable[Probe]) -> list[Probe]:
    """The probes whose frameworks the user's environment or Node project has, with the surfaces that it can run."""
    roots = {language: root for language in ("python", "node") if (root := find_root(venv, language))}
    if not roots:
        raise BadInput(f"{venv} is neither a Python environment nor a folder with node_modules. Check --venv.")
    packages = {language: packages_in(root, language) for language, root in roots.items()}
    present = (
        within(probe, packages[probe.language])
        for probe in probes
        if probe.language in packages and (not probe.package or package_key(probe) in packages[probe.language])
    )
    return [probe for probe in present if probe.manifest.surfaces]


def within(probe: Probe, packages: Container[str]) -> Probe:
    """Without the surfaces that need a package which is absent: the user's program can't be using those."""
    surfaces = {
        name: surface
        for name, surface in probe.manifest.surfaces.items()
        if all(_key(package, probe.language) in packages for package in surface.needs)
    }
    return replace(probe, manifest=msgspec.structs.replace(probe.manifest, surfaces=surfaces))


def package_key(probe: Probe) -> str:
    return _key(probe.package or "", probe.language)


def _key(package: str, language: str) -> str:
    return package if language == "node" else canonicalize_name(package)


def find_root(venv: Path, language: str) -> Path | None:
    venv = venv.expanduser().absolute()
    if language == "node":
        root = venv.parent if venv.name == "node_modules" else venv
        return root if (root / "node_modules").is_dir() else None
    roots = (venv.parent.parent,) if venv.match("bin/python*") else (venv, venv / ".venv")
    return next((root for root in roots if (root / "bin/python").exists() and _sites(root)), None)


def python_of(root: Path) -> str:
    return _sites(root)[0].parent.name.replace("python", "python ")


def working_tree(root: Path, package: str) -> Path | None:
    """The folder from which a package is installed as editable."""
    for distribution in distributions(name=package, path=[str(site) for site in _sites(root)]):
        with suppress(msgspec.DecodeError):
            origin = msgspec.json.decode(distribution.read_text("direct_url.json") or "", type=_DirectUrl)
            if origin.dir_info.get("editable"):
                return Path(unquote(urlsplit(origin.url).path))
    return None


def packages_in(root: Path, language: str) -> dict[str, str]:
    found = list(_node_packages(root) if language == "node" else _python_packages(root))
    # Of two copies, the first is the one that an import finds.
    return dict(sorted(dict(reversed(found)).items()))


def _sites(root: Path) -> list[Path]:
    return sorted(site for site in root.glob("lib/python3*/site-packages") if not site.parent.is_symlink())


def _python_packages(root: Path) -> Iterator[tuple[str, str]]:
    sites = _sites(root)
    # An editable install may keep its metadata in the working tree that a .pth file names.
    paths = [site / line for site in sites for pth in sorted(site.glob("*.pth")) for line in _lines(pth)]
    config = dict(re.findall(r"(\S+) *= *(.*)", "\n".join(_lines(root / "pyvenv.cfg"))))
    if config.get("include-system-site-packages") == "true":
        paths += [Path(config.get("home", "")).parent / site.relative_to(root) for site in sites]
    for distribution in distributions(path=[str(path) for path in (*sites, *paths)]):
        # Only the head: parsing every package's README would be most of the time.
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        name, version = (re.search(rf"^{field}: *(\S+)", text, re.MULTILINE) for field in ("Name", "Version"))
        if name and version:
            yield canonicalize_name(name[1]), version[1]


def _lines(path: Path) -> list[str]:
    lines = path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []
    return [line for line in lines if line and not line.startswith(("#", "import"))]


def _node_packages(root: Path) -> Iterator[tuple[str, str]]:
    # pnpm keeps indirect dependencies in the second.
    for modules in (root / "node_modules", root / "node_modules/.pnpm/node_modules"):
        for path in (*modules.glob("[!.@]*/package.json"), *modules.glob("@*/*/package.json")):
            with suppress(OSError, UnicodeError, msgspec.DecodeError):
                package = msgspec.json.decode(path.read_text("utf-8-sig"), type=_PackageJson)
                yield path.parent.relative_to(modules).as_posix(), package.version
