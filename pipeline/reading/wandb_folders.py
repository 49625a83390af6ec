"""The folders that W&B keeps for its runs, and the logs in them that only repeat others."""

from pipeline.regexes import Regex

_FOLDER = r"(?:latest-run|(?:offline-|dry)?run-\d{8}_\d{6}-(?P<id>[^/]+))"
RUN_FILE = Regex(rf"(?P<above>.*)/{_FOLDER}(?:/files)?/[^/]+")
"""A file of a run's folder. `latest-run` has no `id`."""
CONSOLE_COPY = Regex(rf"(?P<above>.*)/{_FOLDER}/files/output\.log")
"""It belongs to the W&B run of that `id`, whichever format reads it."""
_DEBUG_LOG = Regex(rf"/(?:wandb|{_FOLDER}/logs)/debug(?:-[^/]+)?\.log$")


def is_diagnostics(path: str) -> bool:
    """Whether it is a debugging log, or the `latest-run` copy of a console."""
    is_latest_run = path.endswith("/latest-run/files/output.log")
    return is_latest_run or ("/debug" in path and bool(_DEBUG_LOG.search(path)))
