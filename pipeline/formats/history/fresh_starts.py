"""Finds where a history that was appended to goes on with another training."""

import math

import msgspec
import numpy as np

from pipeline.records import Floats, Integers

FEWEST_POSITIONS_OF_A_TRAINING = 5
"""A launch that lasted this long, and shows no failure, is taken to have stopped early."""


class FreshStarts(msgspec.Struct):
    first: float = math.nan
    last: float = math.nan

    def among(self, records: Integers, epochs: Floats) -> list[int]:
        """The records that start again after a whole training."""
        is_known = np.isfinite(epochs)
        if not len(epochs := epochs[is_known]):
            return []
        self.first = float(epochs[0]) if math.isnan(self.first) else self.first
        lengths = np.append(self.last, epochs[:-1]) - self.first + 1
        is_fresh = (epochs <= self.first) & (lengths >= FEWEST_POSITIONS_OF_A_TRAINING)
        self.last = float(epochs[-1])
        return list(records[is_known][is_fresh].tolist())
