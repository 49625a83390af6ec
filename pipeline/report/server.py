"""Serves the report from the live warehouse, to this machine alone."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pipeline.errors import EpochalError, UsageError
from pipeline.filesystem import fingerprint_at
from pipeline.markup import printable, strict_json
from pipeline.queries.published import published
from pipeline.report.answers import QUESTIONS
from pipeline.report.page import plotly_script, served_page

HOST = "127.0.0.1"
USUAL_PORT = 3900
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
# A request names up to a hundred runs, whose ids may be long.
_MAX_REQUEST_BYTES = 1 << 20


def application(warehouse: str) -> Starlette:
    def answer(request: Request) -> Response:
        question = QUESTIONS.get(request.path_params["question"])
        if question is None:
            return _text("There is no such question.", status=404)
        try:
            # The file is held only for this long, so that it stays free for others to write.
            with published(warehouse, is_brief=True) as connection:
                answers = question(connection, request.query_params.getlist("key"))
        except EpochalError as error:
            return _text(printable(str(error)), status=400 if isinstance(error, UsageError) else 503)
        # A curve's id means something only in the warehouse that gave it out.
        if request.query_params.get("version") not in (None, fingerprint_at(warehouse)):
            return _text("The warehouse has been refreshed.", status=409)
        return _text(strict_json(answers), "application/json")

    routes = [
        Route("/", lambda _: _text(served_page(), "text/html")),
        Route("/plotly.js", lambda _: _text(plotly_script(), "text/javascript")),
        Route("/version", lambda _: _text(fingerprint_at(warehouse))),
        Route("/answers/{question}", answer),
    ]
    # Otherwise any web site could read the report, by pointing a name of its own at this machine.
    own_names = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False)
    return Starlette(routes=routes, middleware=[own_names])


@contextmanager
def serving(warehouse: str, port: int | None, option: str = "--port") -> Iterator[str]:
    """Serves from a thread, and gives the address. `option` is the flag that sets the port."""
    listener = listen(port, option)
    # Accepted connections inherit this. Without it, a short answer waits 40 ms for the header's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application(warehouse),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        h11_max_incomplete_event_size=_MAX_REQUEST_BYTES,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def listen(port: int | None, option: str) -> socket.socket:
    """With no port it takes the usual one, or else any that is free."""
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0, option)
        cause = os.strerror(error.errno or 0)
        raise EpochalError(f"Cannot serve on port {port} ({cause}); choose another with {option}.") from None


def _text(text: str, media_type: str = "text/plain", status: int = 200) -> Response:
    return Response(text, status, _HEADERS, media_type)
