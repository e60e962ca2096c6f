import gzip
import json
import os
import shutil
import signal
import socket
import stat
import sys
import threading

import pytest
import trustme
from baseprobe.origin.canned import answer
from baseprobe.origin.messages import Response
from upstream import KEY, Project, bodies, free_port, serving


@pytest.fixture
def project(baseprobe, tmp_path, monkeypatch):
    return Project(baseprobe, tmp_path, monkeypatch)


def test_a_call_goes_unchanged_to_where_the_program_sent_it_and_is_kept_privately(project):
    project.write("ask()")
    with serving() as server:
        ended = project.record(env=server.env)
    [sent], [step] = server.requests, project.last.steps
    assert (sent.target, sent.header("Authorization")) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert sent.header("Host") == f"localhost:{server.port}"
    assert step.exchange.request.body == sent.body
    assert ended.stdout == f"200 {b''.join(step.exchange.response.chunks).decode()}\n"
    assert f"Recorded 1 step as run {project.last.opening.id}" in ended.stderr
    assert stat.S_IMODE(project.files[0].stat().st_mode) == 0o600
    assert (project.path / ".baseprobe/.gitignore").read_text() == "*\n"


def test_a_providers_host_is_opened_and_reached_through_the_users_proxy_and_other_hosts_are_tunnelled(project):
    ca, trusting = project.new_ca()
    project.write("""
        ask()
        with urllib.request.urlopen("https://tool.test/weather/v1/models") as reply:
            print(reply.status)
    """)
    with serving(ca=ca, names=("api.openai.com", "tool.test")) as server, serving(onward=server.port) as proxy:
        env = {"HTTPS_PROXY": f"http://me:proxy-password@127.0.0.1:{proxy.port}", "OPENAI_API_KEY": KEY}
        ended = project.record(env=env | trusting)
    assert [request.target for request in proxy.requests] == ["api.openai.com:443", "tool.test:443"]
    assert proxy.requests[0].header("Proxy-Authorization") == "Basic bWU6cHJveHktcGFzc3dvcmQ="
    assert [request.header("Proxy-Authorization") for request in server.requests] == [None, None]
    assert [step.exchange.request.host for step in project.last.steps] == ["api.openai.com"]
    assert "Tunnelled unread: tool.test:443." in ended.stderr


def test_plain_http_goes_through_the_users_proxy_unless_no_proxy_excepts_it(project):
    project.write("ask(url='http://gateway.test/v1/chat/completions'); ask()")
    with serving() as proxy, serving() as server:
        project.record(env=server.env | {"http_proxy": f"127.0.0.1:{proxy.port}", "NO_PROXY": "a.test, localhost"})
    assert [request.target for request in proxy.requests] == ["http://gateway.test:80/v1/chat/completions"]
    assert len(server.requests) == 1


def test_tls_to_a_pinned_gateway_is_opened_only_when_it_is_named(project):
    ca, trusting = project.new_ca()
    with serving(ca=ca) as server:
        project.write(f"ask(url='{server.url}/v1/chat/completions')")
        env = trusting | {"OPENAI_API_KEY": KEY}
        unnamed = project.record(env=env, status=3)
        assert "Nothing was captured" in unnamed.stderr and "--gateway URL" in unnamed.stderr
        assert unnamed.stdout.startswith("200") and not project.files
        project.record("--gateway", server.url, env=env)
    project.replays_exactly(1)


def test_a_gateway_and_key_in_dotenv_count_as_set(project):
    ca, trusting = project.new_ca()
    project.write("""
        if os.path.exists(".env"):
            os.environ.update(line.strip().split("=") for line in open(".env", encoding="utf-8-sig") if "=" in line)
        ask(os.environ["SEARCH_API_KEY"])
    """)
    with serving(ca=ca) as server:
        lines = [f"{name}={value}" for name, value in (server.env | {"SEARCH_API_KEY": "search0secret"}).items()]
        (project.path / ".env").write_text("\ufeff" + "\r\n\r\n".join(lines))
        project.record(env=trusting)
    assert "search0secret" not in project.files[0].read_text()
    (project.path / ".env").unlink()
    project.replays_exactly(1)


