import pytest
from baseprobe.reports import lookup, store, terminal
from made_up_results import baseprobe, matrix, saved


@pytest.fixture
def file(tmp_path):
    return saved(tmp_path / "results.json", matrix())


def test_one_cell_shows_its_evidence_and_its_note(file):
    shown = baseprobe("show", "bolt/embeddings/openai_base_url", "--results", file)
    assert shown.returncode == 0
    for fact in (
        "bolt/embeddings/OPENAI_BASE_URL: leaked",
        "OPENAI_BASE_URL=http://gateway.baseprobe.test:9979/v1",
        "POST api.openai.com/v1/chat/completions",
        "The embedder builds a second client.",
        "baseprobe run bolt==1.0.0 bolt/embeddings/OPENAI_BASE_URL",
    ):
        assert fact in shown.stdout


@pytest.mark.parametrize(
    ("selector", "message"),
    [("acmee", 'Did you mean "acme"?'), ("acme==2", "baseprobe run acme==2"), ("acme/x/*", "No cell matches")],
)
def test_what_the_results_lack_gets_one_line(file, selector, message):
    shown = baseprobe("show", selector, "--results", file)
    assert (shown.returncode, shown.stdout, shown.stderr.count("\n")) == (2, "", 1)
    assert message in shown.stderr


def test_a_frameworks_history_follows_its_cells():
    text = terminal.render(store.only(matrix(), "acme"), detail=True, since=lambda name: [f"{name} since 0.3"])
    assert text.endswith("History\n  acme since 0.3")


def test_without_a_file_the_published_table_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PUBLISHED", tmp_path)
    for name in matrix().frameworks:
        saved(tmp_path / f"{name}.json", store.only(matrix(), name))
    assert lookup.look_up([], None) == matrix()
    assert lookup.look_up(["Bolt==1.0.0"], None) == store.only(matrix(), "bolt")
    assert lookup.compare_files("published", tmp_path / "acme.json").complete
