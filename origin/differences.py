"""Where two JSON values, or two requests, differ."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast
from urllib.parse import parse_qsl

from .credentials import redact_request
from .messages import Request

Grade = Literal["exact", "headers-differ", "equivalent", "diverged"]
GRADES: tuple[Grade, ...] = ("exact", "headers-differ", "equivalent", "diverged")
"""From best to worst."""

MAX_DEPTH = 64
"""A difference below this depth is reported at this depth."""

Field = tuple[str | int | None, ...]
"""A parsed path: keys and indexes, with None for `[*]`."""

_PARTS = ("method", "path", "query", "headers", "body")
_PLAIN_KEY = r"[\w$@-]+"
_STEP = re.compile(rf'\.({_PLAIN_KEY})|\[(\d{{1,9}}|\*|"(?:[^"\\]|\\.)*")\]')
_BOUNDARY = re.compile(r'boundary="?([^";]+)')
# These describe the route that a request took, which differs between recording and replay.
_ROUTE_HEADERS = frozenset({"host", "proxy-connection", "proxy-authorization"})
_ABSENT = object()
_IGNORED = "\0ignored"


@dataclass(frozen=True, slots=True)
class Comparison:
    grade: Grade
    differences: list[str]


def differences(old: object, new: object, root: str) -> list[str]:
    """The paths, such as `result[0].id`, at which two JSON values differ. Key order does not count."""
    return list(_differences(old, new, root, MAX_DEPTH))


def compare_requests(recorded: Request, seen: Request, ignore: Sequence[Field] = ()) -> Comparison:
    """Grades a request against its recording. Credentials compare by presence, and ignored fields are not listed."""
    recorded, seen = redact_request(recorded), redact_request(seen)
    if wire_form(recorded) == wire_form(seen):
        old_headers, new_headers = header_values(recorded), header_values(seen)
        if old_headers == new_headers:
            return Comparison("exact", [])
        old, new = (_without({"headers": headers}, ignore) for headers in (old_headers, new_headers))
        return Comparison("headers-differ", differences(old.get("headers"), new.get("headers"), "headers"))
    old, new = _fields(recorded, ignore), _fields(seen, ignore)
    found = {part: differences(old.get(part), new.get(part), part) for part in _PARTS}
    headers = found.pop("headers")
    if paths := [path for part in found.values() for path in part]:
        return Comparison("diverged", paths + headers)
    respelled = [
        part
        for part, bytes_differ in (("query", recorded.query != seen.query), ("body", recorded.body != seen.body))
        # An ignored field changes the bytes too, so there only the order of what is left can tell.
        if bytes_differ and (all(field[0] != part for field in ignore) or repr(old.get(part)) != repr(new.get(part)))
    ]
    return Comparison("equivalent", respelled + headers)


def wire_form(request: Request) -> tuple[str, str, bytes]:
    return request.method, request.target, request.body


def meaning(request: Request, ignore: Sequence[Field] = ()) -> str:
    """Text that two requests share if and only if neither diverges from the other."""
    fields = _fields(request, ignore)
    fields.pop("headers", None)
    return json.dumps(fields, sort_keys=True, default=lambda body: [None, "bytes", body.hex()])


def header_values(request: Request) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in request.headers:
        if (name := name.lower()) not in _ROUTE_HEADERS:
            values[name] = f"{values[name]}, {value}" if name in values else value
    return values


def parse_field(path: str) -> Field:
    """Reads a path as `differences` writes it, or one within the body. `[*]` is every item. Raises ValueError."""
    root = re.split(r"[.\[]", path)[0]
    if root not in _PARTS:
        root, path = "body", f"body{path}" if path.startswith(("[", ".")) else f"body.{path}"
    steps = list(_STEP.finditer(path, len(root)))
    if root + "".join(step[0] for step in steps) != path:
        raise ValueError(path)
    keys = [step[1] or (None if step[2] == "*" else json.loads(step[2])) for step in steps]
    return (root, *(key.lower() if root == "headers" and isinstance(key, str) else key for key in keys))


def texts_at(request: Request, paths: Sequence[str]) -> list[str | None]:
    """What a request holds at each path that `compare_requests` gave, as text. None where it holds nothing."""
    fields = _fields(redact_request(request), ())
    return [_text_at(fields, parse_field(path)) for path in paths]


def _text_at(value: Any, field: Field) -> str | None:
    try:
        for step in field:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value.decode(errors="replace") if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _differences(old: Any, new: Any, path: str, depth: int) -> Iterator[str]:
    pairs = _children(old, new)
    if pairs is None:
        if not _same_scalar(old, new):
            yield path
    elif depth == 0:
        if not _same(old, new):
            yield path
    else:
        for key, old_child, new_child in pairs:
            yield from _differences(old_child, new_child, path + _step(key), depth - 1)


def _children(old: object, new: object) -> list[tuple[str | int, object, object]] | None:
    if isinstance(old, dict) and isinstance(new, dict):
        left, right = cast(dict[str, object], old), cast(dict[str, object], new)
        return [(key, left.get(key, _ABSENT), right.get(key, _ABSENT)) for key in left | right]
    if isinstance(old, list) and isinstance(new, list):
        return _children(dict(enumerate(cast(list[object], old))), dict(enumerate(cast(list[object], new))))
    return None


def _same(old: object, new: object) -> bool:
    pending = [(old, new)]
    while pending:
        pair = pending.pop()
        if (children := _children(*pair)) is not None:
            pending += [child[1:] for child in children]
        elif not _same_scalar(*pair):
            return False
    return True


def _same_scalar(old: object, new: object) -> bool:
    both_nan = old != old and new != new
    return both_nan or (old == new and isinstance(old, bool) == isinstance(new, bool))


def _step(key: str | int) -> str:
    return f".{key}" if isinstance(key, str) and re.fullmatch(_PLAIN_KEY, key) else f"[{json.dumps(key)}]"


def _fields(request: Request, ignore: Sequence[Field]) -> dict[str, Any]:
    query: dict[str, list[str]] = {}
    for name, value in parse_qsl(request.query, keep_blank_values=True, errors="surrogateescape"):
        query.setdefault(name, []).append(value)
    headers = header_values(request)
    headers.pop("content-length", None)  # It only repeats that the bodies differ.
    fields = {
        "method": request.method,
        "path": request.path,
        "query": {name: values[0] if len(values) == 1 else values for name, values in query.items()},
        "headers": headers,
        "body": _body(request),
    }
    return _without(fields, ignore)


def _body(request: Request) -> object:
    if boundary := _BOUNDARY.search(request.header("content-type") or ""):
        return request.body.replace(b"--" + boundary[1].encode(errors="replace"), b"--")  # Clients draw it at random.
    try:
        return json.loads(request.body, parse_float=_number)
    except (ValueError, RecursionError):
        return request.body


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _without(fields: dict[str, Any], ignore: Sequence[Field]) -> dict[str, Any]:
    for field in ignore:
        _remove(fields, field)
    return fields


def _remove(value: Any, field: Field) -> None:
    step, rest = field[0], field[1:]
    if not isinstance(value, dict | list):
        return
    holder = cast(Any, value)
    keys = list(holder) if isinstance(value, dict) else range(len(holder))
    for key in keys if step is None else [step] if step in keys else []:
        if rest:
            _remove(holder[key], rest)
        elif isinstance(value, dict):
            del holder[key]
        else:
            holder[key] = _IGNORED  # Later items keep their indexes.
    while isinstance(value, list) and holder and holder[-1] is _IGNORED:
        holder.pop()
