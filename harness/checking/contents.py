"""What a request holds: its credentials and, in a model call of any provider, its model and its message texts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import parse_qsl

from ...origin.credentials import is_secret_name
from ...origin.messages import Request
from ..canaries import Unreadable, views

_TEXT_FIELDS = {
    *("content", "text", "input", "prompt", "system", "instructions", "output", "suffix"),
    *("inputText", "inputs", "texts", "message", "query", "documents", "result"),
}
_DECLARATIONS = {"tools", "functions", "toolConfig", "response_format", "schema", "metadata"}
_FORM_FIELD = re.compile(rb'; name="(model|prompt)"\r\n(?:[^\r\n]+\r\n){0,4}\r\n(.{0,65536}?)\r\n--', re.DOTALL)
_NOT_A_KEY = re.compile(r"cookie|cache|sig(nature)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Contents:
    model: str
    texts: list[str]


def credentials(request: Request) -> list[str]:
    """The values that a request authenticates with, without a scheme such as "Bearer"."""
    fields = (*request.headers, *parse_qsl(request.query))
    values = (value for name, value in fields if is_secret_name(name) and not _NOT_A_KEY.search(name))
    return [key for value in values if (key := value.strip().rpartition(" ")[2]) and key != "Bearer"]


def contents(call: Request) -> Contents | None:
    """None if the body is compressed in a way that can't be read."""
    compressed = (call.header("Content-Encoding") or "identity").lower() != "identity"
    with suppress(Unreadable):
        for body in views(call) if compressed else [call.body]:
            with suppress(ValueError, RecursionError):
                return _of(json.loads(body, strict=False))
    if compressed:
        return None
    return _of({name.decode(): value.decode(errors="replace") for name, value in _FORM_FIELD.findall(call.body)})


def _of(body: Any) -> Contents:
    model = cast(dict[str, Any], body).get("model") if isinstance(body, dict) else None
    return Contents(model if isinstance(model, str) else "", list(_texts(body)))


def _texts(body: Any) -> Iterator[str]:
    pending: list[tuple[str, Any]] = [("", body)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, dict):
            pending.extend(item for item in cast(dict[str, Any], value).items() if item[0] not in _DECLARATIONS)
        elif isinstance(value, list):
            pending.extend((field, item) for item in cast(list[Any], value) if not isinstance(item, int | float))
        elif isinstance(value, str) and field in _TEXT_FIELDS:
            yield value
