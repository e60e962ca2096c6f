"""A small value that fits a JSON Schema.

`pattern`, `not` and `if` are not solved, and the branches of a `oneOf` are taken to exclude each other.
"""

import math
import sys
from collections.abc import Iterator, Sized
from contextlib import suppress
from fractions import Fraction
from itertools import count
from typing import Annotated, Any, cast
from urllib.parse import unquote

import msgspec
from msgspec import UNSET, UnsetType

from .wire import Json, Refused, to_json

_WORD = "canned"
_FORMATS = {
    "date-time": "2025-01-01T00:00:00Z",
    "date": "2025-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "canned@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
}
_TYPES: tuple[str, ...] = ("string", "number", "integer", "boolean", "object", "array", "null")
_MAX_DEPTH = 64
_MAX_STEPS = 20_000
_ENTRIES_A_STEP = 20
"""Characters, or members of a list, that cost as much as a step."""

_Number = int | Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class _Schema(msgspec.Struct, rename="camel"):
    """One level of a schema. Subschemas are read when they are reached."""

    ref: str | None = msgspec.field(name="$ref", default=None)
    all_of: list[Any] = []
    any_of: list[Any] = []
    one_of: list[Any] = []
    type: str | list[str] | None = None
    const: Any = UNSET
    enum: list[Any] | UnsetType = UNSET
    default: Any = UNSET
    examples: list[Any] | Json | str = []
    format: str | None = None
    pattern: str | None = None
    min_length: int = 0
    max_length: int | None = None
    minimum: _Number | None = None
    maximum: _Number | None = None
    exclusive_minimum: _Number | bool | None = None
    exclusive_maximum: _Number | bool | None = None
    multiple_of: _Number | None = None
    items: Any = True
    prefix_items: list[Any] = []
    min_items: int = 0
    max_items: int | None = None
    unique_items: bool = False
    properties: Json = {}
    required: list[str] | bool = []
    additional_properties: Any = True
    min_properties: int = 0
    max_properties: int | None = None


class _NoFit(Exception):
    """This branch has no instance. Another may."""


class _TooLarge(Exception):
    """The whole attempt is over its budget."""


def instance(schema: Json) -> object:
    for generous in (True, False):
        with suppress(_NoFit, _TooLarge):
            return _Builder(schema, generous).build([schema], ())
    raise Refused("no small value fits the schema.")


