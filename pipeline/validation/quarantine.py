"""Stores a run that could not be validated: none of its points counts, and none is lost."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from pipeline.records import Rejection, Track
from pipeline.state.catalog import RunEntry, TrackEntry
from pipeline.state.rows import PointRows, RejectionRow, RunRows, SeriesRow
from pipeline.validation.curves import series_row
from pipeline.validation.knowledge import Knowledge
from pipeline.validation.run_row import run_row
from pipeline.validation.run_series import Curve, RunChunk, RunSeries

SET_ASIDE = "the run could not be validated, so none of its values is shown"
_REJECTION = Rejection(1, f"{SET_ASIDE}; please report this. It is tried again when it changes", "")


def set_aside(run: RunEntry, tracks: Sequence[TrackEntry], knowledge: Knowledge) -> RunRows:
    return RunRows(
        run=run_row(run, list(tracks), Track(""), None, (), knowledge),
        series=_rejected_series(run.run_id, tracks, knowledge),
        restarts=[],
        checkpoints=[],
        averages=[],
        params={},
        rejections=[RejectionRow.of(entry.file.file_id, run.run_id, _REJECTION) for entry in tracks],
    )


def _rejected_series(
    run_id: str, tracks: Sequence[TrackEntry], knowledge: Knowledge
) -> Iterator[tuple[SeriesRow, Iterator[PointRows]]]:
    formats = knowledge.formats
    found = ((entry, *item) for entry in tracks for item in (entry.chunks or {}).items())
    for number, (entry, index, chunks) in enumerate(found):
        as_read = entry.track.series[index]
        curve = Curve.of(as_read, as_read.dataset, as_read.raw_name)
        series = RunSeries(entry, index, as_read, curve, formats[entry.format], order=0, direction=None)
        series.chunks = [RunChunk(series, chunk.size, chunk.load) for chunk in chunks]
        firsts = accumulate((chunk.size for chunk in chunks[:-1]), initial=1)
        points = (PointRows(chunk.load(), seq, "rejected") for chunk, seq in zip(chunks, firsts, strict=True))
        yield series_row(run_id, number, series), points
