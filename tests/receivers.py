"""Loopback receivers of alerts: a webhook, a mail server and Alertmanager."""

import email.policy
import json
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from socioscope.models.alerts import Incident
from tests.streams import MONDAY
from tests.support import eventually, free_port, program

SECRET = "whsec_" + "c2VjcmV0" * 5


def incident(id="a", at=MONDAY, **changes):
    fields = {
        "kind": "surge",
        "signal": "smoke",
        "regions": ["US-TX"],
        "resolved": None,
        "severity": "warning",
    }
    figures = {"onset": at - 3600, "raised": at, "updated": at, "observed": 90, "expected": 10, "score": 3}
    return Incident(id=id, **{"summary": "Smoke rose in Texas.", **fields, **figures, **changes})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((dict(self.headers), body))
        status, headers = self.server.answer(event := json.loads(body))
        if status < 300:
            self.server.events.append(event)
        with suppress(OSError):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    def log_message(self, *_):
        pass


class Hook(ThreadingHTTPServer):
    """`answer` gives each event's status and headers. `events` are those that it took."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hidden"
        self.requests, self.events = [], []
        self.answer = lambda _event: (204, {})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def steps(self):
        return [(event["id"], event["data"].get("step")) for event in self.events]


@contextmanager
def mail_server():
    """Its Apprise URL, and the messages that it has taken."""
    messages = []

    class Keeper:
        async def handle_DATA(self, _server, _session, envelope):
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Keeper(), "127.0.0.1", free_port(), ready_timeout=60)
    server.start()
    try:
        yield f"mailto://127.0.0.1:{server.port}?from=watch@example.org&to=analyst@example.org", messages
    finally:
        server.stop()


@contextmanager
def alertmanager(folder, port):
    """A function that gives the alerts now firing."""
    (folder / "alertmanager.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")

    def firing():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v2/alerts") as response:
            return json.load(response)
        return None

    command = [
        program("prometheus-alertmanager"),
        f"--config.file={folder / 'alertmanager.yml'}",
        f"--storage.path={folder / 'alertmanager'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: firing() is not None)
            yield firing
        finally:
            process.kill()
