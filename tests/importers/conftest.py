import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in self.server.files:
            return self.send_error(404)
        content, missing = self.server.files[self.path], 3 if self.path == "/cut.pt" else 0
        self.send_response(200)
        self.send_header("Content-Length", len(content) + missing)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Starts a loopback server of these contents by path, and returns its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start(files):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            server.files = files
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start
