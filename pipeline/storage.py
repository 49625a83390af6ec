"""Read-only access to files, local or behind an fsspec URL. Paths are strings joined with `/`."""

import os
from functools import cache
from typing import Any, BinaryIO, NamedTuple, cast


class FileInfo(NamedTuple):
    size: int
    modified_at: float
    fingerprint: str
    """Changes whenever the content may have."""
    is_link: bool = False


Listing = dict[str, dict[str, FileInfo]]
"""Directory path to its files by name."""


def is_url(path: str) -> bool:
    return "://" in path


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def join(directory: str, name: str) -> str:
    return f"{directory.rstrip('/')}/{name}"


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


@cache
def filesystem(protocol: str) -> Any:
    import fsspec

    return fsspec.filesystem(protocol, use_listings_cache=False)


def open_bytes(path: str) -> BinaryIO:
    if is_url(path):
        return cast(BinaryIO, filesystem(path.partition("://")[0]).open(path, "rb"))
    # A file that was swapped for a pipe since the walk must not block.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
