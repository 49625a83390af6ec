"""Validates one run: from its tracks' raw points to what the warehouse stores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np

from pipeline.catalog import RunEntry, TrackEntry
from pipeline.config import Config
from pipeline.formats.generic_layout import GENERIC_LAYOUT
from pipeline.reading.format import Format
from pipeline.reading.layout import Folder, Layout
from pipeline.reading.settings import BadSettings
from pipeline.records import Claim, Floats, Rejection, Track
from pipeline.rows import CheckpointRow, PointRows, RejectionRow, RestartRow, RunRow, RunRows, SeriesRow
from pipeline.validation import attempts, checkpoints, copies, facts
from pipeline.validation.epochs import Calendar
from pipeline.validation.merging import Placed, merge
from pipeline.validation.names import Vocabulary
from pipeline.validation.pieces import Curve, Fate, Piece, Strand, strands_of
from pipeline.validation.positions import is_complete, whole_epochs
from pipeline.validation.units import impossible_values, unmeasured_losses

_STORED_FATES = {
    Fate.SUPERSEDED: "superseded",
    Fate.DUPLICATE: "duplicate",
    Fate.REJECTED: "rejected",
    Fate.REPEATED: "duplicate",
}


class Rules:
    """What applies to every run of a refresh."""

    def __init__(self, config: Config, formats: Mapping[str, Format]) -> None:
        self.config = config
        self.formats = formats
        self.names = Vocabulary(config.metrics)
        self._layouts = {f.framework: f.layout for f in formats.values() if f.layout}

    def framework(self, group: Sequence[TrackEntry]) -> str:
        """Where no log shows it, the format stands in."""
        shown = next((entry.track.framework for entry in group if entry.track.framework), None)
        return shown or max(group, key=lambda entry: entry.outline.n_points).file.format or ""

    def layout(self, framework: str) -> Layout:
        return self._layouts.get(framework, GENERIC_LAYOUT)


class RunValidation:
    def __init__(self, run: RunEntry, group: Sequence[TrackEntry], rules: Rules) -> None:
        self.run, self._rules = run, rules
        self.group = list(group)
        self._settings = rules.config.settings_for(run.run_id)
        self.strands = strands_of(group, rules.formats, rules.names, self._settings)
        self.warnings: list[str] = []
        self._relaunches = self._find_attempts()
        self._rejections = list(self._reject_impossible())
        by_curve: dict[Curve, list[Strand]] = defaultdict(list)
        for strand in self.strands:
            by_curve[strand.curve].append(strand)
        for same in by_curve.values():
            if len(same) > 1:
                attempts.supersede_echoes(same)
        self._curves = {curve: (same, merge(same)) for curve, same in by_curve.items()}
        self.spent_tracks = self._find_spent_tracks()
        self.group = [entry for entry in group if entry not in self.spent_tracks]

    def _find_attempts(self) -> list[attempts.Relaunch]:
        by_format: dict[str, list[Strand]] = defaultdict(list)
        for strand in self.strands:
            by_format[strand.log_format.name].append(strand)
        found = []
        for same in by_format.values():
            if same[0].entry is not same[-1].entry:
                copies.drop_other_ranks(same)
                if same[0].log_format.is_copy:
                    copies.put_newest_copy_last(same)
                copies.drop_repeats(same)
            found.append(attempts.supersede(same))
        return max(found, key=len)

    def _reject_impossible(self) -> Iterator[RejectionRow]:
        for strand in self.strands:
            for piece in strand.pieces:
                points = piece.chunk.load()
                impossible = impossible_values(strand.curve.metric, points.value)
                if (strand.curve.split, strand.curve.metric) == ("valid", "loss"):
                    impossible = unmeasured_losses(points.value)
                if impossible:
                    piece.condemn(impossible[0], Fate.REJECTED)
                    for row in np.flatnonzero(piece.having(Fate.REJECTED)):
                        excerpt = f"{strand.series.raw_name} = {points.value[row]}"
                        rejection = Rejection(int(points.line[row]), impossible[1], excerpt)
                        yield RejectionRow.of(strand.entry.file.file_id, self.run.run_id, rejection)

    def _find_spent_tracks(self) -> list[TrackEntry]:
        """Those that have left the disk and hold nothing that a later file does not."""
        needed = {strand.entry for strand in self.strands if self._n_stored(strand)}
        present = {entry.file.source_path for entry in self.group if entry.file.presence == "present"}
        return [
            entry
            for entry in self.group
            if entry.file.presence != "present"
            and entry not in needed
            and (entry.outline.n_points or entry.file.source_path in present)
        ]

    def _n_stored(self, strand: Strand) -> int:
        """Repeats in a file that is gone are not kept, or each rewrite of a file would be stored for ever."""
        size = sum(piece.chunk.size for piece in strand.pieces)
        if strand.entry.file.presence == "present":
            return size
        return size - sum(int(piece.having(Fate.REPEATED).sum()) for piece in strand.pieces)

    def rows(self, folders: Sequence[Folder], rivals: Sequence[Sequence[TrackEntry]]) -> RunRows:
        """`rivals` are the other runs of this framework in the same directory."""
        framework = self._rules.framework(self.group)
        layout = self._rules.layout(framework)
        ranked = sorted(self.group, key=lambda entry: self._rules.formats[entry.file.format or ""].precision)
        is_latest = all(entry.file.modified_at <= self.run.modified_at for rival in rivals for entry in rival)
        beside = self._read_settings(layout, folders) if is_latest else Track("")
        said = facts.combined([beside, *(entry.track for entry in ranked)])
        self._adopt_direction(said.claim)

        found = checkpoints.found_in(folders, layout, self.strands)
        on_disk = checkpoints.owned_by(self.group, rivals, found)
        saved = checkpoints.run_checkpoints(
            self.group, self.strands, self._relaunches, on_disk, facts.furthest(self.group)
        )
        run_id = self.run.run_id
        return RunRows(
            run=self._run_row(framework, layout, said, beside),
            series=self._series(),
            restarts=[self._restart_row(attempt, r) for attempt, r in enumerate(self._relaunches, 2)],
            checkpoints=[
                CheckpointRow(run_id, c.path, c.kind, c.step, c.epoch, c.size_bytes, is_abandoned)
                for c, is_abandoned in saved
            ],
            params=said.params,
            rejections=self._rejections,
        )

    def _read_settings(self, layout: Layout, folders: Sequence[Folder]) -> Track:
        track = Track("")
        try:
            if layout.read_settings:
                for folder in folders:
                    layout.read_settings(folder, track)
        except BadSettings as error:
            self.warnings.append(f"{error.path}: {error.reason}. The run is loaded without these settings.")
        if track != Track(""):
            self.run.settings_read = msgspec.msgpack.encode(track)
        elif self.run.settings_read:
            return msgspec.msgpack.decode(self.run.settings_read, type=Track)
        return track

    def _adopt_direction(self, claim: Claim | None) -> None:
        """A metric that the trainer selects on is a quality metric, whatever it is called."""
        if claim and claim.name and claim.direction:
            metric = self._rules.names.metric_name(claim.name)
            if not (configured := self._rules.config.metrics.get(metric)) or configured.direction is None:
                for strand in (
                    s for s in self.strands if s.curve.metric == metric and not s.curve.is_summary
                ):
                    strand.direction = strand.direction or claim.direction

    def _run_row(self, framework: str, layout: Layout, said: Track, beside: Track) -> RunRow:
        run, settings, names = self.run, self._settings, self._rules.names
        ending = facts.ending(self.group, self._rules.formats)
        outcome = ending.track if ending else beside
        is_crashed = ending is not None and outcome.outcome == "crashed"
        claim = said.claim or Claim()
        validated = {curve.metric for curve in self._curves if curve.split == "valid"}
        first_epoch = said.first_epoch
        if first_epoch is None:
            epochs = (whole_epochs(s.pieces[0].chunk.load()[:1], s.entry.track) for s in self.strands)
            first_epoch = 0 if any(found is not None and found[0] == 0 for found in epochs) else 1
        return RunRow(
            run_id=run.run_id,
            run_key=run.run_key,
            root=run.root,
            run_dir=run.run_dir,
            experiment=settings.experiment or said.experiment or _default_experiment(run),
            task=settings.task or "",
            configured_group=settings.group,
            framework=framework,
            first_epoch=first_epoch,
            is_missing=run.is_missing,
            outcome=outcome.outcome,
            error=outcome.error if is_crashed else None,
            error_path=ending.file.source_path if ending and is_crashed else None,
            error_line=outcome.error_line if is_crashed else None,
            launched_at=min(said.launches, default=None),
            modified_at=run.modified_at,
            last_grown_at=run.last_grown_at,
            planned_steps=said.planned_steps,
            planned_epochs=said.planned_epochs,
            configured_metric=settings.primary_metric and names.metric_name(settings.primary_metric),
            configured_dataset=settings.primary_dataset,
            trainer_metric=claim.name and names.metric_name(claim.name),
            trainer_dataset=(settings.dataset or "") if claim.dataset == "" else claim.dataset,
            trainer_best_raw_value=claim.raw_value,
            trainer_best_step=claim.step,
            framework_metric=next(
                (m for m in map(names.metric_name, layout.selects_on) if m in validated), None
            ),
            signature=run.signature,
            settings_read=run.settings_read,
        )

    def _restart_row(self, attempt: int, relaunch: attempts.Relaunch) -> RestartRow:
        first, (step, epoch) = relaunch.rewind.first, (relaunch.start.step, relaunch.start.epoch)
        if epoch is not None and first.strand.entry.track.has_fractional_epochs:
            epoch = max(np.ceil(epoch), 1)
        whole = (None if place is None else int(place) for place in (step, epoch))
        path = first.strand.entry.file.source_path
        return RestartRow(self.run.run_id, attempt, next(whole), next(whole), first.time, path, first.line)

    def _series(self) -> Iterator[tuple[SeriesRow, Iterator[PointRows]]]:
        for number, (curve, (strands, placed)) in enumerate(self._curves.items()):
            by_piece = {item.piece: item for item in placed}
            n_displaced: dict[str, int] = defaultdict(int)
            for strand in sorted(strands, key=lambda strand: strand.order):
                if n_read := self._n_stored(strand):
                    row = SeriesRow(
                        curve_id=number,
                        run_id=self.run.run_id,
                        **curve._asdict(),
                        direction=strand.direction,
                        raw_name=strand.series.raw_name,
                        multiplier=strand.scale.multiplier,
                        divisor=strand.scale.divisor,
                        is_unit_in_doubt=strand.scale.is_in_doubt,
                        may_be_cer=strand.series.may_be_cer,
                        source_path=strand.entry.file.source_path,
                        file_id=strand.entry.file.file_id,
                        track_key=strand.entry.key,
                        series_index=strand.index,
                        n_read=n_read,
                    )
                    yield row, self._points(strand, by_piece, n_displaced)

    @cached_property
    def _calendar(self) -> Calendar:
        return Calendar(self.strands)

    def _epochs(self, piece: Piece, rows: PointRows) -> Floats | None:
        epochs = whole_epochs(rows.points, piece.strand.entry.track)
        return epochs if is_complete(epochs) else self._calendar.filled(piece, rows.points, epochs)

    def _points(
        self, strand: Strand, placed: Mapping[Piece, Placed], n_displaced: dict[str, int]
    ) -> Iterator[PointRows]:
        for piece in strand.pieces:
            found = []
            if piece.has_live_points():
                found.append(PointRows(piece.live(), placed[piece].seq))
            for fate, name in _STORED_FATES.items() if piece.fates is not None else ():
                is_kept = fate != Fate.REPEATED or strand.entry.file.presence == "present"
                if is_kept and (rows := piece.having(fate)).any():
                    attempt = 1 if piece.attempts is None else piece.attempts[rows]
                    found.append(PointRows(piece.chunk.load()[rows], n_displaced[name] + 1, name, attempt))
                    n_displaced[name] += int(rows.sum())
            for item in found:
                item.epoch = self._epochs(piece, item)
                yield item


def _default_experiment(run: RunEntry) -> str:
    return (
        run.run_id.partition("#")[0].rpartition("/")[0] or run.run_dir.rpartition("/")[0].rpartition("/")[2]
    )
