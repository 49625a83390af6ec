"""What the steps of one refresh share."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.formats.registry import known_formats
from pipeline.parsing.format_digests import FormatDigests
from pipeline.refresh.invalidation import Contexts
from pipeline.state.spool import Spool
from pipeline.state.tally import Progress, Refresh, no_progress
from pipeline.store.catalog_tables import read_catalog
from pipeline.store.connection import Connection
from pipeline.validation.knowledge import Knowledge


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

    @cached_property
    def contexts(self) -> Contexts:
        """To be used only once the changed files are in the catalog."""
        return Contexts(self.listing, self.catalog, self.config, self.code)
