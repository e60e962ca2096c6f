"""A user's own keys and prompts: finding them in traffic, and keeping them out of all that is shown or written."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from urllib.parse import quote

from ...origin.credentials import REDACTED, is_secret_name
from ...origin.messages import Request, Traffic
from ...reports.results import Canary
from ..canaries import Unreadable, views
from ..judge import MAX_PATH, without_ids
from ..levers import ALL_KEYS
from .prompts import Prompts, skeleton

MAX_KEYS = 1000

_KEY_VARIABLES = {*ALL_KEYS, "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}
_HARMLESS_PARAMETER = re.compile(r"(api-version|alt|beta)=[\w.-]{0,32}")
# Such as a webhook's secret, which is in no variable and no header.
_TOKEN = re.compile(
    r"\bsk-[\w-]+|(?<![\w-])(?=[\w-]*\d)(?:(?=[\w-]*[A-Z])[\w-]{20,}|[\w-]*?[^\W_]{16}[\w-]*)", re.ASCII
)


class TooManyKeys(Exception):
    pass


class Secrets:
    def __init__(self, variables: Iterable[tuple[str, str]]) -> None:
        self.prompts = Prompts()
        self._keys: set[bytes] = set()
        self._hidden: set[str] = set()
        """The keys, and other services' credentials, which are not canaries but are not for showing either."""
        for name, value in variables:
            if name in _KEY_VARIABLES:
                self.add_key(value)
            elif is_secret_name(name) and _is_distinctive(value) and not value.startswith(("/", "~", ".")):
                self._hidden.add(value.strip())

    def add_key(self, key: str) -> None:
        if _is_distinctive(key := key.strip()):
            self._keys.add(_bytes(key))
            self._hidden.add(key)
        if len(self._keys) > MAX_KEYS:
            raise TooManyKeys

    def carried(self, sent: Request | Traffic, others: Mapping[Canary, list[bytes]]) -> tuple[set[Canary], bool]:
        """The canaries that traffic carries, and whether all of it could be searched."""
        # A host's name has lost its letter case.
        host = _bytes(sent.host)
        found: set[Canary] = {"key"} if any(key.lower() in host for key in self._keys) else set()
        needles: dict[Canary, Iterable[bytes]] = {"key": self._keys, **others}
        with suppress(Unreadable):
            for view in views(sent):
                found.update(name for name, forms in needles.items() if any(form in view for form in forms))
                if "prompt" not in found and self.prompts.are_in(view):
                    found.add("prompt")
            return found, True
        return found, False

    def shown(self, text: str) -> str:
        """A host's or a model's name, or a part of a URL, with no key or prompt in it."""
        if "prompt" in self._held_by(text):
            return "{prompt}"
        text = self._without_keys(text)
        return "{key}" if "key" in self._held_by(text) else text

    def shown_target(self, target: str) -> str:
        """A path and query, also without ids, tokens and parameters' values."""
        path, _, query = target.partition("?")
        text = "/" + self.shown(path).removeprefix("/")
        if query:
            text += "?" + self.shown("&".join(map(_without_value, query.split("&"))))
        return _TOKEN.sub("{id}", without_ids(text[: 4 * MAX_PATH]))[:MAX_PATH]

    def shown_lines(self, lines: list[str]) -> list[str]:
        """A program's output. A prompt may span lines, and takes the whole of each."""
        bones = [skeleton(_bytes(line)) for line in lines]
        ends = list(accumulate(map(len, bones)))
        withheld = set[int]()
        for span in self.prompts.spans(b"".join(bones)):
            withheld.update(range(bisect_right(ends, span.start), bisect_right(ends, span.stop - 1) + 1))
        kept = [
            "{prompt}" if number in withheld else line
            for number, line in enumerate(lines)
            if not {number - 1, number} <= withheld
        ]
        return self._without_keys("\n".join(kept)).splitlines()

    def _held_by(self, text: str) -> set[Canary]:
        return self.carried(Traffic("TCP", "", 0, _bytes(text)), {})[0]

    def _without_keys(self, text: str) -> str:
        for key in sorted(self._hidden, key=len, reverse=True):
            for form in (key, key.lower(), quote(_bytes(key), safe="")):
                text = text.replace(form, "{key}")
        return text

    def close(self) -> None:
        self.prompts.close()


def _is_distinctive(key: str) -> bool:
    """Local servers are given keys such as "ollama" or "EMPTY", which turn up by chance."""
    return len(key) >= 12 or (len(key) >= 8 and not key.isalpha()) or (len(key) >= 6 and key.startswith("sk-"))


def _without_value(parameter: str) -> str:
    name, _, value = parameter.partition("=")
    return parameter if _HARMLESS_PARAMETER.fullmatch(parameter) else f"{name}={REDACTED}" if value else REDACTED


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
