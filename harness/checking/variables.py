"""The variables that `check` tries, and the gateway that each is pointed at."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...origin.providers import ANTHROPIC, AZURE, OPENAI, PROVIDERS, Provider
from ...reports.glossary import LEVERS
from ...reports.results import Request
from ..errors import BadInput
from ..gateways import Gateway
from ..levers import gateway_for
from .addresses import WELL_JOINED

MAX_OWN = 12


@dataclass(frozen=True)
class Variable:
    name: str
    gateway: Gateway
    ending: str
    """The path that its value ends in."""
    is_guess: bool = False
    """Whether the other ending, with or without /v1, is worth a try."""

    @property
    def value(self) -> str:
        return replace(self.gateway, prefix="").url(self.ending)

    def with_other_ending(self) -> "Variable":
        return replace(self, ending="" if self.ending else "/v1")


def _of(provider: Provider, root: str) -> list[Variable]:
    return [
        Variable(name, replace(gateway_for(provider, name, prefix=root), routes=WELL_JOINED), ending)
        for name, ending in provider.variables.items()
    ]


def _anywhere(name: str, host: str, ending: str) -> Variable:
    return Variable(name, replace(gateway_for(OPENAI, host), routes=WELL_JOINED), ending, is_guess=True)


ALWAYS = _of(OPENAI, "/v1")
# By a pattern for the host and path of the provider's calls.
_BY_PROVIDER = {
    r"\.azure\.|\.microsoft\.com/|/openai/deployments/": _of(AZURE, "/openai"),
    r"\.anthropic\.com/|/v1/(messages|complete)$": _of(ANTHROPIC, "/v1"),
    r"(?i):(stream)?generateContent$|:(batch)?embedContents?$": [
        _anywhere(name, name, "") for name in ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE")
    ],
    r"/api/(chat|generate|embed|embeddings)$": [
        _anywhere(name, name, "") for name in ("OLLAMA_HOST", "OLLAMA_API_BASE")
    ],
    r"^bedrock-runtime\.": [_anywhere("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "bedrock", "")],
}
KNOWN = {variable.name: variable for group in (ALWAYS, *_BY_PROVIDER.values()) for variable in group}


def of_providers_called(requests: Iterable[Request]) -> list[Variable]:
    places = {request.host + (request.path or "/") for request in requests if request.escapes}
    return [
        variable
        for pattern, variables in _BY_PROVIDER.items()
        if any(re.search(pattern, place) for place in places)
        for variable in variables
    ]


def own(names: Sequence[str]) -> list[Variable]:
    """The variables of `--var`."""
    names = list(dict.fromkeys(name.strip() for name in names))
    if len(names) > MAX_OWN:
        raise BadInput(f"--var was given {len(names)} names, and the limit is {MAX_OWN}. Each one costs runs.")
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,47}", name) and name not in LEVERS for name in names):
        raise BadInput("--var takes the name of a variable, with no value, such as LLM_URL.")
    return [
        replace(KNOWN[name], is_guess=True) if name in KNOWN else _anywhere(name, f"var-{number}", "/v1")
        for number, name in enumerate(names, 1)
    ]


def stock(environ: Mapping[str, str]) -> dict[str, str]:
    """Stand-ins for the user's variables that a provider can't do without, such as Azure's endpoint."""
    return {
        name: value
        for provider in PROVIDERS
        for name, value in provider.stock.items()
        if name in provider.variables and environ.get(name)
    }
