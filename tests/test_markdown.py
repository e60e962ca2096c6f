from baseprobe.reports import changes, markdown
from baseprobe.reports.compare import compare
from baseprobe.reports.text import literal, printable
from hypothesis import example, given, settings
from hypothesis import strategies as st
from made_up_results import HOSTILE, beacon, cell, hostile, matrix, results
from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inlines(text):
    return [token.children for token in PARSER.parse(text) if token.type == "inline"]


def reading(children):
    return "".join(child.content for child in children)


def test_the_summary_names_a_surface_that_differs():
    lines = markdown.summary(matrix()).partition("\n\n")[0].splitlines()
    assert len(lines) == 2 + 4
    assert "redirected; embeddings: **leaked**" in lines[3]


def test_the_summary_says_where_there_is_no_recipe():
    lines = [[text.strip() for text in line.split("|")] for line in markdown.summary(matrix()).splitlines()]
    column = lines[0].index("Recipe")
    assert [line[column] for line in lines[2:6]] == ["works", "works", "**none** for chat", "works"]


def test_the_matrix_has_every_lever_and_says_what_is_broken():
    text = markdown.matrix(matrix())
    assert text.count("| url-query ") == 4 + 1
    assert text.index("dart/chat/explicit: it timed out") < text.index("| Framework")


def test_hostile_text_makes_no_markup():
    leak = results(cell("a/chat/x", "leaked", requests=(beacon(HOSTILE, ("key",), True),), reason=HOSTILE))
    comparison = compare(results(cell("a/chat/x", "redirected")), leak)
    for text in (markdown.matrix(hostile()), changes.as_markdown(comparison)):
        kinds = {child.type for children in inlines(text) for child in children}
        assert kinds <= {"text", "code_inline", "strong_open", "strong_close", "em_open", "em_close"}
        assert any(printable(HOSTILE) in reading(children) for children in inlines(text))
        assert text.replace("\n", "").isprintable()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("|`\\*_<>[]()!&#;~@:-+=.1a /\n\x1b", min_size=1))
@example("1. a")
@example("1) a")
@example("a\\|b")
def test_any_text_reads_as_itself_in_a_table_and_in_a_list(text):
    expected = " ".join(printable(text).split())
    for page in (f"| h |\n|---|\n| {literal(text)} |", f"- {literal(text)}" if expected else "| |\n|-|"):
        children = inlines(page)[-1]
        assert {child.type for child in children} <= {"text", "code_inline"}
        assert reading(children) == expected


def test_hosts_and_mentions_do_not_become_links():
    assert literal("see www.evil.test, @someone or #12") == "see `www.evil.test`, `@someone` or `#12`"
