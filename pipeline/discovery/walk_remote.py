"""Lists a root that is an fsspec URL."""

import re
from datetime import datetime
from functools import partial
from typing import Any

from pipeline import filesystem
from pipeline.discovery.listing import Listing, is_of_interest, is_skipped_directory, is_weights
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.filesystem import FileInfo


def list_remote(root: str, excluded: re.Pattern[str] | None, listing: Listing) -> None:
    prefix, found = _find(root)
    is_file = list(found) == [prefix]
    top = listing.roots[root] = filesystem.parent(root) if is_file else root
    listing.files.setdefault(top, {})
    passed_over: dict[str, dict[str, dict[str, Any]]] = {}
    for key, details in sorted(found.items()):
        relative = filesystem.basename(root) if is_file else key.removeprefix(prefix + "/")
        *folders, name = relative.split("/")
        if details["type"] != "file" or (key == prefix and not is_file) or "" in (*folders, name):
            continue
        paths = [top]
        for part in (*folders, name):
            paths.append(filesystem.join(paths[-1], part))
        is_excluded = excluded and any(excluded.fullmatch(path) for path in paths[1:])
        if is_excluded or any(map(is_skipped_directory, folders)):
            continue
        for directory in paths[:-1]:
            listing.files.setdefault(directory, {})
        if not is_of_interest(name):
            passed_over.setdefault(paths[-2], {})[name] = details
            continue
        info = listing.files[paths[-2]][name] = _info(details)
        if not is_weights(name):
            listing.candidates[paths[-1]] = root, info
    for directory, files in passed_over.items():
        listing.passed_over[directory] = "/".join(files), partial(lambda of, name: _info(of[name]), files)


def _find(root: str) -> tuple[str, dict[str, dict[str, Any]]]:
    protocol = root.partition("://")[0]
    try:
        backend = filesystem.backend(protocol)
    except (ImportError, ValueError) as error:
        remedy = "install `epochal[s3]`" if protocol.startswith("s3") else str(error)
        raise UsageError(f"Cannot open {protocol}:// roots; {remedy}.") from None
    prefix = backend._strip_protocol(root).rstrip("/")
    try:
        found = backend.find(root, detail=True)
        if not found:
            # `find` hides errors, and an empty result would mean that every run was deleted.
            backend.ls(f"{protocol}://{prefix.partition('/')[0]}" if protocol.startswith("s3") else root)
    except Exception as error:
        raise _explained(root, error) from None
    return prefix, found


def _explained(root: str, error: Exception) -> EpochalError:
    """Names only the kind of error, because servers quote access keys in their messages."""
    kind = type(error).__name__
    if isinstance(error, PermissionError) or "Credential" in kind:
        return EpochalError(f"Access to {root} is denied; check the credentials and their right to list it.")
    if isinstance(error, FileNotFoundError):
        return EpochalError(f"The root {root} does not exist; check the URL. The warehouse is unchanged.")
    return PassingError(f"Cannot list {root} ({kind}); check the endpoint and the network, and try again.")


def _info(details: dict[str, Any]) -> FileInfo:
    stamp = next((details[key] for key in ("LastModified", "mtime", "created") if details.get(key)), 0)
    stamp = datetime.fromisoformat(stamp) if isinstance(stamp, str) else stamp
    modified_at = stamp.timestamp() if isinstance(stamp, datetime) else float(stamp)
    version = details.get("ETag") or details.get("etag") or modified_at
    return FileInfo(details["size"], modified_at, f"{version}:{details['size']}")
