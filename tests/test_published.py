"""The committed table belongs to the committed probes, and explains itself. `nox -s agree` measures it again."""

from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from baseprobe.harness.environments import pinned_version
from baseprobe.harness.plan import ids
from baseprobe.harness.probes import find_probes
from baseprobe.reports import store
from fakes import measure, write_fake

from upkeep import publish

PROBES = find_probes()
README = Path(__file__).parent.parent / "README.md"


@pytest.mark.parametrize("name", PROBES)
def test_each_probe_is_published_whole_as_it_stands(name):
    results, probe = store.published([name]), PROBES[name]
    assert results.frameworks[name].probe == probe.info(), f"run `nox -s publish -- {name}`"
    assert results.frameworks[name].version == pinned_version(probe)
    assert sorted(store.ids(results)) == sorted(ids(probe))
    assert not publish.unmeasured(results)


@pytest.mark.parametrize("name", PROBES)
def test_each_finding_that_the_plain_sdk_does_not_share_has_its_cause_noted(name):
    plain = {(cell.surface, cell.lever): cell.verdict for cell in store.published(["openai", "anthropic"]).cells}
    globs = [glob for note in PROBES[name].manifest.notes for glob in note.cells]
    results = store.published([name])
    unexplained = [
        cell.id
        for cell in results.cells
        if cell.verdict in ("leaked", "split", "misrouted")
        and cell.verdict != plain.get((cell.surface, cell.lever), plain.get(("chat", cell.lever)))
        and not any(fnmatchcase(cell.id, f"{name}/{glob}") for glob in globs)
    ]
    assert unexplained == []
    assert [glob for glob in globs if not any(fnmatchcase(i, f"{name}/{glob}") for i in store.ids(results))] == []


def test_the_readme_holds_the_published_table():
    readme = README.read_text("utf-8")
    assert publish.with_table(readme, store.published()) == readme


def test_publishing_keeps_the_old_results_of_a_framework_that_broke(baseprobe, tmp_path, monkeypatch):
    write_fake(tmp_path, "openai")
    write_fake(tmp_path, "agno", "import no_such_module")
    measure(baseprobe, tmp_path / "out", "--probes", tmp_path, "openai/chat/explicit", "agno/chat/explicit")
    before = (store.PUBLISHED / "agno.json").read_bytes()
    monkeypatch.setattr(store, "PUBLISHED", tmp_path)
    monkeypatch.setattr(publish, "README", tmp_path / "README.md")
    (tmp_path / "agno.json").write_bytes(before)
    publish.README.write_text(f"Above.\n{publish.TABLE_MARK}\nstale\n{publish.END_MARK}\nBelow.\n")

    publish.publish(store.load(tmp_path / "out"))

    assert (tmp_path / "agno.json").read_bytes() == before
    assert [cell.id for cell in store.published(["openai"]).cells] == ["openai/chat/explicit", "openai/chat/none"]
    readme = publish.README.read_text("utf-8")
    assert readme.startswith("Above.") and readme.endswith("Below.\n") and "stale" not in readme and "agno" in readme
