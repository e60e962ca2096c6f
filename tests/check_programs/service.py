"""A web service that keeps questions in Postgres, and gets their wording from a second server of its own."""

import os
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

from client import chat


class Wording(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Summarise the quarterly report.")


class Questions(BaseHTTPRequestHandler):
    def do_GET(self):
        question = urllib.request.urlopen(f"http://127.0.0.1:{wording.server_port}").read().decode()
        insert = f"INSERT INTO questions VALUES ('{question}')"
        subprocess.run([os.environ["PSQL"], os.environ["DATABASE_URL"], "--command", insert], check=True)
        chat(prompt=question)
        self.send_response(200)
        self.end_headers()


wording = HTTPServer(("127.0.0.1", 0), Wording)
threading.Thread(target=wording.serve_forever, daemon=True).start()
HTTPServer(("127.0.0.1", int(sys.argv[1])), Questions).serve_forever()
