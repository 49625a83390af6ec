"""A program that sends the message on its stdin through Apprise, or prints why it could not.

Apprise's log and exceptions quote URLs, so nothing of them is printed but an HTTP status.
"""

import json
import logging
import re
import sys
from contextlib import redirect_stdout

from apprise import Apprise, AppriseAsset, LogCapture, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import convert_between

_TYPES = {"error": NotifyType.FAILURE, "warning": NotifyType.WARNING, "info": NotifyType.INFO}
# Apprise escapes text for the services that declare HTML or Markdown. These render it without saying so.
_RENDER_MARKDOWN = ("Discord", "Fluxer", "Guilded", "Mattermost", "Misskey", "Revolt", "Zulip")
_HAVE_NO_MENTIONS = ("JSON", "XML", "Form", "Email")


def notify(url: str, title: str, body: str, severity: str) -> str | None:
    """Returns why it failed, if it did."""
    service = Apprise.instantiate(url, asset=AppriseAsset(app_id="Epochal", app_desc="Epochal"))
    if service is None:
        return "Apprise does not understand it"
    kind = type(service).__name__.removeprefix("Notify")
    if kind not in _HAVE_NO_MENTIONS:
        # A space of no width keeps a run called `@everyone` from calling them.
        body = body.replace("@", "@\u200b")
    if kind in _RENDER_MARKDOWN and service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT:
        body = convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, body)  # type: ignore[no-untyped-call]
    if service.overflow_mode == OverflowMode.UPSTREAM:
        # A message that is too long would be refused at every try.
        service.overflow_mode = OverflowMode.SPLIT
    with LogCapture(level=logging.WARNING) as log:  # type: ignore[no-untyped-call]
        if Apprise(service).notify(body, title, _TYPES[severity], body_format=NotifyFormat.TEXT):
            return None
        status = re.search(r"error=([1-5]\d\d)\b", log.getvalue())
    return f"the server answered {status[1]}" if status else "the server could not be reached, or refused it"


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        failure = notify(**json.load(sys.stdin.buffer))
    print(failure or "")
    sys.exit(bool(failure))
