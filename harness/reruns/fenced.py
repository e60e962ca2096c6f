"""Runs a program inside a fence whose decoy answers from a recording."""

import asyncio
import re
import socket
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace

from ...origin.decoy import Decoy, Endpoint
from ...origin.messages import Request, Response, Traffic
from ...origin.providers import LOCAL_MODEL_PORTS
from ...origin.recorder import is_recorded
from ...origin.replayer import refusal
from ...origin.upstreams import Destination
from ..errors import NotMeasured
from ..fences.choice import FenceName, open_fence
from .answers import Answers
from .interception import Route, new_recorder
from .program import Ended, Program, Watcher, with_live_output
from .trust import bundle
from .variables import Variables

_PROXY_VARIABLE = re.compile(r"(https?|all)_proxy", re.IGNORECASE)
_MAX_BLOCKED = 1000


def run_fenced(
    program: Program,
    variables: Variables,
    answers: Answers,
    route: Route,
    *,
    fence_name: FenceName,
    allowed: Collection[Endpoint],
    closed_ports: bool,
) -> tuple[Ended, set[str]]:
    """How it ended, and what else it tried to reach. With `closed_ports`, only a model's local ports answer."""
    blocked: set[str] = set()

    def respond(request: Request) -> Response:
        if is_recorded(request.method, request.target):
            return answers.answer(request)
        to = Destination(request.scheme, request.host, request.port)
        return refusal(403, "replay_blocked", f"this is not in the recording. `--allow {to}` lets it out")

    def observe(sent: Request | Traffic) -> None:
        if isinstance(sent, Request) and is_recorded(sent.method, sent.target):
            if sent.header("Upgrade"):  # The decoy takes a WebSocket without asking for a response.
                answers.refuse(sent)
        elif len(blocked) < _MAX_BLOCKED:
            is_lookup = isinstance(sent, Traffic) and sent.protocol == "DNS"
            blocked.add(sent.host if is_lookup or not sent.port else str(Destination("", sent.host, sent.port)))

    async def run() -> Ended:
        known = [*route.gateways, *variables.gateways()]
        ports = {*LOCAL_MODEL_PORTS, *(to.port for to in known if to.is_local)} if closed_ports else None
        environ = {name: value for name, value in variables.environ.items() if not _PROXY_VARIABLE.fullmatch(name)}
        async with open_fence(fence_name) as fence, Watcher.opened() as watcher:
            decoy = Decoy(fence.authority, respond, observe, allowed)
            with ExitStack() as stack:
                if allowed:
                    # A tool may share its host with the model, whose calls must still come from the recording.
                    recorder = new_recorder(variables, route, fence.authority)
                    recorder.decide = answers.answer

                    async def relay(connection: socket.socket, host: str, port: int) -> None:
                        to = Destination("https", host, port)
                        await recorder.take(connection.dup(), replace(to, direct=not recorder.opens(to) or to.is_local))

                    decoy.relay = relay
                    ca_file = stack.enter_context(bundle(fence.authority, recorder.upstreams.authorities))
                    fence = replace(fence, ca_file=ca_file)
                async with fence.enclose(
                    program.command,
                    decoy,
                    env=with_live_output(environ),
                    cwd=program.directory,
                    stdout=watcher.stdout,
                    local_ports=ports,
                ) as enclosure:
                    ended = await watcher.wait(enclosure.process, enclosure.signal, enclosure.kill)
        if decoy.exceeded:
            raise NotMeasured(f"The replay was stopped, as the program {decoy.exceeded}.")
        return ended

    return asyncio.run(run()), blocked
