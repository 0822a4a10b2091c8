"""A stub webhook server on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SECRET = "s3cr3t-t0ken"


class RecordedRequest(NamedTuple):
    time_s: float
    path: str
    body: dict
    user_agent: str


class StubResponse(NamedTuple):
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()
    body: str = ""


class StubWebhookServer(ThreadingHTTPServer):
    """Records requests, and replies with `responses` in order, then with `default_response`.

    A response is withheld while `responses_enabled` is clear.
    """

    def __init__(self, responses):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/{SECRET}"
        self.responses = list(responses)
        self.default_response = StubResponse()
        self.requests = []
        self.responses_enabled = threading.Event()
        self.responses_enabled.set()

    def list_alert_ids(self):
        return [request.body["id"] for request in self.requests]

    def handle_error(self, request, client_address):
        """Ignore the error, since tests expect clients to time out and disconnect."""


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = server.responses.pop(0) if server.responses else server.default_response
        server.requests.append(
            RecordedRequest(time.time(), self.path, body, self.headers["User-Agent"])
        )
        server.responses_enabled.wait()
        self.send_response(response.status)
        for name, value in (*response.headers, ("Content-Length", len(response.body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def run_webhook_server(*responses):
    """Yield a running `StubWebhookServer` that starts with `responses`."""
    with StubWebhookServer(responses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.responses_enabled.set()
            server.shutdown()
