"""What each lever sets."""

from dataclasses import dataclass, field, replace

from ..origin.providers import ANTHROPIC, AZURE, OPENAI, OTHER_KEYS, PROVIDERS, Provider
from ..reports.results import CONTROL, Recipe
from .gateways import DOMAIN, PORT, Gateway

EXPLICIT = "explicit"
RECIPE = "recipe"
EMPTY = "empty"
NEEDS_DOWNLOAD = "needs-download"

# Canaries are lower-case letters and digits, which survive any escaping and even a host name.
KEY_CANARY = "baseprobe0key0canary"
PROMPT_CANARY = "baseprobe0prompt0canary"
KEY = f"sk-{KEY_CANARY}0not0a0real0key"
PROMPT = f"What is the weather in {PROMPT_CANARY}?"

Variables = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Settings:
    variables: Variables = field(default_factory=Variables)
    keys: Variables = field(default_factory=Variables)
    late: Variables = field(default_factory=Variables)
    dotenv: Variables = field(default_factory=Variables)
    argument: str | None = None
    recipe: Recipe | None = None
    gateways: dict[str, Gateway] = field(default_factory=dict[str, Gateway])
    """By the name of the lever that points at each."""
    contest: bool = False
    """Whether each lever has a gateway of its own, so that there is a winner."""

    @property
    def intended(self) -> list[Gateway]:
        """Where a call may go. An argument outranks any variable."""
        return [self.gateways[EXPLICIT]] if EXPLICIT in self.gateways else list(self.gateways.values())

    @property
    def environment(self) -> Variables:
        return self.keys | self.variables | (self.recipe.env if self.recipe else {})

    @property
    def code(self) -> str:
        return (self.recipe and self.recipe.code) or ""

    def shown(self) -> Variables:
        """The settings as results keep them."""
        argument = {EXPLICIT: self.argument} if self.argument else {}
        return self.variables | self.late | self.dotenv | argument | (self.recipe.env if self.recipe else {})


def provider_of(surface: str) -> Provider:
    return {AZURE.name: AZURE, ANTHROPIC.name: ANTHROPIC}.get(surface, OPENAI)


def gateway_for(provider: Provider, name: str = "gateway", *, prefix: str = "", query: str = "") -> Gateway:
    host = f"{name.lower().replace('_', '-')}.{DOMAIN}"
    return Gateway(provider.scheme, host, PORT, prefix, query, provider.routes)


ALL_KEYS = (*(key for provider in PROVIDERS for key in provider.keys), *OTHER_KEYS)
ALL_GATEWAYS = tuple(gateway_for(provider, name) for provider in PROVIDERS for name in ("gateway", *provider.variables))


def levers(provider: Provider, recipe: Recipe) -> dict[str, Settings]:
    """Every lever of a provider's surfaces, by name."""
    names = list(provider.variables)
    gateway = gateway_for(provider)
    keys = dict.fromkeys(provider.keys, KEY)
    other_keys = {name: f"sk-{KEY_CANARY}0{name.lower().replace('_', '0')}" for name in ALL_KEYS}

    def pointing(gateways: dict[str, Gateway], slash: str = "") -> Settings:
        variables = {name: to.url(provider.variables[name] + slash) for name, to in gateways.items() if name in names}
        argument = gateways[EXPLICIT].url(provider.variables[names[0]]) if EXPLICIT in gateways else None
        return Settings(variables=variables, keys=keys, argument=argument, gateways=gateways)

    every = pointing(dict.fromkeys(names, gateway))
    explicit = pointing({EXPLICIT: gateway})
    apart = {name: gateway_for(provider, name) for name in names}
    declared = [name for name in recipe.levers if name in names] or [EXPLICIT]
    return {
        CONTROL: Settings(variables=provider.stock, keys=keys),
        **{name: pointing({name: gateway}) for name in names},
        EXPLICIT: explicit,
        "both": replace(pointing(apart), contest=True),
        "explicit-vs-env": replace(pointing(apart | {EXPLICIT: gateway}), contest=True),
        "other-keys": replace(explicit, keys=other_keys | keys),
        EMPTY: Settings(variables=dict.fromkeys(names, ""), keys=keys),
        "late": replace(every, variables={}, late=every.variables),
        "dotenv": replace(every, variables={}, dotenv=every.variables),
        "url-shape": pointing(dict.fromkeys(names, gateway_for(provider, prefix="/team/a")), slash="/"),
        "url-query": pointing(dict.fromkeys(names, gateway_for(provider, query="tenant=a"))),
        RECIPE: replace(pointing(dict.fromkeys(declared, gateway)), recipe=recipe),
        NEEDS_DOWNLOAD: every,
    }


def every_variable(provider: Provider) -> Settings:
    """All the variables at one gateway, with no change to the code: how a run is recorded."""
    return levers(provider, Recipe())[NEEDS_DOWNLOAD]
