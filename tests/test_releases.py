import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from baseprobe.harness.environments import day_of
from baseprobe.harness.environments.building import DAY
from baseprobe.harness.environments.releases import final_releases, list_releases
from baseprobe.harness.errors import BadInput, NotMeasured
from hypothesis import given, settings
from hypothesis import strategies as st
from local_index import LocalIndex
from packaging.version import Version


@pytest.fixture
def index(tmp_path, monkeypatch):
    return LocalIndex(tmp_path, monkeypatch)


def test_releases_are_in_version_order_without_yanked_ones_and_pre_releases(index):
    for day, version in enumerate(["1.10", "1.9", "2.0rc1", "2.0.dev1", "1.9.post1"], 1):
        index.wheel("acme", version, f"2024-01-0{day}")
    index.wheel("acme", "1.11", "2024-02-01", yanked=True)
    probe = index.probe("acme", ["Acme[extra]"])
    releases = list_releases(probe)
    assert [release.version for release in releases] == ["1.9", "1.9.post1", "1.10"]
    assert releases[0].uploaded == datetime(2024, 1, 2, 12, tzinfo=UTC) == day_of(probe, "1.9") - DAY


def test_an_index_without_dates_or_without_the_package_is_bad_input(index):
    index.wheel("acme", "1.0", None)
    with pytest.raises(BadInput, match="no upload dates"):
        list_releases(index.probe("acme", ["acme"]))
    with pytest.raises(BadInput, match="has no release"):
        list_releases(index.probe("other", ["other"]))


def test_a_private_index_gets_its_login_and_is_never_named(index, monkeypatch):
    class Private(BaseHTTPRequestHandler):
        def do_GET(self):
            files = [{"filename": "acme-1.0.tar.gz", "upload-time": "2024-01-01T00:00:00Z", "yanked": False}]
            self.send_response(200 if self.headers["Authorization"] == "Basic bWU6cEBzcw==" else 401)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps({"files": files}).encode())

    probe = index.probe("acme", ["acme"])
    with HTTPServer(("127.0.0.1", 0), Private) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("UV_INDEX", f"http://me:p%40ss@127.0.0.1:{server.server_port}/simple")
        assert [release.version for release in list_releases(probe)] == ["1.0"]
        monkeypatch.setenv("UV_INDEX", f"http://me:wrong@127.0.0.1:{server.server_port}/simple")
        with pytest.raises(NotMeasured, match=r"listed: the package index answered with status 401\.$"):
            list_releases(probe)
        server.shutdown()


@settings(derandomize=True, database=None)
@given(st.lists(st.tuples(st.text("012.-rc+x", max_size=6), st.datetimes())))
def test_any_listing_gives_distinct_final_releases_in_order(uploads):
    versions = [Version(release.version) for release in final_releases(uploads)]
    assert versions == sorted(set(versions))
    assert not any(version.is_prerelease for version in versions)
