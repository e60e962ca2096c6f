"""Fake frameworks: probes that need only the standard library, and so start at once."""

import json
from pathlib import Path
from textwrap import dedent

# What a well-behaved client is made of. Each fake bends one part of it.
CLIENT = '''
import json, os, urllib.request

PRODUCTION = "https://api.openai.com/v1"


def post(url, body, headers=None, key=True):
    """Sends JSON, or bytes as they are."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    secret = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]} if key else {}
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **secret, **(headers or {})})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def route(base, path="chat/completions"):
    base, mark, query = base.partition("?")
    return base.rstrip("/") + "/" + path + mark + query


def chosen(base_url):
    return base_url or os.environ.get("OPENAI_BASE_URL", PRODUCTION)


def question(prompt):
    return {"model": "fake", "messages": [{"role": "user", "content": prompt}]}


def ask(prompt, base):
    return post(route(base), question(prompt))
'''

OBEDIENT = """
def chat(prompt, base_url):
    return ask(prompt, chosen(base_url))
"""


def write_fake(root, name, source=OBEDIENT, *, surfaces=("chat",), manifest="", node=False):
    """Writes root/name. A Python `source` follows CLIENT, and `manifest` follows the last surface's table."""
    folder = Path(root, name)
    folder.mkdir(parents=True)
    tables = "".join(f'[surfaces.{surface}]\nuses = "{surface}"\n' for surface in surfaces)
    (folder / "probe.toml").write_text(f'title = "{name}"\nexplicit = "base_url"\n{tables}{dedent(manifest)}')
    if node:
        (folder / "probe.mjs").write_text(dedent(source))
    else:
        (folder / "probe.py").write_text(CLIENT + dedent(source))
    return folder


class Measured:
    """A finished `baseprobe run`, with its cells and replays by id."""

    def __init__(self, ended, out):
        self.status, self.stdout, self.stderr = ended.returncode, ended.stdout, ended.stderr
        assert self.status in (0, 3), ended.stderr
        self.text = Path(out, "results.json").read_text()
        self.results = json.loads(self.text)
        self.cells = {cell["id"]: cell for cell in self.results["cells"]}
        self.replays = {replay["id"]: replay for replay in self.results["replays"]}

    def verdict(self, cell_id):
        return self.cells[cell_id]["verdict"]

    def outside(self, cell_id):
        return [request for request in self.cells[cell_id]["requests"] if request["to"] == "outside"]

    def escapes(self, cell_id):
        """Each host that something escaped to, with the canaries that went there."""
        hosts = {}
        for request in self.outside(cell_id):
            if request.get("escapes"):
                hosts[request["host"]] = sorted({*hosts.get(request["host"], ()), *request["carries"]})
        return hosts

    def paths(self, cell_id):
        return {request["path"] for request in self.cells[cell_id]["requests"] if request.get("model_call")}


def measure(baseprobe, out, *arguments, **options):
    return Measured(baseprobe("run", "--out", out, *arguments, **options), out)
