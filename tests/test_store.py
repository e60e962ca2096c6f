import codecs
import json
from pathlib import Path

import jsonschema
import pytest
from baseprobe.reports import store
from baseprobe.reports.errors import BadResults
from baseprobe.reports.results import Shard
from baseprobe.reports.schema import json_schema
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_results import beacon, call, cell, framework, hostile, matrix, results, saved
from msgspec.structs import replace

MINIMAL = """{"schema": 1,
 "frameworks": {"semantic-kernel": {"version": "1.44.1", "runtime": "python 3.12", "packages": {"openai": "3.77.0"}}},
 "cells": [{"id": "semantic-kernel/chat/OPENAI_API_BASE", "verdict": "leaked", "fence": "namespace",
            "requests": [{"to": "outside", "host": "api.openai.com", "port": 443, "method": "POST",
                          "path": "/v1/chat/completions", "carries": ["key", "prompt"]}]}],
 "replays": [{"id": "agentscope/chat", "request": "exact", "result": "differs", "differences": ["result[0].id"]}]}
"""


def edited(**fields):
    return json.dumps(json.loads(MINIMAL) | fields).encode()


def test_a_file_with_only_the_required_fields_loads_even_with_a_bom_and_crlf(tmp_path):
    (tmp_path / "results.json").write_bytes(codecs.BOM_UTF8 + MINIMAL.replace("\n", "\r\n").encode())
    loaded = store.load(tmp_path / "results.json")
    assert loaded.cells[0].requests[0].host == "api.openai.com"
    assert json.loads(store.encode(loaded)) == json.loads(MINIMAL)
    assert store.load(tmp_path) == loaded


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is not a results file"),
        (b"[]", "Expected `object`"),
        (b'{"name": "package.json"}', "missing required field `schema`"),
        (MINIMAL.encode()[:200], "truncated"),
        (MINIMAL.encode("utf-16"), "UTF-8"),
        (MINIMAL.encode().replace(b"POST", b"\xff"), "UTF-8"),
        (b'{"schema": 1, "x": ' + b"[" * 200_000, "is not a results file"),
        (b'{"schema": 2, "cells": "of a new shape"}', "has schema 2.*Upgrade"),
        (edited(schema=0), "no schema 0"),
        (edited(cells=json.loads(MINIMAL)["cells"] * 2), "appears twice"),
        (edited(shard={"index": 3, "count": 2, "plan": "p"}), "no shard 3/2"),
        (MINIMAL.replace("/chat/OPENAI_API_BASE", "\\n").encode(), "is not framework/surface/lever"),
        (MINIMAL.replace("agentscope/chat", "a/b/c").encode(), "is not framework/surface"),
        (MINIMAL.replace("leaked", "fine").encode(), r"cells\[0\].verdict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_results_gets_one_line_naming_the_cause(data, cause):
    with pytest.raises(BadResults, match=cause) as caught:
        store.decode(data, "old.json")
    assert str(caught.value).startswith("old.json") and str(caught.value).isprintable()


def test_a_file_from_the_first_release_opens_whole():
    sample = Path(__file__).parent / "samples/results-1.json"
    loaded = store.load(sample)
    assert json.loads(store.encode(loaded)) == json.loads(sample.read_bytes())
    assert loaded.frameworks["acme"].probe.recipe.code == "acme.quiet()" and loaded.cells[0].winner == ("explicit",)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(store.MAX_BYTES + 1)
    with pytest.raises(BadResults, match="limit of 64 MiB"):
        store.load(tmp_path / "big.json")


def test_order_does_not_change_the_bytes():
    def built(step):
        requests, pairs = (call(), beacon())[::step], [("A", "1"), ("B", "2")][::step]
        cells = (cell("a/chat/x", "split", requests=requests, settings=dict(pairs)), cell("b/chat/x", "leaked"))
        names = {name: framework(name, packages=dict(pairs)) for name in "ab"[::step]}
        return store.encode(replace(results(), cells=cells[::step], frameworks=names))

    assert built(1) == built(-1)


def test_a_new_request_is_one_new_line():
    before = store.encode(results(cell("a/chat/x", "redirected"))).splitlines()
    after = store.encode(results(cell("a/chat/x", "redirected", requests=(call(), beacon())))).splitlines()
    assert len(after) == len(before) + 1


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text())
def test_any_text_survives_the_round_trip(text):
    original = results(cell("a/chat/x", "leaked", reason=text, settings={text: text}, requests=(beacon(text),)))
    assert store.decode(store.encode(original), "x") == original


def test_bytes_that_were_never_text_do_not_lose_a_run():
    encoded = store.encode(results(cell("a/chat/x", "broken", reason="bad \udcff byte")))
    assert store.decode(encoded, "x").cells[0].reason == "bad ? byte"


def test_the_json_schema_accepts_results_and_refuses_a_wrong_one():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(validator.schema)
    for data in (MINIMAL, store.encode(matrix()), store.encode(hostile())):
        validator.validate(json.loads(data))
    for old, new in (("leaked", "fine"), ('"schema": 1', '"schema": 2'), ("/chat/OPENAI_API_BASE", "")):
        assert not validator.is_valid(json.loads(MINIMAL.replace(old, new)))


def test_published_reads_only_the_frameworks_named(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PUBLISHED", tmp_path)
    saved(tmp_path / "acme.json", store.only(matrix(), "acme"))
    (tmp_path / "bolt.json").write_text("not JSON")
    assert store.published(["acme", "absent"]) == store.only(matrix(), "acme")


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(BadResults, match="Can't write"):
        store.write_atomically(tmp_path / "taken", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.integers(1, 5))
def test_any_split_into_shards_merges_to_the_same_bytes(random, count):
    whole = matrix()
    owner = {entry: random.randrange(count) for entry in store.ids(whole)}
    parts = [
        replace(
            store.selected(whole, lambda entry, index=index: owner[entry] == index or entry.endswith("/none")),
            shard=Shard(index=index + 1, count=count, plan="p"),
        )
        for index in range(count)
    ]
    random.shuffle(parts)
    assert store.encode(store.merge(store.decode(store.encode(part), "x") for part in parts)) == store.encode(whole)
