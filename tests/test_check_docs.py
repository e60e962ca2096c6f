"""The examples in docs/check.md run as they are written."""

import os
import re
import sys
from pathlib import Path

import pytest
from baseprobe.harness.checking.variables import KNOWN
from checking import Project

MANUAL = (Path(__file__).parent.parent / "docs/check.md").read_text("utf-8")
SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
from client import chat

class Ask(BaseHTTPRequestHandler):
    def do_GET(self):
        chat()
        self.send_response(204)
        self.end_headers()

HTTPServer(("127.0.0.1", 8000), Ask).serve_forever()
"""


@pytest.mark.parametrize(
    "example", re.findall(r"```console\n\$ (.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[:30]
)
def test_an_example_prints_what_the_manual_shows(offline, tmp_path, example):
    command, *shown = example.splitlines()
    project = Project(tmp_path).app("chat()")
    (tmp_path / "server.py").write_text(SERVER)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    checked = project.check(prefix=["sh", "-c", command], env={"PATH": path})
    assert checked.status == 0
    assert [line for line in checked.stdout.splitlines() if line in shown] == [line for line in shown if line != "..."]


def test_the_manual_names_every_variable_that_is_tried():
    assert [name for name in KNOWN if f"`{name}`" not in MANUAL] == []
