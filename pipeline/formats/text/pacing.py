"""Decides which of a curve's values count at each position, and what they sum up."""

import math
from bisect import bisect_right
from collections import Counter as Tally
from itertools import groupby, pairwise

from pipeline.formats.text.course import Course
from pipeline.formats.text.curve import Curve


def pace(curve: Curve, course: Course) -> None:
    """Decides how many of its values count at one place, and which counters it takes from other lines."""
    if curve.per:
        return
    places, values, is_training = curve.points.places, curve.points.values, curve.value.split == "train"
    laps = [course.laps[place] for place in places]
    repeats = [n for n in range(1, len(places)) if laps[n] == laps[n - 1]]
    n_differing = sum(values[n] != values[n - 1] for n in repeats)
    trained = [bisect_right(course.training, place) for place in places]
    idle = [n for n in repeats if trained[n] == trained[n - 1]]
    is_evaluated_again = not is_training and len(set(laps)) > 1 and not curve.has_counter and bool(repeats)
    if any(kind.is_bar for kind, _ in curve.members):
        curve.keep = "last"
        if curve.kind.is_evaluation and _shows_single_batches(curve, course):
            curve.doubt = "its bar shows single batches, so the last frame is not the whole evaluation"
    elif course.relaunches and all(
        any(places[n - 1] < at <= places[n] for at in course.relaunches) for n in repeats
    ):
        curve.keep = "all"
    elif not is_training and not curve.kind.at and _fills_unprinted_epochs(places, course):
        for kind, _ in curve.members:
            kind.takes.clear()
        return
    elif is_evaluated_again and all(course.is_closing(places[n]) for n in repeats) and n_differing < 2:
        curve.keep = "first"
    elif is_evaluated_again and n_differing and not idle:
        curve.keep = "all"
    elif (
        course.position.places
        and not curve.has_counter
        and (3 * n_differing < len(set(laps)) or not n_differing)
    ):
        curve.keep = "first" if n_differing <= 2 * len(course.position.drops) + 2 else "all"
    elif curve.has_counter and repeats and not n_differing:
        curve.keep = "first"
    elif not is_training and (course.training or course.position.places) and 3 * len(idle) >= len(places):
        curve.doubt = "it is given several times with no training in between, and nothing tells them apart"
    if curve.has_counter:
        return
    if curve.keep != "all":
        places = [place for place, (a, b) in zip(places, pairwise([-1, *laps]), strict=True) if a != b]
    n_epochs = len({course.epoch_of(place) for place in places})
    is_frequent = not course.epochs.places or 2 * len(places) >= 3 * n_epochs + 2
    # Two evaluations in one epoch are both kept only if a step tells them apart.
    is_frequent |= not is_training and bool(course.steps.places) and len(places) > n_epochs
    if not is_frequent:
        curve.per = "epoch" if is_training else None
    elif 2 * len(set(laps)) > len(places):
        steps = course.steps
        if steps.places and places[0] < steps.places[0] and 0 < len(places) - steps.n_rises <= 2:
            return  # Each step is named after its values, so the last one that was named is not theirs.
        role = "step" if course.steps.places else "batch" if course.batches.places else None
        for kind, _ in curve.members:
            if role and role not in kind.takes:
                kind.takes.append(role)


def _fills_unprinted_epochs(places: list[int], course: Course) -> bool:
    """Whether it has one value for each rise of a counter that the training prints only now and then."""
    for counter in course.outermost:
        rises = [b - a for a, b in pairwise(counter.values) if a != b]
        n_between = bisect_right(places, counter.places[-1]) - bisect_right(places, counter.places[0])
        if len(rises) > 2 and min(rises) > 0 and abs(sum(rises) - n_between) <= 1 < n_between - len(rises):
            return True
    return False


def lags(curve: Curve, course: Course) -> bool | None:
    """Whether a bar goes on showing the last epoch's value until it has the next. None if unclear."""
    if curve.keep != "last" or not curve.value.is_measure:
        return None
    frames = zip(map(course.laps.get, curve.points.places), curve.points.values, strict=True)
    moves = Tally((lap != next_lap, a != b) for (lap, a), (next_lap, b) in pairwise(frames))
    if moves[True, True] > moves[True, False]:
        return False
    return (moves[False, True] > 0 and moves[True, False] > moves[True, True]) or None


def _shows_single_batches(curve: Curve, course: Course) -> bool:
    """Whether a bar's value jumps as much late as early. An average settles, and a sum only grows."""
    early = late = 0.0
    frames = zip(curve.points.places, curve.points.values, strict=True)
    for _, lap in groupby(frames, key=lambda frame: course.laps[frame[0]]):
        jumps = [b - a for (_, a), (_, b) in pairwise(lap) if a != b and math.isfinite(b - a)]
        if (n := len(jumps) // 3) and min(jumps) < 0:
            early += sum(map(abs, jumps[:n]))
            late += sum(map(abs, jumps[-n:]))
    return late > 0.6 * early
