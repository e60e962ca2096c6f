"""`baseprobe run` as a command: its files, its shards and its errors."""

import re
import shutil

import pytest
from fakes import measure, write_fake

NAMES = ["acme", "bolt", "core", "dune"]
CELLS = [f"{name}/chat/OPENAI_*" for name in NAMES]


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    root = tmp_path_factory.mktemp("fakes")
    for name in NAMES:
        write_fake(root, name)
    return root


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_prints_the_matrix_and_writes_the_same_files_each_time(baseprobe, probes, tmp_path):
    first, second = (measure(baseprobe, tmp_path / out, "--probes", probes, "acme") for out in "ab")
    assert first.status == 0 and first.stdout.count("leaked") and "api.openai.com" in first.stdout
    assert max(map(len, first.stdout.replace(str(tmp_path), "").splitlines())) <= 100 and "\x1b" not in first.stdout
    assert {"results.json", "matrix.md", "site/index.html"} <= set(map(str, files(tmp_path / "a")))
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert not re.search(r"/tmp/|/home/|/root/|\d\d:\d\d:\d\d", second.text)


def test_the_control_runs_whatever_the_selector(baseprobe, probes, tmp_path):
    run = measure(baseprobe, tmp_path, "--probes", probes, "acme/chat/explicit")
    assert sorted(run.cells) == ["acme/chat/explicit", "acme/chat/none"] and not run.replays


def test_three_shards_merged_equal_one_whole_run_byte_for_byte(baseprobe, probes, tmp_path):
    measure(baseprobe, tmp_path / "whole", "--probes", probes, *CELLS)
    parts = [tmp_path / str(index) for index in (1, 2, 3)]
    for part in parts:
        measure(baseprobe, part, "--probes", probes, "--shard", f"{part.name}/3", *CELLS)
    assert baseprobe("report", *parts, "--out", tmp_path / "merged").returncode == 0
    assert files(tmp_path / "merged") == files(tmp_path / "whole")
    short = baseprobe("report", *parts[::2], "--out", tmp_path / "short")
    assert short.returncode == 2 and "2/3" in short.stderr


def test_a_shard_with_nothing_to_measure_still_writes_its_part(baseprobe, probes, tmp_path):
    run = measure(baseprobe, tmp_path, "--probes", probes, "--shard", "2/2", "acme")
    assert (run.status, run.cells, run.results["shard"]["index"]) == (0, {}, 2)


def test_a_probe_that_does_not_install_or_hangs_is_broken_and_the_others_finish(baseprobe, tmp_path):
    write_fake(tmp_path, "acme")
    write_fake(tmp_path, "hangs", "import time\ndef chat(prompt, base_url):\n    time.sleep(600)")
    manifest = write_fake(tmp_path, "absent") / "probe.toml"
    manifest.write_text('packages = ["baseprobe-no-such-package"]\n' + manifest.read_text())
    selectors = [f"{name}/chat/explicit" for name in ("acme", "hangs", "absent")]
    run = measure(
        baseprobe, tmp_path / "out", "--probes", tmp_path, "--timeout", 5, *selectors, env={"UV_OFFLINE": "1"}
    )
    assert (run.status, [run.verdict(cell) for cell in selectors]) == (3, ["redirected", "broken", "broken"])
    assert "time limit of 5 s" in run.cells[selectors[1]]["reason"]
    assert run.cells[selectors[2]]["reason"].startswith("it did not install")


def test_without_node_its_probes_are_left_out_with_one_line(baseprobe, tmp_path):
    write_fake(tmp_path, "acme")
    write_fake(tmp_path, "script", "export const chat = () => {};", node=True)
    selectors = ["acme/chat/explicit", "script"]
    run = measure(baseprobe, tmp_path / "out", "--probes", tmp_path, *selectors, env={"PATH": str(tmp_path)})
    assert run.status == 0 and list(run.results["frameworks"]) == ["acme"]
    assert "Node is not installed, so these are left out: script." in run.stderr.splitlines()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_node_probe_is_measured_and_replayed(baseprobe, tmp_path):
    source = """
        const atImport = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
        export async function chat(prompt, baseURL = atImport) {
          const body = JSON.stringify({ model: "fake", messages: [{ role: "user", content: prompt }] });
          const response = await fetch(`${baseURL}/chat/completions`, { method: "POST", body });
          return { id: Math.random(), reply: await response.json() };
        }
    """
    write_fake(tmp_path, "script", source, node=True)
    run = measure(baseprobe, tmp_path / "out", "--probes", tmp_path, "script")
    verdicts = [run.verdict(f"script/chat/{lever}") for lever in ("OPENAI_BASE_URL", "explicit", "late", "empty")]
    assert verdicts == ["redirected", "redirected", "leaked", "no-call"]
    assert (run.replays["script/chat"]["request"], run.replays["script/chat"]["differences"]) == (
        "exact",
        ["result.id"],
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["semantickernel"], 'Did you mean "semantic-kernel"?'),
        (["acme/steam/*"], 'No cell matches "acme/steam/*"'),
        (["openai>=1"], "not one exact release"),
        (["acme==1.0"], "no release 1.0"),
        (["acme", "--out", "/dev/null/out"], "Can't write"),
        (["acme", "--shard", "0/3"], "--shard takes I/N"),
        (["acme", "--probes", "/no/such/folder"], "No probe in /no/such/folder"),
        (["acme", "--python", "2.1"], "2.1"),
        (["openai", "--venv", "/no/such/folder"], "/no/such/folder"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(baseprobe, probes, tmp_path, arguments, cause):
    ended = baseprobe("run", "--probes", probes, *arguments, cwd=tmp_path)
    [line] = [line for line in ended.stderr.splitlines() if not line.startswith("Fence: ")]
    assert (ended.returncode, ended.stdout) == (2, "") and cause in line
