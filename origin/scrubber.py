"""Removes credentials by their values, wherever a program has put them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from urllib.parse import parse_qsl

import stringzilla

from .credentials import is_secret_name, redact_headers, redact_url
from .messages import Headers, Request
from .replayer import Exchange

PLACEHOLDER = "baseprobe-placeholder-key"
"""Stands for a key both in a recording and in a replayed program, so that the two match."""

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|COOKIE|_AUTH|_PAT)$", re.IGNORECASE)
_KEY_SHAPE = re.compile(
    r"\b(sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|AIza|AKIA|eyJ)(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}(\.[\w-]{10,}){0,2}"
    r"|(?<=\bBearer )[\w.~+/=-]+"
)
# The last group of each is the value. Shell variables and expressions are left, so that the command still runs.
_NAMED_VALUES = [
    re.compile(pattern)
    for pattern in (
        r"""(?<![\w-])(--?[\w-]+)[= ]['"]?([^\s'"$-][^\s'";]*)""",  # --token x
        r"""(?<![\w-])([A-Z][A-Z\d_]*)=([^\s'"$][^\s'";]*)""",  # API_KEY=x
        r"""(?<![\w-])([\w-]+)['"]?\]? ?[=:] ?['"]([^'"${]+)(?=['"])""",  # api_key="x"
        r"""(?:^|(?<=['"=]))([\w-]+): ?([^\s'"${][^'"${\n]*)(?=$|['"])""",  # X-Api-Key: x
        r"""^([\w.-]+)=([^\s$]+)$""",  # api_key=x
    )
]
_CURL_SECRETS = ("-u", "--user", "-U", "--proxy-user", "-b")

_Secrets = tuple[str, ...]
"""Longest first, as one may hold another."""


class Scrubber:
    def __init__(self, variables: Iterable[tuple[str, str]]) -> None:
        self._from_variables = _distinctive(value for name, value in variables if _SECRET_VARIABLE.search(name))

    def request(self, request: Request) -> Request:
        return _clean_request(request, self._secrets(request))

    def exchange(self, exchange: Exchange) -> Exchange:
        """Providers quote a key that they reject, so the response is searched too."""
        secrets, response = self._secrets(exchange.request), exchange.response
        headers, body = _clean_headers(response.headers, secrets), _clean_body(b"".join(response.chunks), secrets)
        response = replace(response, headers=headers, chunks=(body,))
        return replace(exchange, request=_clean_request(exchange.request, secrets), response=response)

    def command(self, command: Sequence[str], request: Request) -> list[str]:
        """`request` is one that the command sent, which shows what its key is."""
        secrets, cleaned = self._secrets(request), list[str]()
        for option, argument in zip(["", *command], command, strict=False):
            follows_option = re.fullmatch(r"--?[\w-]+", option) and _names_a_secret(option)
            if (follows_option and not argument.startswith("-")) or (
                option in _CURL_SECRETS and command[0].endswith("curl")
            ):
                argument = PLACEHOLDER
            argument = _hide_named_values(_clean_text(redact_url(argument), secrets))
            cleaned.append(argument.encode(errors="replace").decode())
        return cleaned

    def _secrets(self, request: Request) -> _Secrets:
        return tuple(sorted(credentials_in(request) | self._from_variables, key=len, reverse=True))


def credentials_in(request: Request) -> set[str]:
    fields = (*request.headers, *parse_qsl(request.query)) if request.query else request.headers
    return _distinctive(value.rpartition(" ")[2] for name, value in fields if is_secret_name(name))


def _distinctive(values: Iterable[str]) -> set[str]:
    """Leaves out dummy keys such as "ollama", which are also ordinary words, and the paths of key files."""
    return {
        value
        for value in map(str.strip, values)
        if (len(value) >= 16 or (len(value) >= 8 and re.search(r"\d|^sk-", value)))
        and value != PLACEHOLDER
        and value.isascii()
        and not re.match(r"[~.]?/[\w.-]+/", value)
    }


def _names_a_secret(name: str) -> bool:
    return is_secret_name(name) and not re.search(r"[-_](file|path|dir|env|name|url|type|mode)$", name, re.IGNORECASE)


def _hide_value(found: re.Match[str]) -> str:
    return found[0].removesuffix(found[2]) + PLACEHOLDER if _names_a_secret(found[1]) else found[0]


def _clean_request(request: Request, secrets: _Secrets) -> Request:
    target, body = redact_url(_clean_text(request.target, secrets)), _clean_body(request.body, secrets)
    headers = _clean_headers(request.headers, secrets)
    if len(body) != len(request.body):
        headers = tuple((name, str(len(body)) if name.lower() == "content-length" else v) for name, v in headers)
    return Request(request.method, request.scheme, request.host, request.port, target, headers, body)


def _clean_headers(headers: Headers, secrets: _Secrets) -> Headers:
    return tuple([_clean_header(header, secrets) for header in headers])


@lru_cache(maxsize=1024)
def _clean_header(header: tuple[str, str], secrets: _Secrets) -> tuple[str, str]:
    [(name, value)] = redact_headers((header,))
    value = _clean_text(value, secrets)
    return name, _hide_named_values(value) if '"' in value else value  # Some gateways take JSON with a key in it.


def _hide_named_values(text: str) -> str:
    for pattern in _NAMED_VALUES:
        text = pattern.sub(_hide_value, text)
    return text


def _clean_text(text: str, secrets: _Secrets) -> str:
    for secret in secrets:
        text = text.replace(secret, PLACEHOLDER)
    return _KEY_SHAPE.sub(PLACEHOLDER, text)


def _clean_body(body: bytes, secrets: _Secrets) -> bytes:
    for secret in secrets:
        if stringzilla.contains(body, secret):  # Six times as fast as the search in `replace`.
            body = body.replace(secret.encode(), PLACEHOLDER.encode())
    return body
