"""`baseprobe check` on programs that use real frameworks."""

import shlex

import pytest
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import find_probes
from baseprobe.reports import store
from checking import Project

pytestmark = pytest.mark.frameworks


@pytest.fixture
def project(offline, tmp_path):
    return Project(tmp_path)


@pytest.fixture
def python_of(online):
    return lambda name: online(prepare, Wanted(find_probes()[name])).root / "bin/python"


def test_llama_index_beside_a_plain_embedder_needs_both_variables(project, python_of):
    checked = project.check(command=[python_of("llama-index"), "mixed.py"])
    assert checked.verdicts == {
        "none": "leaked",
        "OPENAI_BASE_URL": "split",
        "OPENAI_API_BASE": "split",
        "OPENAI_BASE_URL+OPENAI_API_BASE": "redirected",
    }
    assert checked.status == 0
    assert checked.stdout.endswith(
        "  export OPENAI_BASE_URL=http://your-gateway.example/v1\n"
        "  export OPENAI_API_BASE=http://your-gateway.example/v1\n"
    )
    assert "POST /v1/chat/completions gpt-4o-mini POST /v1/embeddings text-embedding-3-small" in checked.said


def test_openai_agents_fails_the_gate_for_its_traces_and_passes_with_the_recipe(project, python_of):
    command = [python_of("openai-agents"), "agent.py"]
    failed = project.gate(command=command)
    assert failed.outcome == (1, "split")
    assert "POST api.openai.com/v1/traces/ingest with the key" in failed.said
    assert "will refuse /v1/responses" in failed.said

    recipe = find_probes()["openai-agents"].manifest.recipe.env
    assert project.gate("--strict", command=command, env=recipe).outcome == (0, "redirected")
    if "openai-agents" not in store.published_names():
        pytest.skip("only a published framework's recipe is offered")
    assert all(f"  export {name}={shlex.quote(value)}\n" in failed.stdout for name, value in recipe.items())
