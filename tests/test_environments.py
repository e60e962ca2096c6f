import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from baseprobe.harness.environments import (
    InstallFailed,
    Wanted,
    installed_in,
    pin,
    pinned_version,
    prepare,
)
from baseprobe.harness.environments.model import UNREACHABLE
from baseprobe.harness.errors import BadInput
from local_index import LocalIndex, snapshot


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = LocalIndex(tmp_path, monkeypatch)
    for version, day in [("1.0", "2024-01-01"), ("2.0", "2025-01-01")]:
        index.wheel("acme", version, day, f"V = {version}", ["dep", "maconly; sys_platform == 'darwin'"])
        for name in ("dep", "plugin", "maconly"):
            index.wheel(name, version, day, "def where(): return where.__code__.co_filename")
    return index


def run_in(environment, code):
    return subprocess.check_output([environment.root / "bin/python", "-c", code], text=True).strip()


def test_pins_choose_the_versions_and_install_only_what_this_platform_needs(index):
    probe = index.probe("acme", ["acme"], pins="acme==2.0\ndep==1.0\nplugin==1.0\n")
    environment = prepare(Wanted(probe))
    assert (environment.version, pinned_version(probe)) == ("2.0", "2.0")
    assert environment.packages["dep"] == "1.0"
    assert "plugin" not in environment.packages
    assert run_in(environment, "import acme; print(acme.V)") == "2.0"


def test_changed_pins_get_a_new_environment(index):
    versions = [prepare(Wanted(index.probe("acme", ["acme"], pins=f"acme=={v}"))).version for v in ("1.0", "2.0")]
    assert versions == ["1.0", "2.0"]


def test_pins_read_the_same_however_they_were_saved(index):
    clean = prepare(Wanted(index.probe("acme", ["acme"], pins="acme==1.0\ndep==1.0\n")))
    saved = prepare(Wanted(index.probe("acme", ["acme"], pins="\ufeffACME == 1.0 \r\n\r\n# why\r\nDep==1.0")))
    assert saved.root == clean.root
    with pytest.raises(BadInput, match="line 2: expected name==version"):
        prepare(Wanted(index.probe("acme", ["acme"], pins="acme==1.0\n-e ../dep\n")))


def test_pinning_covers_other_platforms_at_the_latest_release(index):
    probe = index.probe("acme", ["acme"], pins="acme==1.0\n")
    pin(probe)
    assert (probe.folder / "requirements.txt").read_text() == "acme==2.0\ndep==2.0\nmaconly==2.0\n"


def test_an_old_release_gets_the_dependencies_of_its_day(index, monkeypatch):
    monkeypatch.setenv("UV_RESOLUTION", "lowest")
    probe = index.probe("acme", ["acme", "plugin"], pins="acme==2.0\ndep==2.0\nplugin==2.0\n")
    old = prepare(Wanted(probe, "1.0"))
    assert set(old.packages.values()) == {"1.0"}
    later = prepare(Wanted(probe, "1.0", as_of=datetime(2025, 6, 1, tzinfo=UTC)))
    assert (later.version, later.packages["dep"], later.packages["plugin"]) == ("1.0", "2.0", "2.0")


def test_a_companion_that_does_not_fit_an_old_release_is_left_out_and_the_others_stay(index):
    index.wheel("young", "1.0", "2024-06-01")
    index.wheel("fussy", "1.0", "2023-01-01", requires=["acme>=2"])
    probe = index.probe("acme", ["acme", "young", "plugin", "fussy"])
    assert prepare(Wanted(probe, "1.0")).packages == {"acme": "1.0", "dep": "1.0", "plugin": "1.0"}
    assert {"young", "plugin", "fussy"} < prepare(Wanted(probe, "2.0")).packages.keys()


