"""Finds the lines that show, where one file holds several launches, that the next is another training."""

import re
from bisect import bisect_right
from collections.abc import Collection
from itertools import pairwise

from pipeline.formats.text.curves import Course
from pipeline.formats.text.kinds import Kind
from pipeline.formats.text.words import words_in

_ENDING = re.compile(r"\b(finish|complet|done|stop|took|total|best|final)|\bend(ed| of train)|完成|结束|早停")
_REMARK = re.compile(r"\b(train|model|time|sav|fine ?tun|phase|stage)")
_MOST_WORDS_OF_REMARK = 6
_RELAUNCH = re.compile(r"Traceback|[a-z]Error\b|(?i:interrupt|killed|resum)")


def endings_among(kinds: list[Kind], with_curves: Collection[Kind], course: Course) -> set[Kind]:
    """Closing words and scores, titles such as `Training GRU`, and settings that differ at every launch."""
    drops = course.position.drops
    if not drops:
        return set()
    failures = (place for kind in kinds if _RELAUNCH.search(kind.shape.text) for place in kind.places)
    failed = {bisect_right(drops, place) for place in failures if course.is_closing(place)}
    endings = set()
    for kind in (kind for kind in kinds if not (kind.at.keys() - {"run"} or kind.opens)):
        words = words_in(kind.words)
        is_closing = kind not in with_curves and all(map(course.is_closing, kind.places))
        launches = {bisect_right(drops, place) for place in kind.places}
        # A traceback quotes code, whose words may be any.
        says_so = (kind.measures or _ENDING.search(" ".join(words))) and launches - failed
        is_remark = len(words) <= _MOST_WORDS_OF_REMARK and _REMARK.search(" ".join(words))
        if (is_closing and (says_so or (is_remark and failed.isdisjoint(launches)))) or _differs(
            kind, course
        ):
            endings.add(kind)
    return endings


def _differs(kind: Kind, course: Course) -> bool:
    """Whether it opens the launches with settings, which are other ones each time."""
    if kind.measures or not kind.values or not 1 < len(kind.places) <= len(course.position.drops) + 1:
        return False
    settings = zip(*(kind.shape.numbers(value.at) for value in kind.values), strict=True)
    is_between = kind.places[0] < course.position.places[0] and all(map(course.is_closing, kind.places[1:]))
    return is_between and all(earlier != later for earlier, later in pairwise(settings))
