"""The `epochal` command as a process of its own. `python -m pipeline` is the same."""

import atexit
import os
import sys
from contextlib import suppress


def run() -> None:
    """As `pipeline.cli.main`, but leaves the freeing of memory to the system, which is much quicker at it."""
    statuses: list[int] = []
    # The first to be registered is the last to be called, so the libraries' own exit handlers still run.
    atexit.register(_leave, statuses)
    from pipeline.cli import main

    try:
        main()
    except SystemExit as ending:
        statuses += [ending.code] if isinstance(ending.code, int) else []
        raise


def _leave(statuses: list[int]) -> None:
    if not statuses:
        return
    # Output that cannot be written is left for Python to report.
    with suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    run()
