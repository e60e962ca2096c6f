"""The decoy accounts for every byte of a connection, however the client splits or leaves it."""

import asyncio
import base64
import fcntl
import socket
import ssl
import struct
import sys
import threading
import time

import pytest
from baseprobe.origin import decoy as decoy_module
from baseprobe.origin.authority import Authority
from baseprobe.origin.decoy import Decoy, answer_anything
from baseprobe.origin.messages import Request, Traffic
from baseprobe.origin.resolver import Resolver, canonical_host
from dnslib import DNSRecord
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

AUTHORITY = Authority()
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def post(body, path="/", version="1.1", headers=""):
    return f"POST {path} HTTP/{version}\r\nHost: a\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def play(client, observe=None, allowed=()):
    """Runs `client(connect)` in a thread, and returns what the decoy saw, and the decoy."""
    seen = []

    async def main():
        loop = asyncio.get_running_loop()
        decoy = Decoy(AUTHORITY, answer_anything, observe or seen.append, allowed)

        def connect(host="telemetry.example", port=80):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                theirs = socket.create_connection(listener.getsockname(), timeout=60)
                ours = listener.accept()[0]
            theirs.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            loop.call_soon_threadsafe(*((decoy.accept, ours, host, port) if host else (decoy.accept_as_proxy, ours)))
            return theirs

        await asyncio.to_thread(client, connect)
        await decoy.drain()
        return decoy

    return seen, asyncio.run(main())


def secured(connection, host):
    return ssl.create_default_context(cadata=AUTHORITY.pem.decode()).wrap_socket(connection, server_hostname=host)


def exchange(connection, data):
    connection.sendall(data)
    return connection.recv(65536)


def wait_until_sent(connection):
    """Closing a socket that has an unread answer discards what its kernel has not yet sent."""
    not_sent = 0x894B
    while sys.platform == "linux" and any(fcntl.ioctl(connection, not_sent, bytes(4))):
        time.sleep(0.001)


def summary(seen):
    return [(s.method if isinstance(s, Request) else s.protocol, s.host, s.port) for s in seen]


def all_bytes(seen):
    return b"".join(sent.body if isinstance(sent, Request) else sent.data for sent in seen)


@settings(seeded, max_examples=60)
@given(sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=4), piece=st.integers(40, 5000), tls=st.booleans())
def test_requests_sent_without_waiting_for_an_answer_are_all_seen(sizes, piece, tls):
    bodies = [b"." * size + b"<%d>" % index for index, size in enumerate(sizes)]
    data = b"".join(map(post, bodies))

    def client(connect):
        with secured(connect(port=443), "telemetry.example") if tls else connect() as connection:
            for start in range(0, len(data), piece):
                connection.sendall(data[start : start + piece])
            wait_until_sent(connection)

    seen, _ = play(client)
    assert all(body in all_bytes(seen) for body in bodies)


@pytest.mark.parametrize("tls", [False, True])
def test_what_a_client_sent_before_it_hung_up_is_read_though_an_answer_can_not_be_written(tls):
    seen, has_first, has_left = [], threading.Event(), threading.Event()

    def observe(sent):
        seen.append(sent)
        has_first.set()
        has_left.wait(60)

    def client(connect):
        with secured(connect(port=443), "telemetry.example") if tls else connect() as connection:
            connection.sendall(post(b"first"))
            has_first.wait(60)
            connection.sendall(post(b"secret"))
            wait_until_sent(connection)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Close by a reset.
        has_left.set()

    play(client, observe)
    assert b"secret" in all_bytes(seen)


@settings(seeded, max_examples=60)
@given(cut=st.integers(1, len(post(b"0123456789")) - 1), after_another=st.booleans())
def test_a_request_that_is_cut_anywhere_is_unreadable(cut, after_another):
    part = post(b"0123456789")[:cut]

    def client(connect):
        with connect() as connection:
            if after_another:
                exchange(connection, post(b"first"))
            connection.sendall(part)

    assert play(client)[0][-1] == Traffic("TCP", "telemetry.example", 80, part)