@pytest.mark.parametrize(
    ("status", "reason"),
    [(403, "status 403 for gone-1.0-py3-none-any.whl"), (404, "status 404"), (429, UNREACHABLE), (503, UNREACHABLE)],
)
def test_a_file_that_the_index_refuses_is_told_from_an_outage(index, monkeypatch, status, reason):
    class Refusing(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(status) if ".whl" in self.path else super().send_head()

    index.wheel("gone", "1.0", "2024-01-01")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Refusing, directory=index.folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        with pytest.raises(InstallFailed, match=reason):
            prepare(Wanted(index.probe("gone", ["gone"])))
        server.shutdown()


def test_an_old_release_gets_the_probe_and_packages_of_its_era(index):
    index.probe("acme", ["acme"])
    probe = index.probe("acme/v1", ["acme", "plugin"], extra='releases = "<2"')
    old, new = prepare(Wanted(probe, "1.0")), prepare(Wanted(probe))
    assert (old.probe.folder.name, "plugin" in old.packages) == ("v1", True)
    assert (new.probe.folder.name, "plugin" in new.packages, new.version) == ("acme", False, "2.0")


@pytest.mark.parametrize("options", [{}, {"version": "1.0"}, {"python": sys.executable}])
def test_a_built_environment_needs_no_process_and_no_index(index, monkeypatch, options):
    wanted = Wanted(index.probe("acme", ["acme"]), **options)
    first = prepare(wanted)
    shutil.rmtree(index.folder)
    monkeypatch.delattr(subprocess, "Popen")
    assert prepare(wanted) == first


def test_probes_without_packages_share_a_bare_environment(index):
    shutil.rmtree(index.folder)
    one, other = (prepare(Wanted(index.probe(name, []))) for name in ("one", "other"))
    assert (one.root, one.version, one.packages) == (other.root, "0", {})
    assert run_in(one, "import sys; print(sys.prefix)") == str(one.root)


def test_bytecode_is_compiled_once_and_names_its_own_file(index):
    probe = index.probe("acme", ["acme"])
    environments = [prepare(Wanted(probe, version)) for version in ("1.0", "2.0")]
    old, new = (next(environment.root.rglob("dep.*.pyc")) for environment in environments)
    assert old.samefile(new)
    before = snapshot(environments[1].root)
    assert run_in(environments[1], "import dep; print(dep.where())") == str(new.parent.parent / "dep.py")
    assert snapshot(environments[1].root) == before


def test_installing_and_listing_run_no_pth_file(index, tmp_path):
    mark = tmp_path / "ran"
    index.wheel("hook", "1.0", "2024-01-01", "not python", files={"hook.pth": f"import os; open({str(mark)!r}, 'w')"})
    probe = index.probe("hook", ["hook"])
    environment = prepare(Wanted(probe))
    assert installed_in(environment.root, [probe]) == [probe]
    prepare(Wanted(probe, venv=environment.root))
    assert not mark.exists()
    run_in(environment, "")
    assert mark.exists()


def test_a_package_is_built_only_if_the_probe_names_it(index, tmp_path):
    mark = tmp_path / "ran"
    index.sdist("raw", "1.0", "2024-01-01", f"open({str(mark)!r}, 'w')")
    for version in (None, "1.0"):
        with pytest.raises(InstallFailed, match=r"^raw has no wheel, and `build` in probe.toml does not name it$"):
            prepare(Wanted(index.probe("raw", ["raw"]), version))
    assert not mark.exists()
    assert prepare(Wanted(index.probe("raw", ["raw"], extra='build = ["raw"]'))).version == "1.0"
    assert mark.exists()


@pytest.mark.parametrize("needs", ["missing", "dep>9", "damaged"])
def test_a_failure_is_one_line_that_is_the_same_anywhere_and_leaves_nothing(index, tmp_path, needs):
    index.wheel("damaged", "1.0", "2024-01-01").write_bytes(b"not a zip")
    index.wheel("bad", "1.0", "2024-01-01", requires=[needs])
    with pytest.raises(InstallFailed, match=needs) as failure:
        prepare(Wanted(index.probe("bad", ["bad"])))
    assert not any(text in str(failure.value) for text in ("\n", tmp_path.name, "://"))
    assert not list((index.cache / "environments").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": "7.0"}, "acme has no release 7.0"),
        ({"version": "1.0 --index x"}, "is not a version"),
        ({"python": "3.99"}, 'No Python "3.99"'),
        ({"python": "/dev/null"}, "No Python"),
    ],
)
def test_an_unknown_release_or_python_is_bad_input(index, options, message):
    with pytest.raises(BadInput, match=message):
        prepare(Wanted(index.probe("acme", ["acme"]), **options))


def test_an_index_without_dates_serves_pins_but_no_old_release(index):
    index.wheel("undated", "1.0", None)
    probe = index.probe("undated", ["undated"], pins="undated==1.0")
    assert prepare(Wanted(probe)).version == "1.0"
    with pytest.raises(BadInput, match="no upload dates"):
        prepare(Wanted(probe, "1.0"))


