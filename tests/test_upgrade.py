import json

import pytest
from local_index import LocalIndex, baseprobe, client, publish


@pytest.fixture
def index(tmp_path, monkeypatch):
    return LocalIndex(tmp_path, monkeypatch)


def upgrade(index, *arguments):
    return baseprobe(index, "upgrade", "acme", *arguments)


def test_a_release_that_drops_a_variable_trips_the_gate(index):
    publish(index, client("OPENAI_API_BASE"), client("OPENAI_BASE_URL"))
    result = upgrade(index, "1.0", "--only", "*/chat/OPENAI_*")
    assert result.returncode == 1
    worse, better = " ".join(result.stdout.split()).split("Changed, and no worse")
    assert "acme/chat under OPENAI_API_BASE: redirected → leaked; key and prompt now go to api.openai.com" in worse
    assert "acme/chat under OPENAI_BASE_URL: leaked → redirected" in better
    assert "dependency" not in result.stdout
    assert "unconfirmed" not in result.stdout


def test_a_fix_passes_when_only_worse_fails(index):
    publish(index, client("NOTHING"), client("OPENAI_BASE_URL"))
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL", "--fail-on", "worse", "--format", "json")
    assert result.returncode == 0
    assert [change["new"] for change in json.loads(result.stdout)["changes"]] == ["redirected"]


def test_releases_that_behave_alike_pass_and_are_measured_once(index):
    publish(index, client("OPENAI_BASE_URL"), client("OPENAI_BASE_URL"))
    result = upgrade(index, "1.0", "1.1")
    assert (result.returncode, result.stderr.count("Measured")) == (0, 2)
    assert "No change" in result.stdout


def test_a_change_that_comes_from_a_dependency_is_reported_as_its_doing(index):
    publish(index, "from sdk import call", "from sdk import call", requires=["sdk"])
    index.wheel("sdk", "1.0", "2023-01-01", client("OPENAI_BASE_URL"))
    index.wheel("sdk", "2.0", "2024-01-20", client("NOTHING"))
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL")
    assert result.returncode == 1
    assert "a dependency's doing" in " ".join(result.stdout.split())
    assert "sdk 1.0 → 2.0" in result.stdout


def test_a_change_stays_unconfirmed_if_the_old_release_breaks_on_newer_dependencies(index):
    publish(index, "from sdk import call", client("NOTHING"), requires=["sdk"])
    index.wheel("sdk", "1.0", "2023-01-01", client("OPENAI_BASE_URL"))
    index.wheel("sdk", "2.0", "2024-01-20", "")
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL")
    assert (result.returncode, "unconfirmed" in result.stdout, "doing" in result.stdout) == (1, True, False)


def test_another_change_in_the_cold_run_does_not_confirm_the_first(index):
    publish(index, "from sdk import call", client("NOTHING"), requires=["sdk"])
    index.wheel("sdk", "1.0", "2023-01-01", client("OPENAI_BASE_URL"))
    refuse = "    assert 'OPENAI_BASE_URL' not in os.environ\n    url ="
    index.wheel("sdk", "2.0", "2024-01-20", client("NOTHING").replace("    url =", refuse))
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL")
    assert ("redirected → leaked" in result.stdout, "unconfirmed" in result.stdout) == (True, True)


def test_a_release_that_does_not_install_is_never_called_unchanged(index):
    publish(index, None, client("OPENAI_BASE_URL"))
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL")
    assert result.returncode == 3
    assert "did not install" in " ".join(result.stdout.split())
    assert "No change" not in result.stdout


def test_a_surface_that_the_old_release_lacks_hides_nothing_and_fails_nothing(index):
    publish(index, client("OPENAI_BASE_URL"), client("OPENAI_BASE_URL"))
    with (index.probes / "acme/probe.toml").open("a") as manifest:
        manifest.write('releases = ">=1.1"\n')
    result = upgrade(index, "1.0", "1.1", "--only", "*/OPENAI_BASE_URL", "--only", "*/replay", "--fail-on", "worse")
    assert result.returncode == 0
    assert "unsupported → redirected" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["acme", "1.0", "9.9"], "acme has no release 9.9"),
        (["acme", "newest"], "is not a version"),
        (["acne", "1.0"], 'Did you mean "acme"?'),
        (["acme==1.0", "1.0"], "Name one framework"),
        (["acme", "1.0", "--only", "*/chta/*"], "No cell matches"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_installed(index, arguments, message):
    publish(index, client("OPENAI_BASE_URL"))
    result = baseprobe(index, "upgrade", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr
    assert not list(index.cache.glob("environments/*"))
