"""The recorder's connections lose nothing."""

import asyncio
import socket
import ssl
import threading

import pytest
import trustme
import uvloop
from baseprobe.origin.wire import BUFFER_BYTES, Stream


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