def test_an_upstream_with_an_unknown_certificate_is_sent_nothing(project):
    project.write("ask()")
    with serving(ca=trustme.CA()) as server:
        ended = project.record(env=server.env, status=3)
    assert not server.requests
    assert "its certificate can't be verified" in ended.stderr


def test_a_stream_reaches_the_program_as_it_arrives(project):
    seen = threading.Event()

    def events():
        yield b"data: first\n\n"
        yield b"data: seen\n\n" if seen.wait(60) else b"data: held back\n\n"

    project.write("for line in post({}): print(line.decode(), end='')")
    with (
        serving(lambda _: Response(200, (), events())) as server,
        project.start("record", *project.command, env=server.env) as process,
    ):
        assert process.stdout.readline() == "data: first\n"
        seen.set()
        assert process.stdout.read() == "\ndata: seen\n\n"


@pytest.mark.parametrize(
    ("given", "openai", "anthropic"),
    [
        ("", "/v1/chat/completions", "/v1/messages"),
        ("/v1/", "/v1/chat/completions", "/v1/messages"),
        ("/team/v1?tenant=a", "/team/v1/chat/completions?tenant=a", "/team/v1/messages?tenant=a"),
    ],
)
def test_upstream_points_the_variables_at_the_recorder_and_forwards(project, given, openai, anthropic):
    project.write("""
        assert "HTTPS_PROXY" not in os.environ and "AZURE_OPENAI_ENDPOINT" not in os.environ
        ask()
        ask(url=os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", max_tokens=9)
    """)
    with serving() as server:
        project.record("--upstream", server.url + given, env={"OPENAI_API_KEY": KEY})
    assert [request.target for request in server.requests] == [openai, anthropic]
    assert server.requests[0].header("Host") == f"localhost:{server.port}"
    project.replays_exactly(2)


def test_upstream_gives_azure_the_https_endpoint_that_it_insists_on(project):
    project.write("ask(url=os.environ['AZURE_OPENAI_ENDPOINT'] + '/openai/deployments/d/chat/completions')")
    with serving() as server:
        project.record("--upstream", server.url, env={"OPENAI_API_KEY": KEY, "AZURE_OPENAI_API_KEY": KEY})
    assert [request.target for request in server.requests] == ["/openai/deployments/d/chat/completions"]
    project.replays_exactly(1)


def test_no_credential_is_kept_anywhere(project):
    def respond(request):
        headers = (("Set-Cookie", "session=SECRET1; Path=/"), ("Content-Encoding", "gzip"))
        return Response(401, headers, (gzip.compress(f"Incorrect key: {KEY}".encode()),))

    project.write("""
        headers = {"Cookie": "a=SECRET2", "X-Gateway-Token": "SECRET3", "X-Odd": os.environ["ODD_TOKEN"]}
        post({"echo": os.environ["OPENAI_API_KEY"]}, sys.argv[1] + "/v1/responses?key=SECRET4&api-version=1", headers)
    """)
    with serving(respond) as server:
        secrets = ("--api-key", "SECRET5", "--token=SECRET6", "https://me:SECRET7@db.test", KEY)
        project.command += (server.url, *secrets)
        project.record(env=server.env | {"ODD_TOKEN": "SECRET8-and-more"})
    kept = "".join(path.read_text() for path in project.outside.rglob("*") if path.is_file() and path.suffix != ".py")
    assert "Incorrect key" in kept and "api-version=1" in kept
    assert "SECRET" not in kept and KEY not in kept
    project.replays_exactly(1, env={"ODD_TOKEN": "another0token"})


def test_an_upstream_that_is_down_is_named_and_earlier_steps_stay(project):
    project.write(f"ask(); ask(url='http://localhost:{(port := free_port())}/v1/chat/completions')")
    with serving() as server:
        ended = project.record(env=server.env, status=3)
    assert f"localhost:{port} could not be reached: Connection refused." in ended.stderr
    assert [step.exchange.response.status for step in project.last.steps] == [200, 502]
    project.replays_exactly(2)


