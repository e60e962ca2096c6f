"""Inside a fence: starts a server, runs a driver once it listens, and stops it.

Run as `conductor.py PSUTIL_FOLDER REPORT_FD PORT DRIVER COMMAND...`, isolated from the program's Python settings.
Each line of its report says how things stand, so the last one holds however the run ends.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

sys.path.append(sys.argv[1])
import psutil

STOP_SECONDS = 30
WRAPPER_SECONDS = 1


def others() -> list[psutil.Process]:
    """The fence's other processes, parents first. Its warden adopts those that become daemons."""
    return [each for each in psutil.Process(os.getppid()).children(recursive=True) if is_running(each)]


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.pid != os.getpid() and process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def listens(process: psutil.Process, port: int) -> bool:
    with suppress(psutil.Error):
        return any(c.status == psutil.CONN_LISTEN and c.laddr[1:] == (port,) for c in process.net_connections("tcp"))
    return False


def gentlest_signal(process: psutil.Process) -> signal.Signals:
    """SIGTERM, as in production, unless only SIGINT would run its exit handlers, as in plain Python."""
    if sys.platform != "linux":
        return signal.SIGINT
    caught = int(Path(f"/proc/{process.pid}/status").read_bytes().split(b"SigCgt:")[1].split()[0], 16)
    catches = [number for number in (signal.SIGTERM, signal.SIGINT) if caught >> (number - 1) & 1]
    return catches[0] if catches else signal.SIGTERM


def ask_to_stop(process: psutil.Process) -> None:
    with suppress(psutil.Error, OSError):
        process.send_signal(gentlest_signal(process))


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True


def stop(port: int) -> bool:
    """Stop what runs now, and leave whatever that starts on its way out. Returns whether it all went by itself."""
    running = others()
    # The listener alone: a wrapper such as `uv run` would pass a second signal on, and cut its exit handlers short.
    if listener := next((process for process in running if listens(process, port)), None):
        ask_to_stop(listener)
        wait_until(lambda: not is_running(listener), STOP_SECONDS)
    if wait_until(lambda: not any(map(is_running, running)), WRAPPER_SECONDS):
        return True
    for process in running:
        if process != listener:
            ask_to_stop(process)
    if wait_until(lambda: not any(map(is_running, running)), 0 if listener and is_running(listener) else STOP_SECONDS):
        return True
    for process in running:
        with suppress(psutil.Error):
            process.kill()
    return False


def conduct(report: Callable[[str, object], object], port: int, driver: str, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        print(f"The server could not be started: {error.strerror}", file=sys.stderr)
        report("never-ready", 127)
        return
    while not any(listens(process, port) for process in others()):
        if server.poll() is not None and (server.returncode or not others()):
            report("never-ready", server.returncode)
            stop(port)
            return
        time.sleep(0.03)
    report("driving", "")
    status = subprocess.call(driver, shell=True, stdin=subprocess.DEVNULL)
    crashed = server.poll()
    report("stopping", "")
    if not stop(port):
        report("stuck", STOP_SECONDS)
    else:
        report(*(("server", crashed) if crashed else ("driver", status)))


def main(descriptor: str, ready: str, driver: str, *command: str) -> None:
    interruptions: list[int] = []

    def report(state: str, detail: object) -> None:
        if not interruptions:  # What follows one would hide where it came.
            os.write(int(descriptor), f"{state} {detail}\n".encode())

    # Ctrl-C is for the server and the driver. A handler, since they would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda number, _frame: interruptions.append(number))
    conduct(report, int(ready), driver, list(command))


if __name__ == "__main__":
    main(*sys.argv[2:])
