"""Real frameworks get the same results under both fences, as root and as an ordinary user."""

import shutil
import sys

import pytest
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import find_probes
from fakes import measure
from machines import DOCKER, baseprobe_as_nobody, open_folder, system_venv

pytestmark = [pytest.mark.frameworks, pytest.mark.skipif(sys.platform != "linux", reason="needs both fences")]


def without_fence(measured, fence):
    assert measured.status == 0, [cell for cell in measured.cells.values() if cell["verdict"] == "broken"]
    assert {cell["fence"] for cell in measured.cells.values()} == {fence}
    return {name: cell | {"fence": ""} for name, cell in measured.cells.items()}, measured.replays


@pytest.fixture(scope="module", params=["openai", "semantic-kernel", "agentscope"])
def framework(request, online):
    return online(prepare, Wanted(find_probes()[request.param]))


@pytest.fixture(scope="module")
def reference(baseprobe, framework, tmp_path_factory):
    name = framework.probe.name
    measured = measure(baseprobe, tmp_path_factory.mktemp("out"), name, "--fence", "namespace", "--timeout", "600")
    assert measured.verdict(f"{name}/chat/explicit") == "redirected"
    assert measured.escapes(f"{name}/chat/none") == {"api.openai.com": ["key", "prompt"]}
    return without_fence(measured, "namespace")


def test_the_portable_fence_gives_the_same_results_under_dockers_rules(baseprobe, framework, reference, tmp_path):
    measured = measure(baseprobe, tmp_path, framework.probe.name, "--timeout", "600", prefix=DOCKER)
    assert without_fence(measured, "portable") == reference


def test_an_ordinary_user_gets_the_same_results_under_both_fences(framework, reference):
    levers = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "explicit")
    wanted = [f"{framework.probe.name}/*/{lever}" for lever in levers]
    with open_folder() as folder:
        baseprobe = baseprobe_as_nobody(folder)
        # The same packages, where another user can read them.
        packages = next(framework.root.glob("lib/*/site-packages"))
        shutil.copytree(packages, system_venv(folder / "framework"), dirs_exist_ok=True)
        for fence in ("namespace", "portable"):
            options = ["--venv", folder / "framework", "--fence", fence, "--timeout", "600"]
            cells, _ = without_fence(measure(baseprobe, folder / fence, *wanted, *options), fence)
            assert len(cells) > len(levers)
            assert cells == {name: reference[0][name] for name in cells}
