"""The README and the pages on measuring say what the commands do."""

import re
import shlex
from pathlib import Path

import msgspec
import pytest
import typer
from baseprobe.harness.cli import app
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import Manifest, SurfaceManifest, find_probes
from fakes import measure

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ADDING = PAGES[ROOT / "docs/adding-a-framework.md"]
COMMANDS = typer.main.get_command(app).commands
EVERYTHING = "\n".join(PAGES.values())


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", page)}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[path]):
        name, _, anchor = target.partition("#")
        linked = (path.parent / name).resolve() if name else path
        assert linked.exists() and (not anchor or anchor in anchors(linked.read_text("utf-8"))), target


def test_every_example_of_the_readme_and_of_measuring_parses():
    pages = PAGES[ROOT / "README.md"] + PAGES[ROOT / "docs/measuring.md"] + ADDING
    examples = re.findall(r"(?:`|\$ )baseprobe (\w+[^`\n&]*)", pages)
    assert len(examples) > 10
    for name, *arguments in (shlex.split(example, comments=True) for example in examples):
        assert COMMANDS[name].make_context(name, arguments).params


def test_every_option_and_session_is_documented():
    options = {name for command in COMMANDS.values() for parameter in command.params for name in parameter.opts}
    assert [name for name in options if name.startswith("--") and name not in EVERYTHING] == []
    sessions = set(re.findall(r"nox -s ([\w-]+)", EVERYTHING))
    noxfile = (ROOT / "noxfile.py").read_text()
    assert sessions and [name for name in sessions if f"def {name.replace('-', '_')}(" not in noxfile] == []


def test_every_key_of_probe_toml_is_documented():
    keys = [field.name for kind in (Manifest, SurfaceManifest) for field in msgspec.structs.fields(kind)]
    assert [key for key in keys if not re.search(rf"(?m)^\| `(surfaces\.NAME\.)?{key}[`.]", ADDING)] == []


@pytest.mark.frameworks
def test_the_example_probe_is_measured(baseprobe, online, tmp_path):
    (folder := tmp_path / "acme").mkdir()
    for name, language in (("probe.toml", "toml"), ("probe.py", "python")):
        (folder / name).write_text(re.search(rf"(?s)```{language}\n(.*?)```", ADDING)[1], "utf-8")
    online(prepare, Wanted(find_probes([folder])["acme"]))
    run = measure(baseprobe, tmp_path / "out", "--probes", tmp_path, "acme/chat/OPENAI_*", "acme/chat/recipe")
    verdicts = [run.verdict(f"acme/chat/{lever}") for lever in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "recipe")]
    assert verdicts == ["redirected", "leaked", "redirected"]
    assert "The client reads only OPENAI_BASE_URL." in run.stdout
