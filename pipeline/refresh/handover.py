"""Passes a refresh from one step to the next through a file, since each may run in its own process."""

import pickle
from dataclasses import replace
from io import BufferedRandom
from pathlib import Path

import cloudpickle

from pipeline.discovery.listing import Listing
from pipeline.refresh.steps import Underway
from pipeline.store.publishing import scratch_directory


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Points wait behind closures, which plain pickle refuses, and in a file that stays where it is."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, BufferedRandom):
            return open, (value.name, "r+b")
        return super().reducer_override(value)


def hand_over(underway: Underway, file: Path) -> None:
    if underway.is_idle:
        # No later step looks at it, and it is most of the file.
        underway = replace(underway, listing=Listing())
    with scratch_directory(underway.config.warehouse) as scratch:
        with (scratch / "unfinished").open("wb") as output:
            _Pickler(output, pickle.HIGHEST_PROTOCOL).dump(underway)
        Path(output.name).replace(file)


def take_over(file: Path) -> Underway | None:
    """Removes the file, so that a step which fails leaves nothing half done for its next try."""
    if not file.exists():
        return None
    with file.open("rb") as source:
        file.unlink()
        underway: Underway = pickle.load(source)
    return underway
