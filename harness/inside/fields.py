"""The public fields of whatever a framework returned, as JSON values. It runs beside the driver."""

from __future__ import annotations

import datetime
import decimal
import enum
import inspect
import json
import math
import pathlib
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, cast

MAX_DEPTH = 40
MAX_OBJECTS = 100_000
_SHOWN_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, pathlib.PurePath, uuid.UUID)


def public_fields(result: object) -> Any:
    remaining = MAX_OBJECTS

    def plain(value: Any, within: tuple[int, ...]) -> Any:
        nonlocal remaining
        if isinstance(value, enum.Enum):
            return plain(value.value, within)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, (bytes, bytearray, *_SHOWN_AS_TEXT)):
            return str(value)
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return f"<{getattr(value, '__name__', 'function')}>"
        remaining -= 1
        if id(value) in within or len(within) > MAX_DEPTH or remaining < 0:
            return f"<{type(value).__name__}>"
        within = (*within, id(value))
        if hasattr(value.__class__, "tolist"):
            return plain(value.tolist(), within)
        if isinstance(value, (set, frozenset)):
            return sorted((plain(item, within) for item in cast("Iterable[Any]", value)), key=json.dumps)
        if isinstance(value, (list, tuple)):
            return [plain(item, within) for item in cast("Iterable[Any]", value)]
        return {str(name): plain(field, within) for name, field in _fields(value, outermost=len(within) == 1).items()}

    return plain(result, ())


def _fields(value: Any, *, outermost: bool) -> dict[Any, Any]:
    kinds = inspect.getmro(value.__class__)
    names = [*getattr(value, "__dict__", ()), *(slot for kind in kinds for slot in vars(kind).get("__slots__", ()))]
    fields = _read(value, names)
    with suppress(AttributeError):
        fields.update(object.__getattribute__(value, "__pydantic_extra__") or {})
    if isinstance(value, Mapping):
        return {**fields, **value}
    # Some classes keep their state private, and show it through properties.
    own_kinds = (kind for kind in kinds if not kind.__module__.startswith("pydantic."))
    properties = (name for kind in own_kinds for name, member in vars(kind).items() if isinstance(member, property))
    return {**_read(value, properties), **fields} if outermost or not fields else fields


def _read(value: Any, names: Iterable[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name in names:
        if not name.startswith("_"):
            with suppress(Exception):
                fields[name] = getattr(value, name)
    return fields
