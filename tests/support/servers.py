"""For tests that start a server."""

import socket
import time

PATIENCE_S = 240


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    """Asks ever less often, since asking a server costs time too."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        assert waited < PATIENCE_S
        time.sleep(min(0.02 + waited / 10, 1))
