"""Answers requests from recorded exchanges, and keeps account of how well they matched."""

import json
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from .credentials import redact_request
from .differences import GRADES, Comparison, Field, Grade, compare_requests, header_values, meaning, wire_form
from .messages import Request, Response

# Looking for the nearest exchange only explains a refusal, so it is bounded to keep a replay linear.
_SEARCHED_REFUSALS = 20
_SEARCHED_EXCHANGES = 64
_PATHS_IN_A_REFUSAL = 10


@dataclass(frozen=True, slots=True)
class Exchange:
    request: Request
    response: Response


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    """Which exchange, from 0."""
    comparison: Comparison


class Replayer:
    """Serves each exchange once.

    By default a request gets the earliest exchange that it does not diverge from, whatever its host, or else a refusal.
    With `in_order`, the n-th request gets the n-th response even if it diverges, so that a result can be graded apart.
    """

    def __init__(self, exchanges: Iterable[Exchange], *, in_order: bool = False, ignore: Sequence[Field] = ()) -> None:
        self.exchanges = list(exchanges)
        self.served: list[Match] = []
        self.refused: list[Request] = []
        self._in_order = in_order
        self._ignore = ignore
        self._requests = [redact_request(exchange.request) for exchange in self.exchanges]
        self._unused = OrderedDict.fromkeys(range(len(self.exchanges)))
        self._keys: tuple[Callable[[Request], Hashable], ...] = (
            lambda request: (wire_form(request), frozenset(header_values(request).items()), request.host, request.port),
            lambda request: (wire_form(request), request.host, request.port),
            wire_form,
            lambda request: meaning(request, ignore),
        )
        self._queues: list[dict[Hashable, deque[int]]] = []

    def answer(self, request: Request) -> Response:
        exchange = self.take(request)
        return exchange.response if exchange else self.refuse(request)

    def take(self, request: Request) -> Exchange | None:
        """Uses up the exchange that answers a request, if there is one."""
        request = redact_request(request)
        index = next(iter(self._unused), None) if self._in_order else self._find(request)
        if index is None:
            return None
        del self._unused[index]
        self.served.append(Match(index, compare_requests(self._requests[index], request, self._ignore)))
        return self.exchanges[index]

    def refuse(self, request: Request) -> Response:
        nearest = self._nearest(request, self._unused, len(self.refused))
        self.refused.append(redact_request(request))
        reason = "the recording has no step left for this request"
        if nearest:
            paths = ", ".join(nearest.comparison.differences[:_PATHS_IN_A_REFUSAL])
            reason = f"this request differs from step {nearest.index + 1} at {paths}"
        return refusal(400, "replay_diverged", reason)

    @property
    def unused(self) -> list[int]:
        return list(self._unused)

    def explain_refusals(self) -> list[tuple[Request, Match | None]]:
        """Pairs each refused request with the nearest exchange that was never used, while there are any."""
        left = self._unused.copy()
        explained: list[tuple[Request, Match | None]] = []
        for count, request in enumerate(self.refused):
            if nearest := self._nearest(request, left, count):
                del left[nearest.index]
            explained.append((request, nearest))
        return explained

    @property
    def grade(self) -> Grade:
        """The worst so far. A request too many or too few is a divergence."""
        if self.refused or self._unused:
            return "diverged"
        return GRADES[max((GRADES.index(match.comparison.grade) for match in self.served), default=0)]

    @property
    def differences(self) -> list[str]:
        """Sorted paths such as `request[0].body.user`. A request too many or too few is a bare `request[1]`."""
        explained = [match for _, match in self.explain_refusals()]
        matches = self.served + [match for match in explained if match]
        surplus = range(len(self.exchanges), len(self.exchanges) + explained.count(None))
        missing = self._unused.keys() - {match.index for match in matches}
        paths = {f"request[{match.index}].{path}" for match in matches for path in match.comparison.differences}
        return sorted(paths | {f"request[{index}]" for index in (*missing, *surplus)})

    def _find(self, request: Request) -> int | None:
        for tier, key in enumerate(self._keys):
            if tier == len(self._queues):  # Built on first need: an exact replay never parses a body.
                self._queues.append({})
                for index in self._unused:
                    self._queues[tier].setdefault(key(self._requests[index]), deque()).append(index)
            queue = self._queues[tier].get(key(request))
            while queue:
                if (index := queue.popleft()) in self._unused:
                    return index
        return None

    def _nearest(self, request: Request, indexes: Iterable[int], earlier_refusals: int) -> Match | None:
        searched = islice(indexes, _SEARCHED_EXCHANGES if earlier_refusals < _SEARCHED_REFUSALS else 1)
        matches = (Match(index, compare_requests(self._requests[index], request, self._ignore)) for index in searched)
        return min(matches, key=_distance, default=None)


def refusal(status: int, code: str, reason: str) -> Response:
    """An error that both OpenAI's and Anthropic's clients show and do not retry."""
    error = {"type": "invalid_request_error", "code": code, "message": f"baseprobe replay: {reason}"}
    headers = (("Content-Type", "application/json"), ("X-Should-Retry", "false"))
    return Response(status, headers, (json.dumps({"type": "error", "error": error}).encode(),))


def _distance(match: Match) -> tuple[bool, int]:
    paths = match.comparison.differences
    return "path" in paths, sum(not path.startswith("headers") for path in paths)
