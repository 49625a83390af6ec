"""How far each destination has been told. It lies beside the warehouse, so a delivery needs no publish."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pipeline.config import Warehouse


class Bookmark(msgspec.Struct):
    sent_until: datetime
    """It has had all that it wants of the sightings up to this time (UTC)."""
    is_failing: bool = False

    @staticmethod
    def now() -> "Bookmark":
        return Bookmark(datetime.now(UTC).replace(tzinfo=None))


def read_bookmarks(warehouse: Warehouse) -> dict[str, Bookmark]:
    """By destination key. Without a sound file every destination is new, and starts from now."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_file(warehouse).read_bytes(), type=dict[str, Bookmark])
    return {}


def write_bookmarks(warehouse: Warehouse, bookmarks: dict[str, Bookmark]) -> None:
    unfinished = _file(warehouse).with_suffix(".alerts-new")
    with unfinished.open("wb") as output:
        output.write(msgspec.json.encode(bookmarks))
        output.flush()
        os.fsync(output.fileno())
    unfinished.replace(_file(warehouse))


def _file(warehouse: Warehouse) -> Path:
    path = Path(warehouse.path)
    return path.with_name(f".{path.name}.alerts")
