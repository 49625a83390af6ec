"""Read-only access to files, local or behind an fsspec URL. Paths are strings joined with `/`."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pipeline.errors import PassingError

PACKAGE_DIR = Path(__file__).parent
SQL_DIR = PACKAGE_DIR / "_sql" if (PACKAGE_DIR / "_sql").is_dir() else PACKAGE_DIR.parent / "sql"
REMOTE_BUFFER_BYTES = 64 * 1024
# Files copied or cloned together get modification times this close, in no meaningful order.
MEANINGFUL_GAP_S = 2.0


class FileInfo(NamedTuple):
    size: int
    modified_at: float
    fingerprint: str
    """Changes whenever the content may have."""
    is_link: bool = False


Directories = dict[str, dict[str, FileInfo]]
"""Directory path to its files by name."""


def is_url(path: str) -> bool:
    return "://" in path


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def join(directory: str, name: str) -> str:
    return f"{directory.rstrip('/')}/{name}"


def may_be_same(one: str, other: str) -> bool:
    """For paths that logs name. Either may be relative, so only their ends are compared."""
    these, those = ([part for part in reversed(path.split("/")) if part.strip(".")] for path in (one, other))
    return all(a == b for a, b in zip(these, those, strict=False))


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


@cache
def backend(protocol: str) -> Any:
    import fsspec

    return fsspec.filesystem(protocol, use_listings_cache=False)


class _RemoteFile(io.RawIOBase):
    """Fetches only the ranges that are read. The file system has retried before an error gets here."""

    def __init__(self, url: str) -> None:
        self._url = url
        with self._explained():
            self._file = backend(url.partition("://")[0]).open(url, "rb", cache_type="none")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self._explained():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            kind = type(error).__name__
            if isinstance(error, FileNotFoundError | PermissionError) or kind == "FileExpired":
                raise
            # Only the kind is named, because servers quote access keys in their messages.
            raise PassingError(
                f"Cannot read {self._url} ({kind}); check the network and try again."
            ) from None


def names_in(directory: str, *, is_deep: bool = False) -> list[str]:
    """Its entries, or with `is_deep` the paths of all files below it. Empty if there is no such directory."""
    if is_url(directory):
        remote = backend(directory.partition("://")[0])
        try:
            paths = remote.find(directory, maxdepth=None if is_deep else 1, withdirs=not is_deep)
        except Exception as error:
            kind = type(error).__name__
            raise PassingError(
                f"Cannot list {directory} ({kind}); check the network and try again."
            ) from None
        start = remote._strip_protocol(directory).rstrip("/") + "/"
        return sorted(filter(None, (path.removeprefix(start) for path in paths if path.startswith(start))))
    if is_deep:
        below = (join(folder, name) for folder, _, names in os.walk(directory) for name in names)
        return sorted(path[len(directory) + 1 :] for path in below)
    return sorted(os.listdir(directory)) if os.path.isdir(directory) else []


def open_bytes(path: str) -> BinaryIO:
    if is_url(path):
        return io.BufferedReader(_RemoteFile(path), REMOTE_BUFFER_BYTES)
    # A file that was swapped for a pipe since the walk must not block.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def fingerprint(details: os.stat_result) -> str:
    """Changes with the file. The change time catches a replacement that keeps the size and the other time."""
    return f"{details.st_ino}:{details.st_size}:{details.st_mtime_ns}:{details.st_ctime_ns}"


def fingerprint_at(path: str) -> str:
    """That of a local file, or `none`."""
    try:
        return fingerprint(os.stat(path))
    except OSError:
        return "none"
