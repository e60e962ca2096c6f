"""Which cells and replays a probe has, and which of them a run is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from ..reports.results import CONTROL, SURFACES
from .levers import NEEDS_DOWNLOAD, Settings, levers, provider_of
from .probes import Probe

REPLAY = "replay"


@dataclass(frozen=True)
class SurfacePlan:
    name: str
    levers: dict[str, Settings]
    """The control first."""
    replay: bool


def plan(probe: Probe, wanted: Callable[[str], bool]) -> list[SurfacePlan]:
    """The surfaces with anything wanted, given a test on ids. The control always runs."""
    plans: list[SurfacePlan] = []
    for name in (name for name in SURFACES if name in probe.manifest.surfaces):
        every = levers(provider_of(name), probe.manifest.recipe)
        if not probe.manifest.surfaces[name].needs_download:
            del every[NEEDS_DOWNLOAD]
        chosen = {lever: settings for lever, settings in every.items() if wanted(f"{probe.name}/{name}/{lever}")}
        if (replay := wanted(f"{probe.name}/{name}/{REPLAY}")) or chosen:
            plans.append(SurfacePlan(name, {CONTROL: every[CONTROL]} | chosen, replay))
    return plans


def ids(probe: Probe) -> list[str]:
    surfaces = plan(probe, lambda _: True)
    return [f"{probe.name}/{surface.name}/{lever}" for surface in surfaces for lever in (*surface.levers, REPLAY)]
