"""Which snapshots an average of a run's weights is made from, so that none of them is called prunable."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from pipeline.regexes import Regex

if TYPE_CHECKING:
    from pipeline.reading.layout import Folder

_COUNT = Regex(r"(?:avg|ave|average[d]?|last|best|top)[-_]?(\d{1,6})(?!\d)", re.IGNORECASE)


class Average(NamedTuple):
    """An average that was made, or that the framework's recipe would make."""

    n_snapshots: int | None
    """None if that is unknown, so that it may need any."""
    takes: Literal["best", "latest"] = "latest"
    metric: str | None = None
    """What `best` goes by, spelt like `Series.name`. None for the run's primary metric."""
    last_epoch: int | None = None
    last_step: int | None = None
    """It looks at no snapshot past these."""
    name_pattern: str = ""
    """It looks only at snapshots whose name holds a match of this regular expression."""


class Traces(NamedTuple):
    """What shows how a run was averaged."""

    run: "Folder"
    params: Mapping[str, str]
    averages: Sequence[str]
    """The names of the averages among its checkpoints."""
    variants: Sequence[str]
    """Those of its scores, which may name the weights that were scored."""


FindAverages = Callable[[Traces], Iterator[Average]]


def averages_by_name(traces: Traces) -> Iterator[Average]:
    """For names of no known recipe: `avg_5` may be of the five best or of the five latest."""
    for name in traces.averages:
        n_snapshots = max(map(int, _COUNT.findall(name)), default=None)
        yield from (Average(n_snapshots, "best"), Average(n_snapshots, "latest"))
