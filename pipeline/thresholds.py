"""The `[findings]` table of the configuration. SQL models read it from `ingested.settings`."""

import msgspec


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    small_eval_examples: int = 100
    stalled_minutes: float = 30
    stalled_intervals: float = 10
    stalled_hours_without_clock: float = 6
