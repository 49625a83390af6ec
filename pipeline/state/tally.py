"""What a refresh tells its caller, while it works and when it is done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pipeline.config import Severity
from pipeline.errors import EpochalError

Stage = Literal["discover", "parse", "validate", "model", "publish"]
Progress = Callable[[Stage, int, int], None]
"""Called with the stage, the work done and the work in all (0 if that is unknown)."""
LOOKS_LIKE_LOG = (
    "it seems to hold metrics, but in no known format; describe its lines under [[formats]] in the "
    "configuration"
)
"""The reason of an unread file that a refresh warns of."""


def no_progress(stage: Stage, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class CheckResult:
    name: str
    n_bad_rows: int
    sample: list[dict[str, object]]
    run_ids: frozenset[str] = frozenset()
    """The runs that any of the bad rows names."""


class ChecksFailed(EpochalError):
    """The new data broke an invariant, so nothing was published."""

    def __init__(self, results: list[CheckResult]) -> None:
        failed = "; ".join(
            f"{r.name} ({r.n_bad_rows} rows, such as {r.sample[0]})" for r in results if r.n_bad_rows
        )
        super().__init__(f"Nothing was published, because a check failed: {failed}. Please report this.")
        self.results = results


@dataclass(frozen=True)
class Problem:
    source_path: str
    source_line: int | None
    """None where the whole file failed."""
    reason: str


@dataclass
class CustomOutcome:
    """What became of one of a team's own models or checks."""

    name: str
    file: str
    problem: str | None = None
    """A sentence that names the file. None if the model was built, or the check passed."""
    n_bad_rows: int = 0
    sample: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    """As it was when first seen. An alert's command gets these fields."""

    run_id: str
    finding: str
    severity: Severity
    step: int | None
    epoch: int | None
    message: str
    first_seen_at: datetime
    run_dir: str

    @property
    def sentence(self) -> str:
        return f"{self.severity.capitalize()} in {self.run_id} ({self.finding}): {self.message}"


@dataclass
class Refresh:
    is_published: bool = False
    new_runs: list[str] = field(default_factory=list)
    changed_runs: list[str] = field(default_factory=list)
    missing_runs: list[str] = field(default_factory=list)
    """Runs whose last files this refresh found gone."""
    moved_runs: dict[str, str] = field(default_factory=dict)
    """Old id to new id."""
    n_files_parsed: int = 0
    n_bytes_parsed: int = 0
    n_points_loaded: int = 0
    n_rejected: int = 0
    """Rejected records that stand under the roots, from this refresh or an earlier one."""
    n_failed_files: int = 0
    """Counted in the same way."""
    problems: list[Problem] = field(default_factory=list)
    """The first few of those records and files."""
    warnings: list[str] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    """Empty if nothing was built."""
    duration_s: float = 0.0
    n_custom_problems: int = 0
    """The team's own models that stand unbuilt, and checks that stand failed. Each has a warning."""
    new_findings: list[Finding] = field(default_factory=list)
    """Those that this refresh was the first to see, the gravest first. Hidden runs have none."""
