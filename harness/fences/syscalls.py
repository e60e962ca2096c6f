"""A system call that a fenced process is waiting on, by seccomp's user notification (see seccomp_unotify(2))."""

import ctypes
import fcntl
import os
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..inside.warden import SYSCALLS, checked, libc

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE = _REPLACE_DESCRIPTOR = 1
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
MAX_DATAGRAM_BYTES = 1 << 16


@dataclass(frozen=True)
class Address:
    family: int
    host: str
    """For a Unix socket, its real path, or its abstract name after a NUL."""
    port: int = 0


@dataclass(frozen=True)
class Message:
    address: Address | None
    data: bytes


@dataclass(frozen=True)
class Syscall:
    listener: int
    id: int
    thread: int
    name: str
    arguments: tuple[int, ...]

    @classmethod
    def receive(cls, listener: int) -> "Syscall | None":
        """The next call, or None if its process has gone. Raises EOFError when no process is left."""
        poll = select.poll()
        poll.register(listener)
        events = dict(poll.poll(0)).get(listener, 0)
        if events & select.POLLHUP:
            raise EOFError
        if not events & select.POLLIN:
            return None
        notification = bytearray(80)
        try:
            fcntl.ioctl(listener, _RECEIVE, notification)
        except OSError:
            return None
        identifier, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notification)
        return cls(listener, identifier, thread, SYSCALLS[os.uname().machine][2][number], tuple(arguments))

    def reply(self, result: int | None) -> None:
        """End the call with a result or a negative errno. None lets the kernel carry it out."""
        outcome = (0, 0, _CONTINUE) if result is None else (max(result, 0), min(result, 0), 0)
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.listener, _SEND, struct.pack("QqiI", self.id, *outcome))

    def is_abandoned(self) -> bool:
        """Whether its thread has gone, as a daemon thread does when its process exits."""
        try:
            fcntl.ioctl(self.listener, _IS_VALID, struct.pack("Q", self.id))
        except FileNotFoundError:
            return True
        return False

    def integer(self, index: int) -> int:
        return self.arguments[index] & 0xFFFFFFFF

    @property
    def proc(self) -> Path:
        return Path(f"/proc/{self.thread}")

    @property
    def _socket_path(self) -> str:
        return f"/proc/{self.thread}/fd/{self.integer(0)}"

    def protocol(self) -> str:
        """Of the socket that the call is on: TCP, TCPv6, UDP, UDPv6, UNIX and so on."""
        return os.getxattr(self._socket_path, "system.sockprotoname").rstrip(b"\0").decode()

    def inode(self) -> int:
        return Path(self._socket_path).stat().st_ino

    def read(self, pointer: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, min(size, MAX_DATAGRAM_BYTES), pointer)
        finally:
            os.close(memory)

    def address(self, pointer: int, size: int) -> Address | None:
        if not pointer or size < 2:
            return None
        raw = self.read(pointer, size).ljust(24, b"\0")
        (family,), port = struct.unpack_from("H", raw), int.from_bytes(raw[2:4])
        # Linux sends an IPv4 datagram to an address that gives no family.
        if family == socket.AF_INET or (family == socket.AF_UNSPEC and self.name != "connect"):
            return Address(socket.AF_INET, socket.inet_ntoa(raw[4:8]), port)
        if family == socket.AF_INET6:
            return Address(family, socket.inet_ntop(family, raw[8:24]), port)
        if family != socket.AF_UNIX:
            return None
        if raw[2] == 0:
            return Address(family, os.fsdecode(raw[2:size]))
        # A path that is too long for an address is given through a descriptor of its folder.
        path = os.fsdecode(raw[2:].split(b"\0")[0]).replace("/proc/self/", f"{self.proc}/")
        return Address(family, os.path.realpath(self.proc / "cwd" / path))

    def messages(self) -> Iterator[Message]:
        """What sendto, sendmsg or sendmmsg would send. The data of a message with no address is not read."""
        if self.name == "sendto":
            yield Message(self.address(self.arguments[4], self.integer(5)), self.read(*self.arguments[1:3]))
            return
        for index in range(min(self.integer(2), 1024) if self.name == "sendmmsg" else 1):
            name, size, vector, count = struct.unpack("QI4xQQ", self.read(self.arguments[1] + 64 * index, 32))
            address = self.address(name, size)
            parts = struct.iter_unpack("QQ", self.read(vector, 16 * count)) if address else ()
            yield Message(address, b"".join(self.read(*part) for part in parts))

    def borrow_socket(self) -> socket.socket:
        """The very socket that the call is on. Docker forbids this by default."""
        process = int((self.proc / "status").read_bytes().split(b"\nTgid:")[1].split()[0])
        handle = checked(libc.syscall(_PIDFD_OPEN, ctypes.c_long(process), 0), "pidfd_open")
        try:
            return socket.socket(fileno=checked(libc.syscall(_PIDFD_GETFD, handle, self.integer(0), 0), "pidfd_getfd"))
        finally:
            os.close(handle)

    def replace_socket(self) -> socket.socket:
        """A new socket like the one that the call is on, which takes its place in the process."""
        protocol = self.protocol()
        flags = int((self.proc / "fdinfo" / str(self.integer(0))).read_bytes().split(b"flags:")[1].split()[0], 8)
        stream = protocol.startswith("TCP")
        new = socket.socket(
            socket.AF_INET6 if protocol.endswith("v6") else socket.AF_INET,
            socket.SOCK_STREAM if stream else socket.SOCK_DGRAM,
        )
        os.set_blocking(new.fileno(), not flags & os.O_NONBLOCK)
        if stream:
            new.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        order = struct.pack("QIIII", self.id, _REPLACE_DESCRIPTOR, new.fileno(), self.integer(0), flags & os.O_CLOEXEC)
        fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, order)
        return new
