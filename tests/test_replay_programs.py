"""Real clients and frameworks, recorded against `baseprobe serve` and replayed with it stopped and no key set."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import find_probes
from baseprobe.origin.canned import answer
from baseprobe.origin.messages import Response
from upstream import EXACT, KEY, Project, baseprobe_serve, bodies, serving

MANUAL = (Path(__file__).parent.parent / "docs/record-replay.md").read_text("utf-8")

TOOL_LOOP = """
    from openai import OpenAI

    client, messages = OpenAI(), [{"role": "user", "content": "Count."}]
    tools = [{"type": "function", "function": {"name": "count", "parameters": {"type": "object"}}}]
    for turn in range(1, 21):
        with client.chat.completions.stream(model="small", messages=messages, tools=tools, tool_choice="required") as s:
            [call] = s.get_final_completion().choices[0].message.tool_calls
        messages.append({"role": "assistant", "tool_calls": [call.model_dump(include={"id", "type", "function"})]})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"turn {turn}"})
        print(call.id)
"""


@pytest.fixture
def project(baseprobe, tmp_path, monkeypatch):
    return Project(baseprobe, tmp_path, monkeypatch)


def record_against_serve(project):
    with baseprobe_serve() as url:
        env = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "AZURE_OPENAI_ENDPOINT": url}
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"), KEY)
        return project.record(env=env | keys)


@pytest.mark.frameworks
@pytest.mark.parametrize("framework", ["semantic-kernel", "agentscope"])
def test_a_frameworks_program_replays_exactly(project, online, framework):
    environment = online(prepare, Wanted(find_probes()[framework]))
    project.write((Path(__file__).parent.parent / "probes" / framework / "probe.py").read_text(), "probe.py", "")
    project.write("""
        import asyncio, probe
        async def main():
            for surface in (probe.chat, probe.stream, probe.tools, probe.embeddings):
                await surface("Hello", None)
                print(surface.__name__)
        asyncio.run(main())
    """)
    project.command = ("--", environment.root / "bin/python", "app.py")
    with baseprobe_serve() as url:
        project.record(env={"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY})
    project.replays_exactly(5)


def test_a_streamed_tool_loop_replays_and_continues_from_step_7_on_another_model(project):
    project.write(TOOL_LOOP)
    recorded = record_against_serve(project)
    first = project.last
    project.replays_exactly(20)
    with serving() as server:
        ended = project.run("replay", "last", "--from", 7, "--model", "large", env=server.env)
    assert (ended.returncode, ended.stdout.splitlines()[-2:]) == (0, ["14 steps went live.", EXACT.format(6)])
    sent = [(body["model"], body["messages"][-1]["content"]) for body in bodies(server)]
    assert sent == [("large", f"turn {turn}") for turn in range(6, 20)]
    assert {request.header("Authorization") for request in server.requests} == {f"Bearer {KEY}"}
    assert ended.stdout.splitlines()[:6] == recorded.stdout.splitlines()[:6]
    assert project.last.opening.forked_from == first.opening.id
    assert [step.model for step in project.last.steps] == [None] * 6 + ["large"] * 14
    project.replays_exactly(20)


def test_every_api_a_pinned_url_an_embedded_query_and_50_concurrent_calls_replay_exactly(project):
    project.write("""
        import asyncio, anthropic, openai

        said = [{"role": "user", "content": "Hello"}]
        pinned = openai.OpenAI(base_url=sys.argv[1])
        vector = pinned.embeddings.create(model="embedder", input="query").data[0].embedding
        print(pinned.responses.create(model="small", input=f"The nearest is {vector[0]}").output_text)
        azure = openai.AzureOpenAI(api_version="2024-10-21")
        print(azure.chat.completions.create(model="deployed", messages=said).id)
        with anthropic.Anthropic().messages.stream(model="claude", max_tokens=9, messages=said) as stream:
            print(stream.get_final_text())

        async def many():
            create = openai.AsyncOpenAI().chat.completions.create
            calls = [create(model="small", messages=said, seed=number % 40) for number in range(50)]
            print([reply.id for reply in await asyncio.gather(*calls)])
        asyncio.run(many())
    """)
    with baseprobe_serve() as url:
        project.command += (f"{url}/pinned/v1",)
        record_against_serve(project)
    project.replays_exactly(54)


def test_errors_and_retries_over_tls_replay_and_a_refusal_is_not_retried(project):
    errors = [Response(status, (("Retry-After-Ms", "1"),), (b"{}",)) for status in (500, 429)]
    source = "import openai; print(openai.OpenAI().responses.create(model='small', input='Hello').output_text)"
    project.write(source)
    ca, trusting = project.new_ca()
    with serving(lambda request: errors.pop() if errors else answer(request), ca=ca) as server:
        project.record(env=server.env | trusting)
    assert [step.exchange.response.status for step in project.last.steps] == [429, 500, 200]
    project.replays_exactly(3)
    project.write("import sys; sys.tracebacklimit = 0; " + source.replace("Hello", "Goodbye"))
    ended = project.run("replay", "last")
    assert ended.stdout.endswith("reused=0/3 exact=0 divergences=1 unmatched=0 exit=1\n")
    assert "BadRequestError" in ended.stderr and "body.input" in ended.stderr


def test_the_manuals_examples_run_as_written(project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    project.write("ask()")
    session = re.search(r"```console\n(.*?)```", MANUAL, re.DOTALL)[1]
    with serving() as server:
        for example in session.split("$ baseprobe ")[1:]:
            command, _, expected = example.partition("\n...\n")
            ended = project.run(*shlex.split(command), env=server.env)
            assert ended.returncode == 0 and ended.stdout.endswith(expected)
        project.run(*shlex.split(re.search("`baseprobe (record --out .*?)`", MANUAL)[1]), env=server.env)
    project.write(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], "tests/pin.py", "")
    project.become("ci", monkeypatch)
    pin = [sys.executable, "-c", "import pin; pin.test_the_app_still_asks_what_it_asked()"]
    monkeypatch.setenv("PYTHONPATH", "tests")
    assert subprocess.run(pin, cwd=project.path).returncode == 0
    project.write("ask('Changed')")
    assert b"Step 1 diverged" in subprocess.run(pin, cwd=project.path, capture_output=True).stderr
