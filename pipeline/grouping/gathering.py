"""Gathers tracks into groups by their ties, without comparing each with all the others."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pipeline.grouping.evidence import Group, Tie, name_parts, nearness, sample
from pipeline.state.catalog import TrackEntry

# A newcomer is compared with this many of the latest groups, and as many for each hint that it shares.
MOST_COMPARED = 20
_LAUNCHES_HINTED = 3
_LAUNCH_PERIOD_S = 600


def gather(units: Iterable[Group], tie: Callable[[Group, Group], Tie]) -> list[Group]:
    """Adds each unit to the group that it is tied to most, and to the nearest, then latest, of equals."""
    groups: list[Group] = []
    by_hint: dict[object, list[int]] = defaultdict(list)
    for unit in units:
        hints = {hint for entry in sample(unit) for hint in _hints(entry)}
        options = {index for hint in hints for index in by_hint[hint][-MOST_COMPARED:]}
        options.update(range(len(groups))[-MOST_COMPARED:])
        ties = {index: tie(unit, groups[index]) for index in options}
        if strongest := max(ties.values(), default=Tie.NONE):
            equals = [index for index, strength in ties.items() if strength == strongest]
            chosen = max(equals, key=lambda i: (nearness(unit, groups[i]), i)) if equals[1:] else equals[0]
            groups[chosen] += unit
        else:
            chosen = len(groups)
            groups.append(list(unit))
        for hint in hints:
            if by_hint[hint][-1:] != [chosen]:
                by_hint[hint].append(chosen)
    return groups


def _hints(entry: TrackEntry) -> list[object]:
    """What tracks of one run tend to share."""
    loss, launches = entry.first_loss, entry.track.launches[:_LAUNCHES_HINTED]
    losses = () if loss is None else (loss, f"{loss:.4f}", f"{loss:.3g}")
    times = [(time // period, period) for time in launches for period in (1, _LAUNCH_PERIOD_S)]
    names = (entry.identity, entry.output_dir, entry.file.source_path, entry.run_id, *name_parts(entry))
    return [hint for hint in (*names, *losses, *times) if hint is not None]
