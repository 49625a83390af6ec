"""What the steps of one refresh share."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import msgspec

from pipeline.config import Config
from pipeline.discovery.dependencies import folder_for_grouping
from pipeline.discovery.listing import Listing
from pipeline.formats.registry import known_formats
from pipeline.grouping.outlines import Chunks
from pipeline.grouping.overlap import whole_curves
from pipeline.parsing.format_digests import FormatDigests
from pipeline.reading.settings import BadSettings
from pipeline.records import Track
from pipeline.refresh.invalidation import Contexts
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Spool
from pipeline.state.tally import Progress, Refresh, no_progress
from pipeline.store.catalog_tables import read_catalog, settings_read
from pipeline.store.connection import Connection
from pipeline.store.read_points import stored_chunks
from pipeline.validation.knowledge import Knowledge

# Their whole curves stay in memory, as a track is compared with several in turn.
N_TRACKS_COMPARED = 16
# Planning a query takes as long as reading back about this many tracks of fewer than this many points.
SHORT_TRACKS_PER_QUERY, SHORT_TRACK_POINTS = 20, 5000


@dataclass
class Workspace:
    connection: Connection
    config: Config
    listing: Listing
    spool: Spool
    tally: Refresh
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        self.catalog = read_catalog(self.connection)
        self.knowledge = Knowledge(self.config, known_formats(self.config.formats))
        self.code = FormatDigests(self.knowledge.formats, self.config.formats)
        self._stored: dict[TrackEntry, Chunks] = {}
        self._n_asked_singly = 0
        self.curves_of = lru_cache(N_TRACKS_COMPARED)(
            lambda entry: whole_curves(entry.track, self.points_of(entry))
        )
        self.settings_of = cache(self._read_settings)

    def _read_settings(self, run_id: str | None, home: str, framework: str) -> Track:
        """What the settings files said when the run was stored or, with no run, what they say now."""
        if run_id:
            stored = settings_read(self.connection, [run_id]).get(run_id)
            return msgspec.msgpack.decode(stored, type=Track) if stored else Track("")
        track = Track("")
        with suppress(BadSettings):  # Validation warns of it.
            if read_settings := self.knowledge.layout(framework).read_settings:
                read_settings(folder_for_grouping(home, self.listing), track)
        return track

    def fetch_points(self, entries: Iterable[TrackEntry]) -> None:
        """Reads back, in one query, the stored points of those that have none at hand."""
        if lacking := list(filter(self._lacks_points, entries)):
            self._stored |= stored_chunks(self.connection, lacking, self.spool, self.knowledge.formats)

    def points_of(self, entry: TrackEntry) -> Chunks:
        """As just read, else as stored."""
        if self._lacks_points(entry):
            self.fetch_points({entry, *self._worth_fetching_ahead()})
        return self._stored[entry] if entry.chunks is None else entry.chunks

    def _lacks_points(self, entry: TrackEntry) -> bool:
        return entry.chunks is None and entry not in self._stored

    def _worth_fetching_ahead(self) -> list[TrackEntry]:
        """The short tracks that this refresh looks at, once single queries have cost as much as they will."""
        self._n_asked_singly += 1
        looked_at = (entry for entry in self.catalog.entries() if entry.description)
        short = [e for e in looked_at if e.outline.n_points < SHORT_TRACK_POINTS and self._lacks_points(e)]
        return short if len(short) <= (self._n_asked_singly - 1) * SHORT_TRACKS_PER_QUERY else []

    @cached_property
    def contexts(self) -> Contexts:
        """To be used only once the changed files are in the catalog."""
        return Contexts(self.listing, self.catalog, self.config, self.code)