def test_a_cut_stream_is_kept_as_far_as_it_came_and_is_cut_again_in_replay(project):
    project.write("""
        import http.client
        try:
            post({}).read()
        except http.client.IncompleteRead as error:
            print("cut after", error.partial)
    """)
    with serving(lambda _: Response(200, (), (b"data: 1\n\n",), cut=True)) as server:
        ended = project.record(env=server.env, status=3)
    assert "cut its response short" in ended.stderr
    assert ended.stdout == "cut after b'data: 1\\n\\n'\n"
    project.replays_exactly(1)
    project.replays_exactly(1, "--no-fence")


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_bodies_far_larger_than_any_buffer_pass_whole_and_in_order(project, secure):
    ca, trusting = project.new_ca() if secure else (None, {})
    project.write("""
        body = {"input": [{"n": number, "text": "x" * 999} for number in range(6000)]}
        for route in ("/upload", "/responses"):
            assert json.load(post(body, os.environ["OPENAI_BASE_URL"] + route)) == body
        ask()
    """)
    with serving(lambda request: Response(200, (), (request.body,)), ca=ca) as server:
        assert project.record(env=server.env | trusting).stderr.endswith("exit=0\n")
    exchanges = [step.exchange for step in project.last.steps]
    assert [one.request.body for one in exchanges] == [one.response.chunks[0] for one in exchanges]
    assert [one.request.body for one in exchanges] == bodies_of(server)[1:]


def test_a_killed_recorder_keeps_what_came_before(project):
    project.write("ask('one'); ask('two'); sys.stdin.read()")
    with serving() as server, project.start("record", *project.command, env=server.env) as process:
        assert [process.stdout.readline()[:3] for _ in range(2)] == ["200", "200"]
        os.killpg(process.pid, signal.SIGKILL)
    assert "cut short" in project.run("runs").stdout
    ended = project.run("replay", "last")
    assert "stops short, after 2 whole steps" in ended.stderr
    assert (ended.returncode, ended.stdout.splitlines()[-1][:18]) == (0, "reused=2/2 exact=2")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_and_the_recording_is_whole(project, number):
    project.write("ask(); sys.stdin.read()")
    with serving() as server, project.start("record", *project.command, env=server.env) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert (project.last.ending.steps, project.last.ending.exit) == (1, 128 + number)
    with project.start("replay", "last", env={}) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 128 + number


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_when_the_file_can_not_grow_the_program_finishes_and_whole_steps_stay(project):
    project.write("for _ in range(3): ask('x' * 600_000)")
    with serving() as server:
        ended = project.run("record", *project.command, env=server.env, prefix=("prlimit", "--fsize=1000000"))
    assert (ended.returncode, len(server.requests)) == (3, 3)
    assert "File too large. It keeps the 1 step before that." in ended.stderr
    assert len(project.last.steps) == 1 and project.files[0].read_text().endswith("\n}\n")


def test_a_full_disk_is_found_before_the_program_runs(project, network):
    if not network[1]:
        pytest.skip("needs a mount namespace")
    project.write("print('ran')")
    fill = 'mkdir full && mount -t tmpfs -o size=4k tmpfs full && head -c 4096 /dev/zero > full/x && exec "$@"'
    ended = project.run(
        "record", "--out", "full/run", *project.command, prefix=("unshare", "-m", "sh", "-c", fill, "-")
    )
    assert (ended.returncode, ended.stdout) == (2, "")
    assert "No space left on device. Nothing was run." in ended.stderr


def test_out_loses_neither_another_file_nor_the_run_that_it_held(project):
    project.recorded("ask('one')", "--out", "pins/run.json")
    first = (project.path / "pins/run.json").read_bytes()
    project.write("pass")
    project.record("--out", "pins/run.json", env={}, status=3)
    assert (project.path / "pins/run.json").read_bytes() == first
    assert "is now .baseprobe/runs/" in project.recorded("ask('two')", "--out", "pins/run.json").stderr
    assert [path.read_bytes() == first for path in project.files] == [True, False]
    project.replays_exactly(1)
    for taken in ("app.py", "pins"):
        assert "is not a recording" in project.record("--out", taken, env={}, status=2).stderr


def test_a_failing_program_is_recorded_with_its_status_and_input(project):
    project.write("ask(input()); sys.exit(7)")
    with serving() as server:
        ended = project.run("record", *project.command, env=server.env, stdin=None, input="typed\n")
    assert (ended.returncode, ended.stderr.split()[-1]) == (0, "exit=7")
    assert bodies(server)[0]["messages"][0]["content"] == "typed"
    ended = project.run("replay", "last", stdin=None, input="typed\n")
    assert (ended.returncode, ended.stdout.split()[-1]) == (0, "exit=7")


