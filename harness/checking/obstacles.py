"""What kept a run from passing, and the next step."""

import os
import shlex
import socket
from collections.abc import Iterator
from pathlib import Path

from ...origin.decoy import Endpoint
from ...origin.providers import is_provider_host
from ...reports.results import Request
from ...reports.text import listed
from .addresses import host_and_port, is_container_daemon
from .program import Program
from .runs import Run

_CONTAINER_CLIENTS = ("docker", "docker-compose", "nerdctl")


def obstacles(run: Run, program: Program) -> Iterator[str]:
    outside = [request for request in run.cell.requests if request.to == "outside"]
    daemons = [request for request in outside if is_container_daemon((request.host, request.port), os.environ)]
    if daemons or Path(program.command[0]).name in _CONTAINER_CLIENTS:
        yield (
            "A container that a daemon starts would be outside the fence, so the daemon is blocked. "
            "Run `baseprobe check` inside the container."
        )
        return
    stumbled = run.ending.how != "finished" or not run.called
    if run.seen.installing and stumbled:
        yield "It asked a package index, and nothing can be installed inside the fence: install first, then check."
    indexes = {request.host for request in run.seen.installing}
    yield from _services([r for r in outside if r.host not in indexes and r.port != program.ready], stumbled)
    if stumbled and (down := _unreachable(program)):
        yield f"Nothing answers at {listed(map(host_and_port, down))}, which --allow names. Start it first."
    if run.timed_out:
        server = "" if program.drive else " If it is a server, add --drive COMMAND --ready PORT."
        yield f"If it needs longer, raise --timeout.{server}"
    elif run.ending.how == "failed" and run.called:
        yield "Models give canned answers here. If it fails only for that, as tests of answers do, add --ignore-exit."


def _services(outside: list[Request], stumbled: bool) -> Iterator[str]:
    others = [r for r in outside if not (r.model_call or is_provider_host(r.host) or "{" in r.host)]
    connections = [request for request in others if request.method not in ("DNS", "UDP", "UNIX", "RAW")]
    if wanted := [request for request in connections if request.unreadable or stumbled]:
        yield f"The fence kept it from {_places(wanted)}. If it needs the real service, add {_allow(wanted)}."
    if told := [request for request in connections if "prompt" in request.carries and request not in wanted]:
        yield f"A service of your own that may hold prompts, such as a vector store, can be relayed: {_allow(told)}."
    if distrustful := [request for request in outside if request.method == "TLS"]:
        yield (
            f"TLS to {_places(distrustful)} could not be read. "
            "A client with its own list of certificate authorities must also trust the file in $SSL_CERT_FILE."
        )
    if sockets := sorted({request.host for request in others if request.method == "UNIX"}):
        yield f"The Unix socket {listed(sockets, limit=3)} is blocked. Use TCP instead, with --allow HOST:PORT."


def _endpoints(requests: list[Request]) -> list[str]:
    return sorted({host_and_port((request.host, request.port)) for request in requests})


def _places(requests: list[Request]) -> str:
    return listed(_endpoints(requests), limit=5)


def _allow(requests: list[Request]) -> str:
    return " ".join(f"--allow {shlex.quote(endpoint)}" for endpoint in _endpoints(requests)[:6])


def _unreachable(program: Program) -> list[Endpoint]:
    down: list[Endpoint] = []
    for endpoint in sorted(program.allowed):
        try:
            socket.create_connection(endpoint, timeout=2).close()
        except (OSError, UnicodeError):
            down.append(endpoint)
    return down
