"""The whole test run happens in an outer network namespace, where only its own listeners exist."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000


def unshare(flags):
    return sys.platform == "linux" and ctypes.CDLL(None).unshare(flags) == 0


def pytest_configure():
    # A script's background job starts with SIGINT ignored, which the programs that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Before any thread exists, and so that workers inherit it.
    user, group = os.geteuid(), os.getegid()
    forbidden = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if user and not (forbidden.exists() and forbidden.read_text().strip() == "1") and unshare(CLONE_NEWUSER):
        for name, line in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
            Path("/proc/self", name).write_text(line)


@pytest.fixture(scope="session", autouse=True)
def network():
    """A namespace belongs to a thread, so one that started earlier can still install packages."""
    with ThreadPoolExecutor(1) as connected:
        connected.submit(int).result()
        if isolated := unshare(CLONE_NEWNET):
            with socket.socket() as any_socket, suppress(OSError):
                fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
        yield connected, isolated


@pytest.fixture(scope="session")
def offline(network):
    """For a test that is safe only where nothing can get out."""
    if not network[1] and not os.environ.get("BASEPROBE_THROWAWAY_RUNNER"):
        pytest.skip("needs an outer network namespace, or BASEPROBE_THROWAWAY_RUNNER=1 on a throw-away machine")


@pytest.fixture(scope="session")
def online(network):
    """Calls a function with the real network. It is for installing: framework code stays inside a fence."""
    return lambda function, *args, **kwargs: network[0].submit(function, *args, **kwargs).result()


@pytest.fixture(scope="session")
def baseprobe(offline):
    """Runs the command as a user would. `env` adds to the environment, and `prefix` goes before the command."""

    def run(*arguments, env=None, prefix=(), timeout=900, **options):
        command = [*prefix, sys.executable, "-m", "baseprobe.harness", *map(str, arguments)]
        ended = subprocess.run(
            command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=timeout, **options
        )
        assert "Traceback" not in ended.stderr, ended.stderr
        return ended

    return run
