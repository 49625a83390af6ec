"""Changes the warehouse by replacing its file with a finished copy, so readers never see half a refresh."""

import fcntl
import logging
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import BinaryIO

import msgspec

from pipeline.config import Warehouse
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.store.compaction import UNDO_COMPACTION, checkpoint, is_wasteful, write_compact_copy
from pipeline.store.connection import CATALOG, Connection, attached
from pipeline.store.locking import (
    exclusive_lock,
    explain_full_disk,
    explain_write_errors,
    temporary_directory,
    work_directory,
)
from pipeline.store.migrations import format_version, writable

_SCHEMAS = ("ingested", "staged", "derived")
_POLL_S = 0.1
_HEADER_BYTES = 3 * 4096
_WRITE_BITS = 0o222
_DRAFT = "draft"
_FICLONE = 0x40049409
_SLOW_TO_FREE_BYTES = 32 << 20

Version = tuple[object, ...]


@contextmanager
def take_turn(warehouse: Warehouse, handover: Path | None = None) -> Iterator[None]:
    """Waits until no other refresh runs, and keeps others out. Call the rest of this module inside it.

    The work of earlier turns is cleared away, unless it holds the file `handover`.
    """
    path = Path(warehouse.path)
    if path.is_dir():
        raise UsageError(f"{path} is a directory; name a file, such as {path / 'experiments.duckdb'}.")
    if path.name.split(".")[0].lower() in _SCHEMAS:
        raise UsageError(f"{path} has the name of a schema in it, which confuses DuckDB; choose another.")
    with exclusive_lock(path):
        _clear_leftovers(path, handover)
        try:
            yield
        finally:
            _clear_leftovers(path, handover)


@contextmanager
def hold_published(warehouse: Warehouse) -> Iterator[Connection | None]:
    """Opens the warehouse read-only, once no client writes to it. Gives None if nothing is published yet."""
    path = Path(warehouse.path)
    if not path.exists() or path.stat().st_size == 0:
        yield None
        return
    deadline = time.monotonic() + warehouse.lock_timeout
    with ExitStack() as stack:
        while True:
            try:
                connection = stack.enter_context(attached(path, read_only=True, is_brief=True))
                break
            except PassingError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_POLL_S)
            except EpochalError as error:
                if "WAL" not in str(error) or not _logs(path):
                    raise
                _set_logs_aside(path)
        format_version(connection, warehouse.path)
        yield connection


class PutDown(msgspec.Struct, frozen=True):
    """A draft between two turns."""

    file: Path
    copied_version: Version | None


class Draft(msgspec.Struct, frozen=True):
    connection: Connection
    close: Callable[[], None]
    warehouse: Warehouse
    file: Path
    copied_version: Version | None
    thread: ThreadPoolExecutor
    flushes: list[Future[None]] = []

    def start_flush(self) -> None:
        """Sends what is written so far to disk while the refresh goes on, to shorten the publish."""
        self.flushes.append(self.thread.submit(_sync, self.file))

    def publish(self) -> None:
        """Replaces the warehouse with this copy, and closes the connection. No transaction may be open."""
        path, compact = Path(self.warehouse.path), self.file.with_name("compact")
        # Closing would checkpoint too, but would hide a failure.
        checkpoint(self.connection)
        is_compacted = is_wasteful(self.connection) and write_compact_copy(self.connection, compact)
        self.close()
        with explain_write_errors(path):
            if is_compacted:
                compact.replace(self.file)
            for flush in self.flushes:
                flush.result()
            _sync(self.file)
            with _freed_elsewhere(path), hold_published(self.warehouse) as current, ExitStack() as open_files:
                if (_version(path, open_files) if current else None) != self.copied_version:
                    raise PassingError(
                        f"Another program wrote to {path} during the refresh, so nothing was published and "
                        "its changes are kept; refresh again."
                    )
                self._replace(path)

    def put_down(self) -> PutDown:
        """Closes the copy, and keeps it for a later turn to take up."""
        self.connection.execute(f"checkpoint {CATALOG}")
        self.close()
        for flush in self.flushes:
            flush.result()
        return PutDown(self.file.replace(scratch_path(self.warehouse) / _DRAFT), self.copied_version)

    def _replace(self, path: Path) -> None:
        if path.exists():
            _copy_ownership(path, self.file)
        _set_mode(self.file, self.warehouse)
        # The draft holds what the logs held, and would not open with them beside it.
        for log in _logs(path):
            log.replace(work_directory(path) / log.name)
        self.file.replace(path)
        _sync(path.parent)


