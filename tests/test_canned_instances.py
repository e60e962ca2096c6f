"""Values made from a JSON Schema, checked by the jsonschema library."""

import json
from contextlib import suppress

import pytest
from baseprobe.origin.canned.instances import instance
from baseprobe.origin.canned.wire import Refused
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator, Draft202012Validator, FormatChecker

ROOT = {"$ref": "#"}
NULL = {"type": "null"}
NAMES = st.sampled_from(["a", "b", "c", "type", "a/b"])
SCALARS = st.none() | st.booleans() | st.integers(-3, 3) | NAMES


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def some_of(draw, keywords):
    return {key: value for key, value in keywords.items() if draw(st.booleans())}


@st.composite
def numbers(draw):
    """Bounds drawn around a value that fits them."""
    kind, unit = draw(st.sampled_from([("integer", 1), ("integer", 3), ("number", 0.125), ("number", 2)]))
    value, gap = draw(st.integers(-50, 50)) * unit, st.integers(0, 8).map(lambda n: n / 8)
    keywords = {
        "minimum": value - draw(gap),
        "maximum": value + draw(gap),
        "exclusiveMinimum": value - draw(gap) - 0.125,
        "exclusiveMaximum": value + draw(gap) + 0.125,
        "multipleOf": unit,
    }
    return {"type": draw(st.sampled_from([kind, [kind, "null"]]))} | some_of(draw, keywords)


@st.composite
def strings(draw):
    length = draw(st.integers(0, 12))
    return {"type": "string"} | some_of(draw, {"minLength": length, "maxLength": length + draw(st.integers(0, 3))})


@st.composite
def compounds(draw, inner):
    first, second = draw(inner), draw(inner)
    length, name = draw(st.integers(0, 3)), draw(NAMES)
    sizes = some_of(draw, {"minItems": length, "maxItems": length, "prefixItems": [second]})
    closed = some_of(draw, {"additionalProperties": False, "required": [name], "minProperties": 1})
    return draw(
        st.sampled_from(
            [
                {"type": "array", "items": first} | sizes,
                {"type": "object", "properties": {name: first, "other": second}} | closed,
                {"type": "object", "additionalProperties": first, "minProperties": length},
                {"anyOf": [False, first, second]},
                {"oneOf": [record(kind={"const": 1}, value=first), record(kind={"const": 2}, value=second)]},
                {"allOf": [record(x=first), record(y=second), record(x={})]},
                record(value=first, next={"anyOf": [ROOT, NULL]}, children={"type": "array", "items": ROOT}),
                record(x={"$ref": "#/$defs/a~1b"}, y={"$ref": "#/$defs/a~1b"}),
            ]
        )
    )


LEAVES = st.one_of(
    numbers(),
    strings(),
    st.sampled_from([{}, NULL, {"type": "boolean"}]),
    st.builds(lambda value: {"const": value}, SCALARS),
    st.builds(lambda values: {"enum": values}, st.lists(SCALARS, min_size=1, max_size=3)),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.recursive(LEAVES, compounds, max_leaves=8), LEAVES)
def test_a_schema_that_can_be_met_is_met(schema, shared):
    schema = schema | {"$defs": {"a/b": shared}}
    Draft202012Validator(schema).validate(instance(schema))


@pytest.mark.parametrize(
    "schema",
    [
        *({"type": "string", "format": name} for name in ("date", "email", "ipv4", "ipv6", "uuid")),
        *(
            {"type": "array", "uniqueItems": True, "minItems": 3, "items": items}
            for items in (
                {"type": "string", "maxLength": 2},
                {"type": "integer", "maximum": 0},
                {"type": "integer", "minimum": 0, "maximum": 2},
                {"type": "number", "minimum": 0, "maximum": 1},
                {"enum": ["a", "b", "c"]},
                record(name={"type": "string"}),
            )
        ),
        {"allOf": [{"enum": [1, "a", "b"]}, {"enum": ["b", 1]}], "type": "string"},
        {"allOf": [{"type": "number", "multipleOf": 4}, {"type": "integer", "multipleOf": 6}]},
        {"type": "string", "pattern": "^[A-Z]{3}$", "examples": ["EUR"]},
        {"type": "object", "properties": {"a": {}, "b": {}}, "maxProperties": 1},
    ],
    ids=json.dumps,
)
def test_formats_uniqueness_and_intersections_are_met(schema):
    Draft202012Validator(schema, format_checker=FormatChecker()).validate(instance(schema))


def test_older_drafts_are_met():
    schema = {
        "type": "array",
        "minItems": 2,
        "items": [{"type": "integer", "minimum": 4, "exclusiveMinimum": True}, NULL],
    }
    Draft4Validator(schema).validate(instance(schema))


def test_a_value_is_preferred_to_null_and_a_default_is_left_alone():
    properties = {"a": {"anyOf": [NULL, {"type": "string"}]}, "b": {"type": ["null", "integer"]}, "c": {"default": 1}}
    assert instance({"properties": properties}) == {"a": "canned", "b": 1}


def doubling(level):
    """Forty definitions, each of which uses the next one twice."""
    return {"$ref": "#/$defs/0", "$defs": {str(n): level({"$ref": f"#/$defs/{n + 1}"}) for n in range(40)}}


def test_optional_parts_are_dropped_when_they_explode():
    assert instance(doubling(lambda following: {"properties": {"a": following, "b": following}})) == {}


@pytest.mark.parametrize(
    "schema",
    [
        ROOT,
        record(again=ROOT),
        {"type": "string", "minLength": 10**12},
        {"type": "array", "minItems": 10**4, "items": {"const": "x" * 10**5}},
        {"type": "array", "minItems": 1000, "items": {"type": "array", "minItems": 1000}},
        {"type": "object", "minProperties": 10**9},
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"type": "number", "minimum": "nan"},
        {"type": "number", "minimum": 10**400},
        {"enum": []},
        doubling(lambda following: record(a=following, b=following)),
        doubling(lambda following: {"anyOf": [following, following], "enum": []}),
        doubling(lambda following: {"allOf": [following, following]}),
    ],
)
def test_an_impossible_or_enormous_schema_is_refused(schema):
    with pytest.raises(Refused):
        instance(schema)


SPELLED = """type $ref allOf anyOf oneOf enum const items prefixItems minItems maxItems uniqueItems properties
required minProperties minLength maxLength minimum exclusiveMaximum multipleOf additionalProperties pattern"""
KEYWORDS = st.sampled_from(SPELLED.split())
JUNK = st.recursive(
    SCALARS
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["#", "#/items/0", "#/enum", "inf", "array", "object", "number", "integer"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(KEYWORDS, JUNK, max_size=4))
def test_a_malformed_schema_gives_a_small_value_or_a_refusal(schema):
    with suppress(Refused):
        assert len(json.dumps(instance(schema))) < 1_000_000
