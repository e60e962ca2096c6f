"""What a gate adds to a program's time, and whether its memory grows with the number of calls."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

import psutil
from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import find_probes

GATEWAY = "http://localhost:4000/v1"
REPEATS = 5
FEW, MANY = 1_000, 10_000

# Every prompt is new, and every call has its telemetry, which must be kept and then searched for all of them.
_CALLS = """
import http.client, json, os, sys
gateway, telemetry = http.client.HTTPConnection("localhost", 4000), http.client.HTTPConnection("telemetry.example")
for number in range(int(sys.argv[1])):
    call = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": os.urandom(1000).hex()}]}
    gateway.request("POST", "/v1/chat/completions", json.dumps(call).encode(), {"Authorization": "Bearer sk-bench"})
    gateway.getresponse().read()
    telemetry.request("POST", "/events", json.dumps({"call": number, "detail": "no prompt here, " * 30}).encode())
    telemetry.getresponse().read()
"""
_IMPORT = """
import sys, time
start = time.perf_counter()
import openai
with open(sys.argv[1], "w") as clock:
    print(time.perf_counter() - start, file=clock)
"""


def rows() -> Iterable[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as out:
        fenced = [sys.executable, "-m", "baseprobe.harness", "check", "--gateway", GATEWAY, "--out", out, "--"]
        gate = [*fenced, sys.executable, "-c", _CALLS]
        importing = min(_import_seconds(fenced) for _ in range(REPEATS))
        # The program can't run outside a fence, so it is charged for starting alone, and the gate for its call.
        commands = ([sys.executable, "-c", "pass"], [*gate, "1"])
        bare, gated = (min(_seconds(command) for _ in range(REPEATS)) for command in commands)
        yield "import openai", f"{importing:.2f} s", ""
        yield "what a gate run adds", f"{gated - bare:.2f} s", ""
        yield "what a gate run adds, over import openai", f"{(gated - bare) / importing:.2f}x", "under 2x"
        (few_seconds, few_bytes), (many_seconds, many_bytes) = (_cost([*gate, str(calls)]) for calls in (FEW, MANY))
    yield f"gate of {MANY:,} calls, each with telemetry", f"{many_seconds:.1f} s, {many_bytes >> 20} MiB", ""
    yield f"gate's memory, {MANY:,} calls over {FEW:,}", f"{many_bytes / few_bytes:.2f}x", "under 1.1x"
    yield f"gate's time, {MANY:,} calls over {FEW:,}", f"{many_seconds / few_seconds:.1f}x", "at most 10x"


def _import_seconds(fenced: list[str]) -> float:
    """By its own clock, since even an import runs only inside a fence."""
    python = prepare(Wanted(find_probes()["openai"])).root / "bin/python"
    with tempfile.NamedTemporaryFile() as clock:
        subprocess.run([*fenced, python, "-c", _IMPORT, clock.name], capture_output=True)
        return float(clock.read())


def _seconds(command: list[str]) -> float:
    """Status 0 from a gate means that every call was seen to be redirected."""
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def _cost(command: list[str]) -> tuple[float, int]:
    """Sampled, since the peak that the system reports for a child begins at its parent's size."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if status := process.wait():
            raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start, peak
