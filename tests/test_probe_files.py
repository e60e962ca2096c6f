"""probe.toml, as people really write it and get it wrong."""

import pytest
from baseprobe.harness.errors import BadInput
from baseprobe.harness.probes import find_probes
from fakes import write_fake
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

GOOD = 'title = "Acmé"\nexplicit = "Acme(url=…)"\n\n[surfaces.chat]\nuses = "Acme.chat"\n'


def read(folder, content):
    (folder / "probe.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_probes([folder])["acme"]


@pytest.fixture
def folder(tmp_path):
    return write_fake(tmp_path, "acme")


@pytest.mark.parametrize("saved", [GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, f"\n\n{GOOD}\n \n", GOOD.rstrip()])
def test_a_file_as_an_editor_saves_it_reads_as_a_clean_one(folder, saved):
    assert read(folder, saved) == read(folder, GOOD)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title = ", "Invalid value"),
        ("", "missing required field `title`"),
        (GOOD.replace("title", "Title"), "unknown field `Title`"),
        (GOOD.replace("surfaces.chat", "surfaces.chats"), '"chats" is not a surface'),
        (GOOD.replace('explicit = "Acme(url=…)"', ""), "describe the argument of chat"),
        ('packages = "acme"\n' + GOOD, "Expected `array`"),
        ('packages = ["acme=1"]\n' + GOOD, "acme=1"),
        ('packages = ["acme @ https://files.example/acme.whl"]\n' + GOOD, "by name"),
        (GOOD + 'releases = "1.0"', "Invalid specifier"),
        (GOOD + '[recipe]\nlevers = ["ACME_URL"]', "not a base-URL variable"),
        (GOOD + '[recipe]\nenv = { "A=B" = "1" }', "can't be a variable"),
        (GOOD + '[recipe]\ncode = "import"', "recipe's code"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        (GOOD + "#" * (1 << 20), "limit of 1 MiB"),
        ("a = " + "[" * 5000, "nested"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_malformed_file_gets_one_line_that_names_it_and_the_cause(folder, content, cause):
    with pytest.raises(BadInput) as raised:
        read(folder, content)
    assert "probe.toml: " in str(raised.value) and cause in str(raised.value) and "\n" not in str(raised.value)


@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(GOOD)), st.integers(0, 8), st.text(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(folder, at, cut, typed):
    try:
        assert read(folder, GOOD[:at] + typed + GOOD[at + cut :]).manifest.surfaces
    except BadInput as error:
        assert "probe.toml: " in str(error)


def test_a_folder_replaces_the_built_in_probe_of_its_name(tmp_path):
    folder = write_fake(tmp_path, "OpenAI")
    assert find_probes([tmp_path])["openai"].folder == folder


def test_a_subfolder_speaks_for_the_releases_that_it_claims(folder):
    old = write_fake(folder, "v1")
    (old / "probe.toml").write_text('releases = "<2"\n' + GOOD)
    probe = read(folder, GOOD)
    assert [probe.for_release(version).folder for version in ("1.9", "2.0")] == [old, folder]
