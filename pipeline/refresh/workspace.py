"""What the steps of one refresh share."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.parsing.format_digests import FormatDigests
from pipeline.refresh.invalidation import Contexts
from pipeline.state.catalog import Catalog
from pipeline.state.digests import Digests
from pipeline.state.spool import Spool
from pipeline.state.tally import Progress, Refresh
from pipeline.store.connection import Connection
from pipeline.validation.knowledge import Knowledge


@dataclass(frozen=True)
class Workspace:
    connection: Connection
    config: Config
    digests: Digests
    listing: Listing
    catalog: Catalog
    knowledge: Knowledge
    spool: Spool
    progress: Progress
    tally: Refresh

    @cached_property
    def code(self) -> FormatDigests:
        return FormatDigests(self.knowledge.formats, self.config.formats)

    @cached_property
    def contexts(self) -> Contexts:
        """To be used only once the changed files are in the catalog."""
        return Contexts(self.listing, self.catalog, self.config, self.code)
