import json
import posixpath
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from baseprobe.reports import output, site, store, table
from made_up_results import hostile, matrix

LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"  # SIOCSIFFLAGS, IFF_UP
    "os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Chromium calls home, so it runs in a network namespace of its own."""
    if not (shutil.which("chromium") and shutil.which("unshare")):
        pytest.skip("needs chromium and unshare")
    if subprocess.run(["unshare", "-rn", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs user namespaces")
    folder = tmp_path_factory.mktemp("sites")
    output.write(matrix(), folder / "plain")
    output.write(hostile(), folder / "hostile")
    script = [sys.executable, Path(__file__).with_name("browse.py"), folder]
    command = ["unshare", "-rn", sys.executable, "-c", LOOPBACK_UP, *script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_search_and_filters_narrow_the_table(seen):
    assert seen["filters"] == {
        "all": ["acme", "bolt", "cog", "dart"],
        "class": ["bolt"],
        "nothing": "Nothing matches",
        "language": ["cog"],
        "verdict": ["bolt"],
    }


@pytest.mark.parametrize("way", ["served", "from a file"])
def test_the_keyboard_follows_a_cell_to_its_evidence_with_or_without_javascript(seen, way):
    assert seen[way]["url"].endswith("/plain/site/frameworks/bolt/embeddings.html#OPENAI_BASE_URL")
    for fact in (
        "OPENAI_BASE_URL=http://gateway.baseprobe.test:9979/v1",
        "POST api.openai.com/v1/chat/completions",
        "The embedder builds a second client.",
        "baseprobe run bolt==1.0.0 bolt/embeddings/OPENAI_BASE_URL",
    ):
        assert fact in seen[way]["text"]


def test_there_is_no_console_error_and_no_request_to_another_host(seen):
    assert seen["errors"] == []
    assert seen["requests"] and all(url.startswith(tuple(seen["roots"])) for url in seen["requests"])


def test_axe_finds_nothing_wide_and_light_or_narrow_and_dark(seen):
    assert seen["violations"] == []


def test_a_badge_draws_and_its_snippet_names_the_site(seen):
    width, snippet = seen["badge"]
    assert width > 100 and f"({seen['roots'][0]}/badges/acme.svg)" in snippet


def test_markup_and_escapes_stay_text(seen):
    assert len(seen["hostile"]) == 4
    for elements, text in seen["hostile"]:
        assert elements == 0 and "<img src=x onerror=alert(1)> a|b" in text
        assert not set(text) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize("content", [matrix, hostile, store.published])
def test_every_link_lands_and_every_cell_has_one(content):
    results = content()
    files = site.pages(results, {}) | {"results.json": ""}
    links = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), link)) if link[0] != "#" else name + link
        for name, text in files.items()
        if name.endswith(".html")
        for link in re.findall(r'<\w+ [^<>]*?(?:href|src)="(?!data:)([^"]+)"', text)
    }
    for link in links:
        name, _, fragment = link.partition("#")
        assert name in files and (not fragment or files[name].count(f' id="{fragment}"') == 1), link
    assert {site.evidence(entry.id) for entry in (*results.cells, *results.replays)} <= links


def test_a_frameworks_page_has_its_recipe_hosts_and_causes():
    files = site.pages(matrix(), {})
    assert "export ACME_TELEMETRY=&#39;off now&#39;" in files["frameworks/acme.html"]
    assert "The embedder builds a second client." in files["frameworks/bolt.html"]
    assert "<td>POST traffic with the key</td>" in files["frameworks/cog.html"]
    assert files["index.html"].count("No recipe is known") == 1


def test_a_hostile_version_stays_text_in_a_badge_and_in_a_command():
    (svg,) = (text for name, text in site.pages(hostile(), {}).items() if name.endswith(".svg"))
    assert "<img src=x" in "".join(ElementTree.fromstring(svg).itertext())
    (row,) = table.rows(hostile())
    assert shlex.split(row.command()) == ["baseprobe", "run", f"{row.name}=={row.version}"]
