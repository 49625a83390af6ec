"""The one row that describes a run as a whole."""

from collections.abc import Sequence

from msgspec.structs import asdict

from pipeline.grouping.run_ids import run_label
from pipeline.metrics.positions import whole_epochs
from pipeline.records import Claim, Track
from pipeline.state.catalog import RunEntry, TrackEntry
from pipeline.state.rows import RunRow
from pipeline.validation.knowledge import Knowledge
from pipeline.validation.run_series import RunSeries


def run_row(
    run: RunEntry,
    tracks: list[TrackEntry],
    said: Track,
    ending: TrackEntry | None,
    all_series: Sequence[RunSeries],
    knowledge: Knowledge,
) -> RunRow:
    """`said` is what its files say together, and `ending` the track that says how it ended."""
    settings, metric_name = knowledge.config.settings_for(run.run_id), knowledge.names.metric_name
    crash = ending if ending and ending.track.outcome == "crashed" else None
    claim = said.claim or Claim()
    validated = {series.curve.metric for series in all_series if series.curve.split == "valid"}
    framework = knowledge.framework(tracks)
    layout = knowledge.layout(framework)
    selects_on = map(metric_name, layout.selects_on)
    return RunRow(
        **asdict(run),
        experiment=settings.experiment or said.experiment or _default_experiment(run),
        task=settings.task or "",
        configured_group=settings.group,
        framework=framework,
        first_epoch=_first_epoch(all_series) if said.first_epoch is None else said.first_epoch,
        outcome=ending.track.outcome if ending else said.outcome,
        error=crash.track.error if crash else None,
        error_path=crash.file.source_path if crash else None,
        error_line=crash.track.error_line if crash else None,
        launched_at=min(said.launches or _first_times(tracks), default=None),
        planned_steps=said.planned_steps,
        planned_epochs=said.planned_epochs,
        configured_metric=settings.primary_metric and metric_name(settings.primary_metric),
        configured_dataset=settings.primary_dataset,
        trainer_metric=claim.name and metric_name(claim.name),
        trainer_dataset=(settings.dataset or "") if claim.dataset == "" else claim.dataset,
        trainer_best_raw_value=claim.raw_value,
        trainer_best_step=claim.step,
        framework_metric=next((metric for metric in selects_on if metric in validated), None),
        selects_on_all_sets=layout.selects_on_all_sets,
        first_step=layout.first_step,
        loss_weight=layout.loss_weight and metric_name(layout.loss_weight),
        label=run_label(tracks, knowledge.formats),
        tags=settings.tags,
        note=settings.note,
        is_baseline=bool(settings.baseline),
        is_hidden=bool(settings.hidden),
        named_dataset=settings.dataset,
    )


def _first_times(tracks: list[TrackEntry]) -> list[float]:
    """The points that have a time may all be duplicates of those of a format with no clock."""
    times = [entry.outline.first_time for entry in tracks if entry.outline.has_training]
    return [time for time in times if time is not None] if None in times else []


def _first_epoch(all_series: Sequence[RunSeries]) -> int:
    epochs = (whole_epochs(series.chunks[0].load()[:1], series.entry.track) for series in all_series)
    return 0 if any(found is not None and found[0] == 0 for found in epochs) else 1


def _default_experiment(run: RunEntry) -> str:
    parent_in_id = run.run_id.partition("#")[0].rpartition("/")[0]
    return parent_in_id or run.run_dir.rpartition("/")[0].rpartition("/")[2]
