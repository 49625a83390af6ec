"""Finds the log that a notebook's output, or an extract such as `grep` makes, only repeats."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from pipeline.grouping.agreement import LEAST_DISTINCT_VALUES, rounding_margin
from pipeline.grouping.evidence import Pair, Surroundings, Tracks
from pipeline.grouping.file_names import name_other_launches
from pipeline.grouping.outlines import VALID_LOSS
from pipeline.grouping.overlap import Curves
from pipeline.metrics.positions import agree
from pipeline.records import Floats
from pipeline.state.catalog import TrackEntry

# Where more logs than this end on about one loss, an excerpt is compared with none.
MOST_ENDING_ALIKE = 100
# Trainings that have levelled off may share a few last values by chance.
_LEAST_DISTINCT_IN_A_TAIL = 5


def ending_alike(entries: Iterable[TrackEntry]) -> Iterator[tuple[TrackEntry, Tracks]]:
    """Each track that may be an excerpt, with the logs that end on about its validation loss."""
    scored = [entry for entry in entries if entry.last_valid_loss is not None]
    logs = sorted((entry for entry in scored if not entry.may_be_excerpt), key=_last_loss)
    for entry in (entry for entry in scored if entry.may_be_excerpt):
        loss = _last_loss(entry)
        low = bisect_left(logs, loss - rounding_margin(loss), key=_last_loss)
        high = bisect_right(logs, loss + rounding_margin(loss), key=_last_loss)
        yield entry, logs[low : min(high, low + MOST_ENDING_ALIKE + 1)]


def _last_loss(entry: TrackEntry) -> float:
    return entry.last_valid_loss or 0


def with_their_logs(runs: Sequence[Tracks], around: Surroundings) -> list[Pair]:
    """Pairs a run that consists of an excerpt with the one run that it repeats."""
    run_of = {entry: index for index, run in enumerate(runs) for entry in run}
    alone = {
        max(run, key=lambda entry: (entry.is_present, entry.outline.n_points))
        for run in runs
        if all(entry.may_be_excerpt and entry.last_valid_loss == run[0].last_valid_loss for entry in run)
    }
    pairs = []
    for excerpt, logs in ending_alike(run_of):
        if excerpt in alone and len(logs) <= MOST_ENDING_ALIKE:
            with around.contained(excerpt.home):
                has_its_end = agree(np.array([*map(_last_loss, logs)]), np.array([_last_loss(excerpt)]))
                repeated = [log for log in compress(logs, has_its_end) if _is_repeated(log, excerpt, around)]
                if len({run_of[log] for log in repeated}) == 1:
                    pairs.append(Pair(repeated[0], excerpt, around))
    # Two trainings in one notebook are two, and nothing tells which of them wrote the log.
    n_claims = Counter((run_of[pair.earlier], pair.later.file) for pair in pairs)
    return [pair for pair in pairs if n_claims[run_of[pair.earlier], pair.later.file] == 1]


def _is_repeated(log: TrackEntry, excerpt: TrackEntry, around: Surroundings) -> bool:
    ours, theirs = excerpt.outline.end.epoch, log.outline.end.epoch
    # One of them may count from 0, and one may add the place inside the epoch.
    if ours is not None and theirs is not None and abs(ours - theirs) > 2:
        return False
    is_other_job = log.format == excerpt.format and name_other_launches(log, excerpt)
    return not is_other_job and _ends_with(around.curves(log), around.curves(excerpt))


def _values(curves: Curves) -> dict[tuple[str, str, str], Floats]:
    """Without a value that is printed again at its position, as a progress bar's last one is."""
    found = {}
    for key, (values, steps, epochs, _) in curves.items():
        places = epochs if steps is None else steps
        is_new = np.ones(len(values), bool)
        if places is not None:
            is_new[1:] = (values[1:] != values[:-1]) | (places[1:] != places[:-1])
        found[key] = values[is_new]
    return found


def _ends_with(whole: Curves, part: Curves) -> bool:
    """Whether all of the excerpt's evaluations are the log's last. A shared start would prove nothing."""
    if VALID_LOSS not in whole or VALID_LOSS not in part:
        return False
    log, excerpt = _values(whole), _values(part)
    n_logged, n_repeated = len(log[VALID_LOSS]), len(excerpt[VALID_LOSS])
    needed = LEAST_DISTINCT_VALUES if n_repeated == n_logged else _LEAST_DISTINCT_IN_A_TAIL
    shared = log.keys() & excerpt.keys()
    if any(len(excerpt[key]) > len(log[key]) for key in shared) or len(set(excerpt[VALID_LOSS])) < needed:
        return False
    # A curve with another pace, such as the loss of each batch, has no value to hold against each of these.
    return all(
        agree(log[key][-n_repeated:], excerpt[key]).all()
        for key in shared
        if (len(log[key]), len(excerpt[key])) == (n_logged, n_repeated)
    )