def test_an_unwritable_cache_is_bad_input(index):
    index.cache.write_text("")
    with pytest.raises(BadInput, match="Set BASEPROBE_CACHE"):
        prepare(Wanted(index.probe("acme", ["acme"])))


def test_the_index_in_pips_settings_is_obeyed(index, tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.folder.as_uri()}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    assert prepare(Wanted(index.probe("acme", ["acme"]))).version == "2.0"


def test_runs_that_start_together_build_once(index):
    wanted = Wanted(index.probe("acme", ["acme"]))
    with ThreadPoolExecutor(4) as pool:
        [root] = {environment.root for environment in pool.map(prepare, [wanted] * 4)}
    assert list(root.parent.iterdir()) == [root]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_leaves_no_process_and_nothing_that_passes_for_an_environment(index, tmp_path, ending):
    mark = tmp_path / "building"
    stall = f"import os, time\nif not os.path.exists({str(mark)!r}): open({str(mark)!r}, 'w'); time.sleep(60)"
    index.sdist("slow", "1.0", "2024-01-01", stall)
    probe = index.probe("slow", ["slow"], extra='build = ["slow"]')
    script = (
        "import pathlib, sys; from baseprobe.harness import environments as e, probes\n"
        "e.prepare(e.Wanted(probes.find_probes([pathlib.Path(sys.argv[1])])['slow']))"
    )
    with psutil.Popen([sys.executable, "-c", script, index.probes], stderr=subprocess.DEVNULL) as harness:
        while not mark.exists() and harness.poll() is None:
            time.sleep(0.05)
        children = harness.children(recursive=True)
        harness.send_signal(ending)
    assert len(children) >= 2
    _, left = psutil.wait_procs(children, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    assert not list((index.cache / "environments").glob("[!.]*"))
    root = prepare(Wanted(probe)).root
    assert list(root.parent.iterdir()) == [root]


def test_a_scratch_folder_takes_all_that_an_install_writes(index, tmp_path):
    environment = prepare(Wanted(index.probe("acme", ["acme"]), "1.0", scratch=tmp_path / "scratch"))
    assert not [*index.cache.rglob("dep*"), *index.cache.glob("bytecode/*"), *(tmp_path / "uv").rglob("dep.py")]
    assert environment.root.is_relative_to(tmp_path / "scratch")


def test_the_users_own_environment_is_read_and_never_changed(index, tmp_path):
    venv = tmp_path / "project/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (tmp_path / "tree/Acme.egg-info").mkdir(parents=True)
    (tmp_path / "tree/Acme.egg-info/PKG-INFO").write_text("Name: Acme\nVersion: 3.0.dev1\n")
    (next(venv.rglob("site-packages")) / "easy-install.pth").write_text(f"{tmp_path / 'tree'}\n")
    acme, plugin = index.probe("acme", ["acme"]), index.probe("plugin", ["plugin"])
    before = snapshot(venv)
    assert installed_in(venv, [acme, plugin]) == installed_in(venv.parent, [acme, plugin]) == [acme]
    assert installed_in(venv / "bin/python", [acme, plugin]) == [acme]
    environment = prepare(Wanted(acme, venv=venv))
    assert (environment.root, environment.packages) == (venv, {"acme": "3.0.dev1"})
    assert environment.runtime == "python {}.{}".format(*sys.version_info)
    assert snapshot(venv) == before
    with pytest.raises(BadInput, match="plugin is not installed"):
        prepare(Wanted(plugin, venv=venv))
    with pytest.raises(BadInput, match="neither a Python environment nor"):
        installed_in(tmp_path / "tree", [acme])


def test_threads_that_start_installing_together_all_find_uv(tmp_path, monkeypatch):
    monkeypatch.setenv("BASEPROBE_CACHE", str(tmp_path))
    program = """if True:
        import sysconfig, time
        from concurrent.futures import ThreadPoolExecutor
        read = sysconfig._init_posix
        sysconfig._init_posix = lambda variables: (time.sleep(0.2), read(variables))
        from baseprobe.harness.environments.uv import uv
        print(*ThreadPoolExecutor(4).map(uv, 4 * ["--version"]))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True).count("uv ") == 4
