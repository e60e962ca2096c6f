"""The socket guard as the macOS fence uses it: no resolver is asked, and every connection reaches the decoy by name."""

import asyncio
import os
import shutil
import socket
import sys

import pytest
from baseprobe.harness.fences.proxy import proxy_environment
from baseprobe.origin.authority import Authority
from baseprobe.origin.decoy import Decoy, answer_anything

URL = "https://gateway.test:8443/v1/models"
AIOHTTP = f"""
import aiohttp, asyncio, uvloop
async def main():
    async with aiohttp.ClientSession() as session, session.get("{URL}") as reply:
        print(reply.status)
"""
CLIENTS = {
    "http.client": (
        "import http.client as h; c = h.HTTPSConnection('gateway.test', 8443); c.request('GET', '/v1/models');"
        "print(c.getresponse().status)"
    ),
    "aiohttp": AIOHTTP + "asyncio.run(main())",
    "uvloop": AIOHTTP + "uvloop.run(main())",
    "node fetch": f"fetch('{URL}').then(reply => console.log(reply.status))",
    "node https": f"require('https').get('{URL}', reply => console.log(reply.resume().statusCode))",
}


def guarded(command, tmp_path, **variables):
    async def run():
        authority, seen = Authority(), []
        (ca_file := tmp_path / "ca.pem").write_bytes(authority.pem)
        decoy = Decoy(authority, answer_anything, seen.append)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            asyncio.get_running_loop().add_reader(listener, lambda: decoy.accept_as_proxy(listener.accept()[0]))
            trust = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(ca_file))
            env = proxy_environment(listener.getsockname()[1], os.environ | trust | variables)
            process = await asyncio.create_subprocess_exec(*command, env=env, stdout=asyncio.subprocess.PIPE)
            output, _ = await process.communicate()
            await decoy.drain()
        return output.decode(), [(sent.host, sent.port) for sent in seen]

    return asyncio.run(run())


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_that_ignores_proxies_reaches_the_decoy_by_name(offline, tmp_path, client):
    if client.startswith("node") and not shutil.which("node"):
        pytest.skip("needs Node")
    command = ("node", "-e") if client.startswith("node") else (sys.executable, "-c")
    assert guarded([*command, CLIENTS[client]], tmp_path) == ("200\n", [("gateway.test", 8443)])


def test_a_programs_own_server_and_sitecustomize_are_left_alone(offline, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs ran')")
    source = """
import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname()).sendall(b"hello")
print(server.accept()[0].recv(9))
"""
    assert guarded([sys.executable, "-c", source], tmp_path, PYTHONPATH=str(tmp_path)) == ("theirs ran\nb'hello'\n", [])
