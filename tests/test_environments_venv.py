"""`run --venv`, from the command line."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from baseprobe.harness.environments import node_available
from fakes import Measured
from local_index import LocalIndex, baseprobe, client, publish, snapshot
from uv import find_uv_bin

CELL = "acme/chat/OPENAI_BASE_URL"
OBEYS, DEAF = client("OPENAI_BASE_URL"), client("NOTHING")


@pytest.fixture
def index(tmp_path, monkeypatch, offline):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return LocalIndex(tmp_path, monkeypatch)


def make_venv(folder, *packages):
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder], check=True)
    if packages:
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", folder, *packages], check=True)
    return folder


def make_editable(venv, tree, source):
    """What an installer leaves for `pip install -e`."""
    tree.mkdir()
    (tree / "acme.py").write_text(source)
    site = next(venv.rglob("site-packages"))
    (site / "_acme.pth").write_text(f"{tree}\n")
    (info := site / "acme-2.0.dev1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 2.0.dev1\n")
    (info / "direct_url.json").write_text(json.dumps({"url": tree.as_uri(), "dir_info": {"editable": True}}))


def run(index, venv, *selectors):
    out = index.folder.parent / "out"
    return Measured(baseprobe(index, "run", "--venv", venv, "--out", out, *selectors), out)


def test_what_is_locked_is_measured_and_nothing_is_changed_or_installed(index, tmp_path):
    publish(index, DEAF, OBEYS)
    project = make_venv(tmp_path / "my project/.venv", "acme==1.0").parent
    (project / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:1/v1\n")
    before = snapshot(project)
    measured = run(index, "my project")
    assert (measured.status, measured.verdict(CELL)) == (0, "leaked")
    assert {name: found["packages"] for name, found in measured.results["frameworks"].items()} == {
        "acme": {"acme": "1.0"}
    }
    assert snapshot(project) == before
    assert not list(index.cache.glob("environments/*"))


def test_an_editable_working_tree_is_measured_as_it_is_now(index, tmp_path):
    publish(index, OBEYS)
    venv, tree = make_venv(tmp_path / "venv"), tmp_path / "tree"
    make_editable(venv, tree, DEAF)
    assert run(index, venv, CELL).verdict(CELL) == "leaked"
    (tree / "acme.py").write_text(OBEYS)
    before = snapshot(tree)
    measured = run(index, venv, CELL)
    assert (measured.verdict(CELL), measured.results["frameworks"]["acme"]["version"]) == ("redirected", "2.0.dev1")
    assert snapshot(tree) == before


def test_a_working_tree_whose_dotenv_would_reach_the_cells_is_refused(index, tmp_path):
    publish(index, OBEYS)
    index.wheel("python_dotenv", "1.0", "2024-01-01")
    venv, tree = make_venv(tmp_path / "venv", *index.folder.glob("python_dotenv/*.whl")), tmp_path / "tree"
    make_editable(venv, tree, OBEYS)
    (tree / ".env").write_text("# OPENAI_BASE_URL=\nDEBUG=1\n")
    assert run(index, venv, CELL).verdict(CELL) == "redirected"
    (tree / ".env").write_text("\ufeffexport OPENAI_API_BASE = http://127.0.0.1:1/v1\r\n")
    refused = baseprobe(index, "run", "--venv", venv, CELL)
    assert refused.returncode == 2
    assert f"{tree / '.env'} sets OPENAI_API_BASE" in refused.stderr


def test_a_surface_whose_package_the_user_lacks_is_left_out(index, tmp_path):
    publish(index, OBEYS)
    index.wheel("plugin", "1.0", "2024-01-01")
    with (index.probes / "acme/probe.toml").open("a") as manifest:
        manifest.write('[surfaces.agent]\nuses = "plugin"\nneeds = ["Plugin"]\n')
    with (index.probes / "acme/probe.py").open("a") as probe:
        probe.write("\ndef agent(prompt, base_url):\n    import plugin\n    return chat(prompt, base_url)\n")
    without = run(index, make_venv(tmp_path / "without", "acme"), "*/none")
    assert (without.status, list(without.cells)) == (0, ["acme/chat/none"])
    whole = run(index, make_venv(tmp_path / "whole", "acme", "plugin"), "*/none")
    assert list(whole.cells) == ["acme/agent/none", "acme/chat/none"]
    assert baseprobe(index, "run", "--venv", tmp_path / "without", "acme/agent").returncode == 2


@pytest.mark.skipif(not node_available(), reason="needs Node")
def test_a_node_project_is_measured_and_not_changed(index, tmp_path):
    package = tmp_path / "project/node_modules/@acme/sdk"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"version": "1.2.3", "type": "module", "main": "index.js"}')
    (package / "index.js").write_text("""
        export async function chat(prompt, baseUrl) {
          const url = baseUrl ?? process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
          const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: prompt }] });
          return (await fetch(url + "/chat/completions", { method: "POST", body })).json();
        }""")
    index.probe("acme", ["@acme/sdk"], 'export { chat } from "@acme/sdk";', script="probe.mjs")
    before = snapshot(tmp_path / "project")
    measured = run(index, "project", "*/chat/OPENAI_*")
    assert (measured.verdict(CELL), measured.verdict("acme/chat/OPENAI_API_BASE")) == ("redirected", "leaked")
    assert measured.results["frameworks"]["acme"]["version"] == "1.2.3"
    assert snapshot(tmp_path / "project") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "neither a Python environment nor"),
        (["empty"], "has none of the frameworks"),
        (["empty", "acme"], "does not have acme"),
        (["empty", "acme==1.0"], "can't be given a release"),
    ],
)
def test_bad_input_gets_one_line(index, tmp_path, arguments, message):
    publish(index, OBEYS)
    make_venv(tmp_path / "empty")
    result = baseprobe(index, "run", "--venv", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


@pytest.mark.parametrize(("base", "head", "status"), [("1.0", "1.1", 1), ("1.1", "1.0", 0)])
def test_the_manuals_pull_request_gate_stops_a_leak_and_passes_a_fix(index, tmp_path, base, head, status):
    publish(index, OBEYS, DEAF)
    make_venv(tmp_path / "base/.venv", f"acme=={base}")
    make_venv(tmp_path / "head/.venv", f"acme=={head}")
    manual = (Path(__file__).parent.parent / "docs/upgrades.md").read_text()
    steps = "\n".join(re.findall(r"- run: (baseprobe .*)", manual))
    script = f'baseprobe() {{ "{sys.executable}" -m baseprobe.harness "$@"; }}\n'
    script += steps.replace("baseprobe run", f"baseprobe run --probes probes {CELL}")
    summary = tmp_path / "summary.md"
    ended = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"GITHUB_STEP_SUMMARY": str(summary)})
    assert ended.returncode == status
    assert ("redirected → leaked" if status else "leaked → redirected") in summary.read_text()
