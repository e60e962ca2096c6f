from typing import get_args

import pytest
from baseprobe.reports import changes
from baseprobe.reports.compare import Moved, NewHost, compare
from baseprobe.reports.results import Verdict
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_results import beacon, call, cell, framework, matrix, replay, results
from msgspec.structs import replace

ID = "acme/chat/OPENAI_API_BASE"


def between(old, new):
    return compare(results(old), results(new))


def test_a_new_leak_says_what_goes_where():
    comparison = between(cell(ID, "redirected"), cell(ID, "leaked"))
    assert changes.sentences(comparison.changes) == [
        "acme/chat under OPENAI_API_BASE: redirected → leaked; key and prompt now go to api.openai.com"
    ]
    assert comparison.worse


@pytest.mark.parametrize(
    ("old", "new"), [("leaked", "redirected"), ("split", "redirected"), ("unsupported", "redirected")]
)
def test_a_fix_is_a_change_but_no_worse(old, new):
    comparison = between(cell(ID, old), cell(ID, new))
    assert comparison.changes and not comparison.worse


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"winner": ("A",)}, {"winner": ("B",)}, "the winner was A, and is now B"),
        ({}, {"requests": (call(path="/v1/responses"),)}, "went to /v1/chat/completions, and now go to /v1/responses"),
        ({}, {"requests": (call(), call(path="/v1/embeddings"))}, "model calls now also go to /v1/embeddings"),
    ],
)
def test_a_call_that_moves_is_worse_though_still_redirected(old, new, words):
    (change,) = between(cell(ID, "redirected", **old), cell(ID, "redirected", **new)).changes
    assert change.worse and words in change.details[0]


def test_a_path_that_is_no_longer_needed_is_a_change_but_no_worse():
    old = cell(ID, "redirected", requests=(call(), call(path="/v1/embeddings")))
    (change,) = between(old, cell(ID, "redirected")).changes
    assert not change.worse and change.details == ("model calls no longer go to /v1/embeddings",)


def test_a_new_escape_comes_before_an_old_leak_that_changed_its_path():
    moved = cell("x/chat/a", "leaked", requests=(call("outside", path="/v1/responses"),))
    old = results(cell("x/chat/a", "leaked"), cell("x/chat/b", "redirected"))
    assert [change.new for change in compare(old, results(moved, cell("x/chat/b", "split"))).changes] == [
        "split",
        "leaked",
    ]


def test_more_escaping_is_worse_even_under_a_better_verdict():
    traced = (call(), beacon(carries=("key", "prompt"), escapes=True))
    for verdict in ("split", "leaked"):
        (change,) = between(cell(ID, verdict), cell(ID, "split", requests=traced)).changes
        assert change.worse and "to telemetry.acme.test" in change.details[0]


def test_a_call_that_joins_traces_on_the_providers_host_is_a_change():
    traces = replace(call("outside", path="/v1/traces/ingest"), model_call=False)
    old, new = (cell(ID, "split", requests=(call(), traces, *more)) for more in ((), (call("outside"),)))
    (change,) = between(old, new).changes
    assert change.worse and change.details == ("key and prompt now go to api.openai.com",)


def test_the_control_is_not_said_to_leak():
    old, new = (
        cell("a/chat/none", "leaked", requests=(call("outside", path=p),)) for p in ("/responses", "/embeddings")
    )
    assert changes.sentences(between(old, new).changes)[0].startswith("a/chat under none: still default; model calls")


def test_requests_without_the_optional_flags_compare_as_those_with_them():
    bare = replace(call("outside"), model_call=False, escapes=False)
    assert not between(cell(ID, "leaked"), cell(ID, "leaked", requests=(bare,))).changes


def test_a_harmless_new_host_is_listed_and_is_no_change():
    comparison = between(cell(ID, "redirected"), cell(ID, "redirected", requests=(call(), beacon())))
    assert comparison.new_hosts == (NewHost(framework="acme", host="telemetry.acme.test"),)
    assert not comparison.changes


def test_the_fence_and_the_wording_of_a_reason_are_no_change():
    assert not between(cell(ID, "no-call"), cell(ID, "no-call", fence="portable", reason="other words")).changes


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (cell(ID, "broken"), cell(ID, "broken")),
        (cell(ID, "redirected"), cell(ID, "broken")),
        (cell(ID, "redirected"), cell("acme/chat/late", "redirected")),
        (replay("acme/chat"), replay("acme/chat", None, None, reason="it hung")),
    ],
)
def test_broken_or_missing_is_never_unchanged(old, new):
    comparison = between(old, new)
    assert comparison.not_compared and not comparison.complete and not comparison.changes
    assert "No change" not in changes.as_text(comparison)
    assert "Agrees" not in changes.agreement(comparison)


def test_either_replay_grade_can_be_worse():
    best = replay("acme/chat")
    for worse in (replay("acme/chat", "equivalent"), replay("acme/chat", result="differs", differences=("id",))):
        assert between(best, worse).worse
        assert between(worse, best).changes and not between(worse, best).worse


def test_the_worst_change_comes_first():
    steps = {"a": ("leaked", "redirected"), "b": ("redirected", "no-call"), "c": ("redirected", "leaked")}
    old, new = (results(*(cell(f"x/chat/{lever}", pair[side]) for lever, pair in steps.items())) for side in (0, 1))
    assert [change.id[-1] for change in compare(old, new).changes] == ["c", "b", "a"]


def test_moved_versions_are_shown():
    new = results(cell(ID, "leaked"), acme=framework("acme", packages={"openai": "4.0.0"}))
    moved = Moved(framework="acme", package="openai", old="3.0.0", new="4.0.0")
    assert compare(results(cell(ID, "leaked")), new).moved == (moved,)


def test_the_release_and_then_the_providers_client_lead_the_moved_versions():
    old, new = (
        results(cell(ID, "leaked"), acme=framework("acme", version=v, packages=dict.fromkeys(names, v)))
        for v, names in (("1", ["acme-core", "anyio", "openai"]), ("2", ["acme-core", "openai"]))
    )
    assert "acme: release 1 → 2, openai 1 → 2; removed anyio\n" in changes.as_text(compare(old, new))


def test_part_of_a_run_can_agree_with_a_whole_table():
    comparison = compare(matrix(), results(cell(ID, "leaked")), within_new=True)
    assert changes.agreement(comparison) == "Agrees with the published table on 1 result."


TABLES = st.dictionaries(st.sampled_from(["none", "late", "both"]), st.sampled_from(get_args(Verdict)))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(TABLES, TABLES)
def test_every_cell_is_changed_unchanged_or_not_compared(old, new):
    comparison = compare(*(results(*(cell(f"a/chat/{k}", v) for k, v in side.items())) for side in (old, new)))
    unknown = {lever for lever in old | new if "broken" in (old.get(lever, "broken"), new.get(lever, "broken"))}
    changed = {lever for lever in (old | new).keys() - unknown if old[lever] != new[lever]}
    assert {entry.id.split("/")[2] for entry in comparison.not_compared} == unknown
    assert {change.id.split("/")[2] for change in comparison.changes} == changed
    assert all(change.worse for change in comparison.changes if change.old == "redirected")
