"""Linux: decides every call by which a fenced process could reach an address, and puts it through to the decoy.

The kernel asks before each one, so this sees any language and any client, and needs nothing in the process.
"""

import asyncio
import errno
import os
import re
import socket
import struct
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Literal

from ...origin.decoy import DNS_PORT, Decoy
from ...origin.messages import Traffic
from ...origin.resolver import LOCALHOST, canonical_host
from .syscalls import MAX_DATAGRAM_BYTES, Address, Message, Syscall

# System libraries ask these daemons for hosts, users and UUIDs, and do without them if they don't answer.
_NAME_SERVICES = re.compile(r"/(nscd|systemd/(resolve|userdb|machine)|avahi-daemon|sss/pipes|winbindd|nslcd|uuidd)/")
_IP_PKTINFO, _TCP_FASTOPEN_CONNECT, _MSG_FASTOPEN = 8, 30, 0x20000000
_LISTENING = "0A"


class Switchboard:
    def __init__(self, descriptors: list[int], decoy: Decoy, local_ports: Container[int] | None) -> None:
        self._decoy, self._local_ports = decoy, local_ports
        self._calls = descriptors[0]
        self._sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors[1:]]
        self._listener, self._sink, *namespace_only = self._sockets
        self._nameserver = namespace_only[0] if namespace_only else None
        self._listener.settimeout(1)
        self._datagram_destinations: dict[int, Address] = {}
        self._own_inodes: set[int] = set()
        self._own_paths: set[str] = set()
        self._own_ports: set[int] = set()
        self._refused_ports: set[int] = set()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._calls, self._take_call)
        for receiver in self._sockets[1:]:
            receiver.setblocking(False)
            receiver.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
            self._loop.add_reader(receiver, self._take_datagrams, receiver)

    def flush(self) -> None:
        """Report what is still held back."""
        for receiver in self._sockets[1:]:
            self._take_datagrams(receiver)
        # A program may knock at a server of its own before that is up.
        for port in sorted(self._refused_ports - self._own_ports):
            self._decoy.observe(Traffic("TCP", LOCALHOST, port))
        self._refused_ports.clear()

    def close(self) -> None:
        self._loop.remove_reader(self._calls)
        socket.close(self._calls)
        for decoy_socket in self._sockets:
            self._loop.remove_reader(decoy_socket)
            decoy_socket.close()

    def _take_call(self) -> None:
        try:
            call = Syscall.receive(self._calls)
        except EOFError:
            self._loop.remove_reader(self._calls)
            return
        if call is None:
            return
        result = -errno.EACCES
        try:
            result = self._decide(call)
        except FileNotFoundError:
            result = -errno.EBADF
        except Exception as error:
            if not call.is_abandoned():
                cause = getattr(error, "strerror", None) or type(error).__name__
                self._decoy.exceed(f"made a {call.name} call that the fence blocked but could not read ({cause})")
        finally:
            call.reply(result)

    def _decide(self, call: Syscall) -> int | None:
        match call.name:
            case "socket":
                return self._open(call.integer(0), call.integer(1) & 0xF, call.integer(2))
            case "bind" | "listen":
                return self._own(call)
            case "connect":
                return self._connect(call)
            case _:
                return self._send(call)

    def _open(self, family: int, kind: int, protocol: int) -> int | None:
        if family == socket.AF_UNIX or (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE):
            return None
        if family in (socket.AF_INET, socket.AF_INET6):
            if (kind, protocol) in ((1, 0), (1, socket.IPPROTO_TCP), (2, 0), (2, socket.IPPROTO_UDP)):
                return None
            if protocol == socket.IPPROTO_MPTCP:  # Clients try it first, and then use TCP.
                return -errno.EPROTONOSUPPORT
        if family not in (socket.AF_NETLINK, socket.AF_ALG):
            self._decoy.observe(Traffic("RAW", "unknown", 0))
        return -errno.EACCES

    def _own(self, call: Syscall) -> None:
        self._own_inodes.add(call.inode())
        if call.name != "bind" or not (address := call.address(call.arguments[1], call.integer(2))):
            return
        # A program may bind only to learn that a daemon has the address already, and then connect to that daemon.
        if address.family == socket.AF_UNIX:
            if not os.path.lexists(address.host):
                self._own_paths.add(address.host)
        elif address.port and not any(_servers(call.proc / "net", "tcp", address.port)):
            self._own_ports.add(address.port)

    def _is_own(self, call: Syscall, address: Address, table: str) -> bool:
        """Whether an address is served by the fenced program itself, and by nobody else."""
        if not self._own_inodes or canonical_host(address.host) != LOCALHOST:
            return False
        servers = set(_servers(call.proc / "net", table, address.port))
        return bool(servers) and servers <= self._own_inodes

    def _connect(self, call: Syscall) -> int | None:
        address = call.address(call.arguments[1], call.integer(2))
        if address is None:
            return None
        if address.family == socket.AF_UNIX:
            return self._reach_unix(call, address.host)
        table = call.protocol()[:3].lower()
        if table not in ("tcp", "udp"):
            return -errno.EAFNOSUPPORT
        if self._is_own(call, address, table):
            self._own_ports.add(address.port)
            return None
        if table == "udp":
            return None if self._is_nameserver(address) else self._connect_datagrams(call, address)
        if canonical_host(address.host) == LOCALHOST and not self._answers_locally(address.port):
            self._refused_ports.add(address.port)
            return -errno.ECONNREFUSED
        return self._connect_stream(call, address)

    def _answers_locally(self, port: int) -> bool:
        if self._local_ports is None or port == DNS_PORT or (LOCALHOST, port) in self._decoy.allowed:
            return True
        return port in self._local_ports

    def _is_nameserver(self, address: Address) -> bool:
        return self._nameserver is not None and (address.family, address.port) == (socket.AF_INET, DNS_PORT)

    def _reach_unix(self, call: Syscall, path: str, data: bytes = b"") -> int | None:
        name = path.replace("\0", "@")
        if path.startswith("\0"):
            if self._own_inodes.intersection(_abstract_sockets(call.proc / "net", name)):
                return None
            if not any(_abstract_sockets(Path("/proc/thread-self/net"), name)):
                return -errno.ECONNREFUSED
        elif path in self._own_paths:
            return None
        elif _NAME_SERVICES.search(path) or not os.path.lexists(path):
            return -errno.ENOENT
        self._decoy.observe(Traffic("UNIX", Path(name).name, 0, data))
        return -errno.EACCES

    def _socket_of(self, call: Syscall) -> socket.socket:
        try:
            return call.borrow_socket()
        except OSError:
            # A socket made out here would be a door in the namespace.
            if self._nameserver:
                raise
            return call.replace_socket()

    def _connect_stream(self, call: Syscall, address: Address) -> int:
        with self._socket_of(call) as theirs:
            with suppress(OSError):
                theirs.setsockopt(socket.IPPROTO_TCP, _TCP_FASTOPEN_CONNECT, 0)
            decoy_address = _reachable(self._listener, theirs)
            if (refusal := theirs.connect_ex(decoy_address)) not in (0, errno.EINPROGRESS):
                if refusal not in (errno.EISCONN, errno.EALREADY):
                    self._observe_blocked("TCP", address)
                return -refusal
            ours, (_, port) = self._listener.accept()
            while port != theirs.getsockname()[1]:  # Without a namespace, any local process can knock.
                ours.close()
                ours, (_, port) = self._listener.accept()
            theirs.connect_ex(decoy_address)  # Takes a non-blocking socket out of its "connecting" state.
        self._decoy.accept(ours, address.host, address.port)
        return 0

    def _connect_datagrams(self, call: Syscall, address: Address) -> int:
        self._take_datagrams(self._sink)
        with self._socket_of(call) as theirs:
            refusal = theirs.connect_ex(_reachable(self._sink, theirs))
            self._datagram_destinations[theirs.getsockname()[1]] = address
        if refusal:
            self._observe_blocked("UDP", address)
        return -refusal

    def _observe_blocked(self, protocol: Literal["TCP", "UDP"], address: Address, data: bytes = b"") -> None:
        """For a socket that can't be put through, such as one that is bound to an IPv6 address."""
        self._decoy.observe(Traffic(protocol, self._decoy.resolver.name_of(address.host), address.port, data))

    def _send(self, call: Syscall) -> int | None:
        messages = list(call.messages())
        if not any(message.address for message in messages):
            return None
        protocol = call.protocol()
        if protocol.startswith("TCP"):
            # Only Fast Open heeds the address, and its users fall back to connect().
            if not call.integer(2 if call.name == "sendmsg" else 3) & _MSG_FASTOPEN:
                return None
            if (address := messages[0].address) is not None:
                self._observe_blocked("TCP", address, messages[0].data)
            return -errno.EOPNOTSUPP
        if not protocol.startswith(("UDP", "UNIX")):
            return None
        results = [self._send_datagram(call, message) for message in messages]
        if all(result is None for result in results):
            return None
        return len(results) if call.name == "sendmmsg" else results[0]

    def _send_datagram(self, call: Syscall, message: Message) -> int | None:
        if (address := message.address) is None:
            return None
        if address.family == socket.AF_UNIX:
            return self._reach_unix(call, address.host, message.data)
        if self._is_nameserver(address) or self._is_own(call, address, "udp"):
            return None
        if reply := self._decoy.datagram(message.data, address.host, address.port, reply_is_trusted=False):
            with suppress(OSError), call.borrow_socket() as theirs:
                if not theirs.getsockname()[1]:
                    theirs.bind(("", 0))
                self._sink.sendto(reply, ("127.0.0.1", theirs.getsockname()[1]))
        return len(message.data)

    def _take_datagrams(self, receiver: socket.socket) -> None:
        # Bounded, so that a flood can't keep the harness from its time limit. A socket's buffer holds fewer.
        for _ in range(1024):
            try:
                data, details, _, sender = receiver.recvmsg(MAX_DATAGRAM_BYTES, 64)
            except OSError:
                return
            asked = details[0][2][8:12]
            direct = receiver is self._nameserver
            address = (
                Address(socket.AF_INET, socket.inet_ntoa(asked), DNS_PORT)
                if direct
                else self._datagram_destinations.get(sender[1])
            )
            if address and (reply := self._decoy.datagram(data, address.host, address.port, reply_is_trusted=direct)):
                source = (socket.IPPROTO_IP, _IP_PKTINFO, struct.pack("I4s4x", 0, asked))
                with suppress(OSError):
                    receiver.sendmsg([reply], [source], 0, sender)


def _reachable(ours: socket.socket, theirs: socket.socket) -> tuple[str, int]:
    """The address of a decoy's socket, in the family of a program's."""
    host, port = ours.getsockname()
    if theirs.family != socket.AF_INET6:
        return host, port
    with suppress(OSError):
        theirs.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    return f"::ffff:{host}", port


def _abstract_sockets(network: Path, name: str) -> Iterator[int]:
    """The inodes of the Unix sockets that have an abstract name."""
    with (network / "unix").open(errors="surrogateescape") as lines:
        yield from (int(line.split()[6]) for line in lines if line.endswith(f" {name}\n"))


def _servers(network: Path, table: str, port: int) -> Iterator[int]:
    """The inodes of the sockets that serve a port."""
    for name in (table, f"{table}6"):
        with suppress(FileNotFoundError), (network / name).open() as lines:
            next(lines)
            rows = map(str.split, lines)
            # Listeners come first, and reading on would walk every connection on the machine.
            for row in takewhile(lambda row: row[3] == _LISTENING, rows) if table == "tcp" else rows:
                if int(row[1].rpartition(":")[2], 16) == port:
                    yield int(row[9])
