"""A provider and a client for bench/proxy.py, each so light that a proxy's cost stands out.

`_traffic.py serve` prints its port. `_traffic.py KIND IN_TURN AT_ONCE` calls OPENAI_BASE_URL, and prints its timings.
"""

import json
import os
import re
import socket
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

CONNECTIONS = 8
EVENTS = 1000
BUFFER_BYTES = 1_200_000

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_PARAGRAPH = "The quick brown fox jumps over the lazy dog.\n" * 22
_END = b"0\r\n\r\n"


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _whole(text: str) -> list[bytes]:
    body = json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}).encode()
    return [b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)]


_EVENT = b'data: {"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[{"delta":{"content":"word "}}]}\n\n'
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_RESPONSES = {
    "small": _whole("Hello."),
    "stream": [_STREAM_HEAD, *[_chunk(_EVENT)] * EVENTS, _END],
    "large": _whole(_PARAGRAPH * 1000),
}


def _receive(connection: socket.socket, buffer: bytearray) -> tuple[bytes, int]:
    """A message's head, and the size of its body as framed."""
    size, end, length = 0, -1, None
    while end < 0 or (size < end + int(length[1]) if length else not buffer.endswith(_END, 0, size)):
        if not (more := connection.recv_into(memoryview(buffer)[size:])):
            raise EOFError
        size += more
        if end < 0 and (found := buffer.find(b"\r\n\r\n", 0, size)) >= 0:
            end, length = found + 4, _LENGTH.search(buffer, 0, found)
    return bytes(buffer[:end]), size - end


def _answer(connection: socket.socket) -> None:
    buffer = bytearray(BUFFER_BYTES)
    with connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while connection.recv(1, socket.MSG_PEEK):
            for part in _RESPONSES[_receive(connection, buffer)[0].split(b"/")[1].decode()]:
                connection.sendall(part)


def _serve() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    while True:
        threading.Thread(target=_answer, args=(listener.accept()[0],), daemon=True).start()


def _conversation(kind: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": _PARAGRAPH}] * (1000 if kind == "large" else 1)


def _call(kind: str, start_of_body: bytes, numbers: range, *, thinks: bool = False) -> list[float]:
    """Each request is new, as a replay has to find it among the others."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    head = (
        f"POST /{kind}/v1/chat/completions HTTP/1.1\r\nHost: {url.netloc}\r\nAccept: application/json\r\n"
        "Content-Type: application/json\r\nAuthorization: Bearer sk-0for0the0benchmark\r\nUser-Agent: bench\r\n"
        "X-Stainless-Lang: python\r\nX-Stainless-Retry-Count: 0\r\nContent-Length: %d\r\n\r\n"
    ).encode()
    least = {"small": 50, "stream": len(_EVENT) * EVENTS, "large": 1_000_000}[kind]
    seconds: list[float] = []
    buffer = bytearray(BUFFER_BYTES)
    with socket.create_connection((url.hostname, url.port or 80)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for number in numbers:
            end_of_body = b"%d}" % number
            if thinks:  # The least that a program does between calls. Without it, latency would be the rate again.
                json.dumps(_conversation(kind))
            start = time.perf_counter()
            connection.sendmsg([head % (len(start_of_body) + len(end_of_body)), start_of_body, end_of_body])
            reply, size = _receive(connection, buffer)
            seconds.append(time.perf_counter() - start)
            if not reply.startswith(b"HTTP/1.1 200") or size < least:
                raise SystemExit(f"Call {number} got {size} bytes after {reply!r}.")
    return seconds


def _measure(kind: str, in_turn: int, at_once: int) -> None:
    call = partial(_call, kind, b'{"model": "m", "messages": %s, "seed": ' % json.dumps(_conversation(kind)).encode())
    latency = statistics.median(call(range(in_turn), thinks=True))
    shares = [range(in_turn + first, in_turn + at_once, CONNECTIONS) for first in range(CONNECTIONS)]
    start = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(call, shares))
    print(latency, at_once / (time.perf_counter() - start))


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve()
    else:
        _measure(sys.argv[1], *map(int, sys.argv[2:]))
