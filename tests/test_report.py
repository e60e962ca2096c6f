import pytest
from baseprobe.reports import output, store
from baseprobe.reports.compare import Change
from baseprobe.reports.errors import BadResults
from baseprobe.reports.history import History, Release, Span, Step, load_history
from baseprobe.reports.results import Shard
from made_up_results import baseprobe, cell, matrix, measured, results, saved
from msgspec.structs import replace


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shard(folder, index, plan="p"):
    mine = set(store.ids(matrix())[index - 1 :: 3])
    part = replace(store.selected(matrix(), mine.__contains__), shard=Shard(index=index, count=3, plan=plan))
    return saved(folder / f"{plan}{index}.json", part)


def test_three_shards_merged_equal_one_whole_run(tmp_path):
    output.write(matrix(), tmp_path / "whole")
    done = baseprobe("report", *(shard(tmp_path, index) for index in (3, 1, 2)), "--out", tmp_path / "merged")
    assert done.returncode == 0
    assert tree(tmp_path / "merged") == tree(tmp_path / "whole")


def test_parts_that_are_missing_or_conflict_are_refused_and_nothing_is_written(tmp_path):
    usual = saved(tmp_path / "a.json", measured("acme"))
    for parts, message in (
        ([shard(tmp_path, 2), shard(tmp_path, 2)], "Missing shard 1/3 and 3/3"),
        ([shard(tmp_path, 1), shard(tmp_path, 2), shard(tmp_path, 3, "q")], "different runs"),
        ([usual, saved(tmp_path / "b.json", measured("acme", {"chat/both": "leaked"}))], "acme/chat/both"),
        ([usual, saved(tmp_path / "c.json", measured("acme", version="2"))], "acme a different version"),
    ):
        done = baseprobe("report", *parts, "--out", tmp_path / "out")
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and message in done.stderr
        assert not (tmp_path / "out").exists()


def test_history_shards_merge_and_become_the_timeline(tmp_path):
    cell_id = "acme/chat/OPENAI_BASE_URL"
    fix = Change(id=cell_id, old="leaked", new="redirected", details=(), worse=False)
    for index, steps in ((1, ()), (2, (Step(release="0.3", date="2025-05-05", previous="0.2", changes=(fix,)),))):
        part = History(
            schema=1,
            shard=Shard(index=index, count=2, plan="p"),
            framework="acme",
            first="0.1",
            last="0.3",
            releases=3,
            exhaustive=False,
            scope=(),
            steps=steps,
            cells={cell_id: Span(first=f"0.{index}", last=f"0.{index + 1}", verdict=(fix.old, fix.new)[index - 1])},
            tried=(Release(version=f"0.{index + 1}", date="2025-05-05"),),
        )
        output.write_histories({"acme": part}, tmp_path / str(index))
    saved(tmp_path / "2/results.json", measured("acme"))
    assert (
        "Missing shard 2/2" in baseprobe("report", tmp_path / "1/history/acme.json", "--out", tmp_path / "out").stderr
    )
    assert baseprobe("report", tmp_path / "1", tmp_path / "2", "--out", tmp_path / "out").returncode == 0
    assert [step.release for step in load_history(tmp_path / "out/history/acme.json").steps] == ["0.3"]
    assert "leaked → redirected" in (tmp_path / "out/site/frameworks/acme.html").read_text()


def test_a_second_report_removes_our_stale_pages_and_keeps_the_users_files(tmp_path):
    output.write(matrix(), tmp_path / "reused")
    theirs = dict.fromkeys(("notes.md", "site/CNAME", "site/frameworks/bolt/mine.html"), b"<p>mine</p>")
    for name, data in theirs.items():
        (tmp_path / "reused" / name).write_bytes(data)
    for folder in ("reused", "fresh"):
        output.write(measured("acme"), tmp_path / folder)
    assert tree(tmp_path / "reused") == tree(tmp_path / "fresh") | theirs


@pytest.mark.parametrize("name", ["results.json", "matrix.md", "site/index.html", "site"])
def test_a_users_file_in_the_way_is_refused_before_measuring(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(BadResults, match="another --out"):
        output.prepare(tmp_path)
    assert tree(tmp_path) == {name: b"mine"}


def test_no_name_writes_outside_its_folder_or_over_another(tmp_path):
    names = ["..", ".", "Acme", "acme", "index", "a\\b", "x" * 900]
    output.write(results(*(cell(f"{name}/{name}/x", "leaked") for name in names)), tmp_path)
    assert len({name.lower() for name in tree(tmp_path / "site/frameworks")}) == 2 * len(names)
