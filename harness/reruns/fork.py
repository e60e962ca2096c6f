"""`--from N`: the steps before N come from the recording, and the rest are live."""

from collections.abc import Sequence
from dataclasses import replace

from ...origin.differences import Field
from ...origin.messages import Request, Response
from ...origin.providers import is_provider_host
from ...origin.recording import Recording
from ...origin.replayer import Exchange, refusal
from ...origin.substitution import with_model
from ...reports.text import counted, printable
from ..errors import BadInput
from .answers import Answers
from .interception import Route
from .keeper import Keeper
from .variables import Variables


class Fork:
    def __init__(
        self,
        recording: Recording,
        step: int,
        model: str | None,
        variables: Variables,
        route: Route,
        ignore: Sequence[Field],
    ) -> None:
        if not 1 <= step <= (count := len(recording.steps)) + 1:
            raise BadInput(f"The run has {counted(count, 'step')}, so give --from a number from 1 to {count + 1}.")
        self.earlier = Answers(recording.steps[: step - 1], variables.scrubber(), ignore)
        self.live = 0
        self.withheld: str | None = None
        """Why a live step was not sent."""
        self._later = Answers(recording.steps[step - 1 :], variables.scrubber(), ignore)
        self._model, self._upstream = model, route.upstream
        meant = (*self.earlier.destinations, *self._later.destinations, *variables.gateways(), *route.gateways)
        self._hosts = {destination.host for destination in meant}

    def decide(self, request: Request, keeper: Keeper) -> Request | Response:
        if step := self.earlier.take(request):
            keeper.add(replace(step, exchange=Exchange(request, step.exchange.response)))
            return step.exchange.response
        # Concurrent calls may reach a later step while an earlier one is still to come.
        if self.earlier.replayer.refused or not (self.live or self.earlier.used_up or self._later.take(request)):
            return self.earlier.refuse(request)
        # A program that has lost its base URL falls back to the provider, with the gateway's key and the prompt.
        if not self._upstream and is_provider_host(request.host) and request.host not in self._hosts:
            host = printable(request.host)
            self.withheld = (
                f"A live step for {host} was not sent, as the recorded run never went there. "
                f"Set the base URL as it was, or give --upstream URL, or --gateway https://{host} if you mean it."
            )
            return refusal(400, "replay_withheld", self.withheld)
        self.live += 1
        return with_model(request, self._model) if self._model else request
