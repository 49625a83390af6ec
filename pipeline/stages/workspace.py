"""What the steps of one refresh share."""

from collections.abc import Collection
from dataclasses import dataclass

from pipeline.catalog import Catalog
from pipeline.config import Config
from pipeline.digests import Digests
from pipeline.discovery.survey import Survey
from pipeline.outcomes import Progress, Refresh
from pipeline.spool import Spool
from pipeline.store.connection import Connection
from pipeline.validation.rules import Rules


@dataclass(frozen=True)
class Workspace:
    connection: Connection
    config: Config
    digests: Digests
    survey: Survey
    catalog: Catalog
    rules: Rules
    spool: Spool
    progress: Progress
    outcome: Refresh
    unsound: Collection[str]
    """The runs to set aside, as a check has failed on them."""