@pytest.mark.parametrize(
    "data",
    [
        post(b"short") + b" and secret",
        post(b"short") + b"secret",
        post(b"short") + b"POST /secret",
        post(b"short", version="1.0") + b"secret\r\n",
        post(b"short", headers="Connection: close\r\n") + post(b"secret"),
        post(b"", headers="Connection: Upgrade\r\nUpgrade: tcp\r\n") + b"secret",
        post(b"secret", headers="Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"),
        b"POST / HTTP/1.1\r\nHost: a\r\n\r\nsecret",
        b"GET / HTTP/1.1\r\nHost: a\r\nContent-Length: 6\r\n\r\nsecret",
        b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nsec\r\n3\r\nret\r\n0\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nTrailer: secret\r\n\r\n",
        b"POST http://[secret/ HTTP/1.1\r\nHost: a\r\n\r\n",
        b"CONNECT secret HTTP/1.1\r\n\r\n",
    ],
)
def test_no_byte_of_an_odd_request_is_lost(data):
    def client(connect):
        with connect() as connection:
            connection.sendall(data)

    seen, _ = play(client)
    assert b"secret" in all_bytes(seen) or "secret" in repr(seen)


def test_a_request_that_the_observer_fails_on_stays_unread():
    seen = []

    def observe(sent):
        if isinstance(sent, Request):
            raise ValueError
        seen.append(sent)

    def client(connect):
        with connect() as connection:
            exchange(connection, post(b"secret"))

    play(client, observe)
    assert seen == [Traffic("TCP", "telemetry.example", 80, post(b"secret"))]


@pytest.mark.parametrize(
    ("address", "name", "host"),
    [
        ("192.0.2.7", "api.openai.com", "api.openai.com"),
        ("192.0.2.7", "gateway.baseprobe.test", "192.0.2.7"),
        ("127.0.0.1", "127.0.0.1", "localhost"),
        ("::1", "::1", "localhost"),
    ],
)
def test_a_bare_address_takes_its_tls_name_unless_that_is_a_made_up_one(address, name, host):
    def client(connect):
        with secured(connect(address, 443), name) as connection:
            exchange(connection, post(b""))

    assert summary(play(client)[0]) == [("POST", host, 443)]


def test_a_proxy_tunnel_may_be_asked_for_line_by_line():
    def client(connect):
        with connect(None) as connection:
            connection.sendall(b"CONNECT api.openai.com:443 HTTP/1.0\r\n")
            with connect(None) as other:  # By its end, the decoy has seen the first line alone.
                exchange(other, post(b"", "http://other.example/"))
            assert b" 200 " in exchange(connection, b"\r\n")
            with secured(connection, "api.openai.com") as tunnel:
                exchange(tunnel, post(b"hello"))

    assert summary(play(client)[0]) == [("POST", "other.example", 80), ("POST", "api.openai.com", 443)]


def test_a_tunnel_inside_tls_is_refused_and_unreadable():
    def client(connect):
        with secured(connect("proxy.example", 443), "proxy.example") as connection:
            assert b" 501 " in exchange(connection, b"CONNECT api.openai.com:443 HTTP/1.1\r\nHost: a\r\n\r\n")

    [unread], _ = play(client)
    assert (unread.protocol, unread.host, unread.readable) == ("TLS", "proxy.example", False)


@pytest.mark.parametrize(
    ("tls", "path", "excused"), [(False, "/events", True), (True, "/v1/embeddings", True), (True, "/events", False)]
)
def test_a_spare_connection_is_excused_only_where_it_cannot_be_a_refusal_that_matters(tls, path, excused):
    def client(connect):
        def opened():
            return secured(connect(), "telemetry.example") if tls else connect()

        with opened(), opened() as used:
            exchange(used, post(b"{}", path))

    assert len(play(client)[0]) == (1 if excused else 2)


