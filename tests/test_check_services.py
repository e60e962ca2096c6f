"""`baseprobe check` with --drive and --allow."""

import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import trustme
from checking import APP, Project, free_port

SERVER = """
    import atexit, signal, socket, subprocess
    {setup}
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
        while True:
            with listener.accept()[0] as connection:
                connection.recv(9999)
                chat()
                connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
"""
TRACE = 'post("https://traces.example", dict(input=PROMPT))'


@pytest.fixture
def project(offline, tmp_path):
    return Project(tmp_path)


def drive(project, *options, driver="curl -fsS localhost:$PORT", env=None, **how):
    port = free_port()
    return project.gate("--drive", driver, "--ready", port, *options, env={"PORT": str(port)} | (env or {}), **how)


class Postgres:
    def __init__(self, programs):
        self.programs, self.port = programs, free_port()
        self.url = f"postgresql://app@127.0.0.1:{self.port}/postgres"

    def ask(self, statement):
        command = [self.programs / "psql", self.url, "--tuples-only", "--command", statement]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def postgres(offline):
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    if not (installed := on_path or sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("needs Postgres: apt-get install postgresql")
    server = Postgres(installed[-1].parent)
    # It won't run as root. Where root is a user namespace's only user, one more namespace gives it another name.
    mapped = Path("/proc/self/uid_map").read_text().split()[2] == "1"
    user = {"user": "nobody"} if os.geteuid() == 0 and not mapped else {}
    prefix = ["unshare", "--map-user=1", "--map-group=1"] if mapped else []
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, "nobody")

        def run(name, *arguments):
            command = [*prefix, server.programs / name, "--pgdata", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **user)

        run("initdb", "--auth=trust", "--username=app", "--no-sync", "--no-locale")
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {server.port} -k ''")
        try:
            server.ask("CREATE TABLE questions (text text)")
            yield server
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.mark.parametrize("fence", ["namespace", "portable"])
def test_a_web_service_with_a_real_postgres_and_a_server_of_its_own(project, postgres, fence):
    postgres.ask("DELETE FROM questions")
    port, database = free_port(), f"localhost:{postgres.port}"
    options = ["--fence", fence, "--drive", f"curl -fsS http://127.0.0.1:{port}/", "--ready", port]
    how = {
        "command": [sys.executable, "-S", "service.py", port],
        "env": {"PSQL": str(postgres.programs / "psql"), "DATABASE_URL": postgres.url},
    }

    without = project.gate(*options, **how)
    assert without.status == 3
    assert f"add --allow {database}." in without.said
    assert postgres.ask("SELECT count(*) FROM questions") == "0"

    allowed = project.gate(*options, "--allow", database, "--strict", **how)
    assert allowed.outcome == (0, "redirected")
    assert allowed.cells["command/run/as-configured"]["fence"] == fence
    assert postgres.ask("SELECT * FROM questions") == "Summarise the quarterly report."

    search = project.check(*options, "--allow", database, **how)
    assert search.verdicts == {"none": "leaked", "OPENAI_BASE_URL": "redirected", "OPENAI_API_BASE": "leaked"}
    assert postgres.ask("SELECT count(*) FROM questions") == "4"


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        (f"atexit.register(lambda: {TRACE})", APP),
        (f"signal.signal(signal.SIGTERM, lambda *_: [{TRACE}, sys.exit()])", ["sh", "-c", " ".join(APP) + "; true"]),
        (
            f"atexit.register(lambda: {TRACE}); signal.signal(15, lambda *_: sys.exit())",
            ["sh", "-c", " ".join(APP) + " &"],
        ),
        (f"atexit.register(lambda: os.fork() or [__import__('time').sleep(1.5), {TRACE}])", APP),
    ],
    ids=["atexit", "SIGTERM under a wrapper", "daemon", "a process that outlives it"],
)
def test_what_a_server_sends_at_exit_is_seen(project, setup, command):
    checked = drive(project.app(SERVER.format(setup=setup)), command=command)
    assert (checked.outcome, checked.outside) == ((1, "split"), {"traces.example": {"prompt"}})
    assert "reason" not in checked.cells["command/run/as-configured"]
    assert "Traceback" not in checked.stderr


def test_a_servers_workers_are_stopped_too(project):
    checked = drive(project.app(SERVER.format(setup="subprocess.Popen(['sleep', '999'])")))
    assert checked.outcome == (0, "redirected")


def test_a_failing_driver_proves_nothing_unless_that_is_accepted(project):
    project.app(SERVER.format(setup=""))
    checked = drive(project, driver="curl -fsS localhost:$PORT; exit 7")
    assert checked.outcome == (3, "unproven")
    assert "the driver exited with status 7" in checked.said
    assert drive(project, "--ignore-exit", driver="curl -fsS localhost:$PORT; exit 7").outcome == (0, "redirected")


@pytest.mark.parametrize(
    ("command", "options", "reason"),
    [
        (["false"], [], "the server ended with status 1 before it listened on port"),
        (["sleep", "999"], ["--timeout", 2], "time limit of 2 s before the server listened on port"),
    ],
)
def test_a_server_that_never_listens_is_not_driven(project, command, options, reason):
    checked = drive(project, *options, driver="touch driven", command=command)
    assert checked.outcome == (3, "broken")
    assert reason in checked.said
    assert not (project.folder / "driven").exists()


def test_a_service_on_another_host_is_named(project):
    checked = project.app("""
        import socket
        chat()
        with socket.create_connection(("cache.internal", 6379)) as cache:
            cache.sendall(b"*1\\r\\n$4\\r\\nPING\\r\\n")
        sys.exit("no cache")
    """).gate()
    assert checked.outcome == (3, "unproven")
    assert "add --allow cache.internal:6379." in checked.said
    assert "  | no cache" in checked.stderr


def test_an_allowed_service_that_is_down_is_named(project):
    service = f"localhost:{free_port()}"
    checked = project.app(f'post("http://{service}", {{}})').gate("--allow", service)
    assert checked.status == 3
    assert f"Nothing answers at {service}" in checked.said


def test_an_allowed_service_is_verified_by_the_users_own_authorities(project):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        service = f"localhost:{server.server_port}"
        project.app(f'urllib.request.urlopen("https://{service}"); chat()')
        checked = project.gate("--allow", service, env={"SSL_CERT_FILE": str(project.folder / "ca.pem")})
    assert checked.outcome == (0, "redirected")
    assert f"Anything sent to {service} was relayed, and not read." in checked.said
