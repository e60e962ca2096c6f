"""What each word in a report means, in the order in which reports show them."""

from functools import cache

from ..origin.providers import PROVIDERS
from .results import CONTROL

VARIABLES = tuple(variable for provider in PROVIDERS for variable in provider.variables)
MAIN_LEVERS = (*PROVIDERS[0].variables, "explicit")
PROVIDER_TITLES = {"openai": "OpenAI", "azure": "Azure OpenAI", "anthropic": "Anthropic"}
LANGUAGES = {"python": "Python", "node": "Node"}
FINDINGS = ("leaked", "split", "misrouted")

VERDICTS = {
    "leaked": "A model call, the key or the prompt went outside, and no model call reached the gateway.",
    "split": "A model call reached the gateway, and something escaped as well.",
    "misrouted": "A call reached the wrong gateway or path, or lost its query string.",
    "unproven": "Calls reached the gateway, but the program did not finish, or a connection could not be read.",
    "no-call": "The program ended without a model call, with an error or silently.",
    "broken": "It could not be measured. This says nothing about the framework.",
    "unsupported": "This release has no such route.",
    "redirected": "Every model call reached the gateway, the program finished, and nothing escaped.",
}
DEFAULT_MEANING = "With nothing set, calls go to the provider, as they should. The results record it as leaked."
GRADES = {
    "exact": "On replay, each request was the same, byte for byte.",
    "headers-differ": "The bodies were the same, and a header was not.",
    "equivalent": "The same JSON was sent in other bytes.",
    "diverged": "A request's content changed, so a recording will not match it.",
    "stable": "Given the same answers, the framework returned the same object.",
    "differs": "Given the same answers, some field of the returned object changed.",
}
LEVERS = {
    CONTROL: "Nothing is set. This control shows where calls go by default, and that the fence sees them.",
    "as-configured": "The program's own settings, as they are.",
    "explicit": "The framework's own documented argument.",
    "both": "All the variables, each naming its own gateway.",
    "explicit-vs-env": "The argument and the variables name different gateways. The argument should win.",
    "other-keys": "The argument, with keys for other providers and routers in the environment.",
    "empty": "The variables are set to an empty string.",
    "late": "The variables are set after the import, before the client is built.",
    "dotenv": "The variables are only in the project's .env file.",
    "url-shape": "The variables name a URL with a path prefix and a trailing slash.",
    "url-query": "The variables name a URL with a query string.",
    "recipe": "The probe's settings for sending nothing outside. Here any outside request escapes.",
    "needs-download": "The surface's default route, which downloads something before it calls.",
}
GLOSSES = {
    "explicit": "the argument",
    "both": "all the variables",
    "explicit-vs-env": "they disagree",
    "other-keys": "other providers' keys set",
    "empty": "variables left blank",
    "late": "set after the import",
    "dotenv": "only in a .env file",
    "url-shape": "path prefix",
    "url-query": "query string",
    "recipe": "nothing may go outside",
}
_ORDER = (CONTROL, "as-configured", *VARIABLES, *list(LEVERS)[2:])


@cache
def lever_rank(lever: str) -> tuple[int, int, str]:
    """A program's own variables, and combinations of them, follow the providers'."""
    if lever in _ORDER:
        return _ORDER.index(lever), 0, lever
    return _ORDER.index(VARIABLES[-1]), 1 + lever.count("+"), lever


def lever_gloss(lever: str) -> str:
    """The name, with a few words more if it does not explain itself."""
    return f"{lever} ({GLOSSES[lever]})" if lever in GLOSSES else lever


def lever_meaning(lever: str) -> str:
    return LEVERS.get(lever) or ("These variables together." if "+" in lever else "This variable alone.")
