import signal
import subprocess
import sys
from pathlib import Path

import pytest
from baseprobe.harness import journal
from baseprobe.harness.environments import Wanted
from baseprobe.harness.measure import Options
from baseprobe.harness.probes import find_probes
from baseprobe.reports import store
from baseprobe.reports.errors import BadResults
from baseprobe.reports.history import (
    PUBLISHED,
    Since,
    decode_history,
    encode_history,
    is_history,
    load_history,
    merge_histories,
    published_history,
    since,
)
from baseprobe.reports.history_text import since_lines
from local_index import LocalIndex, baseprobe, client, command, publish
from packaging.version import Version

DEAF, OBEYS = client("NOTHING"), client("OPENAI_BASE_URL")
SAMPLE = Path(__file__).parent / "samples/history-1.json"
CELL = "acme/chat/OPENAI_BASE_URL"
ARGUMENTS = ("history", "acme", "--only", CELL, "--out", "out")


@pytest.fixture
def index(tmp_path, monkeypatch):
    return LocalIndex(tmp_path, monkeypatch)


def history(index, *arguments):
    result = baseprobe(index, *ARGUMENTS, "--from", "1.0", *arguments)
    assert result.returncode == 0, result.stderr
    return load_history(index.folder.parent / "out/history/acme.json"), result


def steps(found):
    return [(step.previous, step.release, step.between, *(c.new for c in step.changes)) for step in found.steps]


def test_bisecting_names_the_release_and_leaves_nothing_on_disk(index):
    publish(index, *[DEAF] * 11, *[OBEYS] * 6)
    found, result = history(index, "--to", "1.16")
    assert steps(found) == [("1.10", "1.11", 0, "redirected")]
    assert (len(found.tried), found.releases) == (2 + 4, 17)
    assert since(found)[CELL] == Since(verdict="redirected", release="1.11", or_earlier=False)
    assert result.stdout.startswith("1.11 (2024-12-01), after 1.10\n")
    assert "\n  chat/OPENAI_BASE_URL: redirected since 1.11\n" in result.stdout
    assert "can miss a change that was later undone" in " ".join(result.stdout.split())
    assert not [*index.cache.glob("histories/*"), *index.cache.glob("environments/*"), *index.cache.glob("bytecode/*")]


@pytest.mark.parametrize(("limit", "kept"), [(1 << 30, {"uv", "bytecode"}), (0, set())])
def test_no_environment_outlasts_its_measuring_and_downloads_go_past_their_limit(index, monkeypatch, limit, kept):
    wanted = Wanted(publish(index, OBEYS), "1.0")
    monkeypatch.setattr(journal, "MAX_DOWNLOAD_BYTES", limit)
    with journal.open_journal("job", None) as opened:
        [results] = opened.measure([wanted], Options(matches=lambda cell: cell.endswith("/none")))
        assert [cell.verdict for cell in results.cells] == ["leaked"]
        assert {path.name for path in index.cache.glob("histories/*/scratch/*")} == kept


def test_all_finds_a_change_that_was_undone(index):
    publish(index, OBEYS, DEAF, OBEYS)
    bisected, _ = history(index)
    assert (steps(bisected), since(bisected)[CELL].or_earlier) == ([], True)
    found, _ = history(index, "--all")
    assert steps(found) == [("1.0", "1.1", 0, "leaked"), ("1.1", "1.2", 0, "redirected")]


def test_shards_merge_to_the_whole_even_when_one_starts_at_a_release_that_does_not_install(index):
    publish(index, OBEYS, DEAF, None, OBEYS, OBEYS)
    whole, result = history(index, "--all")
    assert steps(whole) == [("1.0", "1.1", 0, "leaked"), ("1.1", "1.3", 1, "redirected")]
    assert "1.2: it did not install" in result.stdout
    assert "redirected since 1.3 or earlier" in result.stdout
    parts = [history(index, "--all", "--shard", shard)[0] for shard in ("2/2", "1/2")]
    assert encode_history(merge_histories(parts)["acme"]) == encode_history(whole)
    assert steps(history(index, "--shard", "2/2")[0]) == steps(whole)[1:]
    with pytest.raises(BadResults, match="Missing shard 1/2"):
        merge_histories(parts[:1])
    with pytest.raises(BadResults, match="conflict"):
        merge_histories([*parts, whole])


