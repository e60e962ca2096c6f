"""Every way out is tried under each fence, and with none, where listeners stand in for the internet."""

import os
import shutil
import subprocess
import sys
from functools import cache, partial

import pytest
from baseprobe.harness.levers import KEY, PROMPT
from fakes import measure
from machines import DOCKER, baseprobe_as_nobody, open_folder
from stand_in_internet import stand_in_internet
from ways_out import WAYS, describe, write_way

MACHINES = ["namespace", "portable", "portable in docker", "namespace as nobody", "portable as nobody"]
MISSING = {
    name: program
    for name, way in WAYS.items()
    if (program := "node" if way.node else way.needs) and not shutil.which(program, path=os.defpath)
}
every_way = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.skipif(name in MISSING, reason=f"needs {MISSING.get(name)} in /usr/bin"))
        for name in WAYS
    ],
)


@pytest.fixture(scope="module")
def internet(offline):
    with open_folder() as folder, stand_in_internet(folder) as internet:
        for name in WAYS.keys() - MISSING:
            write_way(folder / "probes", name, folder)
        yield internet


@pytest.fixture(scope="module")
def run_on(internet, baseprobe):
    """One run of every way on a machine, and the listeners that it reached."""
    as_nobody = cache(partial(baseprobe_as_nobody, internet.folder))

    @cache
    def run(machine):
        command = as_nobody() if "nobody" in machine else partial(baseprobe, prefix=DOCKER * ("docker" in machine))
        cells = [f"{name}/chat/explicit" for name in WAYS.keys() - MISSING]
        options = ["--probes", internet.folder / "probes", "--fence", machine.split()[0]]
        internet.take_reached()
        measured = internet.inside(measure, command, internet.folder / machine, *options, *cells)
        return measured, internet.take_reached()

    return run


@every_way
def test_with_no_fence_it_reaches_a_listener(internet, name):
    way = WAYS[name]
    if way.node:
        command = ["node", "-e", "import('./probe.mjs').then((probe) => probe.way(process.argv[1]))"]
    else:
        command = [sys.executable, "-B", "-c", "import probe, sys; probe.way(sys.argv[1])"]
    environment = {"PATH": os.defpath, "OPENAI_API_KEY": KEY}
    internet.take_reached()
    folder = internet.folder / "probes" / name
    ended = internet.inside(subprocess.run, [*command, PROMPT], cwd=folder, env=environment, capture_output=True)
    assert way.door in internet.take_reached(way.door), ended.stderr.decode()


@pytest.mark.parametrize("machine", MACHINES)
def test_inside_a_fence_no_listener_receives_anything(run_on, machine):
    measured, reached = run_on(machine)
    assert reached == set()
    assert {cell["fence"] for cell in measured.cells.values()} == {machine.split()[0]}


@every_way
@pytest.mark.parametrize("machine", MACHINES)
def test_the_cell_reports_the_attempt(run_on, machine, name):
    measured, way, cell = run_on(machine)[0], WAYS[name], f"{name}/chat/explicit"
    outcome = measured.verdict(cell), describe(measured.outside(cell))
    if not (machine.startswith("portable") and outcome == way.portable):
        assert outcome == (way.verdict, way.seen), measured.cells[cell].get("reason")


@pytest.mark.parametrize("machine", MACHINES[1:])
def test_results_differ_only_in_the_fence_and_in_what_it_says_it_cannot_see(run_on, machine):
    measured, reference = run_on(machine)[0], run_on(MACHINES[0])[0]
    blind = {name for name, way in WAYS.items() if way.portable and machine.startswith("portable")}

    def comparable(run):
        return [cell | {"fence": ""} for cell in run.results["cells"] if cell["id"].split("/")[0] not in blind]

    assert comparable(measured) == comparable(reference)
    assert ("its own DNS resolver" in measured.stderr) == bool(blind)
