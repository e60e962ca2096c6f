"""docs/results.md and docs/publishing.md say what the reports do."""

import re
import shlex
from pathlib import Path

import pytest
from baseprobe.reports import glossary, lookup, site, store
from baseprobe.reports.results import SURFACES
from made_up_results import baseprobe

RESULTS, PUBLISHING = (
    (Path(__file__).parent.parent / "docs" / name).read_text("utf-8") for name in ("results.md", "publishing.md")
)
BLOCKS = "".join(re.findall(r"```sh\n(.*?)```", RESULTS + PUBLISHING, re.DOTALL))


def first_column(page, heading):
    return re.findall(r"^\| `([^`]+)` \|", page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0], re.MULTILINE)


@pytest.mark.parametrize("line", re.findall(r"^baseprobe ((?:show|report).*)", BLOCKS, re.MULTILINE))
def test_each_command_answers_from_the_published_table(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = baseprobe(*shlex.split(line, comments=True))
    assert (done.returncode, done.stderr) == (0, "") and "leaked" in done.stdout


def test_each_selector_selects_something():
    selectors = first_column(RESULTS, "Selectors")
    assert selectors
    for selector in selectors:
        assert store.ids(lookup.look_up([selector.partition("==")[0]], None))


def test_every_word_is_explained():
    assert first_column(RESULTS, "Surfaces") == list(SURFACES)
    assert sorted(first_column(RESULTS, "Verdicts")) == sorted(glossary.VERDICTS)
    assert [
        word for word in (*glossary.LEVERS, *glossary.VARIABLES, *glossary.GRADES) if f"`{word}`" not in RESULTS
    ] == []


def test_the_example_file_loads():
    (example,) = re.findall(r"```json\n(.*?)```", RESULTS, re.DOTALL)
    assert store.decode(example.encode(), "example").cells[0].verdict == "leaked"


def test_each_address_is_in_the_site():
    files = site.pages(store.published(["openai"]), {}) | {"results.json": ""}
    addresses = [*first_column(PUBLISHING, "The site"), *first_column(PUBLISHING, "For machines")]
    assert addresses
    for address in addresses:
        name, _, fragment = address.partition("#")
        assert name in files and (not fragment or f'id="{fragment}"' in files[name]), address
