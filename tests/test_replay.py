import re
import shutil
import subprocess
import sys

import pytest
from baseprobe.origin.messages import Response
from baseprobe.origin.recording import Writer
from baseprobe.origin.steps import encode_step
from msgspec.structs import replace
from upstream import EXACT, KEY, Project, bodies, serving


@pytest.fixture
def project(baseprobe, tmp_path, monkeypatch):
    return Project(baseprobe, tmp_path, monkeypatch)


def summary(ended):
    return ended.returncode, ended.stdout.splitlines()[-1]


@pytest.mark.parametrize("options", [(), ("--fence", "portable"), ("--no-fence",)], ids=str)
def test_a_replay_needs_no_server_and_gives_the_program_a_placeholder_key(project, options):
    project.recorded("ask(); print(os.environ['OPENAI_API_KEY'], file=sys.stderr)")
    assert project.replays_exactly(1, *options, env={"OPENAI_API_KEY": KEY}).stderr == "baseprobe-placeholder-key\n"


@pytest.mark.parametrize("options", [(), ("--no-fence",)], ids=str)
def test_one_changed_word_is_refused_with_its_path_and_reaches_no_server(project, options):
    project.recorded("ask('Hello'); ask('What is the capital of France?')")
    project.write("ask('Hello'); ask('What is the capital of Spain?')")
    with serving() as server:
        ended = project.run("replay", "last", *options, env=server.env)
    assert not server.requests
    assert summary(ended) == (1, "reused=1/2 exact=1 divergences=1 unmatched=0 exit=0")
    assert re.search(r"^400 .*differs from step 2 at body.messages\[0\].content", ended.stdout, re.MULTILINE)
    assert (
        "Step 2 diverged: POST /v1/chat/completions\n"
        "  body.messages[0].content\n"
        '    recorded: "What is the capital of France?"\n'
        '    sent:     "What is the capital of Spain?"\n'
        "The program's output differs from the recording.\n"
    ) in ended.stdout


@pytest.mark.parametrize(
    ("program", "line", "last"),
    [
        ("ask()", "Left unused: steps 2-3.", "reused=1/3 exact=1 divergences=0 unmatched=0 exit=0"),
        ("for _ in range(4): ask()", "Unmatched", "reused=3/3 exact=3 divergences=0 unmatched=1 exit=0"),
        (
            "ask(); ask(); ask(); sys.exit(4)",
            "exited 4, and 0 when",
            "reused=3/3 exact=3 divergences=0 unmatched=0 exit=4",
        ),
    ],
)
def test_too_few_calls_too_many_or_another_exit_status_fail(project, program, line, last):
    project.recorded("for _ in range(3): ask()")
    project.write(program)
    ended = project.run("replay", "last")
    assert summary(ended) == (1, last) and line in ended.stdout


def test_identical_requests_get_their_own_answers_in_order(project):
    numbers = iter(range(3))
    project.recorded("for _ in range(3): ask()", respond=lambda _: Response(200, (), (b"%d" % next(numbers),)))
    assert project.replays_exactly(3).stdout.startswith("200 0\n200 1\n200 2\n")


def test_other_headers_and_key_order_are_reported_and_pass_unless_strict(project):
    project.recorded("ask(headers={'X-Os': 'MacOS'}); ask(a=1, b=2)")
    project.write("ask(headers={'X-Os': 'Linux'}); ask(b=2, a=1)")
    ended = project.run("replay", "last")
    assert summary(ended) == (0, "reused=2/2 exact=0 divergences=0 unmatched=0 exit=0")
    assert "steps 1-2, at body (key order or spacing) and headers.x-os." in ended.stdout
    assert project.run("replay", "last", "--strict").returncode == 1


def test_ignore_excepts_one_field_and_no_other(project):
    project.recorded("ask(metadata={'date': 'Monday'})")
    project.write("ask(metadata={'date': 'Wednesday'})")
    assert project.run("replay", "last", "--strict", "--ignore", "body.metadata.date").returncode == 0
    assert project.run("replay", "last", "--ignore", "body.messages").returncode == 1


