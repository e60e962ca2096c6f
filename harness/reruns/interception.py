"""Runs a program with no fence, and with the recorder in the way of its model calls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import uvloop

from ...origin.authority import Authority
from ...origin.providers import is_provider_host
from ...origin.recorder import Recorder
from ...origin.upstreams import Destination, Upstreams
from ..fences.enclosure import CA_VARIABLES
from ..fences.proxy import proxy_environment
from .program import Ended, Program, run_unfenced, serves
from .trust import bundle, trusted
from .variables import Variables, parse_url


@dataclass(frozen=True)
class Route:
    """How model calls are found: by the hosts that are opened, or else by pointing the variables at us."""

    gateways: tuple[Destination, ...] = ()
    upstream: str | None = None

    @classmethod
    def parse(cls, gateways: Iterable[str], upstream: str | None) -> "Route":
        if upstream is not None:
            parse_url("--upstream", upstream)
        return cls(tuple(parse_url("--gateway", url) for url in gateways), upstream)


def new_recorder(variables: Variables, route: Route, authority: Authority | None = None) -> Recorder:
    upstreams = Upstreams(variables.environ, trusted(variables.environ))
    opens = _opening([*variables.gateways(), *route.gateways])
    return Recorder(authority or Authority(), upstreams, opens, serves=serves, reverse=route.upstream)


def intercept(program: Program, variables: Variables, recorder: Recorder) -> Ended:
    async def run() -> Ended:
        with bundle(recorder.authority, recorder.upstreams.authorities) as ca_file:
            async with recorder.listening() as port:
                if recorder.reverse:
                    environ = variables.pointed_at(port, recorder.reverse).environ
                else:
                    environ = proxy_environment(port, variables.environ, real_names=True, ca_file=ca_file)
                return await run_unfenced(program, {**environ, **dict.fromkeys(CA_VARIABLES, str(ca_file))})

    # Having freed a block this large, glibc reuses the memory of bodies instead of faulting it in for each one.
    bytes(30 << 20)
    return uvloop.run(run())


def _opening(gateways: Iterable[Destination]) -> Callable[[Destination], bool]:
    endpoints = {gateway.endpoint for gateway in gateways}
    return lambda destination: destination.endpoint in endpoints or is_provider_host(destination.host)
