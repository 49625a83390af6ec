"""The folders that W&B keeps for its runs, and the logs in them that only repeat others."""

import re

_FOLDER = r"(?:latest-run|(?:offline-|dry)?run-\d{8}_\d{6}-(?P<id>[^/]+))"
RUN_FILE = re.compile(rf"(?P<above>.*)/{_FOLDER}(?:/files)?/[^/]+")
"""A file of a run's folder. `latest-run` has no `id`."""
CONSOLE_COPY = re.compile(rf"(?P<above>.*)/{_FOLDER}/files/output\.log")
_DEBUG_LOG = re.compile(rf"/(?:wandb|{_FOLDER}/logs)/debug(?:-[^/]+)?\.log$")


def is_diagnostics(path: str) -> bool:
    """Whether it is a debugging log, or the `latest-run` copy of a console."""
    is_latest_run = path.endswith("/latest-run/files/output.log")
    return is_latest_run or ("/debug" in path and bool(_DEBUG_LOG.search(path)))
