"""Lets one refresh at a time work on a warehouse, in a directory of its own beside the file."""

import errno
import fcntl
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from pipeline.errors import EpochalError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_held_locks: set[int] = set()


def work_directory(path: Path) -> Path:
    return path.with_name(f".{path.name}.work")


@contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """Holds the warehouse's lock file. The wait has no limit: the system frees a dead process's lock."""
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = _open_lock(path.with_name(f".{path.name}.lock"))
    _held_locks.add(descriptor)
    try:
        with explain_write_errors(path):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logging.getLogger("epochal").warning("Waiting for another refresh of %s to finish.", path)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        _held_locks.discard(descriptor)
        os.close(descriptor)


@contextmanager
def temporary_directory(path: Path, name: str) -> Iterator[Path]:
    directory = work_directory(path) / name
    with explain_write_errors(path):
        directory.mkdir(parents=True)
    try:
        with explain_full_disk(path):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        with explain_full_disk(path):
            yield
    except OSError as error:
        raise EpochalError(
            f"Cannot write in {path.parent} ({error.strerror}); make that directory writable, "
            "or pass another --warehouse."
        ) from None


@contextmanager
def explain_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.Error) as error:
        # DuckDB and Arrow pass on the system's words, but not always its number.
        cause = next((text for text in map(os.strerror, _FULL) if text in str(error)), None)
        if cause is None:
            raise
        raise EpochalError(
            f"There is no room in {path.parent} ({cause}), so the warehouse was left as it was; "
            "free twice its size there and refresh again."
        ) from None


def _open_lock(lock: Path) -> int:
    # A teammate's lock file may be read-only to us, which only NFS minds.
    is_anothers = lock.exists() and not os.access(lock, os.W_OK)
    return os.open(lock, os.O_RDONLY if is_anothers else os.O_RDWR | os.O_CREAT, 0o666)


def _drop_inherited_locks() -> None:
    """A forked worker would otherwise hold the turn after its parent is killed."""
    while _held_locks:
        os.close(_held_locks.pop())


os.register_at_fork(after_in_child=_drop_inherited_locks)
