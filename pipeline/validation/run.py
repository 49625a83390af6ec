"""Validates one run: from its tracks' raw points and its directory to what the warehouse stores."""

import math
from collections.abc import Sequence

import msgspec

from pipeline.reading.averages import Average, Traces
from pipeline.reading.layout import Folder
from pipeline.reading.settings import BadSettings
from pipeline.records import Checkpoint, Claim, Track
from pipeline.state.catalog import RunEntry, TrackEntry
from pipeline.state.containment import contained
from pipeline.state.rows import AverageRow, CheckpointRow, RestartRow, RunRows
from pipeline.validation import facts
from pipeline.validation.attempts.leading_curve import Attempt
from pipeline.validation.checkpoint_owners import owned_by
from pipeline.validation.checkpoints import found_in, run_checkpoints
from pipeline.validation.curves import Curves
from pipeline.validation.knowledge import Knowledge
from pipeline.validation.monitored_scores import adopt_monitored
from pipeline.validation.run_row import run_row
from pipeline.validation.run_series import series_of

Runs = Sequence[Sequence[TrackEntry]]
_NO_SETTINGS = Track("")


class RunValidation:
    def __init__(
        self, run: RunEntry, tracks: Sequence[TrackEntry], knowledge: Knowledge, warnings: list[str]
    ) -> None:
        self._run, self._knowledge, self._warnings = run, knowledge, warnings
        self._all_tracks = tracks
        self._all_series = series_of(run.run_id, tracks, knowledge)
        self._curves = Curves(run.run_id, self._all_series)
        self.tracks = self._curves.needed_tracks(tracks)
        self._framework = knowledge.framework(self.tracks)
        self._layout = knowledge.layout(self._framework)

    def rows(self, folders: Sequence[Folder], neighbours: Runs) -> RunRows:
        """`neighbours` are the runs of this framework in the same directory, in order of `recency`."""
        run, knowledge, attempts = self._run, self._knowledge, self._curves.attempts
        # The settings files in a directory that was used again are those of its latest run.
        is_latest = neighbours[-1] is self._all_tracks or recency(neighbours[-1]) <= recency(self.tracks)
        is_overwritten = all(entry.file.presence == "overwritten" for entry in self.tracks)
        keeps_stored = run.settings_read and (is_overwritten or _is_followed(self._all_tracks, neighbours))
        beside = self._settings_beside(folders if is_latest and not keeps_stored else ())
        ranked = sorted(self.tracks, key=lambda entry: knowledge.formats[entry.format].precision)
        said = facts.combined(beside, [entry.track for entry in ranked])
        said.claim = adopt_monitored(said.claim, self._all_series, knowledge.names)
        self._adopt_direction(said.claim)
        saved = run_checkpoints(self.tracks, self._all_series, attempts, self._on_disk(folders, neighbours))
        ending = facts.ending(self.tracks, knowledge.formats)
        return RunRows(
            run=run_row(run, self.tracks, said, ending, self._all_series, knowledge),
            series=self._curves.series(),
            restarts=[_restart_row(run.run_id, number, a) for number, a in enumerate(attempts, 2)],
            checkpoints=[
                CheckpointRow(run.run_id, c.path, c.kind, c.step, c.epoch, c.size_bytes, is_abandoned)
                for c, is_abandoned in saved
            ],
            averages=self._averages(folders, said, [checkpoint for checkpoint, _ in saved]),
            params=said.params | knowledge.config.settings_for(run.run_id).params,
            rejections=self._curves.rejections,
        )

    def _on_disk(self, folders: Sequence[Folder], neighbours: Runs) -> list[Checkpoint]:
        with contained(self._warnings, self._run.run_id, "it is loaded without the checkpoints on disk"):
            if found := list(filter(None, found_in(folders, self._layout, self._all_series))):
                rivals = [run for run in neighbours if run is not self._all_tracks]
                return owned_by(self.tracks, rivals, found)
        return []

    def _averages(self, folders: Sequence[Folder], said: Track, saved: list[Checkpoint]) -> list[AverageRow]:
        """Only a run with snapshots on disk has any to spare."""
        if not any(c.kind == "snapshot" and c.size_bytes is not None for c in saved):
            return []
        names = sorted(c.name for c in saved if c.kind == "average")
        variants = sorted({series.curve.variant for series in self._all_series} - {""})
        run_id, found = self._run.run_id, [Average(None)]
        with contained(self._warnings, run_id, "none of its checkpoints is called prunable"):
            traces = (Traces(folder, said.params, names, variants) for folder in folders)
            found = [average for each in traces for average in self._layout.find_averages(each)]
        named = (a._replace(metric=a.metric and self._knowledge.names.metric_name(a.metric)) for a in found)
        return [AverageRow(run_id, number, *average) for number, average in enumerate(dict.fromkeys(named))]

    def _settings_beside(self, folders: Sequence[Folder]) -> Track:
        """What the settings files say, or else what they said when they were last there."""
        run, track = self._run, Track("")
        with contained(self._warnings, run.run_id, "it is loaded without its settings"):
            try:
                for folder in folders:
                    if self._layout.read_settings:
                        self._layout.read_settings(folder, track)
            except BadSettings as error:
                self._warnings.append(
                    f"{error.path}: {error.reason}. The run is loaded without these settings."
                )
        if track != _NO_SETTINGS:
            run.settings_read = msgspec.msgpack.encode(track)
        elif run.settings_read:
            return msgspec.msgpack.decode(run.settings_read, type=Track)
        return track

    def _adopt_direction(self, claim: Claim | None) -> None:
        """Gives the metric that the trainer selects on the trainer's direction, if it has none."""
        if not (claim and claim.name and claim.direction):
            return
        metric = self._knowledge.names.metric_name(claim.name)
        if not self._knowledge.names.has_configured_direction(metric):
            for series in self._all_series:
                if series.curve.metric == metric and not series.curve.is_summary:
                    series.direction = series.direction or claim.direction


def _is_followed(tracks: Sequence[TrackEntry], neighbours: Runs) -> bool:
    """True if another training has been appended to one of its logs."""
    starts = {entry.file.file_id: entry.part[1] for entry in sorted(tracks, key=lambda entry: entry.part)}
    others = (entry for run in neighbours for entry in run if entry.file.file_id in starts)
    return any(entry.part[1] > starts[entry.file.file_id] for entry in others)


def recency(tracks: Sequence[TrackEntry]) -> tuple[bool, float]:
    return max((entry.is_present, entry.file.modified_at) for entry in tracks)


def _restart_row(run_id: str, number: int, attempt: Attempt) -> RestartRow:
    first, step, epoch = attempt.first, attempt.start.step, attempt.start.epoch
    path = first.series.entry.file.source_path
    if epoch is not None and first.series.entry.track.has_fractional_epochs:
        epoch = max(math.ceil(epoch), 1)
    step, epoch = (None if place is None else int(place) for place in (step, epoch))
    return RestartRow(
        run_id, number, step, epoch, first.time, path, first.line, attempt.reason, attempt.is_afresh
    )
