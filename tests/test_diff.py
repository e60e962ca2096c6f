import json

import pytest
from made_up_results import baseprobe, measured, saved

LEAK = {"chat/OPENAI_BASE_URL": "leaked"}
FIX = {"chat/OPENAI_API_BASE": "redirected"}
BROKEN = {"chat/explicit": "broken"}


def diff(tmp_path, changes, *options):
    old, new = saved(tmp_path / "old.json", measured("acme")), saved(tmp_path / "new.json", measured("acme", changes))
    return baseprobe("diff", old, new, *options)


@pytest.mark.parametrize(
    ("changes", "options", "status", "words"),
    [
        ({}, [], 0, "No change in 20 results"),
        (FIX, [], 1, "leaked → redirected"),
        (FIX, ["--fail-on", "worse"], 0, "leaked → redirected"),
        (LEAK, ["--fail-on", "worse", "--format", "markdown"], 1, "### Worse"),
        (BROKEN, [], 3, "Could not compare"),
        (BROKEN | FIX, ["--fail-on", "worse"], 3, "Could not compare"),
        (BROKEN | LEAK, [], 1, "Could not compare"),
    ],
)
def test_the_exit_status_is_the_gate(tmp_path, changes, options, status, words):
    done = diff(tmp_path, changes, *options)
    assert done.returncode == status and words in done.stdout


def test_json_names_each_cell(tmp_path):
    (change,) = json.loads(diff(tmp_path, LEAK, "--format", "json").stdout)["changes"]
    assert (change["id"], change["new"], change["worse"]) == ("acme/chat/OPENAI_BASE_URL", "leaked", True)


def test_a_framework_that_is_not_published_could_not_be_compared(tmp_path):
    done = baseprobe("diff", "published", saved(tmp_path / "new.json", measured("acme")))
    assert done.returncode == 3 and "missing from the old results" in " ".join(done.stdout.split())


def test_a_missing_file_gets_one_line(tmp_path):
    done = baseprobe("diff", "published", tmp_path / "absent.json")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No such file" in done.stderr
