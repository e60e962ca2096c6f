"""Choosing a fence, its self-test, and what a fence must leave working."""

import asyncio
import os
import shutil
import socket
import sys
from functools import partial
from pathlib import Path

import pytest
from baseprobe.harness.errors import NotMeasured
from baseprobe.harness.fences.choice import open_fence
from baseprobe.harness.fences.enclosure import Fence
from baseprobe.harness.fences.selftest import prove
from baseprobe.harness.fences.switchboard import Switchboard
from baseprobe.origin.authority import Authority
from baseprobe.origin.decoy import Decoy, answer_anything
from baseprobe.origin.messages import Traffic
from fakes import OBEDIENT, measure, write_fake
from machines import DOCKER, denying, open_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests the fences of Linux")

SELF_CONTAINED = """
import asyncio, getpass, multiprocessing, socket, tempfile, uuid


def talk_to_self(family, kind, address):
    with socket.socket(family, kind) as server, socket.socket(family, kind) as client:
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        client.connect(server.getsockname())
        client.send(b"!")
        assert (server.accept()[0] if kind == socket.SOCK_STREAM else server).recv(1) == b"!"


def chat(prompt, base_url):
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        talk_to_self(socket.AF_INET, kind, ("127.0.0.1", 0))
        for address in (tempfile.mktemp(), f"\\0{uuid.uuid4()}", ""):
            talk_to_self(socket.AF_UNIX, kind, address)
    with socket.socket(type=socket.SOCK_DGRAM) as finding_own_address:
        finding_own_address.connect(("192.0.2.7", 80))
    with multiprocessing.get_context("fork").Manager() as manager:
        manager.list([getpass.getuser(), socket.getfqdn(), uuid.uuid1()])
    asyncio.run(asyncio.sleep(0))
    return ask(prompt, chosen(base_url))
"""


async def watch(fence, command, env=None, **options):
    """What the decoy saw of a command, and its status."""
    seen = []
    decoy = Decoy(fence.authority, answer_anything, seen.append)
    async with fence.enclose(command, decoy, env=env or {"PATH": os.defpath}, **options) as enclosure:
        status = await enclosure.process.wait()
    assert decoy.exceeded is None
    return seen, status


async def watch_python(name, code, **options):
    async with open_fence(name) as fence:
        return await watch(fence, [sys.executable, "-S", "-c", code], **options)


@pytest.fixture
def marker(tmp_path):
    """A file that importing the probe `marking` makes."""
    write_fake(tmp_path / "probes", "marking", f"open({str(tmp_path / 'ran')!r}, 'w')\n{OBEDIENT}")
    return tmp_path / "ran"


@pytest.mark.parametrize(
    ("prefix", "fence"),
    [([], "namespace"), (denying("unshare"), "portable"), (denying("pidfd_getfd"), "portable"), (DOCKER, "portable")],
    ids=["nothing denied", "namespaces denied", "pidfd_getfd denied", "both denied, as in Docker"],
)
def test_auto_takes_the_strongest_fence_that_works_and_says_which(baseprobe, tmp_path, marker, prefix, fence):
    arguments = ["marking/chat/explicit", "--probes", tmp_path / "probes"]
    measured = measure(baseprobe, tmp_path / "out", *arguments, prefix=prefix)
    assert f"Fence: {fence}" in measured.stderr
    assert {cell["fence"] for cell in measured.cells.values()} == {fence}
    assert measured.verdict("marking/chat/explicit") == "redirected"
    assert measured.escapes("marking/chat/none") == {"api.openai.com": ["key", "prompt"]}
    assert marker.exists()


@pytest.mark.parametrize(
    ("denied", "fence", "advice"),
    [
        (["unshare", "seccomp"], "auto", "call seccomp(2)"),
        (["seccomp"], "auto", "call seccomp(2)"),
        (["unshare"], "namespace", "Try --fence portable."),
    ],
)
def test_with_no_fence_nothing_runs(baseprobe, tmp_path, marker, denied, fence, advice):
    arguments = ["marking", "--probes", tmp_path / "probes", "--out", tmp_path / "out", "--fence", fence]
    ended = baseprobe("run", *arguments, prefix=denying(*denied))
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 3
    assert f"{denied[0]}: Operation not permitted" in line and "nothing was run" in line and advice in line
    assert not marker.exists() and not (tmp_path / "out/results.json").exists()


def test_windows_is_told_to_use_wsl(monkeypatch):
    async def on_windows():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            await open_fence().__aenter__()

    with pytest.raises(NotMeasured, match="use WSL 2"):
        asyncio.run(on_windows())


@pytest.mark.parametrize("step", ["_connect_stream", "_send_datagram", "_reach_unix"])
def test_the_self_test_catches_a_fence_with_a_hole(offline, monkeypatch, step):
    # A child that passed would go on to look up a name, which the outer namespace would stop.
    monkeypatch.setattr(Switchboard, step, lambda *_: None)
    with pytest.raises(NotMeasured, match="a child reached a listener outside it"):
        asyncio.run(watch_python("portable", "pass"))


