"""`baseprobe check` without a gateway: what to set."""

import os
import signal
import subprocess

import pytest
from checking import Project


@pytest.fixture
def project(offline, tmp_path):
    return Project(tmp_path)


def exports(checked):
    return [line.split()[1].partition("=")[0] for line in checked.stdout.splitlines() if line.startswith("  export ")]


def test_one_variable_is_prescribed_whatever_the_user_had_set(project):
    checked = project.app("chat()").check(env={"OPENAI_API_BASE": "https://old.example/v1", "OPENAI_BASE_URL": "x"})
    assert checked.verdicts == {"none": "leaked", "OPENAI_BASE_URL": "redirected", "OPENAI_API_BASE": "leaked"}
    assert checked.status == 0
    assert checked.stdout.endswith("  unset OPENAI_API_BASE\n  export OPENAI_BASE_URL=http://your-gateway.example/v1\n")
    assert "POST /v1/chat/completions gpt-4o-mini" in checked.said
    assert checked.stderr.index("several times") < checked.stderr.index("are real") < checked.stderr.index("Running")


@pytest.mark.parametrize("fence", ["namespace", "portable"])
@pytest.mark.parametrize(
    ("command", "variable"), [(["node", "app.mjs"], "OPENAI_API_BASE"), (["sh", "app.sh"], "OPENAI_BASE_URL")]
)
def test_node_and_curl_are_measured_like_python(project, fence, command, variable):
    checked = project.check("--fence", fence, command=command)
    assert checked.verdicts == dict.fromkeys(["none", "OPENAI_BASE_URL", "OPENAI_API_BASE"], "leaked") | {
        variable: "redirected"
    }
    [call] = checked.cells["command/run/none"]["requests"]
    assert (call["host"], call["carries"]) == ("api.openai.com", ["key", "prompt"])
    assert (checked.status, exports(checked)) == (0, [variable])
    assert ("will refuse /v1/responses" in checked.said) == (command[0] == "node")


def test_the_smallest_set_over_two_providers_is_proved_by_a_run(project):
    checked = project.app("""
        chat(base("OPENAI_API_BASE", "OPENAI_BASE_URL"))
        chat()
        chat(base("ANTHROPIC_API_URL", default="https://api.anthropic.com"), route="/v1/messages", model="claude")
    """).check()
    assert (checked.status, exports(checked)) == (0, ["OPENAI_BASE_URL", "ANTHROPIC_API_URL"])
    assert checked.verdicts["OPENAI_BASE_URL+ANTHROPIC_API_URL"] == "redirected"
    assert checked.verdicts["ANTHROPIC_BASE_URL"] == "leaked"
    assert "POST /v1/messages claude" in checked.said
    assert "AZURE" not in checked.everything


def test_a_variable_of_ones_own_is_tried_with_and_without_v1(project):
    checked = project.app("""
        chat(base("LLM_URL"))
        chat(base("LLM_HOST", default="https://api.openai.com") + "/v1")
    """).check("--var", "LLM_URL", "--var", "LLM_HOST", env={"LLM_URL": "https://old.example/v1"})
    assert checked.status == 0
    assert checked.stdout.endswith(
        "  export LLM_URL=http://your-gateway.example/v1\n  export LLM_HOST=http://your-gateway.example\n"
    )
    assert "old.example" not in checked.everything


def test_azure_keeps_an_endpoint_until_its_own_variables_are_tried(project):
    checked = project.app("""
        chat(os.environ["AZURE_OPENAI_ENDPOINT"], route="/openai/deployments/d/chat/completions?api-version=1")
    """).check(env={"AZURE_OPENAI_ENDPOINT": "https://mine.openai.azure.com"})
    assert (checked.status, checked.verdicts["none"]) == (0, "leaked")
    assert checked.stdout.endswith("it.\n  export AZURE_OPENAI_ENDPOINT=https://your-gateway.example\n")


def test_a_local_model_is_seen_and_its_variable_found(project):
    checked = project.app('chat(base("OLLAMA_HOST", default="http://localhost:11434"), route="/api/chat")').check()
    assert (checked.status, checked.verdicts["none"], exports(checked)) == (0, "leaked", ["OLLAMA_HOST"])


def test_a_pinned_client_escapes_whatever_is_set(project):
    (project.folder / ".env").write_bytes(b"\xef\xbb\xbfexport OPENAI_API_BASE='https://secret.example'\r\nOTHER=1\r\n")
    (project.folder / ".env.example").write_text("OPENAI_BASE_URL=\n")
    checked = project.app('chat(); chat("https://api.openai.com/v1", route="/embeddings", model="ada")').check()
    assert (checked.status, exports(checked)) == (1, [])
    assert checked.verdicts["OPENAI_BASE_URL+OPENAI_API_BASE"] == "split"
    assert "still escapes: POST api.openai.com/v1/embeddings model ada, with the key and prompt" in checked.said
    assert ".env sets OPENAI_API_BASE." in checked.said
    assert ".env.example" not in checked.said
    assert "secret.example" not in checked.everything


def test_a_doubled_v1_is_not_prescribed(project):
    checked = project.app('chat(base("OPENAI_BASE_URL", default="https://api.openai.com") + "/v1")').check()
    assert (checked.status, checked.verdicts["OPENAI_BASE_URL"], exports(checked)) == (1, "misrouted", [])


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("pass", "made no model call"),
        ("chat(); sys.exit(4)", "--ignore-exit"),
        ("os.path.exists('cache') or chat(); open('cache', 'w')", "caches answers"),
    ],
)
def test_no_answer_is_given_without_proof(project, code, hint):
    checked = project.app(code).check()
    assert (checked.status, exports(checked)) == (3, [])
    assert hint in checked.said


@pytest.mark.parametrize("kind", ["pipe", "file"])
def test_every_run_has_the_directory_environment_and_input(project, kind):
    text = "a line of input\n" * 20_000
    project.app("""
        print(os.getcwd(), os.environ["HOME"], os.environ["MINE"], len(sys.stdin.read()), file=open("log", "a"))
        chat()
    """)
    (source := project.folder / "input").write_text(text)
    with source.open() as file:
        process = project.start(stdin=file if kind == "file" else subprocess.PIPE, env={"MINE": "kept"})
        assert project.finish(process, text if kind == "pipe" else None).status == 0
    line = f"{project.folder} {os.environ['HOME']} kept {len(text)}"
    assert (project.folder / "log").read_text().splitlines() == [line] * 3


def test_an_input_that_never_ends_holds_nothing_up(project):
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe, os.fdopen(writing):
        assert project.app("chat()").check(stdin=pipe).status == 0


def test_ctrl_c_stops_the_search_and_reports_the_runs_so_far(project):
    os.mkfifo(project.folder / "called")
    process = project.app("import time; chat(); open('called', 'w').close(); time.sleep(999)").start()
    (project.folder / "called").read_text()
    process.send_signal(signal.SIGINT)
    checked = project.finish(process)
    assert (checked.status, checked.verdicts) == (3, {"none": "leaked"})
    assert "interrupted" in checked.said
    assert "api.openai.com" in checked.said


def test_a_program_that_hangs_before_any_call_is_run_once(project):
    checked = project.check("--timeout", 1, command=["sleep", 999])
    assert (checked.status, checked.verdicts) == (3, {"none": "broken"})
    assert "raise --timeout" in checked.said
