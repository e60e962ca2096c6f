import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from baseprobe.harness.environments import (
    InstallFailed,
    Wanted,
    installed_in,
    node_available,
    pin,
    pinned_version,
    prepare,
)
from baseprobe.harness.environments.releases import list_releases
from baseprobe.harness.errors import BadInput
from local_index import LocalIndex

pytestmark = pytest.mark.skipif(not node_available(), reason="needs Node")

DAYS = {"1.0.0": "2024-01-01", "2.0.0": "2025-01-01", "3.0.0-1": "2025-02-01"}


def manifest(name, version):
    needs = {"dep": "*"} if name == "@acme/sdk" else {}
    extras = {"scripts": {"postinstall": "touch ran"}, "funding": "https://funding.test"}
    return {"name": name, "version": version, "dependencies": needs, **extras}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, file = self.path[1:].replace("%2f", "/").partition("/-/")
        if name not in ("@acme/sdk", "dep"):
            return self.send_error(404)
        body = self.tarball(name, file[-9:-4]) if file else self.listing(name)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def listing(self, name):
        base = f"http://{self.headers['Host']}/{name}/-/{name.split('/')[-1]}"
        versions = {v: {**manifest(name, v), "dist": {"tarball": f"{base}-{v}.tgz"}} for v in DAYS}
        times = {version: f"{day}T12:00:00.000Z" for version, day in DAYS.items()}
        return json.dumps(
            {"name": name, "dist-tags": {"latest": "2.0.0"}, "versions": versions, "time": times}
        ).encode()

    def tarball(self, name, version):
        data, packed = json.dumps(manifest(name, version)).encode(), io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            entry = tarfile.TarInfo("package/package.json")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        return packed.getvalue()

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        yield LocalIndex(tmp_path, monkeypatch)
        server.shutdown()


def test_a_lock_has_no_url_and_installs_without_running_scripts(index):
    probe = index.probe("acme", ["@acme/sdk"], script="probe.mjs")
    pin(probe)
    assert "://" not in (probe.folder / "package-lock.json").read_text()
    environment = prepare(Wanted(probe))
    assert environment.packages == {"@acme/sdk": "2.0.0", "dep": "2.0.0"}
    assert pinned_version(probe) == "2.0.0"
    assert not list(environment.root.rglob("ran"))
    assert installed_in(environment.root, [probe, index.probe("dep", ["dep"])]) == [probe]
    assert prepare(Wanted(probe, venv=environment.root / "node_modules")).packages == environment.packages


def test_an_old_release_gets_the_dependencies_of_its_day_and_only_named_scripts_run(index):
    probe = index.probe("acme", ["@acme/sdk", "not-yet"], script="probe.mjs", extra='build = ["dep"]')
    environment = prepare(Wanted(probe, "1.0.0"))
    assert environment.packages == {"@acme/sdk": "1.0.0", "dep": "1.0.0"}
    assert [path.parent.name for path in environment.root.rglob("ran")] == ["dep"]


def test_releases_come_from_the_registry(index):
    probe = index.probe("acme", ["@acme/sdk"], script="probe.mjs")
    assert [release.version for release in list_releases(probe)] == ["1.0.0", "2.0.0"]
    with pytest.raises(BadInput, match="no release 9"):
        prepare(Wanted(probe, "9.0.0"))


def test_a_failure_names_no_registry(index):
    with pytest.raises(InstallFailed, match=r"^npm install failed: E404$"):
        prepare(Wanted(index.probe("gone", ["gone"], script="probe.mjs")))
