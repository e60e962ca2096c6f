"""Servers for a recorded program to talk to, and a project folder to record it in."""

import json
import os
import socket
import ssl
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme
from baseprobe.harness.levers import ALL_KEYS
from baseprobe.harness.reruns.variables import BASE_URLS
from baseprobe.origin.canned import answer
from baseprobe.origin.messages import Request
from baseprobe.origin.recording import read

KEY = "sk-made0up0for0the0tests0123456789"
EXACT = "reused={0}/{0} exact={0} divergences=0 unmatched=0 exit=0"

# Programs start with this. The standard library keeps them quick.
CLIENT = """
import json, os, sys, urllib.error, urllib.request

def post(body, url=None, headers={}):
    url = url or os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], **headers}
    try:
        return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    except urllib.error.HTTPError as error:
        return error

def ask(prompt="Hello", url=None, headers={}, **more):
    reply = post({"model": "small", "messages": [{"role": "user", "content": prompt}], **more}, url, headers)
    print(reply.status, reply.read().decode())
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, "http", "upstream", 0, self.path, tuple(self.headers.items()), body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        self.send_response(response.status)
        for header in (*response.headers, ("Transfer-Encoding", "chunked")):
            self.send_header(*header)
        self.end_headers()
        for chunk in response.chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"" if response.cut else b"0\r\n\r\n")
        self.close_connection |= response.cut

    do_GET = do_POST

    def do_CONNECT(self):
        """As a user's proxy, which takes every tunnel to one local port."""
        self.server.requests.append(Request("CONNECT", "http", "proxy", 0, self.path, tuple(self.headers.items())))
        with socket.create_connection(("127.0.0.1", self.server.onward)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(self.connection, far), daemon=True).start()
            pump(far, self.connection)
        self.close_connection = True

    def log_message(self, *_):
        pass


def pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        pass


@contextmanager
def serving(respond=answer, *, ca=None, names=("localhost", "127.0.0.1"), onward=None, port=0):
    """`requests` is what it was sent. With `ca`, it speaks TLS."""
    with Server(("127.0.0.1", port), Handler) as server:
        if ca:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            ca.issue_cert(*names).configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.requests, server.respond, server.onward, server.port = [], respond, onward, server.server_port
        server.url = f"http{'s' * bool(ca)}://localhost:{server.port}"
        server.env = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": KEY}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def baseprobe_serve():
    with subprocess.Popen(
        [sys.executable, "-m", "baseprobe.harness", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def bodies(server):
    return [json.loads(request.body) for request in server.requests]


class Project:
    """A folder with an app.py, and a user who has no key, base URL or proxy set."""

    def __init__(self, baseprobe, tmp_path, monkeypatch):
        self._baseprobe, self.outside, self.path = baseprobe, tmp_path, tmp_path / "project"
        self.path.mkdir()
        for name in list(os.environ):
            if name in (*ALL_KEYS, *BASE_URLS) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        self.become("author", monkeypatch)
        self.command = ("--", sys.executable, "app.py")

    def become(self, user, monkeypatch):
        monkeypatch.setenv("XDG_STATE_HOME", str(self.outside / user))

    def write(self, source, name="app.py", start=CLIENT):
        (self.path / name).write_text(start + textwrap.dedent(source))

    def run(self, *arguments, **options):
        return self._baseprobe(*arguments, **{"cwd": self.path, "timeout": 300, "stdin": subprocess.DEVNULL} | options)

    def start(self, *arguments, env):
        command = [sys.executable, "-m", "baseprobe.harness", *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            command, cwd=self.path, env=os.environ | env, text=True, start_new_session=True, **pipes
        )

    def record(self, *options, env, status=0):
        ended = self.run("record", *options, *self.command, env=env)
        assert ended.returncode == status, ended.stderr
        return ended

    def recorded(self, source, *options, respond=answer):
        """Writes the program and records it against a server that is then stopped."""
        self.write(source)
        with serving(respond) as server:
            return self.record(*options, env=server.env)

    def replays_exactly(self, steps, *options, env=None):
        ended = self.run("replay", "last", "--strict", *options, env=env)
        assert ended.stdout.endswith(f"output matched the recording.\n{EXACT.format(steps)}\n"), ended
        assert ended.returncode == 0
        return ended

    def new_ca(self):
        ca = trustme.CA()
        ca.cert_pem.write_to_path(file := self.outside / "ca.pem")
        return ca, {"SSL_CERT_FILE": str(file)}

    @property
    def files(self):
        return sorted(self.path.glob(".baseprobe/runs/*"), key=lambda path: path.lstat().st_mtime_ns)

    @property
    def last(self):
        return read(self.files[-1])