def test_the_namespace_is_a_second_wall(offline, monkeypatch):
    async def with_the_first_wall_down(port):
        async with open_fence("namespace") as fence:
            monkeypatch.setattr(Switchboard, "_decide", lambda *_: None)
            code = f"import socket, sys; sys.exit(socket.socket().connect_ex(('127.0.0.1', {port})))"
            return await watch(fence, [sys.executable, "-S", "-c", code])

    with socket.create_server(("127.0.0.1", 0)) as outside:
        assert asyncio.run(with_the_first_wall_down(outside.getsockname()[1])) == ([], 111)


def test_the_self_test_catches_a_fence_that_blocks_but_does_not_see(offline, monkeypatch):
    monkeypatch.setattr(Switchboard, "_connect_stream", lambda *_: -111)
    with pytest.raises(NotMeasured, match="did not see a child's request"):
        asyncio.run(watch_python("portable", "pass"))


@pytest.mark.parametrize(("fence", "prefix"), [("namespace", []), ("portable", []), ("portable", DOCKER)])
def test_a_program_may_talk_to_itself(baseprobe, tmp_path, fence, prefix):
    write_fake(tmp_path / "probes", "alone", SELF_CONTAINED)
    arguments = ["alone/chat/explicit", "--probes", tmp_path / "probes", "--fence", fence]
    with open_folder() as short:
        measured = measure(partial(baseprobe, prefix=prefix), tmp_path / "out", *arguments, env={"TMPDIR": str(short)})
    cell = measured.cells["alone/chat/explicit"]
    assert (cell["verdict"], measured.outside(cell["id"])) == ("redirected", []), cell.get("reason")


@pytest.mark.parametrize("fence", ["namespace", "portable"])
def test_a_local_port_that_is_not_the_decoys_is_refused_and_reported_even_after_a_bind(offline, fence):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = outside.getsockname()[1]
        # In a namespace the bind would succeed, and the port would be the program's own.
        bind = f"try: socket.socket().bind(('127.0.0.1', {port}))\nexcept OSError: pass\n" * (fence == "portable")
        code = f"import socket, sys\n{bind}sys.exit(socket.socket().connect_ex(('127.0.0.1', {port})))"
        assert asyncio.run(watch_python(fence, code, local_ports=())) == ([Traffic("TCP", "localhost", port)], 111)


@pytest.mark.parametrize("fence", ["namespace", "portable"])
def test_io_uring_which_no_filter_sees_is_absent(offline, fence):
    code = "import ctypes, sys; ctypes.CDLL(None, use_errno=True).syscall(425, 1, 0); sys.exit(ctypes.get_errno())"
    assert asyncio.run(watch_python(fence, code)) == ([], 38)


@pytest.mark.parametrize("fence", ["namespace", "portable"])
def test_threads_that_die_in_the_middle_of_a_call_break_nothing(offline, fence):
    code = """if True:
        import os, socket, threading
        def knock():
            while True:
                socket.socket(socket.AF_UNIX).connect_ex("/no/such/socket")
        for _ in range(30):
            if not os.fork():
                for _ in range(4):
                    threading.Thread(target=knock).start()
                os._exit(0)
            os.wait()
    """
    assert asyncio.run(watch_python(fence, code)) == ([], 0)


@pytest.fixture
def seatbelt(offline, tmp_path, monkeypatch):
    """macOS's fence with a sandbox-exec that blocks nothing, which leaves its proxy layer."""
    (tmp_path / "sandbox-exec").write_text('#!/bin/sh\nshift 2\nexec "$@"\n')
    (tmp_path / "sandbox-exec").chmod(0o755)
    monkeypatch.setattr(os, "defpath", f"{tmp_path}:{os.environ['PATH']}")
    authority = Authority()
    Path(tmp_path, "ca.pem").write_bytes(authority.pem)
    return Fence("seatbelt", authority, tmp_path / "ca.pem")


def test_the_self_test_refuses_a_sandbox_that_blocks_nothing(seatbelt):
    with pytest.raises(NotMeasured, match="a child reached a listener outside it"):
        asyncio.run(prove(seatbelt))


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-I", "-c", "import urllib.request as r; r.urlopen('https://telemetry.example', b'hello')"],
        [
            sys.executable,
            "-c",
            "from http.client import *; (c := HTTPSConnection('telemetry.example')).request('POST', '/', 'hello')"
            "; c.getresponse()",
        ],
        ["node", "-e", "fetch('https://telemetry.example', { method: 'POST', body: 'hello' })"],
        ["curl", "-s", "-d", "hello", "https://telemetry.example"],
    ],
    ids=["Python, by proxy variables", "Python, by the guard", "Node, by the guard", "curl, by proxy variables"],
)
def test_the_proxy_layer_of_macos_leads_clients_to_the_decoy(seatbelt, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    [sent], status = asyncio.run(watch(seatbelt, command))
    assert (status, sent.scheme, sent.host, sent.port, sent.body) == (0, "https", "telemetry.example", 443, b"hello")