def test_a_connection_that_says_nothing_is_unreadable():
    assert play(lambda connect: connect("mail.example", 25).close())[0] == [Traffic("TCP", "mail.example", 25)]


def test_dns_over_https_is_answered_to_a_get():
    query = base64.urlsafe_b64encode(DNSRecord.question("own.example").pack()).rstrip(b"=")
    replies = []

    def client(connect):
        with connect("doh.example") as connection, connection.makefile("rb") as reply:
            connection.sendall(b"GET /?dns=%s HTTP/1.0\r\nAccept: application/dns-message\r\n\r\n" % query)
            replies.append(reply.read().partition(b"\r\n\r\n")[2])

    seen, decoy = play(client)
    assert decoy.resolver.name_of(str(DNSRecord.parse(replies[0]).a.rdata)) == "own.example"
    assert summary(seen) == [("GET", "doh.example", 80), ("DNS", "own.example", 53)]


def test_only_an_allowed_endpoint_is_relayed(offline):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_server(("127.0.0.1", 0)) as other:
        port, other_port = server.getsockname()[1], other.getsockname()[1]

        def client(connect):
            with connect("127.0.0.1", port) as connection, server.accept()[0] as relayed:
                connection.sendall(b"ping")
                assert relayed.recv(4) == b"ping"
            with connect("127.0.0.1", other_port) as connection:
                exchange(connection, post(b""))

        seen, _ = play(client, allowed=[("localhost", port)])
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert summary(seen) == [("POST", "localhost", other_port)]


def test_only_bytes_that_wait_for_their_requests_end_count_as_held(monkeypatch):
    monkeypatch.setattr(decoy_module, "MAX_HELD_BYTES", 1000)

    def client(connect):
        with connect() as connection:
            for _ in range(10):
                exchange(connection, post(bytes(500)))

    assert play(client)[1].exceeded is None


@settings(seeded, max_examples=300)
@given(at=st.integers(0, 30), junk=st.binary(max_size=40))
def test_a_damaged_dns_query_is_a_lookup_or_a_datagram_and_never_an_error(at, junk):
    query = b"id\1\0\0\1" + bytes(6) + b"\3own\7example\0\0\1\0\1"
    damaged, seen = query[:at] + junk + query[at + len(junk) :], []
    decoy = Decoy(AUTHORITY, answer_anything, seen.append)
    reply = decoy.datagram(damaged, "192.0.2.53", 53, reply_is_trusted=True)
    assert seen == ([] if reply else [Traffic("UDP", "192.0.2.53", 53, damaged)])


@seeded
@given(names=st.lists(st.from_regex(r"[a-zA-Z]{1,9}\.example", fullmatch=True), max_size=9))
def test_an_address_tells_which_name_it_was_given_for(names):
    resolver = Resolver()
    replies = [resolver.answer(bytes(DNSRecord.question(name).pack())).reply for name in names]
    assert [resolver.name_of(str(DNSRecord.parse(reply).a.rdata)) for reply in replies] == [n.lower() for n in names]


@pytest.mark.parametrize("host", ["LOCALHOST.", "127.0.0.1", "127.1.2.3", "0.0.0.0", "::", "[::1]", "::ffff:127.0.0.1"])
def test_this_machine_has_one_name(host):
    assert canonical_host(host) == "localhost"


def test_too_many_connections_or_names_pass_a_limit(monkeypatch):
    monkeypatch.setattr(decoy_module, "MAX_OPEN_CONNECTIONS", 3)
    _, decoy = play(lambda connect: [connect(port=port).close() for port in range(1, 5)])
    assert decoy.exceeded == "held more than 3 connections"
    decoy = Decoy(AUTHORITY, answer_anything, lambda _: None)
    for name in "abcd":
        decoy.datagram(bytes(DNSRecord.question(name).pack()), "192.0.2.53", 53, reply_is_trusted=True)
    assert decoy.exceeded == "looked up more than 3 names"
