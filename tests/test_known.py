"""What real frameworks are known to do, measured again. None of it is fed to the product."""

import pytest
from baseprobe.harness.environments import Wanted, node_available, prepare
from baseprobe.harness.errors import BadInput
from baseprobe.harness.probes import find_probes
from fakes import measure

pytestmark = pytest.mark.frameworks

KEY_AND_PROMPT = {"api.openai.com": ["key", "prompt"]}
FIRST_THREE = {"openai": None, "semantic-kernel": "1.44.1", "agentscope": "2.0.8"}


@pytest.fixture(scope="module")
def run(baseprobe, online, tmp_path_factory):
    """Installs with the network, and then measures without it."""

    def measured(name, *cells, version=None, python=None):
        online(prepare, Wanted(find_probes()[name], version, python=python))
        options = [*[f"{name}=={version}"] * bool(version), *["--python", python] * bool(python)]
        return measure(baseprobe, tmp_path_factory.mktemp("out"), *(f"{name}/{cell}" for cell in cells), *options)

    return measured


@pytest.mark.parametrize("python", ["3.11", "3.12"])
@pytest.mark.parametrize("name", FIRST_THREE)
def test_the_first_three_obey_base_url_and_leak_under_api_base(run, name, python):
    cells = ["chat/OPENAI_*", "chat/explicit", "chat/empty", "chat/replay"]
    try:
        seen = run(name, *cells, version=FIRST_THREE[name], python=python)
    except BadInput as error:
        if f"Python {python}" not in str(error):
            raise
        pytest.skip(str(error))
    assert seen.results["frameworks"][name]["runtime"] == f"python {python}"
    for lever in ("OPENAI_BASE_URL", "explicit"):
        assert seen.verdict(f"{name}/chat/{lever}") == "redirected"
        assert seen.paths(f"{name}/chat/{lever}") == {"/v1/chat/completions"}
    assert seen.verdict(f"{name}/chat/OPENAI_API_BASE") == "leaked"
    assert seen.escapes(f"{name}/chat/OPENAI_API_BASE") == KEY_AND_PROMPT
    assert (seen.verdict(f"{name}/chat/empty"), seen.cells[f"{name}/chat/empty"]["requests"]) == ("no-call", [])
    replay = seen.replays[f"{name}/chat"]
    assert replay["request"] == "exact"
    if name == "agentscope":
        assert replay["result"] == "differs"
        assert {"id", "created_at"} <= {path.rpartition(".")[2] for path in replay["differences"] if "content" in path}


def test_semantic_kernel_ignores_dotenv_and_needs_an_azure_variable(run):
    seen = run("semantic-kernel", "chat/dotenv", "azure/AZURE_*")
    assert seen.verdict("semantic-kernel/chat/dotenv") == "leaked"
    verdicts = [seen.verdict(f"semantic-kernel/azure/AZURE_{v}") for v in ("OPENAI_BASE_URL", "OPENAI_ENDPOINT")]
    assert verdicts == ["redirected", "redirected"]
    assert seen.verdict("semantic-kernel/azure/AZURE_API_BASE") == "no-call"


def test_llama_index_is_the_mirror_image(run):
    seen = run("llama-index", "chat/OPENAI_*")
    assert [seen.verdict(f"llama-index/chat/OPENAI_{v}") for v in ("BASE_URL", "API_BASE")] == ["leaked", "redirected"]


@pytest.mark.parametrize(("name", "winner"), [("langchain", "OPENAI_API_BASE"), ("litellm", "OPENAI_BASE_URL")])
def test_two_frameworks_obey_both_variables_and_prefer_different_ones(run, name, winner):
    seen = run(name, "chat/OPENAI_*", "chat/both")
    assert [seen.verdict(f"{name}/chat/OPENAI_{v}") for v in ("BASE_URL", "API_BASE")] == ["redirected"] * 2
    assert seen.cells[f"{name}/chat/both"]["winner"] == [winner]
    fetched = [request["method"] for request in seen.outside(f"{name}/chat/both")]
    assert fetched == (["GET"] if name == "litellm" else []), "LiteLLM fetches its price list from a thread"


def test_langchain_goes_to_production_when_empty_and_downloads_before_it_embeds(run):
    seen = run("langchain", "chat/empty", "embeddings/needs-download")
    assert seen.escapes("langchain/chat/empty") == KEY_AND_PROMPT
    assert seen.verdict("langchain/embeddings/needs-download") == "no-call"
    assert [request["method"] for request in seen.outside("langchain/embeddings/needs-download")] == ["GET"]


def test_openai_agents_is_split_by_its_traces_until_they_are_switched_off(run):
    seen = run("openai-agents", "chat/OPENAI_BASE_URL", "chat/recipe")
    cell = "openai-agents/chat/OPENAI_BASE_URL"
    assert (seen.verdict(cell), seen.paths(cell)) == ("split", {"/v1/responses"})
    assert "key" in seen.escapes(cell)["api.openai.com"]
    assert seen.verdict("openai-agents/chat/recipe") == "redirected"


def test_a_crew_sends_telemetry_at_exit_to_an_unusual_port(run):
    seen = run("crewai", "agent/OPENAI_BASE_URL")
    assert {request["port"] for request in seen.outside("crewai/agent/OPENAI_BASE_URL")} - {80, 443}


def test_agno_exits_silently_when_the_variables_are_empty(run):
    cell = run("agno", "chat/empty").cells["agno/chat/empty"]
    assert (cell["verdict"], cell["reason"]) == ("no-call", "it exited silently")


def test_dspys_disk_cache_answers_no_later_cell(run):
    seen = run("dspy", "chat/OPENAI_BASE_URL", "chat/explicit", "chat/late", "chat/both")
    assert len(seen.cells) == 5 and all(map(seen.paths, seen.cells))


@pytest.mark.skipif(not node_available(), reason="needs Node")
def test_the_vercel_sdk_calls_responses_and_leaks_under_api_base(run):
    seen = run("vercel-ai", "chat/OPENAI_*")
    assert seen.paths("vercel-ai/chat/OPENAI_BASE_URL") == {"/v1/responses"}
    assert [seen.verdict(f"vercel-ai/chat/OPENAI_{v}") for v in ("BASE_URL", "API_BASE")] == ["redirected", "leaked"]