def test_report_merges_the_shards_into_the_file_of_one_whole_run(index, tmp_path):
    publish(index, DEAF, DEAF, OBEYS, OBEYS)
    for out, shard in {"whole": [], **{f"part{n}": ["--shard", f"{n}/3"] for n in (1, 2, 3)}}.items():
        baseprobe(index, *ARGUMENTS, "--from", "1.0", "--all", *shard, "--out", tmp_path / out)
    parts = sorted(tmp_path.glob("part*/history/acme.json"))
    subprocess.run([sys.executable, "-m", "baseprobe.harness", "report", *parts, "--out", "merged"], cwd=tmp_path)
    merged, whole = ((tmp_path / out / "history/acme.json").read_bytes() for out in ("merged", "whole"))
    assert merged == whole


def test_an_interrupted_history_resumes_even_after_a_new_release(index):
    publish(index, OBEYS, OBEYS, OBEYS, OBEYS)
    started = command(index, *ARGUMENTS, "--from", "1.0", "--all")
    with subprocess.Popen(started, stderr=subprocess.PIPE, text=True, cwd=index.folder.parent) as process:
        assert any("Measured acme 1.1" in line for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    index.wheel("acme", "1.4", "2025-01-01", OBEYS)
    found, result = history(index, "--all")
    assert len(found.tried) == 5
    assert "acme 1.0" not in result.stderr
    assert not list(index.cache.glob("histories/*"))


def test_an_index_that_goes_away_stops_the_search_and_blames_no_release(index, monkeypatch):
    publish(index, OBEYS, OBEYS)
    page = index.folder / "acme/index.html"
    page.write_text(page.read_text().replace('href="acme-1.1', 'href="http://index.invalid/acme-1.1'))
    monkeypatch.setenv("UV_OFFLINE", "1")
    result = baseprobe(index, *ARGUMENTS, "--from", "1.0")
    assert result.returncode == 3
    assert "Stopped at 1.1, as it did not install: the package index could not be reached" in result.stderr


def test_a_range_in_which_nothing_installs_is_not_called_unchanged(index):
    publish(index, None, None)
    result = baseprobe(index, *ARGUMENTS, "--from", "1.0")
    assert result.returncode == 3
    assert "nothing could be measured" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "1.1", "--to", "1.0"], "Swap --from and --to"),
        (["--from", "1.0.5"], "Try 1.0 or 1.1."),
        (["--from", "first"], "is not a version"),
        (["--from", "1.0", "--shard", "3/2"], "--shard takes I/N"),
    ],
)
def test_bad_input_gets_one_line(index, arguments, message):
    publish(index, OBEYS, OBEYS)
    result = baseprobe(index, *ARGUMENTS, *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


@pytest.mark.parametrize("data", [b"", b"[]", b'{"schema": 1, "cells": []}', b"\xff"])
def test_a_file_that_is_no_history_is_refused(data):
    assert not is_history(data)
    with pytest.raises(BadResults, match="is not a history"):
        decode_history(data, "file")


def test_a_stored_history_opens_whole():
    found = load_history(SAMPLE)
    assert encode_history(found) == SAMPLE.read_bytes()
    assert "chat/OPENAI_BASE_URL and chat/both: redirected since 1.3.0" in since_lines(found)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"schema": 2, "steps": {}}', "Upgrade baseprobe"),
        (b'{"shard": {"index": 1, "count": 99999999999, "plan": ""}, ' + SAMPLE.read_bytes()[1:], "there is no shard"),
        (SAMPLE.read_bytes().replace(b"openai/chat/both", b"both"), "is not the id of"),
    ],
    ids=["schema", "shard", "id"],
)
def test_a_newer_schema_or_an_impossible_value_is_refused(data, message):
    with pytest.raises(BadResults, match=message):
        decode_history(data, "file")


@pytest.mark.parametrize("path", sorted(PUBLISHED.glob("*.json")), ids=lambda path: path.stem)
def test_a_published_history_is_whole_and_has_a_probe(path):
    found = published_history(path.stem)
    assert encode_history(found) == path.read_bytes()
    assert (found.framework, found.shard) == (find_probes()[path.stem].name, None)


@pytest.mark.parametrize("name", sorted({path.stem for path in PUBLISHED.glob("*.json")} & {*store.published_names()}))
def test_a_published_history_agrees_with_the_table(name):
    table, found = store.published([name]), published_history(name)
    release, verdicts = Version(table.frameworks[name].version), {cell.id: cell.verdict for cell in table.cells}
    for cell, start in since(found).items():
        if Version(start.release) <= release <= Version(found.cells[cell].last):
            assert verdicts[cell] == start.verdict, cell
