"""The keys and base URLs that a program is given. A recording supplies their names, and never a value."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...origin.messages import Request
from ...origin.providers import ANTHROPIC, AZURE, OPENAI, PROVIDERS
from ...origin.recording import Recording
from ...origin.scrubber import PLACEHOLDER, Scrubber, credentials_in
from ...origin.upstreams import Destination
from ..checking.dotenvs import read_dotenvs
from ..errors import BadInput
from ..levers import ALL_KEYS, gateway_for

BASE_URLS = {name: provider for provider in PROVIDERS for name in provider.variables}

_PROVIDER_KEYS = (*ALL_KEYS, "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN")
_KEY_NAME = re.compile(r"[A-Z\d_]{1,80}_(API)?(KEY|TOKEN)")
_KEY_BY_HEADER = {"authorization": OPENAI.keys[0], "api-key": AZURE.keys[0], "x-api-key": ANTHROPIC.keys[0]}


@dataclass(frozen=True)
class Variables:
    environ: Mapping[str, str]
    dotenvs: Sequence[Mapping[str, str]]
    """What the `.env` files nearby hold. They are the program's to load."""

    @classmethod
    def of(cls, command: Sequence[str]) -> "Variables":
        return cls(dict(os.environ), list(read_dotenvs(command).values()))

    @property
    def settings(self) -> list[tuple[str, str]]:
        return [(name, value) for some in (self.environ, *self.dotenvs) for name, value in some.items() if value]

    def is_set(self, name: str) -> bool:
        return any(some.get(name) for some in (self.environ, *self.dotenvs))

    def scrubber(self) -> Scrubber:
        return Scrubber(self.settings)

    def gateways(self) -> list[Destination]:
        found: list[Destination] = []
        for url in (value for name, value in self.settings if name in BASE_URLS):
            with suppress(ValueError):
                found.append(Destination.of(url.strip()))
        return found

    def names(self, first: Request) -> list[str]:
        """Those that a replay has to fill in for someone who has not set them."""
        sent = credentials_in(first)
        keys = {
            name
            for name, value in self.settings
            if name in _PROVIDER_KEYS or name.endswith("_API_KEY") or value in sent
        }
        return sorted([*filter(self.is_set, BASE_URLS), *filter(_KEY_NAME.fullmatch, keys)])

    def for_replay(self, recording: Recording) -> "Variables":
        """With a placeholder for each provider's key, and a stand-in for what was set then and is not now."""
        names = recording.opening.variables
        keys = list(filter(_KEY_NAME.fullmatch, names)) or _keys_sent(step.exchange.request for step in recording.steps)
        placeholders = [*filter(self.is_set, _PROVIDER_KEYS), *(name for name in keys if not self.is_set(name))]
        stand_ins = {
            name: gateway_for(provider).url(provider.variables[name])
            for name, provider in BASE_URLS.items()
            if name in names and not self.is_set(name)
        }
        return self.setting(stand_ins | dict.fromkeys(placeholders, PLACEHOLDER))

    def pointed_at(self, port: int, upstream: str) -> "Variables":
        """With the base URLs at a local port, each ending as it would at the upstream."""
        path = urlsplit(upstream).path.rstrip("/")
        root = re.sub(r"(/openai)?(/v1)?$", "", path, count=1)
        paths = dict.fromkeys(OPENAI.variables, path or "/v1")
        paths |= dict.fromkeys(ANTHROPIC.variables, path.removesuffix("/v1"))
        # Some frameworks turn to Azure as soon as they see its endpoint.
        if any(re.match("AZURE_(OPENAI|API)_", name) for name, _ in self.settings):
            paths |= {name: root + ending for name, ending in AZURE.variables.items()}
        urls = {name: f"{BASE_URLS[name].scheme}://127.0.0.1:{port}{path}" for name, path in paths.items()}
        exceptions = self.environ.get("no_proxy", self.environ.get("NO_PROXY", ""))
        exceptions = exceptions if exceptions == "*" else f"{exceptions},127.0.0.1".lstrip(",")
        return self.setting(urls | {"no_proxy": exceptions, "NO_PROXY": exceptions})

    def setting(self, values: Mapping[str, str]) -> "Variables":
        return Variables({**self.environ, **values}, self.dotenvs)


def parse_url(option: str, url: str) -> Destination:
    # The URL is not repeated, as it may hold a key.
    try:
        if re.fullmatch(r"[!-~]+", url) and not (option == "--upstream" and "@" in urlsplit(url).netloc):
            return Destination.of(url)
    except ValueError:
        pass
    raise BadInput(f"{option} takes an http:// or https:// URL with no user name, such as http://localhost:4000/v1.")


def _keys_sent(requests: Iterable[Request]) -> list[str]:
    headers = {name.lower() for request in requests for name, _ in request.headers}
    return [key for header, key in _KEY_BY_HEADER.items() if header in headers]
