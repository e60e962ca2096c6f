from itertools import product

import pytest
from baseprobe.reports import advice, findings, store, table
from baseprobe.reports.badges import badge
from baseprobe.reports.terminal import render
from baseprobe.reports.text import printable
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_results import USUAL, beacon, call, cell, hostile, matrix, measured, results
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
    assert "key and prompt go to api.openai.com OPENAI_BASE_URL bolt (embeddings) OPENAI_API_BASE" in words(matrix())
    assert "OPENAI_BASE_URL: leaked in bolt (embeddings); key and prompt go to api.openai.com" in words(matrix(), True)
    assert "cog, in 3 cells: key can go to telemetry.acme.test" in words(matrix())


def test_a_finding_names_only_the_surfaces_on_which_it_holds():
    content = measured("acme", {"azure/dotenv": "no-call"}, ("chat", "stream", "tools", "azure"))
    assert "dotenv: leaked on OpenAI surfaces;" in words(content, detail=True)
    assert "url-query: misrouted on all surfaces;" in words(content, detail=True)
    some = store.selected(content, lambda entry: "/tools/" not in entry)
    assert "OpenAI surfaces" not in words(some, detail=True) and "all surfaces" not in words(some, detail=True)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from([f"{surface}/{lever}" for surface in ("chat", "tools", "agent") for lever in USUAL]),
        st.sampled_from(["leaked", "split", "misrouted", "redirected", "broken"]),
    )
)
def test_each_finding_holds_for_all_that_it_names_and_none_is_left_out(changes):
    (row,) = table.rows(measured("acme", changes, ("chat", "tools", "agent")))
    bad = sorted(c.id for c in row.all_cells if table.shown(c) in ("leaked", "split", "misrouted"))
    for found in (findings.within(row), findings.across([row])):
        assert sorted(c.id for finding in found for c in finding.cells) == bad
        for finding in found:
            named = product({c.surface for c in finding.cells}, {c.lever for c in finding.cells})
            assert {row.cells[surface][lever].verdict for surface, lever in named} == {finding.verdict}


def test_a_call_to_another_provider_is_named_among_the_usual_leaks():
    rerouted = cell("f3/chat/dotenv", "leaked", requests=(call("outside", "openrouter.ai"),))
    usual = store.merge(measured(f"f{number}") for number in range(8))
    content = replace(usual, cells=tuple(rerouted if c.id == rerouted.id else c for c in usual.cells))
    assert "f3, under dotenv: key and prompt can go to openrouter.ai" in words(content)
    assert "leaked in f3 (chat); key and prompt go to openrouter.ai" in words(content, detail=True)


def test_the_published_table_takes_about_a_screen():
    published = store.published()
    assert len(render(published, detail=False).splitlines()) <= len(published.frameworks) + 38


def test_the_overview_names_frameworks_without_a_recipe():
    assert "No recipe is known to stop all outside traffic of cog (chat)." in words(matrix())


def test_a_download_before_the_call_is_reported():
    fetching = cell("acme/embeddings/needs-download", "no-call", requests=(beacon("tables.acme.test"),))
    content = store.merge([measured("acme"), results(fetching)])
    assert "A download comes before the call in acme (embeddings)." in words(content)
    assert "embeddings needs a download from tables.acme.test" in words(content, detail=True)
    assert "on chat and embeddings (embeddings only by its offline route)." in words(content, detail=True)


def test_one_lever_over_many_frameworks_is_a_line_each():
    content = store.merge(measured(f"f{number}") for number in range(6))
    text = render(store.selected(content, lambda entry: entry.endswith("/empty")), detail=True)
    assert [line.split() for line in text.splitlines()[4:]] == [[f"f{n}", "1.0.0", "no-call"] for n in range(6)]


def test_what_most_frameworks_share_is_said_once():
    text = words(store.merge(measured(f"f{number}") for number in range(20)))
    assert text.count("dotenv") == 1 and "20 of 20" in text


@pytest.mark.parametrize(("verdict", "cleared"), [("redirected", True), ("split", False)])
def test_all_but_never_clears_a_framework_from_which_something_escapes(verdict, cleared):
    other = measured("other", {"chat/dotenv": verdict, "embeddings/dotenv": verdict})
    text = words(store.merge([other, *(measured(f"f{number}") for number in range(20))]))
    assert "20 of 21" in text and ("all but other" in text) == cleared


@pytest.mark.parametrize("detail", [False, True])
def test_the_control_is_never_a_finding(detail):
    text = words(results(cell("a/chat/none", "leaked"), cell("a/chat/explicit", "redirected")), detail)
    assert "leaked" not in text and "escapes" not in text


@pytest.mark.parametrize("detail", [False, True])
def test_broken_is_loud_and_is_no_fact_about_the_framework(detail):
    text = words(measured("acme", {f"chat/{lever}": "broken" for lever in USUAL}, ("chat",)), detail)
    assert "BROKEN" in text and "it timed out" in text
    assert "No recipe" not in text and "no one setting" not in text


def test_a_users_own_program_shows_every_lever():
    content = results(cell("command/run/as-configured", "leaked"), cell("command/run/A+B", "redirected"))
    content = replace(content, frameworks={"command": replace(content.frameworks["command"], probe=None)})
    assert "as-configured leaked A+B redirected" in words(content)
    assert "as-configured: leaked; key and prompt go to api.openai.com" in words(content)


@pytest.mark.parametrize(
    ("verdict", "advised"),
    [
        ("redirected", "embeddings: OPENAI_BASE_URL"),
        ("leaked", "embeddings: no usual variable is enough, so use the argument"),
        ("misrouted", "embeddings: OPENAI_BASE_URL reaches the gateway at a wrong path, so use the argument"),
        ("broken", "What to set chat: OPENAI_BASE_URL chat and embeddings, all at once:"),
    ],
)
def test_what_to_set_is_told_for_each_surface(verdict, advised):
    assert advised in words(measured("acme", {"embeddings/OPENAI_BASE_URL": verdict}), detail=True)


@pytest.mark.parametrize(
    ("changes", "lever", "message"),
    [
        ({}, "OPENAI_BASE_URL", "OPENAI_BASE_URL"),
        ({"embeddings/OPENAI_BASE_URL": "leaked"}, "both", "needs OPENAI_BASE_URL + OPENAI_API_BASE"),
        ({"embeddings/OPENAI_BASE_URL": "leaked", "embeddings/both": "leaked"}, "explicit", "needs the argument"),
        ({"chat/OPENAI_BASE_URL": "broken", "chat/both": "broken"}, "explicit", "not fully measured"),
        ({f"chat/{lever}": "split" for lever in USUAL if lever != "recipe"}, "recipe", "needs the recipe"),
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


@pytest.mark.parametrize("verdict", ["split", "leaked", "no-call", "unproven", "misrouted", "unsupported", "broken"])
def test_a_recipe_is_offered_only_if_it_was_seen_to_work(verdict):
    assert "export ACME_TELEMETRY='off now'" in words(measured("acme"), detail=True)
    partly = words(measured("acme", {"embeddings/recipe": verdict}), detail=True)
    assert "This recipe was seen to stop all outside traffic on chat. export" in partly
    text = words(measured("acme", {"chat/recipe": verdict, "embeddings/recipe": verdict}), detail=True)
    assert "export" not in text
    assert ("No recipe is known" in text) == (verdict not in ("unproven", "broken"))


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
