"""What the warehouse records of a team's own models. An idle refresh reads it, and loads no parser."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from pipeline.state.digests import digest
from pipeline.state.tally import CustomOutcome
from pipeline.store.connection import Connection
from pipeline.store.migrations import read_meta

DIGEST, OUTCOMES = "custom_digest", "custom_outcomes"
"""Entries of `ingested.meta`."""


def sql_files(root: Path) -> list[Path]:
    """Editors and notebooks leave hidden copies, which are passed over."""
    found = sorted(root.rglob("*.sql"))
    return [file for file in found if not any(part.startswith(".") for part in file.relative_to(root).parts)]


def custom_digest(paths: Sequence[str]) -> str:
    """Changes with any of the files. Empty if no path is configured."""
    listed = [(root, root.is_dir(), [(f, _content(f)) for f in sql_files(root)]) for root in map(Path, paths)]
    return digest(listed) if paths else ""


def has_new_custom(connection: Connection, paths: Sequence[str]) -> bool:
    return read_meta(connection).get(DIGEST, "") != custom_digest(paths)


def custom_outcomes(connection: Connection) -> list[CustomOutcome]:
    """What became of each file when the models were last built."""
    return msgspec.json.decode(read_meta(connection).get(OUTCOMES, "[]"), type=list[CustomOutcome])


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None
