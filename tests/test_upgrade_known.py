"""Real releases that changed base-URL behaviour. The command is online, to install; its cells are fenced."""

import json
from math import ceil, log2

import pytest
from baseprobe.reports.history import load_history

pytestmark = pytest.mark.frameworks


@pytest.fixture
def upgrade(baseprobe, online):
    def changes(framework, old, new, *cells, by_dependency=False):
        only = [f"--only={framework}/{cell}" for cell in cells]
        ended = online(baseprobe, "upgrade", framework, old, new, *only, "--format=json")
        found = json.loads(ended.stdout)
        assert (ended.returncode, found["not_compared"]) == (1 if found["changes"] else 0, [])
        assert ("unconfirmed" in ended.stdout, "dependency's" in ended.stdout) == (False, by_dependency)
        return {change["id"].partition("/")[2]: change for change in found["changes"]}

    return changes


def verdicts(changes):
    return {cell: (change["old"], change["new"]) for cell, change in changes.items()}


def test_openai_began_to_obey_its_variable(upgrade):
    changes = upgrade("openai", "1.2.4", "1.3.0", "chat/OPENAI_*")
    assert verdicts(changes) == {"chat/OPENAI_BASE_URL": ("leaked", "redirected")}


def test_litellm_began_to_obey_and_prefer_the_other_spelling(upgrade):
    changes = upgrade("litellm", "1.67.5", "1.67.6", "chat/OPENAI_BASE_URL", "chat/both")
    assert verdicts(changes)["chat/OPENAI_BASE_URL"] == ("leaked", "redirected")
    assert changes["chat/both"]["details"] == ["the winner was OPENAI_API_BASE, and is now OPENAI_BASE_URL"]


def test_a_smolagents_request_stopped_varying_with_the_hash_seed(upgrade):
    old, new = verdicts(upgrade("smolagents", "1.11.0", "1.12.0", "agent/replay"))["agent"]
    assert (old.partition(",")[0], new.partition(",")[0]) == ("request diverged", "request exact")


def test_pydantic_ai_moved_to_another_path(upgrade):
    change = upgrade("pydantic-ai", "1.107.0", "2.0.0", "chat/OPENAI_BASE_URL")["chat/OPENAI_BASE_URL"]
    assert change["worse"]
    assert change["details"] == ["model calls went to /v1/chat/completions, and now go to /v1/responses"]


def test_semantic_kernel_changed_only_in_how_the_sdk_underneath_garbles_a_query(upgrade):
    changes = upgrade("semantic-kernel", "1.44.1", "1.45.0", "chat/OPENAI_*", "chat/url-query", by_dependency=True)
    assert verdicts(changes) == {"chat/url-query": ("misrouted", "misrouted")}


def test_bisecting_litellm_names_the_release(baseprobe, online, tmp_path):
    arguments = "--from=1.67.0", "--to=1.68.0", "--only=*/chat/OPENAI_BASE_URL", "--out", tmp_path
    assert online(baseprobe, "history", "litellm", *arguments).returncode == 0
    found = load_history(tmp_path / "history/litellm.json")
    assert [(step.previous, step.release, len(step.changes)) for step in found.steps] == [("1.67.5", "1.67.6", 1)]
    assert len(found.tried) <= 2 + ceil(log2(found.releases))
