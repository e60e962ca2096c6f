"""Turns what the decoy sees of a user's program into the little that results keep.

A tracing service may be sent a prompt before any model call reveals it, so traffic is spooled and searched at the end.
"""

import dataclasses
import pickle
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...origin import messages
from ...origin.canned.turns import TEXT as CANNED_ANSWER
from ...origin.decoy import Decoy
from ...origin.providers import is_model_call, is_provider_host
from ...origin.resolver import LOCALHOST
from ...reports.results import Canary, Request
from ..gateways import Gateway
from ..judge import classify
from .addresses import spellings
from .contents import contents, credentials
from .secrets import MAX_KEYS, Secrets, TooManyKeys
from .spool import Spool

MAX_PATHS = 1000
"""Past this, a new path is kept as `/...`."""
MAX_KINDS = 10_000
MAX_MODELS = 100

_INSTALLER = re.compile(r"(?i)(pip|uv|poetry|pdm|hatch|pipenv|conda|npm|pnpm|yarn|cargo|bundler)[/ ]")
_INDEX_PAGE = re.compile(r"/simple/[\w.-]+/$")


@dataclass(frozen=True)
class _Note:
    """Some traffic, with what was plain at once. Of a model call, only this and the request line are kept."""

    sent: messages.Request | messages.Traffic
    carries: frozenset[Canary] = frozenset()
    model: str = ""
    readable: bool = True


@dataclass
class Seen:
    """It holds no key and no prompt."""

    requests: set[Request] = field(default_factory=set[Request])
    models: dict[Request, set[str]] = field(default_factory=dict[Request, set[str]])
    astray: set[Request] = field(default_factory=set[Request])
    """The model calls that reached a gateway's host, and that a real gateway at its URL would refuse."""
    installing: set[Request] = field(default_factory=set[Request])


class Watch:
    """From the moment that it is made, all of a decoy's traffic is this watch's."""

    def __init__(self, decoy: Decoy, gateways: Sequence[Gateway], secrets: Secrets) -> None:
        self._decoy, self._gateways, self._secrets = decoy, gateways, secrets
        self._names = {at: gateway.host for gateway in gateways for at in spellings((gateway.host, gateway.port))}
        self._expected_lookups = {*self._names.values(), *(host for host, _ in decoy.allowed)}
        self._spool = Spool()
        self._recent_calls: set[_Note] = set()
        decoy.observe = self._observe

    def _observe(self, sent: messages.Request | messages.Traffic) -> None:
        if name := self._names.get((sent.host, sent.port)):
            sent = dataclasses.replace(sent, host=name)
        try:
            if isinstance(sent, messages.Request):
                self._take(sent)
            elif sent.protocol != "DNS" or sent.host not in self._expected_lookups:
                self._spool.add(pickle.dumps(_Note(sent)))
        except TooManyKeys:
            self._decoy.exceed(f"used more than {MAX_KEYS:,} keys")
        except (OSError, sqlite3.Error) as error:
            self._decoy.exceed(f"sent more than could be kept for searching ({error.args[-1]})")
        except Exception as error:  # The decoy's server would swallow it, and the request would go unseen.
            self._decoy.exceed(f"sent a request that could not be examined ({type(error).__name__})")

    def _take(self, request: messages.Request) -> None:
        model_call = is_model_call(request.method, request.target)
        for_models = model_call or is_provider_host(request.host) or (request.host, request.port) in self._names
        keys = credentials(request) if for_models else []
        carries = frozenset[Canary](["key"] if keys else [])
        if not model_call:
            self._spool.add(pickle.dumps(_Note(request, carries)))
        else:
            held = contents(request)
            if held and sum(self._secrets.prompts.add(text) for text in held.texts if text != CANNED_ANSWER):
                carries |= frozenset[Canary](["prompt"])
            line = dataclasses.replace(request, headers=(), body=b"")
            self._note_call(_Note(line, carries, held.model[:1000] if held else "", readable=held is not None))
        for key in keys:
            if not key.startswith("Signature="):  # AWS signs each request anew, and never sends the key.
                self._secrets.add_key(key)

    def _note_call(self, note: _Note) -> None:
        if note not in self._recent_calls:
            self._spool.add(pickle.dumps(note))
            if len(self._recent_calls) > 100:
                self._recent_calls.clear()
            self._recent_calls.add(note)

    def search(self) -> Seen:
        """All that was sent, once every key and prompt is known."""
        seen = Seen()
        urls = [f"//{gateway.host}".encode() for gateway in self._gateways if gateway.host != LOCALHOST]
        for record in self._spool:
            note: _Note = pickle.loads(record)
            found, whole = self._secrets.carried(note.sent, {"gateway-url": urls})
            request = classify(note.sent, found | note.carries, whole and note.readable, self._gateways)
            request = self._shown(request, note.sent, found)
            if request not in seen.requests and len(seen.requests) >= MAX_PATHS:
                request = replace(request, path=request.path and "/...")
                if len(seen.requests) >= MAX_KINDS:
                    self._decoy.exceed(f"reached more than {MAX_KINDS:,} different places")
                    break
            seen.requests.add(request)
            if isinstance(note.sent, messages.Request):
                self._add_details(seen, request, note.sent, note.model)
        return seen

    def _shown(self, request: Request, sent: messages.Request | messages.Traffic, found: set[Canary]) -> Request:
        if request.path is not None and isinstance(sent, messages.Request):
            path = self._secrets.shown_target(sent.target if request.to == "gateway" else sent.path)
            request = replace(request, path=path)
        return (
            replace(request, host=self._secrets.shown(request.host)) if found and request.to == "outside" else request
        )

    def _add_details(self, seen: Seen, request: Request, sent: messages.Request, model: str) -> None:
        if model and len(models := seen.models.setdefault(request, set())) < MAX_MODELS:
            models.add(self._secrets.shown(model)[:100])
        if request.to == "outside":
            if _is_installing(sent):
                seen.installing.add(request)
        elif request.model_call and not any(
            gateway.scheme == sent.scheme and gateway.serves(sent.host, sent.port, sent.target)
            for gateway in self._gateways
        ):
            seen.astray.add(request)

    def close(self) -> None:
        self._spool.close()


def _is_installing(request: messages.Request) -> bool:
    if request.path.endswith("/npm"):  # npm asks for news of itself, whatever it is running.
        return False
    return bool(_INSTALLER.match(request.header("User-Agent") or "") or _INDEX_PAGE.search(request.path))