def test_a_gateways_path_is_not_needed_to_replay_but_another_route_diverges(project):
    project.write("ask()")
    with serving() as server:
        project.record(env=server.env | {"OPENAI_BASE_URL": f"{server.url}/team/llm"})
    assert "only the route was compared" in project.replays_exactly(1).stdout
    project.write("ask(url='https://api.openai.com/v1/responses')")
    assert summary(project.run("replay", "last")) == (1, "reused=0/1 exact=0 divergences=1 unmatched=0 exit=0")


def test_a_tool_is_blocked_unless_allowed_and_the_model_on_its_host_stays_recorded(project):
    ca, trusting = project.new_ca()
    with serving() as server, serving(ca=ca) as secure:
        project.write(f"ask()\nfor url in {[server.url, secure.url]}: print(post({{}}, url + '/tool').status)")
        project.record(env=server.env | trusting)
        server.requests.clear()
        ended = project.run("replay", "last", env=server.env)
        assert "\n403\n403\n" in ended.stdout and not server.requests
        assert re.search(rf"Blocked: .*localhost:{server.port}.* --allow", ended.stdout)
        allow = [f"--allow=localhost:{one.port}" for one in (server, secure)]
        for options in (allow, ["--no-fence"]):
            project.replays_exactly(1, *options, env=server.env | trusting)
        assert [request.target for request in server.requests] == ["/tool", "/tool"]
        assert len(secure.requests) == 3


def test_someone_elses_recording_runs_only_the_command_that_is_given(project, monkeypatch):
    project.recorded("ask(); open('ran', 'w')")
    (project.path / "ran").unlink()
    project.become("colleague", monkeypatch)
    for options in ((), ("--from", "1"), ("--no-fence",)):
        ended = project.run("replay", "last", *options)
        assert ended.returncode == 2 and "after `--`" in ended.stderr
    assert not (project.path / "ran").exists()
    project.replays_exactly(1, *project.command)


def test_a_forged_copy_of_ones_own_recording_is_not_trusted_and_sets_no_variable(project):
    project.recorded("ask(); assert 'LD_PRELOAD' not in os.environ")
    own = project.last
    for opening, steps in ((own.opening, own.steps * 2), (replace(own.opening, variables=["LD_PRELOAD"]), own.steps)):
        with project.files[0].open("wb", buffering=0) as file:
            writer = Writer(file, opening)
            for step in steps:
                writer.add(encode_step(writer.steps + 1, step))
            writer.finish(replace(own.ending, steps=len(steps)))
        assert "is not trusted" in project.run("replay", "last").stderr
    project.replays_exactly(1, *project.command)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: text.index('"step": 2') + 40], "is truncated: it has 1 whole step"),
        (lambda text: text.replace("canned", "forged"), "was edited or damaged"),
        (lambda text: '{"log": {"entries": []}}', "is not a baseprobe recording"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade baseprobe"),
    ],
    ids=["truncated", "edited", "foreign", "newer"],
)
def test_a_bad_recording_gets_one_line_runs_nothing_and_is_left_alone(project, change, cause):
    project.recorded("ask(); ask()")
    project.files[0].write_text(text := change(project.files[0].read_text()))
    ended = project.run("replay", "last", *project.command)
    assert (ended.returncode, ended.stdout, len(ended.stderr.splitlines())) == (2, "", 1)
    assert cause in ended.stderr and project.files[0].read_text() == text
    if "truncated" in cause:
        assert "Step 1: POST" in project.run("runs", "last").stdout
        ended = project.run("replay", "last", "--partial", *project.command)
        assert summary(ended) == (1, "reused=1/1 exact=1 divergences=0 unmatched=1 exit=0")


