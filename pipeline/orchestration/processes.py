"""Tells whether Dagster's processes are alive, and ends them."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_GRACE_S = 10


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def has_lived_since(pid: int, moment: float) -> bool:
    try:
        process = psutil.Process(pid)
        return is_alive(process) and process.create_time() < moment + 2
    except psutil.NoSuchProcess:
        return False


@contextmanager
def family_of(server: psutil.Process) -> Iterator[set[psutil.Process]]:
    """The server and its descendants, all ended on leaving. Dagster's own shutdown leaves some behind."""
    family = {server}
    try:
        yield family
    finally:
        deadline = time.monotonic() + _GRACE_S
        asked: set[psutil.Process] = set()
        update_family(family)
        while family and time.monotonic() < deadline:
            # Dagster may restart a code server while it is itself stopping.
            _signal(family - asked, signal.SIGTERM)
            asked |= family
            time.sleep(0.1)
            update_family(family)
        _signal(family, signal.SIGKILL)
        psutil.wait_procs([*family, server], timeout=1)


def _signal(processes: set[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def update_family(family: set[psutil.Process]) -> None:
    """Remembers descendants while their parents live, since an orphan cannot be traced."""
    family -= {process for process in family if not is_alive(process)}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.ppid() in {member.pid for member in family} and is_alive(process):
                family.add(process)
