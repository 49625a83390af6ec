"""What the assets, the sensor and the schedule share: the configuration, and the names of the job."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.config import Config
from pipeline.state.tally import Refresh

JOB = "ingest"


@dataclass
class Refresher:
    load_config: Callable[[], Config]
    """Called at each use, so that an edited file counts without a restart."""
    tally: Refresh | None = None
    """Of the last refresh in this process."""
