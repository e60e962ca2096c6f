"""A package index in a folder, with wheels made on the spot."""

import io
import subprocess
import sys
import tarfile
import zipfile

from baseprobe.harness.probes import find_probes


class LocalIndex:
    def __init__(self, folder, monkeypatch):
        self.folder = folder / "index"
        self.probes = folder / "probes"
        self.cache = folder / "cache"
        self.folder.mkdir()
        for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "PIP_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("UV_DEFAULT_INDEX", self.folder.as_uri())
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_CACHE_DIR", str(folder / "uv"))
        monkeypatch.setenv("BASEPROBE_CACHE", str(self.cache))

    def wheel(self, name, version, day, source="", requires=(), files=None, yanked=False):
        path = self._link(name, f"{name}-{version}-py3-none-any.whl", day, yanked)
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        content = {
            f"{name}.py": source,
            f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {other}\n" for other in requires),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            **(files or {}),
        }
        with zipfile.ZipFile(path, "w") as archive:
            for member, text in content.items():
                archive.writestr(member, text)
            archive.writestr(f"{info}/RECORD", "".join(f"{member},,\n" for member in [*content, f"{info}/RECORD"]))
        return path

    def sdist(self, name, version, day, code):
        """Building it runs `code`."""
        wheel = self.wheel(name, version, None)
        (wheel.parent / "index.html").unlink()
        backend = (
            f"{code}\nimport shutil\ndef build_wheel(folder, *_, **__):\n"
            f"    shutil.copy({str(wheel)!r}, folder)\n    return {wheel.name!r}\n"
        )
        project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        with tarfile.open(self._link(name, f"{name}-{version}.tar.gz", day, False), "w:gz") as archive:
            for member, text in {"backend.py": backend, "pyproject.toml": project}.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{member}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))

    def probe(self, name, packages, source="", pins=None, extra="", script="probe.py", surfaces=("chat",)):
        folder = self.probes / name
        folder.mkdir(parents=True, exist_ok=True)
        tables = "".join(f'[surfaces.{surface}]\nuses = "call"\n' for surface in surfaces)
        (folder / "probe.toml").write_text(f'title = "T"\npackages = {packages!r}\nexplicit = "url"\n{extra}\n{tables}')
        (folder / script).write_text(source)
        if pins is not None:
            (folder / "requirements.txt").write_text(pins)
        return find_probes([self.probes])[name.partition("/")[0]]

    def _link(self, name, filename, day, yanked):
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        marks = (f' data-upload-time="{day}T12:00:00Z"' if day else "") + (' data-yanked=""' if yanked else "")
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{filename}"{marks}>{filename}</a>\n')
        return folder / filename


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def client(variable):
    """The source of a client that obeys one variable."""
    return f"""
import json, os, urllib.request
def call(prompt, base_url):
    url = base_url or os.environ.get({variable!r}) or "https://api.openai.com/v1"
    body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": prompt}}]}}).encode()
    headers = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}}
    return json.load(urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body, headers)))
"""


def publish(index, *sources, requires=()):
    """acme 1.0, 1.1 and so on, a month apart, and its probe. A release whose source is None does not install."""
    for number, source in enumerate(sources):
        day = f"{2024 + number // 12}-{number % 12 + 1:02}-01"
        index.wheel("acme", f"1.{number}", day, source or "", requires if source else ["missing"])
    return index.probe("acme", ["acme"], "import acme\ndef chat(prompt, base_url): return acme.call(prompt, base_url)")


def command(index, name, *arguments):
    return [sys.executable, "-m", "baseprobe.harness", name, "--probes", index.probes, *arguments]


def baseprobe(index, *arguments):
    return subprocess.run(command(index, *arguments), capture_output=True, text=True, cwd=index.folder.parent)
