"""What the steps of one refresh share."""

from dataclasses import dataclass

from pipeline.config import Config
from pipeline.discovery.listing import Listing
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

    @property
    def rules(self) -> Knowledge:
        return self.knowledge
