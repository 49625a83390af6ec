"""Finds the lines that show, where one file holds several launches, that the next is another training."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise, starmap

from pipeline.formats.history.fresh_starts import FEWEST_POSITIONS_OF_A_TRAINING
from pipeline.formats.text.counters import Counter
from pipeline.formats.text.course import Course
from pipeline.formats.text.kind import Kind
from pipeline.formats.text.words import words_in
from pipeline.regexes import Regex

_ENDING = Regex(r"\b(finish|complet|done|stop|took|total|best|final)|\bend(ed| of train)|完成|结束|早停")
_REMARK = Regex(r"\b(train|model|time|sav|fine ?tun|phase|stage)")
_MOST_WORDS_OF_REMARK = 6
_RELAUNCH = Regex(r"Traceback|[a-z]Error\b|(?i:interrupt|killed|resum)")


def endings_among(kinds: list[Kind], with_curves: Collection[Kind], course: Course) -> set[Kind]:
    """Closing words and scores, titles such as `Training GRU`, and settings that differ at every launch."""
    drops = course.position.drops
    if not drops:
        return set()
    failed = _failed_launches(kinds, course)
    endings = set()
    for kind in (kind for kind in kinds if not (kind.at.keys() - {"run"} or kind.opens)):
        words = words_in(kind.words)
        is_closing = kind not in with_curves and all(map(course.is_closing, kind.places))
        launches = {bisect_right(drops, place) for place in kind.places}
        # A traceback quotes code, whose words may be any, and some scripts say `done` as they fail.
        is_sound = failed.isdisjoint(launches) or launches - failed - {len(drops)}
        says_so = is_sound and (kind.measures or _ENDING.search(" ".join(words)))
        is_remark = len(words) <= _MOST_WORDS_OF_REMARK and _REMARK.search(" ".join(words))
        if (is_closing and (says_so or (is_remark and failed.isdisjoint(launches)))) or _differs(
            kind, course
        ):
            endings.add(kind)
    return endings


def _failed_launches(kinds: list[Kind], course: Course) -> set[int]:
    failures = (place for kind in kinds if _RELAUNCH.search(kind.shape.text) for place in kind.places)
    return {bisect_right(course.position.drops, place) for place in failures if course.is_closing(place)}


def fresh_starts(kinds: list[Kind], course: Course) -> dict[Kind, tuple[str, str]]:
    """The counter's role and spelling in the lines that start again, if trainings stop early without a word.

    Nothing shows that they were cut short, so they are kept apart. One that is short of a printed plan must
    have lasted twice as long.
    """
    position, role = course.position, "epoch" if course.epochs.places else "step"
    if not position.drops:
        return {}
    counted = [(kind, kind.at[role]) for kind in kinds if role in kind.at]
    plans = Counter((k, replace(n, at=n.total)) for k, n in counted if n.total is not None)
    starts = [place for place in position.drops if position.at(place) == position.values[0]]
    bounds = [0, *(bisect_left(position.places, place) for place in starts)]

    def has_stopped_early(start: int, end: int) -> bool:
        plan, n_positions = plans.at(position.places[end - 1]), len(set(position.values[start:end]))
        is_short = plan is None or position.values[end - 1] < plan - 1
        return is_short and n_positions >= FEWEST_POSITIONS_OF_A_TRAINING * (1 if plan is None else 2)

    if not any(starmap(has_stopped_early, pairwise(bounds))):
        return {}
    if 2 * len(_failed_launches(kinds, course) - {len(position.drops)}) >= len(starts):
        return {}
    found = {}
    for kind, number in counted:
        for text, tokens in (kind.shape.lines[place] for place in starts if place in kind.shape.lines):
            found[kind] = role, text[tokens[number.at].start : tokens[number.at].end]
    return found


def _differs(kind: Kind, course: Course) -> bool:
    """Whether it opens the launches with settings, which are other ones each time."""
    if kind.measures or not kind.values or not 1 < len(kind.places) <= len(course.position.drops) + 1:
        return False
    settings = zip(*(kind.shape.numbers(value.at) for value in kind.values), strict=True)
    is_between = kind.places[0] < course.position.places[0] and all(map(course.is_closing, kind.places[1:]))
    return is_between and all(earlier != later for earlier, later in pairwise(settings))
