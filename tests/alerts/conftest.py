import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

# While there is a file NAME.hold it says that it was called, waits, and takes nothing.
_RECEIVER = """
test -e "$0.hold" || exec cat >> "$0"
touch "$0.called"
while test -e "$0.hold"; do sleep 0.05; done
exit 1
"""


class Inbox:
    """What a command of `[[alerts]]` has been given."""

    def __init__(self, lab, name):
        self._file = lab.directory / name
        self.hold, self.called = (lab.directory / f"{name}.{suffix}" for suffix in ("hold", "called"))
        self.command = f"command = {json.dumps(['sh', '-c', _RECEIVER, name])}\n"

    def take(self):
        """One list of findings for each call since the last look."""
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self._file.unlink(missing_ok=True)
        return list(map(json.loads, lines))

    def names(self):
        return [(found["run_id"], found["finding"]) for call in self.take() for found in call]


@pytest.fixture
def inbox(lab):
    return Inbox(lab, "inbox")


@pytest.fixture
def other_inbox(lab):
    return Inbox(lab, "other-inbox")


@pytest.fixture
def webhook():
    """It answers with each of its `refusals` first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.refusals.pop(0) if server.refusals else 200
            if status == 200:
                server.received.append((self.path, body))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.refusals, server.received, server.address = [], [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
