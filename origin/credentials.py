"""Takes keys, tokens and cookies out of whatever is kept or compared. That one was present stays visible."""

import re
from dataclasses import replace
from functools import lru_cache

from .messages import Headers, Request

REDACTED = "REDACTED"

_SECRET_NAME = re.compile(
    r"""(^|[-_.])(
        (api|access|secret|private|subscription|master)?key | (api|access|auth|refresh|id|session)?token
      | (client)?secret | passw(or)?d | pass | pwd | auth | authorization | authentication | bearer | jwt | assertion
      | cookie | credentials? | sig | signature
    )($|[-_.]) | (key|token|secret)$""",
    re.VERBOSE | re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(r"idempotency|ratelimit|token[-_](count|limit)", re.IGNORECASE)
_PARAMETER = re.compile(r"(?<=[?&;])([\w.%-]+)=([^&#\s'\"]*)")
_USER_INFO = re.compile(r"(?<=://)[^/\s]+@")
# A gateway may take its key under any name, as Azure Functions does under `code`.
_OPAQUE = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{16}")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Whether a header, parameter, option or variable of this name holds a credential."""
    return _SECRET_NAME.search(name) is not None and _HARMLESS_NAME.search(name) is None


def redact_url(url: str) -> str:
    if "?" in url:
        url = _PARAMETER.sub(_redact_parameter, url)
    return _USER_INFO.sub(f"{REDACTED}@", url) if "@" in url else url


def redact_headers(headers: Headers) -> Headers:
    return tuple([(name, _redact_header(name, value)) for name, value in headers])


def redact_request(request: Request) -> Request:
    return replace(request, target=redact_url(request.target), headers=redact_headers(request.headers))


def _redact_parameter(found: re.Match[str]) -> str:
    return f"{found[1]}={REDACTED}" if is_secret_name(found[1]) or _OPAQUE.search(found[2][:200]) else found[0]


def _redact_header(name: str, value: str) -> str:
    if not is_secret_name(name):
        return redact_url(value)
    if name.lower() == "set-cookie":
        # The name stays, so that a replayed client sends a cookie back as the recorded one did.
        return f"{value.partition('=')[0] if '=' in value else 'cookie'}={REDACTED}; Path=/"
    return REDACTED
