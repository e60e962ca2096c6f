"""Closes a fence around itself, runs a command in it, and lasts until the command's last process ends.

Run as `warden.py KIND CHANNEL_FD COMMAND...`, with the standard library alone. It sends the harness what the
harness needs to watch the fence. A byte from the harness is a signal for the command. When the channel
closes, as it does however the harness dies, every process is killed.
"""

import _thread
import ctypes
import errno
import fcntl
import os
import signal
import socket
import struct
import sys
import time

# For each processor: its audit number, the number of seccomp(2), and those of the calls that the harness decides.
SYSCALLS = {
    "x86_64": (
        0xC000003E,
        317,
        {41: "socket", 42: "connect", 44: "sendto", 46: "sendmsg", 49: "bind", 50: "listen", 307: "sendmmsg"},
    ),
    "aarch64": (
        0xC00000B7,
        277,
        {198: "socket", 203: "connect", 206: "sendto", 211: "sendmsg", 200: "bind", 201: "listen", 269: "sendmmsg"},
    ),
}
IO_URING_SETUP = 425
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
READY, FAILED = b"+", b"!"
NOT_FOUND = 127

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, call: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{call}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_namespace() -> None:
    """Move to a network with nothing but loopback, on which every IPv4 address is local."""
    user, group = os.geteuid(), os.getegid()
    # Root needs no user namespace, and in one would lose access to other users' files.
    if libc.unshare(CLONE_NEWNET) < 0:
        checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNET), "unshare")
        for name, line in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            os.write(os.open(f"/proc/self/{name}", os.O_WRONLY), line.encode())
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as netlink:
        set_flags, up = 0x8914, 1
        fcntl.ioctl(netlink, set_flags, struct.pack("16sH22x", b"lo", up))
        # `ip route add local 0.0.0.0/0 dev lo`, so that DNS is answered from whichever address was asked.
        route = struct.pack("8BI", socket.AF_INET, 0, 0, 0, 255, 3, 254, 2, 0) + struct.pack("HHI", 8, 4, 1)
        netlink.send(struct.pack("IHHII", 16 + len(route), 24, 0x405, 1, 0) + route)
        if refusal := struct.unpack_from("i", netlink.recv(1024), 16)[0]:
            raise OSError(-refusal, f"adding a route: {os.strerror(-refusal)}")


def open_decoy_sockets(kind: str) -> list[socket.socket]:
    """Where connections, datagrams and, in a namespace, DNS queries arrive."""
    sockets = [socket.create_server(("127.0.0.1", 0))]
    for address in [("127.0.0.1", 0), ("0.0.0.0", 53)][: 2 if kind == "namespace" else 1]:
        sockets.append(socket.socket(type=socket.SOCK_DGRAM))
        sockets[-1].bind(address)
    return sockets


def filter_syscalls() -> int:
    """Make this thread, and every process that it starts, ask before a call that names an address."""
    if os.uname().machine not in SYSCALLS:
        raise OSError(errno.ENOSYS, f"no seccomp filter for {os.uname().machine}")
    architecture, seccomp, names = SYSCALLS[os.uname().machine]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, ask, absent = [(give, 0, 0, action) for action in (0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS)]
    # Another ABI numbers its calls differently, and io_uring makes calls that no filter sees.
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), absent, (load, 0, 0, 0)]
    program += [(if_at_least, 0, 1, 0x40000000), absent, (if_equal, 0, 1, IO_URING_SETUP), absent]
    for number, name in names.items():
        # send() is sendto() with no address, on a socket whose connect() was already decided.
        unaddressed = [(load, 0, 0, 48), (if_equal, 0, 3, 0), (load, 0, 0, 52), (if_equal, 0, 1, 0), allow]
        decision = [*unaddressed, ask] if name == "sendto" else [ask]
        program += [(if_equal, 0, len(decision), number), *decision]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in [*program, allow]))
    header = struct.pack("HP", len(program) + 1, ctypes.addressof(code))
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl")
    new_listener, uninterrupted = 8, 32
    listener = libc.syscall(seccomp, 1, new_listener | uninterrupted, header)
    if listener < 0:  # The second flag came with Linux 5.19.
        listener = libc.syscall(seccomp, 1, new_listener, header)
    return checked(listener, "seccomp")


def close_fence(kind: str, channel: socket.socket) -> None:
    if kind == "namespace":
        enter_namespace()
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "prctl")
    descriptors = [decoy_socket.detach() for decoy_socket in open_decoy_sockets(kind)]
    filtered, sent = _thread.allocate_lock(), _thread.allocate_lock()

    def hand_over() -> None:
        with filtered:
            try:
                socket.send_fds(channel, [READY], descriptors)
            finally:
                sent.release()

    # Sending descriptors is itself filtered, so a thread from before the filter does it.
    filtered.acquire()
    sent.acquire()
    _thread.start_new_thread(hand_over, ())
    descriptors.insert(0, filter_syscalls())
    filtered.release()
    sent.acquire()
    for descriptor in descriptors:
        os.close(descriptor)


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def kill_children() -> None:
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(name), signal.SIGKILL)
        except (OSError, IndexError):
            continue


def obey(channel: socket.socket, command: int) -> None:
    try:
        while order := channel.recv(1):
            signal_group(command, order[0])
    finally:
        signal_group(command, signal.SIGKILL)
        # Orphans become this process's children, so killing children until it exits reaches daemons too.
        while True:
            kill_children()
            time.sleep(0.01)


def wait_for_all(command: int) -> int:
    status = 0
    try:
        while True:
            ended, how = os.wait()
            if ended == command:
                status = os.waitstatus_to_exitcode(how)
    except ChildProcessError:
        # Without a subreaper, the process group is all that can be followed.
        while sys.platform != "linux" and signal_group(command, 0):
            time.sleep(0.01)
    return status if status >= 0 else 128 - status


def main(kind: str, channel_descriptor: str, *command: str) -> int:
    channel = socket.socket(fileno=int(channel_descriptor))
    channel.set_inheritable(False)
    try:
        if kind == "seatbelt":
            channel.send(READY)
        else:
            close_fence(kind, channel)
    except OSError as error:
        channel.send(FAILED + str(error.strerror).encode())
        return 1
    stopping = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in stopping:
        signal.signal(number, signal.SIG_IGN)
    try:
        defaults = (*stopping, signal.SIGPIPE, signal.SIGXFSZ)
        process = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return NOT_FOUND
    _thread.start_new_thread(obey, (channel, process))
    return wait_for_all(process)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