class _Builder:
    def __init__(self, root: Json, generous: bool) -> None:
        self.root = root
        self.generous = generous
        """Whether to fill what may be left out: a tool often needs an argument that its schema doesn't require."""
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise _TooLarge

    def build(self, schemas: list[Any], inside: tuple[int, ...], variant: int = 0) -> object:
        """A value that fits all of `schemas`. `inside` are those being built, and `variant` tells items apart."""
        identity = hash(tuple(id(schema) for schema in schemas))
        if len(inside) > _MAX_DEPTH or identity in inside:
            raise _NoFit
        self.spend(1)
        for parts in self.alternatives(schemas, [], 0):
            with suppress(_NoFit):
                return self.value(parts, (*inside, identity), variant)
        raise _NoFit

    def alternatives(self, pending: list[Any], parts: list[_Schema], depth: int) -> Iterator[list[_Schema]]:
        """Each way to choose among the branches, as the plain schemas that must then all hold."""
        self.spend(1 + len(pending))
        if depth > _MAX_DEPTH:
            return
        if not pending:
            yield parts
            return
        raw, *rest = pending
        if isinstance(raw, bool):
            yield from self.alternatives(rest, parts, depth + 1) if raw else ()
            return
        part = _read(raw)
        read = (raw, part.any_of, part.one_of, part.properties, part.prefix_items, part.required, part.enum, part.type)
        self.spend(sum(len(sized) for sized in (*read, part.examples) if isinstance(sized, Sized)) // _ENTRIES_A_STEP)
        rest += part.all_of + ([self.resolve(part.ref)] if part.ref else [])
        for first in _null_last(part.any_of):
            for second in _null_last(part.one_of):
                yield from self.alternatives(first + second + rest, [*parts, part], depth + 1)

    def resolve(self, ref: str) -> object:
        self.spend(len(ref) // _ENTRIES_A_STEP)
        target: Any = self.root
        try:
            for step in unquote(ref.partition("#")[2]).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = cast(Any, target[int(key)] if isinstance(target, list) else target[key])
        except (LookupError, TypeError, ValueError):
            return True  # Frameworks do drop $defs, and providers put up with it.
        return target if ref == "#" or ref.startswith("#/") else True

    def value(self, parts: list[_Schema], inside: tuple[int, ...], variant: int) -> object:
        types = _types(parts)
        listed = [[part.const] for part in parts if part.const is not UNSET]
        listed += [part.enum for part in parts if part.enum is not UNSET]
        if listed:
            return self.member(listed, types, variant)
        for kind in types:
            with suppress(_NoFit):
                match kind:
                    case "string":
                        return self.string(parts, variant)
                    case "integer" | "number":
                        return _number(parts, variant, whole=kind == "integer")
                    case "boolean":
                        return variant % 2 == 0
                    case "object":
                        return self.mapping(parts, inside, variant)
                    case "array":
                        return self.array(parts, inside, variant)
                    case _:
                        return None
        raise _NoFit

    def member(self, listed: list[list[Any]], types: list[str], variant: int) -> object:
        self.spend(len(to_json(listed)) // _ENTRIES_A_STEP)
        shared = set(map(to_json, listed[0])).intersection(*(map(to_json, other) for other in listed[1:]))
        members = [member for member in listed[0] if to_json(member) in shared and _type_of(member) in types]
        if not members:
            raise _NoFit
        return sorted(members, key=lambda member: member is None)[variant % len(members)]

    def string(self, parts: list[_Schema], variant: int) -> str:
        shortest = max((part.min_length for part in parts), default=0)
        longest = min((part.max_length for part in parts if part.max_length is not None), default=None)
        if longest is not None and longest < shortest:
            raise _NoFit
        text = f"{variant or ''}{_WORD}"
        for part in parts:
            text = _FORMATS.get(part.format or "", text)
            if part.pattern:
                examples = part.examples if isinstance(part.examples, list) else []
                text = next((known for known in (part.default, *examples[:1]) if isinstance(known, str)), text)
        self.spend(max(shortest, len(text)) // _ENTRIES_A_STEP)
        return text.ljust(shortest, "x")[:longest]

    def array(self, parts: list[_Schema], inside: tuple[int, ...], variant: int) -> list[object]:
        fewest = max((part.min_items for part in parts), default=0)
        most = min((part.max_items for part in parts if part.max_items is not None), default=_MAX_STEPS)
        if fewest > most:
            raise _NoFit
        wanted = max(1, *(len(part.prefix_items) for part in parts)) if self.generous and parts else 0
        unique = any(part.unique_items for part in parts)
        items: list[object] = []
        seen: set[str] = set()
        for index in range(max(fewest, min(wanted, most))):
            schemas = [part.prefix_items[index] if index < len(part.prefix_items) else part.items for part in parts]
            try:
                if unique:
                    items.append(self.unseen(schemas, inside, variant + index, seen))
                else:
                    items.append(self.build(schemas, inside, variant))
            except _NoFit:
                if index < fewest:
                    raise
                break
        return items

    def unseen(self, schemas: list[Any], inside: tuple[int, ...], variant: int, seen: set[str]) -> object:
        for other in (variant, *range(2 * len(seen) + 1)):
            item = self.build(schemas, inside, other)
            if (text := to_json(item)) not in seen:
                seen.add(text)
                return item
        raise _NoFit

    def mapping(self, parts: list[_Schema], inside: tuple[int, ...], variant: int) -> Json:
        required = dict.fromkeys(name for part in parts if isinstance(part.required, list) for name in part.required)
        declared = {name: schema for part in parts for name, schema in part.properties.items()}
        fewest = max((part.min_properties for part in parts), default=0)
        most = min((part.max_properties for part in parts if part.max_properties is not None), default=_MAX_STEPS)
        self.spend(len(required))
        if max(len(required), fewest) > most:
            raise _NoFit

        def field(name: str) -> object:
            self.spend(len(name) // _ENTRIES_A_STEP)
            schemas = [part.properties.get(name, part.additional_properties) for part in parts]
            return self.build(schemas, inside, variant)

        fields = {name: field(name) for name in required}
        for name, schema in declared.items():
            wanted = self.generous and isinstance(schema, dict) and "default" not in schema
            if name not in fields and len(fields) < (most if wanted else fewest):
                with suppress(_NoFit):
                    fields[name] = field(name)
        names = (f"{_WORD}{number}" for number in count())
        while len(fields) < fewest:
            name = next(names)
            fields[name] = field(name)
        return {name: fields[name] for name in declared if name in fields} | fields


def _read(raw: Any) -> _Schema:
    if isinstance(raw, dict):
        # Some frameworks write every keyword that they know, with null for those unset.
        raw = {key: value for key, value in cast(Json, raw).items() if value is not None or key in ("const", "default")}
        if isinstance(raw.get("items"), list):  # A tuple, before draft 2020.
            raw |= {"prefixItems": raw["items"], "items": raw.get("additionalItems", True)}
    try:
        return msgspec.convert(raw, _Schema, strict=False)
    except msgspec.ValidationError as error:
        raise Refused(f"malformed schema: {error}") from None


def _null_last(branches: list[Any]) -> list[list[Any]]:
    return [[branch] for branch in sorted(branches, key=lambda branch: branch == {"type": "null"})] or [[]]


def _types(parts: list[_Schema]) -> list[str]:
    """The types that all parts allow, the likeliest first."""
    types = list(_TYPES)
    for part in parts:
        # Gemini spells them in capitals.
        named = {name.lower() for name in ([part.type] if isinstance(part.type, str) else part.type or ())}
        if not named.isdisjoint(_TYPES):
            types = [kind for kind in types if kind in named or (kind == "integer" and "number" in named)]
    if any(part.properties for part in parts):
        types.sort(key=lambda kind: kind != "object")
    return types


def _type_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    names: dict[type, str] = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}
    return names.get(type(value), "null")


def _number(parts: list[_Schema], variant: int, *, whole: bool) -> _Number:
    lows = [bound for part in parts for bound in _bounds(part.minimum, part.exclusive_minimum, 1)]
    highs = [bound for part in parts for bound in _bounds(part.maximum, part.exclusive_maximum, -1)]
    low, above = max(lows, default=(None, 0))
    high, below = min(highs, default=(None, 0))
    steps = [abs(Fraction(str(part.multiple_of))) for part in parts if part.multiple_of] + [Fraction(1)] * whole
    if steps:
        step = Fraction(math.lcm(*(s.numerator for s in steps)), math.gcd(*(s.denominator for s in steps)))
    elif low is None or high is None or high - low > 2 + variant:
        step = Fraction(1)
    else:
        step = (high - low) / (2 + variant) if low < high else abs(low) or Fraction(1)
    first = -math.inf if low is None else math.floor(low / step) + 1 if above else math.ceil(low / step)
    last = math.inf if high is None else math.ceil(high / step) - 1 if below else math.floor(high / step)
    if first > last:
        raise _NoFit
    start = min(max(1, first), last)
    value = step * int(start + variant if start + variant <= last else max(first, last - variant))
    if abs(value) > sys.float_info.max:
        raise _NoFit
    return int(value) if value.denominator == 1 else float(value)


def _bounds(inclusive: _Number | None, exclusive: _Number | None, inward: int) -> Iterator[tuple[Fraction, int]]:
    """Each bound, with `inward` if it is itself excluded. In draft 4, `exclusive` is a flag on `inclusive`."""
    if inclusive is not None:
        yield Fraction(str(inclusive)), inward if exclusive is True else 0
    if exclusive is not None and not isinstance(exclusive, bool):
        yield Fraction(str(exclusive)), inward
