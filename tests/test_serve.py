"""`baseprobe serve` as a process, and through it the server code that the decoy and the replayer share."""

import asyncio
import gzip
import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from aiohttp import web
from baseprobe.origin import serving
from baseprobe.origin.messages import Response

SERVE = [sys.executable, "-m", "baseprobe.harness", "serve", "--port"]
CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}


@contextmanager
def running():
    with subprocess.Popen([*SERVE, "0"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline()
            assert url.startswith("http://127.0.0.1:")
            process.port = int(url.rpartition(":")[2])
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server():
    with running() as process:
        yield process


def wire(target, body=b"", *headers, method="POST"):
    lines = [f"{method} {target} HTTP/1.1", "Host: h", "Connection: close", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def exchange(port, data):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()


def logged(server, data):
    exchange(server.port, data)
    return server.stdout.readline().rstrip("\n")


def test_known_and_unknown_paths_are_each_logged_with_their_status(server):
    assert logged(server, wire("/v1/chat/completions", json.dumps(CHAT).encode())) == "200 POST /v1/chat/completions"
    assert logged(server, wire("//nowhere", method="GET")) == "404 GET //nowhere"


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("/x?key=hunter2hunter2", "/x?key=REDACTED"),
        ("/x?api-version=2024-10-21&code=abc", "/x?api-version=2024-10-21&code=REDACTED"),
        ("/x?abc", "/x?REDACTED"),
        ("/x?YWJjZA==", "/x?REDACTED"),
        ("/sk-abc123/x", "/REDACTED/x"),
        ("/hunter2hunter2/x", "/REDACTED/x"),
        ("http://me:secret@example.test/x", "/x"),
        ("/v1?t=abc/chat/completions", "/v1?t=REDACTED (the route is inside the query)"),
    ],
)
def test_the_log_shows_no_key(server, target, shown):
    assert logged(server, wire(target, b"", "Authorization: Bearer hunter2hunter2"))[4:] == f"POST {shown}"


@pytest.mark.parametrize("target", ["/\x1b[2J", "/\u202e", "/\x9b", "/%0Aforged"])
def test_a_path_cannot_control_the_terminal(server, target):
    line = logged(server, wire(target))
    assert line.startswith("40") and line.isprintable()


def test_a_stream_is_chunked_and_holds_no_clock_time(server):
    request = wire("/v1/chat/completions", json.dumps(CHAT | {"stream": True}).encode())
    first, second = exchange(server.port, request), exchange(server.port, request)
    server.stdout.readline(), server.stdout.readline()
    assert first == second
    for expected in (b"Transfer-Encoding: chunked", b"Date: Wed, 01 Jan 2025", b"Server: baseprobe\r", b"[DONE]"):
        assert expected in first


def test_a_gzipped_body_is_answered(server):
    body = gzip.compress(json.dumps(CHAT).encode())
    assert logged(server, wire("/v1/chat/completions", body, "Content-Encoding: gzip")).startswith("200")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(wire("/big").replace(b"Length: 0", b"Length: %d" % (serving.MAX_BODY_BYTES + 1)))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert server.stdout.readline() == "413 POST /big\n"


def test_a_client_that_waits_for_leave_to_send_gets_it(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(wire("/wait", b"{}", "Expect: 100-continue")[:-2])
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"{}")
        assert connection.recv(100).startswith(b"HTTP/1.1 404")
    assert server.stdout.readline() == "404 POST /wait\n"


@pytest.mark.parametrize(("port", "cause"), [(None, "already in use"), (70000, "no port 70000")])
def test_a_busy_or_impossible_port_is_one_clear_line(server, port, cause):
    done = subprocess.run([*SERVE, str(port or server.port)], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr and "--port" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly_whatever_clients_did(number):
    with running() as process, socket.create_connection(("127.0.0.1", process.port)) as stalled:
        stalled.sendall(wire("/stalled", b"{}")[:-1])
        with socket.create_connection(("127.0.0.1", process.port)) as cut:
            cut.sendall(wire("/cut", b"{}")[:-1])
        assert "hung up" in process.stdout.readline()
        assert "http://" in logged(process, b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n")
        assert "Not readable" in logged(process, wire("/x", b"", "Bad Header: sk-secret"))
        process.send_signal(number)
        assert (process.wait(30), process.stderr.read()) == (0, "")


def test_it_keeps_answering_after_its_log_is_closed():
    with running() as process:
        process.stdout.close()
        assert exchange(process.port, wire("/v1/models", method="GET")).startswith(b"HTTP/1.1 200")
        process.terminate()
        assert (process.wait(30), process.stderr.read()) == (0, "")


def served(data, response):
    """What `receive` makes of these bytes (or the BodyTooLarge that it raises), and what `send` writes back."""
    seen = []

    async def handle(raw):
        try:
            seen.append(await serving.receive(raw, scheme="https", host="example.test", port=443))
        except serving.BodyTooLarge as error:
            seen.append(error)
        return await serving.send(raw, response)

    async def run():
        runner = web.ServerRunner(web.Server(handle, auto_decompress=False))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        seen.append(await asyncio.to_thread(exchange, runner.addresses[0][1], data))
        await runner.cleanup()

    asyncio.run(run())
    return seen


def received(data):
    return served(data, Response(204))[0]


def test_a_cut_response_breaks_the_connection_without_ending_the_body(caplog):
    assert served(wire("/x"), Response(200, (), (b"a", b"b")))[1].endswith(b"1\r\nb\r\n0\r\n\r\n")
    assert served(wire("/x"), Response(200, (), (b"a",), cut=True))[1].endswith(b"\r\n\r\n1\r\na\r\n")
    assert served(wire("/x"), Response(200, cut=True))[1].startswith(b"HTTP/1.1 200")
    assert served(wire("/x"), Response(0, cut=True))[1] == b""
    assert not caplog.records


def test_a_request_is_received_as_it_was_sent():
    body = gzip.compress(b"{}")
    request = received(wire("/a//%2f?b=%20", body, "x-Twice: 2", "content-ENCODING: gzip", "X-twice: 1"))
    assert (request.target, request.body) == ("/a//%2f?b=%20", body)
    assert request.headers[-3:] == (("x-Twice", "2"), ("content-ENCODING", "gzip"), ("X-twice", "1"))


@pytest.mark.parametrize(
    ("sent", "target"),
    [("http://h:1//a?u=http://b/c", "//a?u=http://b/c"), ("http://h", "/"), ("http://h?a", "/?a"), ("//h/a", "//h/a")],
)
def test_a_proxys_target_becomes_a_path_and_query(sent, target):
    assert received(wire(sent)).target == target


def test_a_chunked_body_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(serving, "MAX_BODY_BYTES", 4)
    head = wire("/x").replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
    assert received(head + b"4\r\nabcd\r\n0\r\n\r\n").body == b"abcd"
    assert isinstance(received(head + b"5\r\nabcde\r\n0\r\n\r\n"), serving.BodyTooLarge)
