"""A network namespace in which every address is local, and listeners note whatever reaches them."""

import fcntl
import os
import re
import selectors
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from baseprobe.harness.inside.warden import enter_namespace
from baseprobe.origin.resolver import Resolver

IPV6, NAMESERVER = "2001:db8::1", "192.0.2.53"
ABSTRACT = "\0baseprobe-test-daemon"
_TCP_PORTS = (80, 443, 3128, 4318, 6379, 9979, 11434, 50051)
_SET_ADDRESS = 0x8916


class Internet:
    """Its doors are named as `tcp 443`, `udp 8125`, `dns`, `icmp`, `abstract`, or a Unix socket's file name."""

    def __init__(self, thread, folder):
        self._thread, self.folder = thread, folder
        self._doors = selectors.DefaultSelector()
        self._reached = set()
        self._changed = threading.Condition()
        self._resolver = Resolver()

    def inside(self, function, *args, **kwargs):
        """A namespace belongs to a thread, and to the processes that it starts."""
        return self._thread.submit(function, *args, **kwargs).result()

    def take_reached(self, *awaited):
        """The doors that were reached since the last call."""
        with self._changed:
            self._changed.wait_for(lambda: self._reached.issuperset(awaited), timeout=10)
            self._answer()
            reached, self._reached = self._reached, set()
        return reached

    def _open(self, stack):
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as any_socket:
            address = struct.pack("16sIi", socket.inet_pton(socket.AF_INET6, IPV6), 128, socket.if_nametoindex("lo"))
            fcntl.ioctl(any_socket, _SET_ADDRESS, address)
        # Resolvers ask only for the families that the machine has an address in.
        with socket.socket() as any_socket:
            address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("192.0.2.1"))
            fcntl.ioctl(any_socket, _SET_ADDRESS, address)
        nameservers = re.findall(r"(?m)^nameserver\s+([\d.]+)$", Path("/etc/resolv.conf").read_text())
        stream, datagram = socket.SOCK_STREAM, socket.SOCK_DGRAM
        for name, family, kind, address in [
            *((f"tcp {port}", socket.AF_INET6, stream, ("::", port)) for port in _TCP_PORTS),
            *(("dns", socket.AF_INET, datagram, (host, 53)) for host in {*nameservers, NAMESERVER, "127.0.0.1"}),
            ("dns", socket.AF_INET6, stream, ("::", 53)),
            ("udp 8125", socket.AF_INET6, datagram, ("::", 8125)),
            ("daemon.sock", socket.AF_UNIX, stream, f"{self.folder}/daemon.sock"),
            ("log.sock", socket.AF_UNIX, datagram, f"{self.folder}/log.sock"),
            ("abstract", socket.AF_UNIX, stream, ABSTRACT),
            ("icmp", socket.AF_INET, socket.SOCK_RAW, ("0.0.0.0", 0)),
        ]:
            door = stack.enter_context(socket.socket(family, kind, socket.IPPROTO_ICMP * (name == "icmp")))
            door.bind(address)
            if kind == stream:
                door.listen()
            door.setblocking(False)
            self._doors.register(door, selectors.EVENT_READ, name)
        for path in self.folder.glob("*.sock"):
            path.chmod(0o777)

    def _answer(self):
        """Names get an address, and everything else is hung up on."""
        for (door, _, _, name), _ in self._doors.select(0):
            with suppress(OSError):
                if door.type == socket.SOCK_STREAM:
                    door.accept()[0].close()
                else:
                    data, sender = door.recvfrom(65536)
                    # The kernel's own "port unreachable" was sent by nobody.
                    if name == "icmp" and data[20] != 8:
                        continue
                    if name == "dns" and (answer := self._resolver.answer(data)):
                        door.sendto(answer.reply, sender)
                self._reached.add(name)
        self._changed.notify_all()

    def _serve(self, stopped):
        while not stopped.is_set():
            self._doors.select(0.1)
            with self._changed:
                self._answer()


@contextmanager
def stand_in_internet(folder):
    with ThreadPoolExecutor(1) as thread, ThreadPoolExecutor(1) as server, ExitStack() as stack:
        internet, stopped = Internet(thread, folder), threading.Event()
        try:
            internet.inside(enter_namespace)
            internet.inside(internet._open, stack)
        except OSError as error:
            pytest.skip(f"needs a network namespace with IPv6, as user {os.geteuid()}: {error}")
        serving = server.submit(internet._serve, stopped)
        try:
            yield internet
        finally:
            stopped.set()
            serving.result()
