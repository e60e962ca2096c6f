"""One run of a user's program, from its environment to its cell."""

import asyncio
import dataclasses
import os
import signal
import sys
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import parse_qsl

from msgspec.structs import replace

from ...origin.credentials import is_secret_name
from ...origin.decoy import Decoy, answer_anything
from ...origin.providers import LOCAL_MODEL_PORTS, OPENAI
from ...origin.resolver import LOCALHOST
from ...reports.results import Cell
from ...reports.text import printable
from ..fences.choice import FenceName, open_fence
from ..fences.enclosure import Fence
from ..gateways import Gateway
from ..judge import Ending, Judgement, in_order, judge
from ..levers import KEY
from ..progress import Progress
from ..reruns.trust import bundle, trusted
from .addresses import is_container_daemon, named_by, proxies, spellings
from .dotenvs import read_dotenvs
from .launch import TIMED_OUT, Launcher
from .program import Program
from .secrets import Secrets
from .streams import SHOWN_LINES, Input, Output
from .variables import KNOWN
from .watch import Seen, Watch


@dataclass(frozen=True, kw_only=True)
class Lever:
    name: str
    gateways: Sequence[Gateway] = ()
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    unset: Collection[str] = ()
    keys: Sequence[str] = ()
    """Those that are known to be for a gateway."""


@dataclass(frozen=True)
class Run:
    cell: Cell
    seen: Seen
    ending: Ending
    gateway_urls: list[str]
    """Fit for showing."""

    @property
    def called(self) -> bool:
        return any(request.model_call for request in self.cell.requests)

    @property
    def timed_out(self) -> bool:
        return self.ending.reason.startswith(TIMED_OUT)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


class Runner:
    def __init__(self, program: Program, fence: Fence, stdin: Input | None) -> None:
        self.program, self._fence = program, fence
        self._launcher = Launcher(program, fence, stdin)
        self.interrupted = self._launcher.interrupted
        self.dotenvs = read_dotenvs(program.command)
        self._last_output: list[str] = []

    async def run(self, lever: Lever) -> Run:
        env = {name: value for name, value in os.environ.items() if name not in lever.unset} | dict(lever.variables)
        env[OPENAI.keys[0]] = env.get(OPENAI.keys[0]) or KEY
        # `env NAME=VALUE` and `--api-key VALUE` set things too.
        command = self.program.command
        arguments = [*(word.partition("=")[::2] for word in command), *pairwise(command)]
        settings = [*env.items(), *(item for dotenv in self.dotenvs.values() for item in dotenv.items())]
        settings += [(name, value) for name, value in arguments if name.startswith("--") or name.isupper()]
        decoy = Decoy(self._fence.authority, answer_anything, lambda _: None, self.program.allowed)
        # A terminal is the program's own to write to. A log is read by others.
        output = None if sys.stdout.isatty() and sys.stderr.isatty() else Output()
        with closing(Secrets(settings)) as secrets, closing(Watch(decoy, lever.gateways, secrets)) as watch:
            in_queries = [value for g in lever.gateways for name, value in parse_qsl(g.query) if is_secret_name(name)]
            for key in (*lever.keys, *in_queries):
                secrets.add_key(key)
            ending = await self._launcher.launch(decoy, env, self._local_ports(lever, settings), output)
            seen = watch.search()
            if output:
                self._show(secrets.shown_lines(output.lines()))
            urls = [_shown_url(gateway, secrets) for gateway in lever.gateways]
        if decoy.exceeded:
            ending = Ending("overran", f"it {decoy.exceeded}")
        elif ending.how == "finished" and any(is_container_daemon((r.host, r.port), env) for r in seen.requests):
            ending = Ending("failed", "it was kept from a container daemon")
        return Run(self._cell(lever, seen, ending), seen, ending, urls)

    def _local_ports(self, lever: Lever, settings: list[tuple[str, str]]) -> set[int]:
        """Where the decoy answers on loopback. Anywhere else it would pass for a server that the program waits for."""
        endpoints = named_by(value for name, value in settings if name in KNOWN) | proxies(os.environ)
        endpoints |= {each for gateway in lever.gateways for each in spellings((gateway.host, gateway.port))}
        ports = {*LOCAL_MODEL_PORTS, *(port for host, port in endpoints if host == LOCALHOST)}
        return {port for port in ports if port != self.program.ready}

    def _cell(self, lever: Lever, seen: Seen, ending: Ending) -> Cell:
        requests = seen.requests
        if self.program.strict:
            requests = {replace(request, escapes=request.to == "outside") for request in requests}
        # Paths have lost their keys and ids by now, so the watch has compared them.
        any_path = [Gateway(gateway.scheme, gateway.host, gateway.port) for gateway in lever.gateways]
        judgement = judge(requests, ending, any_path)
        if seen.astray and judgement.verdict in ("redirected", "unproven"):
            call = in_order(seen.astray)[0]
            place = f"{call.host}:{call.port}{call.path}"
            judgement = Judgement("misrouted", f"a call reached the wrong scheme, path or query: {place}")
        return Cell(
            id=f"{self.program.name}/run/{lever.name}",
            verdict=judgement.verdict,
            fence=self._fence.name,
            reason=judgement.reason,
            settings=dict(lever.variables),
            requests=in_order(requests),
        )

    def _show(self, lines: list[str]) -> None:
        if lines and lines == self._last_output:
            say("  (the same output)")
        else:
            if len(lines) > SHOWN_LINES:
                say(f"  (the last {SHOWN_LINES:,} lines of its output)")
            for line in lines[-SHOWN_LINES:]:
                say(f"  | {line.expandtabs()}")
        self._last_output = lines


def _shown_url(gateway: Gateway, secrets: Secrets) -> str:
    target = secrets.shown_target(f"{gateway.prefix}?{gateway.query}")
    host = f"[{gateway.host}]" if ":" in gateway.host else gateway.host
    return dataclasses.replace(gateway, host=host, prefix="", query="").url(target.removesuffix("/"))


@asynccontextmanager
async def open_runner(program: Program, fence_name: FenceName, *, repeats: bool) -> AsyncGenerator[Runner]:
    """Within the block, Ctrl-C ends a run and sets `interrupted`, so that what was seen can still be reported."""
    async with open_fence(fence_name) as fence:
        Progress(say).fenced(fence)
        with ExitStack() as stack:
            if program.allowed:  # An allowed service shows its own certificate.
                ca_file = stack.enter_context(bundle(fence.authority, trusted(os.environ)))
                fence = dataclasses.replace(fence, ca_file=ca_file)
            runner = Runner(program, fence, stack.enter_context(closing(Input())) if repeats else None)
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, runner.interrupted.set)
            yield runner
