"""Running `baseprobe check` on a small program, for the tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from baseprobe.harness.checking.variables import KNOWN

PROGRAMS = Path(__file__).parent / "check_programs"
GATEWAY = "https://llm.corp.example/v1"
APP = (sys.executable, "-S", "app.py")
CHECK = (sys.executable, "-m", "baseprobe.harness", "check")


@dataclass
class Checked:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def said(self):
        """Standard output, unwrapped."""
        return " ".join(self.stdout.split())

    @property
    def cells(self):
        return {cell["id"]: cell for cell in json.loads((self.folder / "results.json").read_text())["cells"]}

    @property
    def verdicts(self):
        return {name.split("/")[2]: cell["verdict"] for name, cell in self.cells.items()}

    @property
    def outcome(self):
        """Of a gate."""
        return self.status, self.verdicts["as-configured"]

    @property
    def outside(self):
        """What each outside host was sent in a gate's run."""
        carried = {}
        for request in self.cells["command/run/as-configured"]["requests"]:
            if request["to"] == "outside":
                carried.setdefault(request["host"], set()).update(request["carries"])
        return carried

    @property
    def everything(self):
        files = [path.read_text() for path in self.folder.rglob("*") if path.is_file()]
        return "\n".join([self.stdout, self.stderr, *files])


class Project:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)

    def app(self, code):
        (self.folder / "app.py").write_text("import os, sys\nfrom client import *\n" + textwrap.dedent(code))
        return self

    def start(self, *options, command=APP, env=None, prefix=(), **streams):
        kept = {k: v for k, v in os.environ.items() if k not in KNOWN and not k.lower().endswith(("_proxy", "_key"))}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        words = [*prefix, *CHECK, *map(str, options), "--", *map(str, command)]
        return subprocess.Popen(words, env=kept | (env or {}), cwd=self.folder, text=True, **streams)

    def finish(self, process, input=None):
        try:
            stdout, stderr = process.communicate(input, timeout=900)
        finally:
            process.kill()
        assert not any(line.startswith("Traceback") for line in stderr.splitlines()), stderr
        print(stderr, stdout)
        return Checked(process.returncode, stdout, stderr, self.folder / "build/check")

    def check(self, *options, **how):
        return self.finish(self.start(*options, **how))

    def gate(self, *options, url=GATEWAY, env=None, **how):
        return self.check("--gateway", url, *options, env={"OPENAI_BASE_URL": url} | (env or {}), **how)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
