"""The default against `--cold` at the same `--jobs`, beside the floor."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from baseprobe.harness.choosing import choose
from baseprobe.harness.environments import prepare
from baseprobe.harness.measure import cores
from baseprobe.reports import store
from baseprobe.reports.results import Results

from .floor import floor_seconds

FIRST_THREE = ["agentscope", "openai", "semantic-kernel"]
OUT = Path("build/bench")
SAMPLES_A_SECOND, SAMPLES_A_WEIGHING = 10, 20


class Cost(NamedTuple):
    wall: float
    cpu: float
    own_cpu: float
    peak_bytes: int
    results: Results

    def __str__(self) -> str:
        return f"{self.wall:,.0f} s, {self.cpu:,.0f} s of CPU, {self.peak_bytes >> 20:,} MiB"


def rows() -> Iterator[tuple[str, str, str]]:
    environments = [prepare(wanted) for wanted in choose([], [], None, None, None).wanted]
    others = [each.probe.name for each in environments if each.probe.name not in FIRST_THREE]
    floors = floor_seconds(environments)
    floor, node = sum(floors.values()), sum(floors[e.probe.name] for e in environments if e.probe.language == "node")
    print(f"floor: {floor:,.0f} s of CPU", file=sys.stderr)
    default, three = _run("default"), _run("three", *FIRST_THREE)
    # In two parts, so that the first three are not run cold twice.
    three_cold, others_cold = _run("three-cold", "--cold", *FIRST_THREE), _run("others-cold", "--cold", *others)
    cold = _together(three_cold, others_cold)
    yield f"{len(environments)} frameworks, {len(default.results.cells):,} cells, {cores()} jobs", str(default), ""
    yield "the same, --cold", str(cold), ""
    same = "yes" if default.results == cold.results else "NO"
    yield f"the same results both ways, under the {cold.results.cells[0].fence} fence", same, "yes"
    yield "--cold over the default", f"{cold.wall / default.wall:.1f}x", "at least 10x"
    yield "the floor", f"{floor / cores():,.0f} s, of which Node is {node / floor:.0%}", ""
    yield "--cold over the floor", f"{cold.wall * cores() / floor:.1f}x", ""
    yield "the default over the floor", f"{default.wall * cores() / floor:.2f}x", "within 1.5x"
    yield "the harness's share of the CPU", f"{default.own_cpu / default.cpu:.0%}", "under 20%"
    yield "peak memory for each job", f"{default.peak_bytes // cores() >> 20:,} MiB", "under 1,024"
    yield "the first three frameworks", str(three), ""
    yield "the same, --cold", str(three_cold), ""
    yield "--cold over the default", f"{three_cold.wall / three.wall:.1f}x", "at least 8x"


def _together(one: Cost, other: Cost) -> Cost:
    peak, results = max(one.peak_bytes, other.peak_bytes), store.merge([one.results, other.results])
    return Cost(one.wall + other.wall, one.cpu + other.cpu, one.own_cpu + other.own_cpu, peak, results)


def _run(name: str, *arguments: str) -> Cost:
    command = [sys.executable, "-m", "baseprobe.harness", "run", "--out", str(OUT / name), *arguments]
    start, peak, samples = time.perf_counter(), 0, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as harness:
        while harness.status() != psutil.STATUS_ZOMBIE:
            if not (samples := samples + 1) % SAMPLES_A_WEIGHING:
                peak = max(peak, sum(map(_bytes, [harness, *harness.children(recursive=True)])))
            time.sleep(1 / SAMPLES_A_SECOND)
        wall, times = time.perf_counter() - start, harness.cpu_times()
        if status := harness.wait():
            raise subprocess.CalledProcessError(status, command)
    cost = Cost(wall, sum(times[:4]), sum(times[:2]), peak, store.load(OUT / name))
    print(f"{name}: {cost}", file=sys.stderr)
    return cost


def _bytes(process: psutil.Process) -> int:
    """A page that forks share counts once between them, where the system can tell."""
    with suppress(psutil.Error):
        memory = process.memory_full_info()
        return getattr(memory, "pss", memory.uss)
    return 0