@contextmanager
def draft(warehouse: Warehouse, earlier: PutDown | None = None) -> Iterator[Draft]:
    """A private, migrated copy of the warehouse. It is discarded unless it is published."""
    path = Path(warehouse.path)
    with temporary_directory(path, _DRAFT) as directory:
        file, spill = directory / _DRAFT, directory / "spill"
        if earlier:
            earlier.file.replace(file)
        version = earlier.copied_version if earlier else _copy_published(warehouse, file)
        try:
            with ExitStack() as opened, ThreadPoolExecutor(1) as thread:
                connection = opened.enter_context(writable(file, spill, warehouse.path, UNDO_COMPACTION))
                copy = Draft(connection, opened.close, warehouse, file, version, thread)
                copy.start_flush()
                yield copy
        finally:
            _restore_logs(path)


def scratch_path(warehouse: Warehouse) -> Path:
    return work_directory(Path(warehouse.path)) / "scratch"


@contextmanager
def scratch_directory(warehouse: Warehouse) -> Iterator[Path]:
    """Room for spool files, on the warehouse's disk. It goes when the turn is cleared up."""
    with explain_write_errors(Path(warehouse.path)):
        scratch_path(warehouse).mkdir(parents=True, exist_ok=True)
    with explain_full_disk(Path(warehouse.path)):
        yield scratch_path(warehouse)


def apply_mode(warehouse: Warehouse) -> None:
    """Carries out a change of `[warehouse] read_only` when there is nothing to publish."""
    path = Path(warehouse.path)
    if path.exists():
        with explain_write_errors(path):
            _set_mode(path, warehouse)


@contextmanager
def _freed_elsewhere(path: Path) -> Iterator[None]:
    """The last to close a replaced file waits while its blocks are freed, so a child is left to do that."""
    holder = None
    with suppress(OSError), path.open("rb") as file:
        if path.stat().st_size >= _SLOW_TO_FREE_BYTES:
            holder = Popen(["cat"], stdin=PIPE, stdout=file, stderr=DEVNULL)
    try:
        yield
    finally:
        if holder:
            Thread(target=holder.communicate, daemon=True).start()


def _copy_published(warehouse: Warehouse, target: Path) -> Version | None:
    path = Path(warehouse.path)
    with hold_published(warehouse) as current, ExitStack() as open_files, explain_write_errors(path):
        if current is None:
            _set_logs_aside(path)
            return None
        version = _version(path, open_files)
        for log in _logs(path):
            shutil.copyfile(log, f"{target}{log.name.removeprefix(path.name)}")
        # Last, because closing any handle on a file drops this process's DuckDB lock on it.
        if not _clone(open_files.enter_context(path.open("rb")), target):
            shutil.copyfile(path, target)
        return version


def _clone(source: BinaryIO, target: Path) -> bool:
    """Has the file system share the blocks until they change. False if it cannot; XFS, Btrfs and ZFS can."""
    if sys.platform == "linux":
        with target.open("wb") as clone, suppress(OSError):
            fcntl.ioctl(clone, _FICLONE, source.fileno())
            return True
    return False


def _version(path: Path, open_files: ExitStack) -> Version:
    """A value that any write to the file changes. The file stays open, to keep DuckDB's lock on it."""
    header = open_files.enter_context(path.open("rb")).read(_HEADER_BYTES)
    return header, [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, [path, *_logs(path)])]


def _logs(path: Path) -> list[Path]:
    """Write-ahead logs, which hold the committed changes of a client that was killed."""
    candidates = (Path(f"{path}{suffix}") for suffix in (".wal", ".wal.checkpoint", ".wal.recovery"))
    return [log for log in candidates if log.exists()]


def _set_logs_aside(path: Path) -> None:
    for log in _logs(path):
        kept = Path(f"{log}.unmatched-{time.time_ns()}")
        with explain_write_errors(path):
            log.replace(kept)
        logging.getLogger("epochal").warning("%s does not fit the warehouse; it is kept as %s.", log, kept)


def _restore_logs(path: Path) -> None:
    """Undoes a publish that was stopped between taking the logs away and replacing the file."""
    work = work_directory(path)
    if (work / _DRAFT / _DRAFT).exists() and not _logs(path):
        for log in _logs(work / path.name):
            log.replace(path.with_name(log.name))


def _clear_leftovers(path: Path, handover: Path | None) -> None:
    work = work_directory(path)
    if work.exists() and not (handover and handover.exists()):
        with explain_write_errors(path):
            _restore_logs(path)
        shutil.rmtree(work, ignore_errors=True)


def _copy_ownership(source: Path, target: Path) -> None:
    status = source.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(target, owner, status.st_gid)
    shutil.copymode(source, target)


def _set_mode(path: Path, warehouse: Warehouse) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if warehouse.read_only and mode & _WRITE_BITS:
        path.chmod(mode & ~_WRITE_BITS)
    elif not warehouse.read_only and not mode & _WRITE_BITS:
        path.chmod(mode | stat.S_IWUSR)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
