"""What the steps of one refresh share."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.formats.registry import known_formats
from pipeline.grouping.outlines import Chunks
from pipeline.grouping.overlap import whole_curves
from pipeline.parsing.format_digests import FormatDigests
from pipeline.refresh.invalidation import Contexts
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Spool
from pipeline.state.tally import Progress, Refresh, no_progress
from pipeline.store.catalog_tables import read_catalog
from pipeline.store.connection import Connection
from pipeline.store.read_points import stored_chunks
from pipeline.validation.knowledge import Knowledge

# Their whole curves stay in memory, as a track is compared with several in turn.
N_TRACKS_COMPARED = 16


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
        self.curves_of = lru_cache(N_TRACKS_COMPARED)(
            lambda entry: whole_curves(entry.track, self.points_of(entry))
        )

    def fetch_points(self, entries: Iterable[TrackEntry]) -> None:
        """Reads back, in one query, the stored points of those that have none at hand."""
        if lacking := [entry for entry in entries if entry.chunks is None and entry not in self._stored]:
            self._stored |= stored_chunks(self.connection, lacking, self.spool, self.knowledge.formats)

    def points_of(self, entry: TrackEntry) -> Chunks:
        """As just read, else as stored."""
        self.fetch_points([entry])
        return self._stored[entry] if entry.chunks is None else entry.chunks

    @cached_property
    def contexts(self) -> Contexts:
        """To be used only once the changed files are in the catalog."""
        return Contexts(self.listing, self.catalog, self.config, self.code)
