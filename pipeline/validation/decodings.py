"""Names the decodings that only the other files of their run can name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.records import Decoding, Series
from pipeline.state.catalog import TrackEntry


class _Scored(NamedTuple):
    entry: TrackEntry
    series_index: int
    decoding: Decoding


def renamed_decodings(tracks: Sequence[TrackEntry]) -> dict[tuple[TrackEntry, int], Series]:
    """By track and series index, the series that stand in for those that were read."""
    found = [_Scored(entry, *item) for entry in tracks for item in entry.track.decodings.items()]
    return {
        (own.entry, own.series_index): replace(
            series, raw_name=own.entry.track.series[own.series_index].raw_name
        )
        for own, series in (*_described_elsewhere(found), *_grid_winners(found))
    }


def _described_elsewhere(found: Sequence[_Scored]) -> Iterator[tuple[_Scored, Series]]:
    """Where several summary rows list a file, it is of the row with its value."""
    listing: dict[str | None, list[_Scored]] = defaultdict(list)
    for scored in found:
        for name in scored.decoding.describes:
            listing[name].append(scored)
    for own in found:
        if rows := listing.get(own.decoding.known_as):
            row = min(rows, key=lambda row: abs(row.decoding.value - own.decoding.value))
            yield own, row.entry.track.series[row.series_index]


def _grid_winners(found: Sequence[_Scored]) -> Iterator[tuple[_Scored, Series]]:
    """The lowest point of each grid, among the latest versions of its files."""
    grids: dict[Series, dict[str, _Scored]] = defaultdict(dict)
    for scored in sorted(found, key=lambda scored: scored.entry.file.file_id):
        if scored.decoding.competes_for:
            grids[scored.decoding.competes_for][scored.entry.file.source_path] = scored
    for series, points in grids.items():
        yield min((points[path] for path in sorted(points)), key=lambda point: point.decoding.value), series
