from fnmatch import fnmatchcase

import pytest
from baseprobe.reports.errors import BadResults
from baseprobe.reports.selectors import parse
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = ["openai", "openai-agents", "semantic-kernel"]
PLACES = ["chat/explicit", "chat/explicit-vs-env", "chat/OPENAI_BASE_URL", "chat/replay", "stream/explicit"]
IDS = [f"{name}/{place}" for name in NAMES for place in PLACES]


def chosen(*texts):
    return [entry for entry in IDS if parse(texts, NAMES).matches(entry)]


def test_no_selector_is_everything():
    assert chosen() == IDS
    assert not parse([], NAMES).narrowed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OpenAI", IDS[:5]),
        ("openai/", IDS[:5]),
        ("openai*", IDS[:10]),
        ("openai/chat", IDS[:4]),
        ("openai/chat/explicit", IDS[:1]),
        (" openai/Chat/openai_base_url\r", IDS[2:3]),
        ("*/stream/*", IDS[4::5]),
        ("*/replay", IDS[3::5]),
    ],
)
def test_each_form_selects_its_cells_and_no_namesake(text, expected):
    assert chosen(text) == expected


def test_a_release_selects_all_its_cells_unless_a_glob_says_which():
    assert chosen("openai==1.2") == IDS[:5]
    assert chosen("openai==1.2", "openai/stream/*") == ["openai/stream/explicit"]
    assert chosen("openai==1.2", "semantic-kernel/stream") == [*IDS[:5], IDS[-1]]
    selection = parse(["OPENAI==1.2", "openai/stream/*"], NAMES)
    assert selection.frameworks == {"openai": "1.2"} and selection.narrowed


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["semantickernel"], 'No probe named "semantickernel". Did you mean "semantic-kernel"'),
        (["semantic_kernel/chat"], 'Did you mean "semantic-kernel"'),
        (["\x1b[2J"], "No cell matches"),
        (["zzz"], "The frameworks are openai, openai-agents and semantic-kernel"),
        ([""], "No probe named"),
        (["openai==1", "openai==2"], "Two releases of openai.*baseprobe upgrade openai 1 2"),
        (["openai>=1"], "not one exact release"),
        (["openai==1.*"], "not one exact release"),
        (["openai==--index-url"], "not one exact release"),
        (["*" * 2000], "over 1,000 characters"),
        (["openai", "*/steam/*"], r'No cell matches "\*/steam/\*". Did you mean "\*/stream/\*"'),
        (["openai/nope", "openai/chat/nix"], "openai/nope.*openai/chat/nix"),
    ],
)
def test_a_wrong_selector_gets_one_line(texts, message):
    with pytest.raises(BadResults, match=message) as caught:
        parse(texts, NAMES).require_matches(IDS)
    assert str(caught.value).isprintable()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["*", "*", "/", "?", "openai", "-agents", "chat", "explicit", "[a-s]"]), max_size=6))
def test_no_framework_that_a_glob_matches_is_left_out(pieces):
    glob = "".join(pieces)
    matching = {entry.split("/")[0] for entry in IDS if fnmatchcase(entry.lower(), glob)}
    try:
        selection = parse([glob], NAMES)
    except BadResults:
        assert not matching
    else:
        assert matching <= {entry.split("/")[0] for entry in chosen(glob)} <= selection.frameworks.keys()