def git(project, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.test", *arguments]
    return subprocess.run(command, cwd=project.path, check=True, capture_output=True, text=True).stdout


def test_worktree_runs_the_recorded_commit_and_leaves_the_users_files_alone(project):
    source = "import prompts; ask(prompts.PROMPT); open('written', 'w')"
    (project.path / "src").mkdir()
    project.write(source)
    project.write("PROMPT = 'then'", "src/prompts.py", "")
    project.write("written\n__pycache__\n", ".gitignore", "")
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "First")
    project.command = ("--", sys.executable, project.path / "app.py")
    env = {"PYTHONPATH": str(project.path / "src")}
    with serving() as server:
        project.record(env=server.env | env)
        (project.path / "written").unlink()
        project.write("PROMPT = 'much later'", "src/prompts.py", "")
        project.write(source + "; ask()")
        status = git(project, "status", "--porcelain")
        assert project.replays_exactly(1, "--worktree", env=env).stderr == ""
        assert not (project.path / "written").exists() and git(project, "status", "--porcelain") == status
        assert len(git(project, "worktree", "list").splitlines()) == 1
        project.record(env=server.env | env)
    ended = project.run("replay", "last", "--worktree", env=env)
    assert ended.returncode == 1 and "had uncommitted changes when it was recorded" in ended.stderr
    shutil.rmtree(project.path / ".git")
    assert "which git does not find here" in project.run("replay", "last", "--worktree").stderr


def test_from_changes_the_model_only_where_text_is_generated(project):
    project.recorded("""
        ask("one")
        post({"model": "embedder", "input": "x"}, os.environ["OPENAI_BASE_URL"] + "/embeddings").read()
        ask("two")
    """)
    with serving() as server:
        ended = project.run("replay", "last", "--from", 2, "--model", "large", "--upstream", server.url, env=server.env)
    assert summary(ended) == (0, EXACT.format(1))
    assert [body["model"] for body in bodies(server)] == ["embedder", "large"]
    assert "Sent to model large instead." in project.run("runs", "last").stdout


def test_from_sends_nothing_once_an_earlier_step_diverges(project):
    project.recorded("ask('one'); ask('two')")
    project.write("ask('changed'); ask('two')")
    with serving() as server:
        ended = project.run("replay", "last", "--from", 2, env=server.env)
    assert (ended.returncode, server.requests) == (1, [])
    assert "Step 1 diverged" in ended.stdout


def test_from_does_not_fall_back_to_the_provider_when_the_base_url_is_gone(project):
    project.recorded("ask('one'); ask('two')")
    with serving() as proxy:
        ended = project.run("replay", "last", "--from", 2, env={"OPENAI_API_KEY": KEY, "HTTPS_PROXY": proxy.url})
    assert (ended.returncode, proxy.requests) == (2, [])
    assert "A live step for api.openai.com was not sent" in ended.stderr


def test_runs_are_listed_found_by_id_and_read_step_by_step(project):
    assert "There is no run" in project.run("runs").stdout
    project.recorded("ask('first')")
    project.recorded(r"ask('second \x1b[2J'); ask('third', stream=True)")
    first, second = (path.stem for path in project.files)
    rows = [row.split() for row in project.run("runs").stdout.splitlines()]
    assert [(row[0], *row[2:4]) for row in rows[1:]] == [(first, "1", "0"), (second, "2", "0")]
    shown = project.run("runs", second).stdout
    assert "  > second \\x1b[2J\n  < This is a canned answer.\n" in shown
    assert "  > third\n  < This is a canned answer.\n" in shown
    assert '"content": "first"' in project.run("runs", project.files[0], "--step", 1).stdout
    assert summary(project.run("replay", first[:-1]))[1].startswith("reused=0/1")


def test_wrong_usage_gets_one_line(project):
    assert "There is no run in" in project.run("replay", "last").stderr
    project.recorded("ask()")
    for arguments, cause in {
        ("replay", "nothing"): "There is no run or file named",
        ("replay", "no/file"): "No such file",
        ("replay", "last", "--model", "m"): "Add --from N",
        ("replay", "last", "--from", "3"): "from 1 to 2",
        ("replay", "last", "--ignore", "body..x"): "--ignore takes a path",
        ("replay", "last", "--allow", "host"): "--allow takes HOST:PORT",
        ("replay", "last", "--worktree"): "not recorded in a git repository",
        ("replay", "last", "--", "no-such-program"): "was not found",
        ("runs", "last", "--step", "0"): "There is no step 0",
    }.items():
        ended = project.run(*arguments)
        assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1) and cause in ended.stderr