def test_other_traffic_passes_and_is_listed_but_a_providers_lookups_are_kept(project):
    with socket.create_server(("127.0.0.1", 0)) as database, serving() as server:
        threading.Thread(target=lambda: database.accept()[0].sendall(b"server speaks first"), daemon=True).start()
        port = database.getsockname()[1]
        project.write(f"""
            import socket
            print(socket.create_connection(("localhost", {port})).recv(99))
            post({{"event": 1}}, "{server.url}/telemetry")
            urllib.request.urlopen("{server.url}/v1/models").read()
        """)
        ended = project.record(env=server.env)
    assert ended.stdout == "b'server speaks first'\n"
    assert f"Tunnelled unread: localhost:{port}." in ended.stderr
    assert f"being no model call: localhost:{server.port}." in ended.stderr
    assert bodies_of(server)[0] == b'{"event": 1}'
    assert [step.exchange.request.target for step in project.last.steps] == ["/v1/models"]


def bodies_of(server):
    return [request.body for request in server.requests]


def test_calls_to_the_programs_own_server_are_not_kept_and_its_start_can_be_waited_for(project):
    port = free_port()
    project.recorded(f"""
        import http.server, socket, threading
        assert socket.socket().connect_ex(("127.0.0.1", {port}))
        class Relay(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = post(json.loads(self.rfile.read(int(self.headers["Content-Length"])))).read()
                self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body)
        threading.Thread(target=http.server.HTTPServer(("127.0.0.1", {port}), Relay).serve_forever, daemon=True).start()
        ask(url="http://127.0.0.1:{port}/v1/chat/completions")
    """)
    project.replays_exactly(1)


BODY = json.dumps({"model": "small", "messages": [{"role": "user", "content": "Hello"}]})
AIOHTTP = """
import aiohttp, asyncio, uvloop
async def main():
    async with aiohttp.ClientSession() as session, session.post(sys.argv[1], data=sys.argv[2]) as reply:
        print(await reply.text())
"""
CLIENTS = {
    "aiohttp": (sys.executable, "-c", f"import sys{AIOHTTP}asyncio.run(main())"),
    "uvloop": (sys.executable, "-c", f"import sys{AIOHTTP}uvloop.run(main())"),
    "node": (
        "node",
        "-e",
        "fetch(process.argv[1], {method: 'POST', body: process.argv[2]}).then(r => r.text()).then(console.log)",
    ),
    "curl": ("sh", "-c", 'curl -sS "$0" -H "Transfer-Encoding: chunked" -H "Expect: 100-continue" -d "$1"'),
}


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("client", CLIENTS)
def test_clients_of_every_kind_are_captured(project, client, secure):
    if client in ("node", "curl") and not shutil.which(client):
        pytest.skip(f"needs {client}")
    ca, trusting = project.new_ca() if secure else (None, {})
    with serving(answer, ca=ca) as server:
        project.command = ("--", *CLIENTS[client], f"{server.url}/v1/chat/completions", BODY)
        ended = project.record(*(("--gateway", server.url) if secure else ()), env=trusting)
    assert "canned answer" in ended.stdout and bodies_of(server) == [BODY.encode()]
    project.replays_exactly(1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "There is no command to record"),
        (("--", "no-such-program"), "was not found"),
        (("--upstream", "localhost:4000", "--", "true"), "--upstream takes an http"),
        (("--upstream", "http://me:hunter2@localhost", "--", "true"), "with no user name"),
        (("--gateway", "https://localhost:port", "--", "true"), "--gateway takes an http"),
        (("--out", "/dev/null/run", "--", "true"), "Can't write /dev/null/run"),
    ],
)
def test_wrong_usage_gets_one_line(project, arguments, cause):
    ended = project.run("record", *arguments)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
    assert cause in ended.stderr and "hunter2" not in ended.stderr


def test_large_steps_that_are_written_in_the_background_keep_their_place(project):
    sizes = [600_000, 900_000, 10, 700_000, 800_000]
    project.recorded(f"for size in {sizes}: ask('x' * size)")
    bodies_kept = [json.loads(step.exchange.request.body) for step in project.last.steps]
    assert [len(body["messages"][0]["content"]) for body in bodies_kept] == sizes
    project.replays_exactly(len(sizes))
