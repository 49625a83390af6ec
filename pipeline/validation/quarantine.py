"""Stores a run that could not be validated: none of its points counts, and none is lost."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from pipeline.records import Rejection, Track
from pipeline.state.catalog import RunEntry, TrackEntry
from pipeline.state.rows import PointRows, RejectionRow, RunRows, SeriesRow
from pipeline.validation.curves import series_row
from pipeline.validation.rules import Rules
from pipeline.validation.run_row import run_row
from pipeline.validation.run_series import Curve, Piece, Strand

SET_ASIDE = "the run could not be validated, so none of its values is shown"
_REJECTION = Rejection(1, f"{SET_ASIDE}; please report this. It is tried again when it changes", "")


def set_aside(run: RunEntry, group: Sequence[TrackEntry], rules: Rules) -> RunRows:
    return RunRows(
        run=run_row(run, rules.framework(group), Track(""), None, (), rules),
        series=_rejected_series(run.run_id, group, rules),
        restarts=[],
        checkpoints=[],
        params={},
        rejections=[RejectionRow.of(entry.file.file_id, run.run_id, _REJECTION) for entry in group],
    )


def _rejected_series(
    run_id: str, group: Sequence[TrackEntry], rules: Rules
) -> Iterator[tuple[SeriesRow, Iterator[PointRows]]]:
    found = ((entry, *item) for entry in group for item in (entry.chunks or {}).items())
    for number, (entry, index, chunks) in enumerate(found):
        series = entry.track.series[index]
        curve = Curve.of(series, series.dataset, series.raw_name)
        strand = Strand(entry, index, series, curve, rules.formats[entry.format], order=0, direction=None)
        strand.pieces = [Piece(strand, chunk) for chunk in chunks]
        firsts = accumulate((chunk.size for chunk in chunks), initial=1)
        points = (
            PointRows(chunk.load(), seq, "rejected") for chunk, seq in zip(chunks, firsts, strict=False)
        )
        yield series_row(run_id, number, strand), points
