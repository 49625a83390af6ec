"""The `[findings]` table of the configuration. SQL models read it from `ingested.settings`."""

from typing import Annotated

import msgspec

Amount = Annotated[float, msgspec.Meta(ge=0)]
Factor = Annotated[float, msgspec.Meta(gt=1)]
"""How many times higher one value is than another."""
Share = Annotated[float, msgspec.Meta(ge=0)]
"""A relative difference or a part of a whole: 0.02 is 2%."""


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each is explained beside its rule in docs/findings.md."""

    diverged_factor: Factor = 2.0
    spike_factor: Factor = 2.0
    noise_factor: Amount = 5.0
    regressed_share: Share = 0.02
    improving_share: Share = 0.01
    disagree_share: Share = 0.05
    small_eval_examples: Annotated[int, msgspec.Meta(ge=0)] = 100
    slowdown_share: Share = 0.2
    evaluation_share: Share = 0.25
    stalled_minutes: Amount = 30.0
    stalled_intervals: Amount = 10.0
    stalled_hours_without_clock: Amount = 6.0
    stalled_recent_days: Amount = 3.0
