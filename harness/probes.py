"""Finding probes, and reading their probe.toml."""

import ast
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from ..origin.providers import PROVIDERS
from ..reports.results import SURFACES, Note, ProbeInfo, Recipe, Surface
from .errors import BadInput

BUILT_IN = Path(__file__).parent.parent / "probes"
MAX_MANIFEST_BYTES = 1 << 20

Text = Annotated[str, msgspec.Meta(min_length=1)]


class SurfaceManifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    uses: Text
    explicit: Text | bool = True
    """This surface's argument, in words. True: the probe's. False: there is none."""
    releases: str = ""
    """The releases that have this surface, as a version specifier."""
    needs: tuple[str, ...] = ()
    """Packages that this surface needs besides the framework's own. `--venv` leaves it out where one is absent."""
    needs_download: bool = False
    """The default route downloads before it calls. `<surface>_default` takes it, and `<surface>` avoids it."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: Text
    packages: tuple[str, ...] = ()
    """What to install. The first one's version is the framework's."""
    build: tuple[str, ...] = ()
    """Packages that may run their own code to install."""
    releases: str = ""
    """For a probe in a subfolder: the releases that it measures in place of the main one."""
    explicit: Text | None = None
    surfaces: dict[str, SurfaceManifest]
    recipe: Recipe = msgspec.field(default_factory=Recipe)
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Probe:
    name: str
    folder: Path
    manifest: Manifest

    @property
    def language(self) -> Literal["python", "node"]:
        return "node" if (self.folder / "probe.mjs").is_file() else "python"

    @property
    def script(self) -> Path:
        return self.folder / ("probe.mjs" if self.language == "node" else "probe.py")

    @property
    def package(self) -> str | None:
        """The package whose releases are the framework's."""
        if not self.manifest.packages:
            return None
        first = self.manifest.packages[0]
        return first if self.language == "node" else Requirement(first).name

    def for_release(self, version: str) -> "Probe":
        """The probe that speaks this release's API: one in a subfolder that claims it, or else this one."""
        others = (_read(self.name, path.parent) for path in sorted(self.folder.glob("*/probe.toml")))
        return next((other for other in others if _covers(other.manifest.releases, version)), self)

    def has_surface(self, surface: str, version: str) -> bool:
        return _covers(self.manifest.surfaces[surface].releases, version)

    def explicit(self, surface: str) -> str | None:
        declared = self.manifest.surfaces[surface].explicit
        return self.manifest.explicit if declared is True else declared or None

    def info(self) -> ProbeInfo:
        declared = self.manifest.surfaces
        return ProbeInfo(
            title=self.manifest.title,
            language=self.language,
            package=self.package,
            surfaces={
                name: Surface(uses=declared[name].uses, explicit=self.explicit(name))
                for name in SURFACES
                if name in declared
            },
            recipe=self.manifest.recipe,
            notes=self.manifest.notes,
            source=self.script.read_text("utf-8-sig", errors="replace"),
        )


def find_probes(extra: Iterable[Path] = ()) -> dict[str, Probe]:
    """The built-in probes by name. Those in `extra` folders add to them or replace them."""
    folders = {path.parent.name: path.parent for path in BUILT_IN.glob("*/probe.toml")}
    for root in extra:
        found = [*root.glob("probe.toml")] or [*root.glob("*/probe.toml")]
        if not found:
            raise BadInput(f"No probe in {root}: expected {root / '<framework>' / 'probe.toml'}.")
        folders |= {folder.name.lower(): folder for folder in (path.parent.resolve() for path in found)}
    return {name: _read(name, folders[name]) for name in sorted(folders)}


def _covers(releases: str, version: str) -> bool:
    try:
        return SpecifierSet(releases).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return not releases


def _read(name: str, folder: Path) -> Probe:
    path = folder / "probe.toml"
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise ValueError("it is over the limit of 1 MiB")
        probe = Probe(name, folder, msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Manifest))
        _validate(probe)
    except UnicodeError:
        raise BadInput(f"{path}: it is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise BadInput(f"{path}: it is nested too deeply.") from None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: {str(error).splitlines()[0]}") from None
    return probe


def _validate(probe: Probe) -> None:
    manifest = probe.manifest
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", probe.name):
        raise ValueError("a probe's folder must be named with letters, digits, dots, dashes and underscores")
    if not probe.script.is_file():
        raise ValueError("there is no probe.py or probe.mjs beside it")
    if not manifest.surfaces:
        raise ValueError("it declares no surface")
    for surface, declared in manifest.surfaces.items():
        if surface not in SURFACES:
            raise ValueError(f'"{surface}" is not a surface. The surfaces are {", ".join(SURFACES)}')
        if declared.explicit is True and manifest.explicit is None:
            raise ValueError(f"describe the argument of {surface} in `explicit`, or set `explicit = false` for it")
        SpecifierSet(declared.releases)
    SpecifierSet(manifest.releases)
    _validate_recipe(manifest.recipe, probe.language)
    if probe.language == "python":
        for package in manifest.packages:
            try:
                if Requirement(package).url:
                    raise ValueError(f'"{package}" has a URL, but packages are given by name')
            except InvalidRequirement:
                raise ValueError(f'"{package}" is not a requirement, such as "acme[openai]"') from None


def _validate_recipe(recipe: Recipe, language: str) -> None:
    for lever in recipe.levers:
        if not any(lever in provider.variables for provider in PROVIDERS):
            raise ValueError(f'the recipe names "{lever}", which is not a base-URL variable')
    for name, value in recipe.env.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
            raise ValueError(f"{name!r} = {value!r}, in the recipe, can't be a variable")
    if language == "python":
        try:
            ast.parse(recipe.code or "")
        except SyntaxError as error:
            raise ValueError(f"the recipe's code is not Python: {error.msg}") from None
