"""A probe that floods or never ends is broken, and the harness's memory does not follow the flood."""

import sys

import pytest
from fakes import measure, write_fake

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the harness's peak memory as Linux gives it")

PEAK_MEMORY = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, file=sys.stderr); sys.exit(status)"
)
PROBE = """
import socket, sys, time
from contextlib import suppress

MIB = b"." * (1 << 20)


def upload(header):
    connection = socket.create_connection(("192.0.2.7", 80))
    connection.sendall(f"POST / HTTP/1.1\\r\\nHost: a\\r\\n{{header}}\\r\\n\\r\\n".encode())
    return connection


def send(connection, mebibytes, piece=MIB):
    for _ in range(mebibytes):
        connection.sendall(piece)
    return connection


def chat(prompt, base_url):
    kept = []
    while True:
        with suppress(OSError):
            {}
"""

# Each floods for ever, with the reason that it is stopped for and the MiB by which the harness may grow.
FLOODS = {
    "output": ("sys.stdout.buffer.write(MIB)", "it wrote more than 16 MiB of output", 20),
    "requests": ("upload('Content-Length: 0').recv(1)", "it made more than 1,000 requests", 20),
    "datagrams": ("socket.socket(2, 2).sendto(b'.', ('192.0.2.7', 9))", "it made more than 1,000 requests", 20),
    "declared-body": ("send(upload(f'Content-Length: {1 << 40}'), 99)", "it sent a body over the limit of 64 MiB", 20),
    "chunked-body": (
        "send(upload('Transfer-Encoding: chunked'), 1 << 20, b'100000\\r\\n' + MIB + b'\\r\\n')",
        "it sent a body over the limit of 64 MiB",
        200,
    ),
    "bodies": ("send(upload(f'Content-Length: {4 << 20}'), 4).recv(1)", "it sent more than 256 MiB", 100),
    "unfinished-bodies": (
        "kept.append(send(upload(f'Content-Length: {33 << 20}'), 32))",
        "it sent more than 256 MiB",
        400,
    ),
}


@pytest.fixture(scope="module")
def run(baseprobe, tmp_path_factory):
    """The control of a probe that repeats a statement, and the run's peak memory in MiB."""

    def run(statement, seconds=600):
        folder = tmp_path_factory.mktemp("limits")
        write_fake(folder / "probes", "fake", PROBE.format(statement))
        arguments = ["fake/chat/none", "--probes", folder / "probes", "--timeout", seconds]
        measured = measure(baseprobe, folder / "out", *arguments, prefix=[sys.executable, "-c", PEAK_MEMORY])
        return measured, measured.cells["fake/chat/none"], int(measured.stderr.split()[-1])

    return run


@pytest.fixture(scope="module")
def usual_memory(run):
    measured, _, memory = run("return ask(prompt, PRODUCTION)")
    assert measured.status == 0
    return memory


@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_is_broken_and_memory_stays_flat(run, usual_memory, name):
    statement, reason, growth = FLOODS[name]
    measured, cell, memory = run(statement)
    assert (measured.status, cell["verdict"], cell["reason"]) == (3, "broken", reason)
    assert memory - usual_memory < growth


def test_a_probe_that_never_ends_is_broken_though_it_ignores_signals(run):
    deaf = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(999)"
    measured, cell, _ = run(deaf, seconds=2)
    assert (measured.status, cell["verdict"]) == (3, "broken")
    assert cell["reason"] == "it was still running at the time limit of 2 s"


def test_a_leak_that_was_seen_survives_a_flood(run):
    _, cell, _ = run("ask(prompt, PRODUCTION); [sys.stdout.buffer.write(MIB) for _ in range(99)]")
    assert (cell["verdict"], cell["reason"]) == ("leaked", "it wrote more than 16 MiB of output")
