"""Turns what the decoy sees of one job into the little that results keep, so that memory stays flat."""

import dataclasses
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from ...origin import messages
from ...origin.decoy import Decoy, answer_anything
from ...origin.providers import is_model_call
from ...origin.replayer import Exchange, Replayer
from ...reports.results import Canary, Request
from ..canaries import search
from ..gateways import DOMAIN
from ..judge import classify
from ..levers import ALL_GATEWAYS, KEY, KEY_CANARY, PROMPT_CANARY
from .jobs import Job

MAX_REQUESTS = 1000
MAX_SENT_BYTES = 256 << 20
TRIPWIRE = "baseprobe0tripwire"

_DATE_FORMS = ("{0:%Y-%m-%d}", "{0:%Y/%m/%d}", "{0:%B %d, %Y}", "{0:%B} {0.day}, {0.year}", "{0.day} {0:%B %Y}")
_CANARIES: dict[Canary, str] = {"key": KEY_CANARY, "prompt": PROMPT_CANARY, "gateway-url": DOMAIN}
_NEEDLES = {name: [text.encode()] for name, text in {**_CANARIES, TRIPWIRE: TRIPWIRE}.items()}


def without_canaries(text: str) -> str:
    return text.replace(KEY, "{key}").replace(KEY_CANARY, "{key}").replace(PROMPT_CANARY, "{prompt}")


def _a_year_ago(request: messages.Request) -> messages.Request:
    """No time zone moves the date in UTC, so a request that holds it is kept as it would have been on another day."""
    body, now = request.body, datetime.now(UTC)
    for day in {now.date(), (now - timedelta(minutes=10)).date()}:
        for form in _DATE_FORMS:
            written = form.format(day)
            body = body.replace(written.encode(), written.replace(str(day.year), str(day.year - 1)).encode())
    return dataclasses.replace(request, body=body)


class Watch:
    """From the moment that it is made, all of a decoy's traffic is this watch's."""

    def __init__(self, decoy: Decoy, job: Job | None = None) -> None:
        self.requests: set[Request] = set()
        self.exchanges: list[Exchange] = []
        self.tripped = False
        self.replayer = Replayer(job.recording, in_order=True) if job and job.recording is not None else None
        self._keep = job is not None and job.keep
        self._delay = job.world.delay if job else 0
        self._decoy = decoy
        self._count = self._bytes = 0
        decoy.observe, decoy.respond = self._observe, self._respond

    def _observe(self, sent: messages.Request | messages.Traffic) -> None:
        self._count += 1
        self._bytes += len(sent.body if isinstance(sent, messages.Request) else sent.data)
        if self._count > MAX_REQUESTS:
            return self._decoy.exceed(f"made more than {MAX_REQUESTS:,} requests")
        if self._bytes > MAX_SENT_BYTES:
            self._decoy.exceed(f"sent more than {MAX_SENT_BYTES >> 20} MiB")
        found, searched_whole = search(sent, _NEEDLES)
        self.tripped |= TRIPWIRE in found
        request = classify(sent, [name for name in _CANARIES if name in found], searched_whole, ALL_GATEWAYS)
        path = request.path and without_canaries(request.path)
        self.requests.add(replace(request, host=without_canaries(request.host), path=path))

    def _respond(self, request: messages.Request) -> messages.Response:
        model_call = is_model_call(request.method, request.target)
        if model_call and self.replayer:
            return dataclasses.replace(self.replayer.answer(request), delay=self._delay)
        response = answer_anything(request)
        if model_call and self._keep and not self._decoy.exceeded:
            self.exchanges.append(Exchange(_a_year_ago(request), response))
        return response
