"""Nothing of the user's gets into a probe, and nothing outlives the harness."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from fakes import measure, write_fake

SECRET = "users-own-secret"

NOSY = """
from pathlib import Path


def chat(prompt, base_url):
    home, here = Path.home(), Path.cwd()
    dotenv = next(folder / ".env" for folder in (here, *here.parents) if (folder / ".env").exists())
    files = [dotenv, *(path for path in (*home.rglob("*"), *here.glob("*")) if path.is_file())]
    view = dict(os.environ) | {"proxies": urllib.request.getproxies(), "stdin": open(0, closefd=False).read()}
    view |= {"home": os.listdir(home), "files": [path.read_text(errors="replace") for path in files]}
    Path(FOLDER, f"{os.getpid()}.json").write_text(json.dumps(view))
    (home / ".cache").mkdir()
    (home / ".cache/answers").write_text("cached")
    return ask(prompt, chosen(base_url))
"""

LINGERING = """
import signal, subprocess, time
from pathlib import Path


def chat(prompt, base_url):
    if base_url:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        if not os.fork():
            os.setsid()
            if os.fork():
                os._exit(0)
            subprocess.Popen(["sleep", "999"], start_new_session=True)
            Path(FOLDER, "started").touch()
        time.sleep(999)
    return ask(prompt, chosen(base_url))
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("options", [["--cold"], ["--fence", "portable"]], ids=["cold", "forked and portable"])
def test_a_probe_sees_none_of_the_users_keys_proxies_dotenv_or_caches(baseprobe, tmp_path, options):
    home, views = tmp_path / SECRET, tmp_path / "views"
    project = tmp_path / "project"
    for folder in (home / ".cache", project / "tmp", views):
        folder.mkdir(parents=True)
    probe = write_fake(project / "probes", "nosy", f"FOLDER = {str(views)!r}\n{NOSY}")
    for path in (home / ".netrc", home / ".cache/answers", project / ".env", probe / ".env"):
        path.write_text(f"OPENAI_API_KEY={SECRET}\n")
    keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK"]
    urls = ["OPENAI_BASE_URL", "HTTP_PROXY", "https_proxy", "ALL_PROXY", "NO_PROXY"]
    folders = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR", "PYTHONPATH"]
    environment = dict.fromkeys(keys, SECRET) | dict.fromkeys(urls, f"http://{SECRET}.example")
    environment |= dict.fromkeys(folders, str(home))
    environment |= {"TMPDIR": str(project / "tmp")}
    environment |= {name: str(tmp_path / name) for name in ("BASEPROBE_CACHE", "UV_CACHE_DIR")}  # For installing.
    before = contents(home) | contents(project)

    cells = [f"nosy/chat/{lever}" for lever in ("explicit", "OPENAI_BASE_URL", "other-keys")]
    arguments = ["--probes", project / "probes", *cells, *options]
    measured = measure(baseprobe, tmp_path / "out", *arguments, env=environment, cwd=project, input=SECRET)

    assert [measured.verdict(cell) for cell in cells] == ["redirected"] * 3
    assert measured.escapes("nosy/chat/none") == {"api.openai.com": ["key", "prompt"]}
    seen = [path.read_text() for path in views.iterdir()]
    assert len(seen) > len(cells)
    assert not [view for view in seen if SECRET in view or json.loads(view)["home"]]
    assert contents(home) | contents(project) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")
@pytest.mark.parametrize(
    ("number", "fence", "interrupts"),
    [
        (signal.SIGINT, "auto", signal.SIG_DFL),
        (signal.SIGTERM, "portable", signal.SIG_DFL),
        (signal.SIGTERM, "auto", signal.SIG_IGN),
        (signal.SIGKILL, "auto", signal.SIG_DFL),
        (signal.SIGKILL, "portable", signal.SIG_DFL),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGTERM in a script's background", "SIGKILL", "SIGKILL under the portable fence"],
)
def test_stopping_the_harness_leaves_no_process_and_the_last_results_whole(
    offline, tmp_path, number, fence, interrupts
):
    out, temporary = tmp_path / "out", tmp_path / "tmp"
    for folder in (out, temporary):
        folder.mkdir()
    (out / "results.json").write_text('{"schema": 1, "frameworks": {}, "cells": [], "replays": []}')
    before = contents(out)
    write_fake(tmp_path / "probes", "lingering", f"FOLDER = {str(tmp_path)!r}\n{LINGERING}")
    arguments = ["run", "lingering", "--probes", tmp_path / "probes", "--out", out, "--fence", fence, "--jobs", "1"]
    started = []
    with subprocess.Popen(
        [sys.executable, "-m", "baseprobe.harness", *arguments],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, interrupts),
    ) as harness:
        try:
            assert wait_until((tmp_path / "started").exists)
            started = psutil.Process(harness.pid).children(recursive=True)
            assert len(started) >= 4
            (os.killpg if number == signal.SIGINT else os.kill)(harness.pid, number)
            assert "Traceback" not in harness.communicate(timeout=60)[1]
            if number == signal.SIGKILL:
                wait_until(lambda: not any(map(is_alive, started)))
            else:
                assert not list(temporary.iterdir())
            assert not list(filter(is_alive, started))
        finally:
            for process in [harness, *started]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    assert harness.returncode not in (0, 1)
    assert contents(out) == before
