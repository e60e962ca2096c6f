"""Turns each TCP connection of a Python process into a CONNECT tunnel, by name, through baseprobe's proxy.

It runs in the user's interpreter, so it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import _socket
import errno
import functools
import importlib.util
import os
import socket
import sys
import weakref
from collections.abc import Callable
from typing import Any

_PROXY_PORT = int(os.environ["BASEPROBE_PROXY_PORT"])
_REAL_NAMES = bool(os.environ.get("BASEPROBE_REAL_NAMES"))
_CA_FILE = os.environ.get("BASEPROBE_CA_FILE")
_HANDSHAKE_SECONDS = 130
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")

_raw: Any = _socket.socket  # Below both this guard and ssl.SSLSocket.
_getaddrinfo = socket.getaddrinfo
_gethostbyname = socket.gethostbyname
_names: dict[str, str] = {}
_stand_ins: dict[str, str] = {}
_own_ports = {_PROXY_PORT}
_peers: weakref.WeakKeyDictionary[socket.socket, Any] = weakref.WeakKeyDictionary()


class _Address(str):
    """An address that remembers its name, since many names can share one."""

    name = ""

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def install() -> None:
    module: Any = socket
    module.getaddrinfo, module.gethostbyname = _resolve, _resolve_one
    module.socket.connect, module.socket.connect_ex = _connect, _connect_ex
    module.socket.bind, module.socket.getpeername = _bind, _peer
    patches = {"asyncio.selector_events": _patch_asyncio, "uvloop": _patch_uvloop, "aiohttp.resolver": _patch_aiohttp}
    if _CA_FILE:
        patches["ssl"] = _patch_ssl
    for name in patches.keys() & sys.modules.keys():
        patches.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(patches))


def _resolve(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> list[Any]:
    name = host.decode() if isinstance(host, bytes) else host
    if not name or _is_numeric(name) or flags & (socket.AI_NUMERICHOST | socket.AI_PASSIVE):
        return _getaddrinfo(host, port, family, type, proto, flags)
    if _REAL_NAMES or name in ("localhost", socket.gethostname()):
        try:
            return _named(_getaddrinfo(host, port, family, type, proto, flags), name)
        except socket.gaierror:
            if not _proxy_reaches(name, port):
                raise
    number = len(_stand_ins) + 1
    address = _stand_ins.setdefault(name, f"198.18.{number >> 8 & 255}.{number & 255}")
    if family == socket.AF_INET6:
        address = f"::ffff:{address}"
    return _named(_getaddrinfo(address, port, family, type, proto, socket.AI_NUMERICHOST), name)


def _resolve_one(host: str) -> str:
    return _gethostbyname(host) if _REAL_NAMES or not host else _resolve(host, None, socket.AF_INET)[0][4][0]


def _named(found: list[Any], name: str) -> list[Any]:
    named: list[Any] = []
    for *kind, (text, *rest) in found:
        address = _Address(text)
        address.name = name
        if text not in _LOOPBACK:
            _names[text] = name  # For clients that copy the address.
        named.append((*kind, (address, *rest)))
    return named


def _is_numeric(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _proxy_reaches(name: str, port: Any) -> bool:
    with socket.socket() as attempt:
        return str(port).isdigit() and attempt.connect_ex((name, int(port))) == 0


def _destination(sock: socket.socket, address: Any) -> tuple[str, int] | None:
    """The name and port to tunnel to, or None for a connection that is left alone."""
    if sock.family not in (socket.AF_INET, socket.AF_INET6) or sock.type != socket.SOCK_STREAM:
        return None
    host, port = address[:2]
    host = host.decode() if isinstance(host, bytes) else host
    if host in _LOOPBACK and port in _own_ports:
        return None
    return getattr(host, "name", None) or _names.get(host) or host or "localhost", port


def _proxy_address(sock: socket.socket) -> tuple[str, int]:
    if sock.family == socket.AF_INET:
        return "127.0.0.1", _PROXY_PORT
    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    return "::ffff:127.0.0.1", _PROXY_PORT


def _greeting(host: str, port: int) -> bytes:
    authority = b"%s:%d" % (f"[{host}]".encode() if ":" in host else host.encode("idna"), port)
    return b"CONNECT %s HTTP/1.1\r\nHost: %s\r\nBaseprobe-Guard: 1\r\n\r\n" % (authority, authority)


def _extend(reply: bytes, byte: bytes) -> bytes:
    """The proxy's reply is read a byte at a time, as what follows it is the server's."""
    reply += byte
    if not byte or (len(reply) == 12 and not reply.endswith(b" 200")):
        raise OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    return reply


def _connect(sock: socket.socket, address: Any) -> None:
    destination = _destination(sock, address)
    if destination is None:
        return _raw.connect(sock, address)
    if sock in _peers:
        raise OSError(errno.EISCONN, os.strerror(errno.EISCONN))
    timeout = sock.gettimeout()
    sock.settimeout(timeout or _HANDSHAKE_SECONDS)
    try:
        _raw.connect(sock, _proxy_address(sock))
        _raw.sendall(sock, _greeting(*destination))
        reply = b""
        while not reply.endswith(b"\r\n\r\n"):
            reply = _extend(reply, _raw.recv(sock, 1))
    finally:
        sock.settimeout(timeout)
    _peers[sock] = address


def _connect_ex(sock: socket.socket, address: Any) -> int:
    if _destination(sock, address) is None:
        return _raw.connect_ex(sock, address)
    try:
        _connect(sock, address)
    except OSError as error:
        return error.errno or errno.EAGAIN
    return 0


def _bind(sock: socket.socket, address: Any) -> None:
    _raw.bind(sock, address)
    if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM:
        _own_ports.add(sock.getsockname()[1])


def _peer(sock: socket.socket) -> Any:
    actual, meant = _raw.getpeername(sock), _peers.get(sock)
    if meant is None:
        return actual
    return (str(meant[0]) if _is_numeric(str(meant[0])) else actual[0], meant[1], *actual[2:])


def _without_blocking(sock_connect: Callable[..., Any]) -> Callable[..., Any]:
    async def tunnel(loop: Any, sock: socket.socket, address: Any) -> None:
        destination = _destination(sock, address)
        if destination is None:
            return await sock_connect(loop, sock, address)
        await sock_connect(loop, sock, _proxy_address(sock))
        await loop.sock_sendall(sock, _greeting(*destination))
        reply = b""
        while not reply.endswith(b"\r\n\r\n"):
            reply = _extend(reply, await loop.sock_recv(sock, 1))
        _peers[sock] = address

    return tunnel


def _patch_asyncio(module: Any) -> None:
    module.BaseSelectorEventLoop.sock_connect = _without_blocking(module.BaseSelectorEventLoop.sock_connect)


def _patch_uvloop(module: Any) -> None:
    """libuv resolves and connects in C, where the socket module has no say."""
    create_connection = module.Loop.create_connection

    async def resolve(loop: Any, host: Any, port: Any, **options: int) -> Any:
        return await loop.run_in_executor(None, functools.partial(_resolve, host, port, **options))

    async def connect(loop: Any, factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        if host is None or (host in _LOOPBACK and int(port) in _own_ports):
            return await create_connection(loop, factory, host, port, **options)
        if options.get("ssl") and options.get("server_hostname") is None:
            options["server_hostname"] = host
        options["sock"] = sock = socket.socket()
        try:
            sock.setblocking(False)
            await loop.sock_connect(sock, (host, int(port)))
        except BaseException:
            sock.close()
            raise
        return await create_connection(loop, factory, **options)

    module.Loop.getaddrinfo, module.Loop.create_connection = resolve, connect
    module.Loop.sock_connect = _without_blocking(module.Loop.sock_connect)


def _patch_aiohttp(module: Any) -> None:
    module.DefaultResolver = module.ThreadedResolver  # With aiodns installed, it would resolve in C.


def _patch_ssl(module: Any) -> None:
    """For clients that trust only a CA list of their own."""
    load = module.SSLContext.load_verify_locations

    def load_with_ours(context: Any, *arguments: Any, **options: Any) -> None:
        load(context, *arguments, **options)
        if os.access(_CA_FILE or "", os.R_OK):  # A daemon may outlive the run.
            load(context, _CA_FILE)

    module.SSLContext.load_verify_locations = load_with_ours


class _AfterImport:
    """Patches a module when the program imports it, as importing them all would slow every start."""

    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        patch = self._patches.pop(name, None)
        if patch is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._patches[name] = patch
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:  # One loader may serve a whole archive.
                    patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec
