"""`record` and `replay` against mitmproxy, with one client and one provider, and whether replay grows linearly."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from baseprobe.harness.environments.cache import built_once, cache_folder, digest
from baseprobe.harness.environments.runtimes import find_python
from baseprobe.harness.environments.uv import index_options, uv

MITMPROXY = "mitmproxy==12.3.2"
ROUNDS = 5
FEW, MANY = 1_000, 10_000
# For each kind: its name, the calls made in turn for latency, and those made at once for throughput.
KINDS = {
    "small": ("small calls", 500, 1500),
    "stream": ("streams of 1,000 events", 30, 80),
    "large": ("1 MB each way", 40, 200),
}

_TRAFFIC = [sys.executable, str(Path(__file__).with_name("_traffic.py"))]
_BASEPROBE = [sys.executable, "-m", "baseprobe.harness"]


class Speed(NamedTuple):
    seconds: float
    per_second: float


def rows() -> Iterable[tuple[str, str, str]]:
    python = install_mitmproxy()
    with _running([*_TRAFFIC, "serve"]) as provider:
        assert provider.stdout
        url = f"http://127.0.0.1:{int(provider.stdout.readline())}"
        for kind, (name, *calls) in KINDS.items():
            rounds = [_round(python, url, [*_TRAFFIC, kind, *map(str, calls)]) for _ in range(ROUNDS)]
            direct, *speeds = (_median(same) for same in zip(*rounds, strict=True))
            yield from _compared(f"record, {name}", *speeds[:2], base=direct.seconds)
            # A replay has no provider behind it, so all of its latency is added.
            yield from _compared(f"replay, {name}", *speeds[2:], base=0)
        (few, each_of_few), (many, each_of_many) = (_replay_seconds(url, calls) for calls in (FEW, MANY))
    yield f"replay of {MANY:,} exchanges, start to end", f"{many:.1f} s", ""
    yield f"replay's time, {MANY:,} exchanges over {FEW:,}", f"{many / few:.1f}x", "at most 10x"
    # Starting up would hide a cost that grows with the recording.
    yield f"a call's time, among {MANY:,} exchanges over {FEW:,}", f"{each_of_many / each_of_few:.2f}x", "under 1.5x"


def install_mitmproxy() -> Path:
    """The Python of an environment of its own, as it pins libraries that we use too."""
    runtime = find_python(None if sys.version_info >= (3, 12) else ">=3.12")

    def build(folder: Path) -> None:
        uv("venv", "--allow-existing", "--python", runtime.executable, folder)
        uv(
            "pip",
            "install",
            "--python",
            folder,
            "--only-binary=:all:",
            "--compile-bytecode",
            *index_options(),
            MITMPROXY,
        )

    return built_once(cache_folder("bench") / f"mitmproxy-{digest(MITMPROXY, runtime)}", build) / "bin/python"


def _round(python: Path, url: str, client: list[str]) -> list[Speed]:
    with tempfile.TemporaryDirectory() as folder:
        direct = _run(client, url, folder)
        recording = _run([*_BASEPROBE, "record", "--", *client], url, folder)
        replaying = _run([*_BASEPROBE, "replay", "last", "--strict"], url, folder)
        port = _free_port()
        replay = ("--server-replay", "flows", "--set", "connection_strategy=lazy", "--set", "server_replay_extra=kill")
        theirs: list[Speed] = []
        for options in (("--save-stream-file", "flows"), replay):
            with _mitmdump(python, port, folder, "--mode", f"reverse:{url}", *options):
                theirs.append(_run(client, f"http://127.0.0.1:{port}", folder))
    return [direct, recording, theirs[0], replaying, theirs[1]]


def _compared(what: str, ours: Speed, theirs: Speed, base: float) -> Iterable[tuple[str, str, str]]:
    rate = f"{ours.per_second / theirs.per_second:.1f}x ({ours.per_second:,.0f} to {theirs.per_second:,.0f})"
    yield f"{what}: requests a second, over mitmproxy's", rate, "at least 2x"
    added, their_added = (1000 * (speed.seconds - base) for speed in (ours, theirs))
    latency = f"{added / their_added:.2f}x ({added:.2f} ms to {their_added:.2f})"
    yield f"{what}: added latency, over mitmproxy's", latency, "under 0.5x"


def _replay_seconds(url: str, calls: int) -> tuple[float, float]:
    """For the whole command, and for one call."""
    with tempfile.TemporaryDirectory() as folder:
        _run([*_BASEPROBE, "record", "--", *_TRAFFIC, "small", str(calls), "0"], url, folder)
        start = time.perf_counter()
        speed = _run([*_BASEPROBE, "replay", "last", "--strict"], url, folder)
        return time.perf_counter() - start, speed.seconds


def _median(speeds: Iterable[Speed]) -> Speed:
    return Speed(*map(statistics.median, zip(*speeds, strict=True)))


def _run(command: list[str], url: str, folder: str) -> Speed:
    """Status 0 from a replay means that every call was answered from its own step."""
    env = os.environ | {"OPENAI_BASE_URL": url, "XDG_STATE_HOME": folder}
    ended = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise RuntimeError(ended.stdout + ended.stderr)
    return Speed(*map(float, ended.stdout.split()[:2]))


@contextmanager
def _mitmdump(python: Path, port: int, folder: str, *options: str) -> Generator[None]:
    command = [str(python), "-c", "from mitmproxy.tools.main import mitmdump; mitmdump()", "--quiet", *options]
    command += ["--listen-host", "127.0.0.1", "--listen-port", str(port), "--set", f"confdir={folder}"]
    with _running(command, folder) as process:
        while not _listens(port):
            if process.poll() is not None:
                raise RuntimeError("mitmproxy did not start.")
            time.sleep(0.05)
        yield


@contextmanager
def _running(command: list[str], folder: str | None = None) -> Generator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex(("127.0.0.1", port)) == 0


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
