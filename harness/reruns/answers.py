"""A recording's replayer, as a program on another machine meets it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...origin.differences import Field, parse_field
from ...origin.messages import Request, Response
from ...origin.replayer import Replayer
from ...origin.scrubber import Scrubber
from ...origin.steps import Step
from ...origin.upstreams import Destination
from ...reports.text import printable
from ..errors import BadInput


class Answers:
    def __init__(self, steps: Sequence[Step], scrubber: Scrubber, ignore: Sequence[Field]) -> None:
        self.replayer = Replayer((step.exchange for step in steps), ignore=ignore)
        self.destinations = {_destination(step.exchange.request) for step in steps}
        self.rebased = False
        """Whether a step was served to a request under another base path than its own."""
        self._steps, self._scrubber = steps, scrubber
        self._endpoints = {destination.endpoint for destination in self.destinations}
        self._paths = dict.fromkeys(step.exchange.request.path for step in steps)

    @property
    def used_up(self) -> bool:
        return len(self.replayer.served) == len(self._steps)

    def answer(self, request: Request) -> Response:
        step = self.take(request)
        return step.exchange.response if step else self.refuse(request)

    def take(self, request: Request) -> Step | None:
        for reading in self._readings(request := self._scrubber.request(request)):
            if self.replayer.take(reading):
                self.rebased |= reading is not request
                return self._steps[self.replayer.served[-1].index]
        return None

    def refuse(self, request: Request) -> Response:
        return self.replayer.refuse(self._readings(self._scrubber.request(request))[0])

    def _readings(self, request: Request) -> list[Request]:
        """A base URL's path goes with its host. So at another host, only the route after it has to match."""
        if _destination(request).endpoint in self._endpoints:
            return [request]
        route, query = "/" + request.path.rpartition("/v1/")[2].lstrip("/"), request.target[len(request.path) :]
        others = [path for path in self._paths if path.endswith(route) and path != request.path]
        rebased = [replace(request, target=path + query) for path in others]
        return [request, *rebased] if request.path in self._paths or not rebased else rebased


def parse_ignored(paths: Iterable[str]) -> list[Field]:
    fields: list[Field] = []
    for path in paths:
        try:
            fields.append(parse_field(path.strip()))
        except ValueError:
            example = "body.metadata.date or 'body.messages[*].content'"
            raise BadInput(f'--ignore takes a path such as {example}, not "{printable(path)}".') from None
    return fields


def _destination(request: Request) -> Destination:
    return Destination(request.scheme, request.host, request.port)
