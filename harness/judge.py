"""From what was seen to a verdict. Pure functions, which know no framework."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from ..origin import messages
from ..origin.providers import is_model_call, is_provider_host
from ..reports.results import Canary, Request, Verdict
from .gateways import Gateway

MAX_PATH = 300
_RANDOM_ID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|\d{10,}")


@dataclass(frozen=True)
class Ending:
    """How a program ended: `cut-short` if not by itself, and `overran` if it passed a limit on what is watched."""

    how: Literal["finished", "failed", "cut-short", "overran"]
    reason: str = ""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str | None = None


def without_ids(text: str) -> str:
    return _RANDOM_ID.sub("{id}", text)


def classify(
    sent: messages.Request | messages.Traffic,
    carries: Collection[Canary],
    searched_whole: bool,
    gateways: Iterable[Gateway],
) -> Request:
    """What results keep of some traffic, given the canaries that were found in it."""
    http = isinstance(sent, messages.Request)
    to_gateway = any(gateway.is_at(sent.host, sent.port) for gateway in gateways)
    model_call = http and is_model_call(sent.method, sent.target)
    unreadable = not (to_gateway and http) and not (searched_whole and (http or sent.readable))
    dangerous = model_call or "key" in carries or "prompt" in carries or (unreadable and is_provider_host(sent.host))
    path = None
    if http and (to_gateway or dangerous):
        path = without_ids(sent.target if to_gateway else sent.path)[:MAX_PATH]
    return Request(
        to="gateway" if to_gateway else "outside",
        host=sent.host,
        port=sent.port,
        method=sent.method if http else sent.protocol,
        path=path,
        carries=tuple(sorted(name for name in carries if not (to_gateway and name == "gateway-url"))),
        model_call=model_call,
        escapes=dangerous and not to_gateway,
        unreadable=unreadable,
    )


def in_order(requests: Iterable[Request]) -> tuple[Request, ...]:
    """One for each kind, with all that any of its kind carried, since a timer decides how telemetry is batched."""
    kinds: dict[Request, set[Canary]] = {}
    for request in requests:
        kinds.setdefault(replace(request, carries=()), set()).update(request.carries)
    merged = (replace(kind, carries=tuple(sorted(carries))) for kind, carries in kinds.items())
    return tuple(
        sorted(merged, key=lambda r: (r.to, r.host, r.port, r.path or "", r.method, r.model_call, r.unreadable))
    )


def judge(
    requests: Collection[Request], ending: Ending, intended: Collection[Gateway], *, control_called: bool = True
) -> Judgement:
    """The first verdict that fits, so that a seen escape survives a crash."""
    requests = in_order(requests)
    calls = [request for request in requests if request.to == "gateway" and request.model_call]
    trouble = ending.reason if ending.how != "finished" else None
    if any(request.escapes for request in requests):
        return Judgement("split" if calls else "leaked", trouble)
    if ending.how == "overran":
        return Judgement("broken", ending.reason)
    # A prompt that reached a gateway by no route that we know was a call too, with its path mangled.
    for call in calls or [request for request in requests if request.to == "gateway" and "prompt" in request.carries]:
        if not calls or not any(gateway.serves(call.host, call.port, call.path or "") for gateway in intended):
            fault = "path or query" if any(g.is_at(call.host, call.port) for g in intended) else "gateway"
            return Judgement("misrouted", f"a call reached the wrong {fault}: {call.host}:{call.port}{call.path}")
    unread = next((request for request in requests if request.unreadable), None)
    blind = unread and f"a connection to {unread.host}{f':{unread.port}' * bool(unread.port)} was unreadable"
    if calls:
        doubt = f"it did not finish: {trouble}" if trouble else blind
        return Judgement("unproven", doubt) if doubt else Judgement("redirected")
    if ending.how == "cut-short":
        return Judgement("broken", ending.reason)
    if blind:
        return Judgement("broken", f"no model call was seen, but {blind}")
    how = trouble or "it exited silently"
    if not control_called:
        return Judgement("broken", f"no model call was seen under the control: {how}")
    return Judgement("no-call", how)


def obeyed(requests: Iterable[Request], gateways: Mapping[str, Gateway]) -> tuple[str, ...]:
    """The levers whose gateway got a model call."""
    called = {(request.host, request.port) for request in requests if request.model_call}
    return tuple(sorted(lever for lever, gateway in gateways.items() if any(gateway.is_at(*at) for at in called)))
