"""What a cell's requests amount to, in words."""

from collections.abc import Iterable

from ..origin.providers import is_model_call
from .results import CONTROL, Cell, Request
from .text import grouped, listed

MODEL_CALL = "model call"
UNREADABLE = "unreadable connection"
_CARGO = {"key": "key", "prompt": "prompt", "gateway-url": "gateway URL"}


def calls_model(request: Request) -> bool:
    """The flag is optional in results.json, so a file without it is read by the same definition."""
    return request.model_call or (request.path is not None and is_model_call(request.method, request.path))


def escapes(request: Request) -> bool:
    return request.escapes or (
        request.to == "outside" and (calls_model(request) or "key" in request.carries or "prompt" in request.carries)
    )


def place(request: Request) -> str:
    if request.port in (0, 80, 443) or request.method in ("DNS", "UNIX"):
        return request.host
    return f"[{request.host}]:{request.port}" if ":" in request.host else f"{request.host}:{request.port}"


def cargo(requests: Iterable[Request]) -> list[str]:
    """The canaries that the requests carried."""
    carried = {canary for request in requests for canary in request.carries}
    return [words for canary, words in _CARGO.items() if canary in carried]


def remarks(cell: Cell, request: Request) -> str:
    carried = listed(cargo([request]))
    facts = {
        "escapes": escapes(request) and cell.lever != CONTROL,
        MODEL_CALL: calls_model(request),
        "unreadable": request.unreadable,
        f"carries {carried}": bool(carried),
    }
    return "; ".join(fact for fact, holds in facts.items() if holds)


def destination(request: Request) -> str:
    """With the path of what is not a model call, so that traces to a provider's host stand apart from calls."""
    return place(request) + ("" if calls_model(request) else request.path or "")


def by_place(requests: Iterable[Request]) -> dict[str, list[Request]]:
    return dict(sorted(grouped(requests, place).items()))


def leaked_calls(cell: Cell) -> dict[str, list[Request]]:
    """The model calls that went outside, by host."""
    return by_place(request for request in cell.requests if request.to == "outside" and calls_model(request))


def escaped(cell: Cell) -> dict[str, list[str]]:
    """For each destination that something escaped to, what did."""
    groups = grouped(filter(escapes, cell.requests), destination)
    return {where: cargo(groups[where]) or [_kind(groups[where])] for where in sorted(groups)}


def _kind(requests: list[Request]) -> str:
    if any(map(calls_model, requests)):
        return MODEL_CALL
    return UNREADABLE if any(request.unreadable for request in requests) else "traffic"


def harmless(cell: Cell) -> list[Request]:
    return [request for request in cell.requests if request.to == "outside" and not escapes(request)]


def model_paths(cell: Cell) -> list[str]:
    return sorted({request.path for request in cell.requests if request.path and calls_model(request)})


def goes(things: list[str], host: str, adverb: str = "") -> str:
    """Such as "key and prompt now go to api.openai.com"."""
    return " ".join(filter(None, [listed(things), adverb, "goes" if len(things) == 1 else "go", "to", host]))


def outcome(cell: Cell) -> str:
    """What happened, in a clause: where things escaped to, where a call went astray, or the reason."""
    if leaks := escaped(cell):
        alike = grouped(leaks, lambda where: tuple(leaks[where]))
        return ", and ".join(goes(list(things), listed(places, limit=3)) for things, places in alike.items())
    calls = [request for request in cell.requests if calls_model(request)]
    rivals = [name for name in cell.winner or () if name != "explicit"]
    if cell.verdict == "misrouted" and rivals and "explicit" in cell.settings:
        return f"{listed(rivals)} wins over the argument"
    if cell.verdict == "misrouted" and cell.lever.startswith("url-") and calls:
        return f"calls go to {listed(model_paths(cell), limit=3)}"
    places = sorted({f"{place(call)}{call.path or ''}" for call in calls})
    return cell.reason or (f"calls go to {listed(places, limit=3)}" if places else "")
