"""The main job runs outside the checkout, from a wheel and from a git URL."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import find_probes

CHECKOUT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]

pytestmark = pytest.mark.frameworks


def run(*command, cwd):
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the working tree, so that what is tested is what is there now."""
    copy = tmp_path_factory.mktemp("source") / "baseprobe"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build", "dist", "__pycache__", "*.egg-info"))
    author = ["-c", "user.name=baseprobe", "-c", "user.email=tests@baseprobe.test", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_measures_and_shows(repository, source, online, offline, tmp_path):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        online(run, *UV, "build", "--out-dir", tmp_path, cwd=repository)
        [package] = tmp_path.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    online(run, *UV, "pip", "install", "--python", "venv", package, cwd=tmp_path)
    online(prepare, Wanted(find_probes()["openai"]))
    command = tmp_path / "venv/bin/baseprobe"

    assert "Agrees with the published table" in run(command, "run", "openai/chat/OPENAI_*", cwd=tmp_path)
    cells = json.loads((tmp_path / "build/probe/results.json").read_bytes())["cells"]
    assert [cell["verdict"] for cell in cells] == ["leaked", "redirected", "leaked"]
    assert "OPENAI_API_BASE" in run(command, "show", "llama-index", cwd=tmp_path)

    [installed] = tmp_path.glob("venv/lib/*/site-packages/baseprobe")
    wanted = run("git", "ls-files", "harness", "origin", "probes", "reports", cwd=repository).splitlines()
    assert [name for name in wanted if not (installed / name).is_file()] == []
