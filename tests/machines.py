"""Running baseprobe as on other machines: as an ordinary user, or with system calls denied.

As a script, `machines.py CALL,CALL COMMAND...` denies the calls as Docker's seccomp profile does, and runs the command.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
_NUMBERS = {
    "x86_64": {"unshare": 272, "seccomp": 317, "pidfd_getfd": 438},
    "aarch64": {"unshare": 97, "seccomp": 277, "pidfd_getfd": 438},
}


def denying(*calls):
    """A prefix for a command."""
    return [sys.executable, "-I", "-S", __file__, ",".join(calls)]


DOCKER = denying("unshare", "pidfd_getfd")


@contextmanager
def open_folder():
    """pytest's own folders are closed to other users, and too deep for a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="bp-test-", dir="/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def system_venv(folder):
    """An empty environment of the system's Python, which any user can read. Returns its site-packages."""
    import pytest

    system = Path("/usr/bin/python{}.{}".format(*sys.version_info))
    if not system.exists():
        pytest.skip(f"needs {system}, a Python that an ordinary user can read")
    subprocess.run([system, "-m", "venv", "--without-pip", folder], check=True, umask=0o022)
    return next(folder.glob("lib/*/site-packages"))


def baseprobe_as_nobody(folder):
    """Like the `baseprobe` fixture, for an ordinary user whose home is in `folder`."""
    import pytest

    packages = sysconfig.get_path("purelib")
    (system_venv(folder / "venv") / "tests.pth").write_text(f"import site; site.addsitedir({packages!r})")
    python = folder / "venv/bin/python"
    (folder / "venv/bin/uv").symlink_to(Path(sysconfig.get_path("scripts"), "uv"))
    environment = {"HOME": str(folder / "home"), "PATH": os.defpath}
    try:
        subprocess.run([python, "-c", "import baseprobe.harness.cli"], check=True, capture_output=True, **AS_NOBODY)
    except OSError as error:
        pytest.skip(f"needs to be root, to become another user: {error}")
    except subprocess.CalledProcessError:
        pytest.skip("needs a checkout and an environment that an ordinary user can read")

    def run(*arguments):
        command = [python, "-m", "baseprobe.harness", *arguments]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, **AS_NOBODY)
        assert "Traceback" not in ended.stderr, ended.stderr
        return ended

    return run


def _deny(calls):
    load, if_equal, give = 0x20, 0x15, 0x06
    program = [(load, 0, 0, 0)]
    for call in calls:
        program += [(if_equal, 0, 1, _NUMBERS[os.uname().machine][call]), (give, 0, 0, 0x50000 | errno.EPERM)]
    program.append((give, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    libc, no_new_privileges, set_seccomp = ctypes.CDLL(None), 38, 22
    assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(set_seccomp, 2, struct.pack("HP", len(program), ctypes.addressof(code))) == 0


if __name__ == "__main__":
    _deny(sys.argv[1].split(","))
    os.execv(sys.argv[2], sys.argv[2:])
