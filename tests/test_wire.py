"""The recorder's connections lose nothing."""

import asyncio
import socket
import ssl
import threading

import pytest
import trustme
import uvloop
from baseprobe.origin.wire import BUFFER_BYTES, Reply, Stream
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize("extra", [100_000, 200_000, 300_000, 400_000])
def test_a_slow_reader_gets_all_that_a_tls_peer_sent_before_it_hung_up(extra):
    ca, server, client = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    ca.issue_cert("localhost").configure_cert(server)
    ca.configure_trust(client)
    near, far = socket.socketpair()

    def send_and_hang_up():
        with server.wrap_socket(far, server_side=True) as secure:
            secure.sendall(bytes(BUFFER_BYTES + extra))

    async def read_late():
        stream, size = await Stream.over(near, client, "localhost"), 0
        await asyncio.sleep(0.3)
        while data := await stream.read():
            size += len(data)
        return size

    threading.Thread(target=send_and_hang_up, daemon=True).start()
    assert uvloop.run(read_late()) == BUFFER_BYTES + extra


@settings(derandomize=True, deadline=None)
@given(body=st.binary(min_size=1, max_size=200), piece=st.integers(1, 300), extra=st.binary(max_size=3))
def test_a_response_of_known_length_ends_with_its_last_byte_however_it_is_split(body, piece, extra):
    whole = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    reply = Reply("POST")
    for start in range(0, len(whole), piece):
        assert not reply.complete
        reply.feed((whole + extra)[start : start + piece])
    assert (reply.complete, reply.upgrades, reply.response().chunks) == (True, False, (body,))
