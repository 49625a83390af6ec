"""Where runs share a directory, a checkpoint counts only for the run that can show that it saved it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.filesystem import basename, parent
from pipeline.records import Checkpoint
from pipeline.state.catalog import TrackEntry
from pipeline.validation.checkpoints import SAVING_S


class _Evidence(NamedTuple):
    """Strongest first."""

    has_record_beside: bool
    names_its_path: bool
    was_training_then: bool
    named_at: float


def owned_by(
    tracks: Sequence[TrackEntry], rivals: Sequence[Sequence[TrackEntry]], found: Iterable[Checkpoint | None]
) -> list[Checkpoint]:
    def is_owned(checkpoint: Checkpoint) -> bool:
        own = _evidence(tracks, checkpoint)
        return any(own) and all(own > _evidence(rival, checkpoint) for rival in rivals)

    checkpoints = {checkpoint.path: checkpoint for checkpoint in found if checkpoint}.values()
    return [checkpoint for checkpoint in checkpoints if not rivals or is_owned(checkpoint)]


def _evidence(tracks: Sequence[TrackEntry], checkpoint: Checkpoint) -> _Evidence:
    name, place = checkpoint.name, basename(parent(checkpoint.path))
    has_record_beside = any(entry.track.saved_with == name and entry.is_present for entry in tracks)
    named_at = [
        entry.outline.last_time or entry.file.modified_at
        for entry in tracks
        if basename((entry.output_dir or "").rstrip("/")) == place
        and any(save.record and save.name == name for save in entry.track.saves)
    ]
    saved_at = checkpoint.modified_at or 0
    was_training = not named_at and any(
        (entry.outline.first_time or math.inf) <= saved_at <= (entry.outline.last_time or 0) + SAVING_S
        for entry in tracks
    )
    return _Evidence(has_record_beside, bool(named_at), was_training, max(named_at, default=0.0))
