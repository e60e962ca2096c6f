import pytest
from baseprobe.reports import advice, store, table
from baseprobe.reports.badges import badge
from baseprobe.reports.terminal import render
from baseprobe.reports.text import printable
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_results import USUAL, cell, hostile, matrix, measured, results
from msgspec.structs import replace


def words(content, detail=False):
    return " ".join(render(content, detail=detail).split())


def test_only_surfaces_that_differ_get_a_line():
    lines = render(store.merge([store.only(matrix(), name) for name in ("acme", "bolt")]), detail=False).splitlines()
    assert [line.split() for line in lines[2:6]] == [
        ["acme", "1.0.0", "redirected", "leaked", "redirected", "exact", "stable"],
        ["bolt", "1.0.0", "redirected", "leaked", "redirected", "exact", "stable"],
        ["embeddings", "leaked", "leaked", "redirected"],
        [],
    ]


def test_a_leak_is_told_in_plain_words():
    assert "bolt (embeddings) under OPENAI_BASE_URL: leaked; key and prompt go to api.openai.com" in words(matrix())


def test_what_most_frameworks_share_is_said_once():
    text = words(store.merge(measured(f"f{number}") for number in range(20)))
    assert text.count("dotenv") == 1 and "20 of 20" in text


@pytest.mark.parametrize("detail", [False, True])
def test_the_control_is_never_a_finding(detail):
    text = words(results(cell("a/chat/none", "leaked"), cell("a/chat/explicit", "redirected")), detail)
    assert "leaked" not in text and "escapes" not in text


@pytest.mark.parametrize("detail", [False, True])
def test_broken_is_loud_and_is_no_fact_about_the_framework(detail):
    text = words(measured("acme", {f"chat/{lever}": "broken" for lever in USUAL}, ("chat",)), detail)
    assert "BROKEN" in text and "it timed out" in text
    assert "No settings" not in text and "no one setting" not in text


def test_a_users_own_program_shows_every_lever():
    content = results(cell("command/run/as-configured", "leaked"), cell("command/run/A+B", "redirected"))
    content = replace(content, frameworks={"command": replace(content.frameworks["command"], probe=None)})
    assert "as-configured leaked A+B redirected" in words(content)


@pytest.mark.parametrize(
    ("changes", "lever", "message"),
    [
        ({}, "OPENAI_BASE_URL", "OPENAI_BASE_URL"),
        ({"embeddings/OPENAI_BASE_URL": "leaked"}, "explicit", "needs an argument"),
        ({"chat/OPENAI_BASE_URL": "split", "chat/explicit": "split"}, "recipe", "needs the recipe"),
        ({f"chat/{lever}": "split" for lever in USUAL}, None, "no one setting"),
        ({f"chat/{lever}": "broken" for lever in USUAL}, None, "not fully measured"),
        ({f"chat/{lever}": "unproven" for lever in USUAL}, None, "not fully measured"),
    ],
)
def test_advice_needs_every_surface_redirected(changes, lever, message):
    (row,) = table.rows(measured("acme", changes))
    assert [entry.lever for entry in advice.advise(row)] == [lever]
    assert badge(row).message == message


def test_a_run_of_some_surfaces_earns_no_green_badge():
    (row,) = table.rows(store.selected(measured("acme"), lambda entry: "/chat/" in entry))
    assert badge(row).message == "not fully measured"


@pytest.mark.parametrize("verdict", ["split", "leaked", "no-call", "unproven", "misrouted", "broken"])
def test_a_recipe_is_offered_only_if_it_was_seen_to_work(verdict):
    assert "export ACME_TELEMETRY='off now'" in words(measured("acme"), detail=True)
    text = words(measured("acme", {"embeddings/recipe": verdict}), detail=True)
    assert "export" not in text
    assert ("No settings stop all outside traffic" in text) == (verdict in ("split", "leaked"))


@pytest.mark.parametrize("detail", [False, True])
@pytest.mark.parametrize("glob", ["", "/recipe", "/OPENAI_API_BASE"])
def test_any_view_fits_100_columns_and_holds_no_escape(detail, glob):
    for content in (hostile(), matrix(), store.merge([hostile(), matrix()]), store.published()):
        lines = render(store.selected(content, lambda entry: entry.endswith(glob)), detail=detail).split("\n")
        assert all(len(line) <= 100 and line.isprintable() for line in lines)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(st.characters()))
def test_printable_text_is_printable_and_otherwise_untouched(text):
    assert printable(text).isprintable()
    assert (printable(text) == text) == text.isprintable()
