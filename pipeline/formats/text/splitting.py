"""Gives a split to the values whose own label names none, from the lines round them."""

import re
from bisect import bisect_right
from collections import Counter
from itertools import pairwise

from pipeline.formats.text.field import NO_SPLIT
from pipeline.formats.text.kind import Kind, in_order
from pipeline.formats.text.words import is_echo, is_loss, metric_of, name_in, split_in, words_in
from pipeline.records import Split

_MAX_WORDS_OF_ANNOUNCEMENT = 12
_MOST_SETS = 8


def split_by_column(kinds: list[Kind]) -> None:
    """Under `Training:` and `Testing:` side by side, a line is of the split that it is indented to."""
    for heading in (kind for kind in kinds if not (kind.values or kind.opens)):
        found = re.fullmatch(r" *([A-Za-z]+):? {20,}([A-Za-z]+):?\s*", heading.shape.text)
        if not found or not all(split_in(title) and not name_in(title) for title in found.groups()):
            continue
        sides = {
            kind: {2 * tokens[0].start > found.start(2) for _, tokens in kind.shape.lines.values()}
            for kind in kinds
            if kind.places[0] > heading.places[0] and any(value.split is None for value in kind.measures)
        }
        for kind, side in sides.items() if {True} in sides.values() else ():
            for value in kind.values:
                if len(side) > 1:
                    value.doubt = NO_SPLIT
                elif not (value.name and split_in(value.label)):
                    value.split = split_in(found[2 if True in side else 1])


def _split_by_best(kinds: list[Kind]) -> None:
    """If no line names an evaluation, a score is one if its best is kept and the training lacks it."""
    if any(split_in(kind.words) in ("valid", "test") for kind in kinds if kind.places[2:]):
        return
    losing = [k for k in kinds if k.counters and any(is_loss(value.name) for value in k.values)]
    trained = {
        v.name for k in [k for k in losing if k.counter("step", "batch")] or losing for v in k.measures
    }
    named = (name for k in kinds for name in re.findall(r"(?i)\bbest[_ ]((?:mean )?[\w@]+)", k.words))
    kept = {metric_of(name_in(name)) for name in named} - {"loss"}
    for kind in kinds if trained else ():
        names = (value.name for value in kind.measures if value.name not in trained)
        is_kept = any(kept.intersection((metric_of(name), *name.split())) for name in names)
        if is_kept and not any(value.split for value in kind.values):
            for value in kind.values:
                value.split = "valid"


def _announced(kind: Kind) -> Split | None:
    """The split that the lines after this one are about, if they do not say."""
    if kind.measures:
        return kind.measures[-1].split
    is_regular = len(kind.places) > 1 or kind.counter("epoch")
    is_announcement = is_regular and len(words_in(kind.words)) <= _MAX_WORDS_OF_ANNOUNCEMENT
    return split_in(kind.words) if is_announcement and not (kind.opens or is_echo(kind.words)) else None


def _votes(kinds: list[Kind], unsplit: set[Kind]) -> dict[Kind, list[Split | None]]:
    """For each line that names no split, the one that was named last in its epoch."""
    announced = {kind: _announced(kind) for kind in kinds}
    measuring = {kind for kind in kinds if kind.measures}
    epochs = {k: k.by_place(epoch) for k in kinds if (epoch := k.counter("epoch")) and not is_echo(k.words)}
    counts = {k: k.by_place(count) for k in unsplit if (count := k.counter("step", "batch", "count"))}
    counts = {k: n for k, n in counts.items() if len(set(n.values())) > 1 or k.counter("step", "batch")}
    votes: dict[Kind, list[Split | None]] = {kind: [] for kind in unsplit}
    split: Split | None = None
    is_heading, epoch_now, last = False, None, dict[Kind, float]()
    before = kinds[0]
    evaluating = {k for k in kinds if not k.measures and not re.search(r"(?i)(?<!e)val|dev|train", k.words)}
    losing = {kind for kind in unsplit if any(is_loss(value.name) for value in kind.values)}
    for place, kind in in_order(kinds):
        if kind in epochs and epochs[kind][place] != epoch_now:
            # A heading may count epochs from 1, and the line under it from 0.
            is_under_heading = is_heading and before in epochs and kind in measuring
            split, epoch_now, last = split if is_under_heading else None, epochs[kind][place], {}
        if kind in losing and kind in epochs and not (is_heading or before.counters):
            # The epoch's summary, after scores that named no epoch.
            split = None
        if kind in counts:
            goes_on = counts[kind][place] > last.get(kind, float("inf"))
            split = votes[kind][-1] if goes_on else split if is_heading else None
            last[kind] = counts[kind][place]
        if kind in unsplit:
            votes[kind].append(split)
            is_heading = False
        # A bare `Evaluation` under `Testing` names no other set.
        if announced[kind] and not (is_heading and split == "test" and kind in evaluating):
            split, is_heading = announced[kind], kind not in measuring
        before = kind if announced[kind] or kind in measuring else before
    return votes


def with_splits(kinds: list[Kind]) -> list[Kind]:
    _split_by_best(kinds)
    unsplit = {kind for kind in kinds if any(value.split is None for value in kind.measures)}
    votes = _votes(kinds, unsplit) if unsplit else {}
    openers = {k: split for k in kinds if k not in unsplit and not k.within and (split := _announced(k))}
    headings: dict[Kind, Split] = {
        k: "train" for k in kinds if not (k.values or k.opens) and k.counter("epoch")
    }
    has_tables, settled = any(kind.opens for kind in kinds), []
    for kind in kinds:
        if kind not in unsplit:
            settled.append(kind)
            continue
        tally = Counter(vote or "train" for vote in votes[kind]).most_common()
        is_mixed = len(tally) > 1 and tally[1][1] > 1 and not _is_surely_training(kind)
        # An epoch's heading opens its training, unless it is printed for the evaluation too.
        divisions = (_sections(kind, votes[kind], found) for found in (headings | openers, openers))
        if is_mixed and not has_tables and (parts := next(filter(None, divisions), [])):
            settled += parts
            continue
        doubt = NO_SPLIT if is_mixed and 5 * tally[1][1] > len(kind.places) else ""
        if tally[0][0] == "train" and not is_mixed and _is_of_detection(kind, kinds):
            _settle(kind, "valid", "", is_said=True)
        _settle(kind, tally[0][0], doubt, is_said=2 * votes[kind].count(None) < len(kind.places))
        settled.append(kind)
    _recover_training(settled, unsplit)
    for kind in settled:
        if not kind.measures:
            for value in kind.values:
                value.split = value.split or "train"
    return settled


def _is_of_detection(kind: Kind, kinds: list[Kind]) -> bool:
    """A detector's mAP takes a pass of its own, which is not made over the training set unless it says so."""
    names = {value.name for value in kind.measures}
    named = (v.name for k in kinds if split_in(k.words) for v in k.values if v.split == "valid")
    return all(re.match(r"ma[pr](?![a-z])", name) for name in names) and names.isdisjoint(named)


def _is_surely_training(kind: Kind) -> bool:
    return any(value.name == "lr" or value.split in ("valid", "test") for value in kind.values)


def _settle(kind: Kind, split: Split, doubt: str, is_said: bool) -> None:
    is_optimised = any(is_loss(value.name) or "rew" in value.name for value in kind.values)
    if _is_surely_training(kind):
        split, doubt = "train", ""
    elif not (is_said or is_optimised or kind.counter("step", "batch")):
        doubt = NO_SPLIT
    for value in kind.values:
        if value.split is None:
            value.split, value.doubt = split, value.doubt or (doubt if value.is_measure else "")


def _sections(kind: Kind, votes: list[Split | None], openers: dict[Kind, Split]) -> list[Kind]:
    """The kind divided by the last line that named a split, if that agrees with the votes."""
    lines = in_order([kind, *openers])

    def divided(is_closing: bool) -> tuple[int, bool, dict[Split, list[int]]]:
        places: dict[Split, list[int]] = {}
        section: Split = "train"
        n_wrong, due = 0, iter(votes)
        for place, other in lines:
            if other is kind:
                places.setdefault(section, []).append(place)
                n_wrong += section != (next(due) or "train")
            section = openers.get(other) or ("train" if is_closing else section)
        return n_wrong, is_closing, places

    # A heading holds until the next one, or else for one such line.
    n_wrong, is_closing, places = min(divided(False), divided(True))
    if 10 * n_wrong > len(votes):
        return []
    for opener, split in openers.items():
        opener.opens = split
    parts = [kind.part(found, split) for split, found in places.items()]
    for part, split in zip(parts, places, strict=True):
        _settle(part, split, "", is_said=True)
        part.opens = "train" if is_closing else ""
    return parts


def _recover_training(kinds: list[Kind], unsplit: set[Kind]) -> None:
    """A log's only loss with no split is its training loss, even if it follows an evaluation's line."""
    if not any(kind.is_training for kind in kinds):
        for kind in (kind for kind in kinds if kind in unsplit and any(is_loss(v.name) for v in kind.values)):
            for value in kind.values:
                value.split, value.doubt = "train", NO_SPLIT


def with_sets(kinds: list[Kind]) -> list[Kind]:
    """Divides scores that come once under each of several titles, as `Set: clean` and `Set: noisy`."""
    scores = [kind for kind in kinds if kind.is_evaluation and not kind.is_bar and kind.places[1:]]
    if not scores or any(kind.opens for kind in kinds):
        return kinds
    alike: dict[object, list[Kind]] = {}
    for kind in (k for k in kinds if k.places[1:] and not (k.values or k.is_bar or is_echo(k.words))):
        if words := words_in(kind.words):
            alike.setdefault((words[0], len(words)), []).append(kind)
    for titles in [titles for titles in alike.values() if 1 < len(titles) <= _MOST_SETS][:_MOST_SETS]:
        opened = in_order(titles)
        starts = [place for place, _ in opened]
        parts = {}
        for kind in scores:
            under = [bisect_right(starts, place) - 1 for place in kind.places]
            own: dict[Kind, list[int]] = {}
            for n, place in zip(under, kind.places, strict=True):
                own.setdefault(opened[n][1], []).append(place)
            is_each = all(len(title.places) - len(places) < 2 for title, places in own.items())
            if under[0] >= 0 and len(set(under)) == len(under) and is_each:
                parts[kind] = own
        # Titles that take turns are of sets, and those that follow each other are of trainings.
        names = [{v.name for k, own in parts.items() if title in own for v in k.measures} for title in titles]
        if set.intersection(*names) and all(a is not b for (_, a), (_, b) in pairwise(opened)):
            for title in titles:
                title.opens = " ".join(words_in(title.words))
            divided = [kind.part(places, t.opens) for kind, own in parts.items() for t, places in own.items()]
            for part in divided:
                for value in part.values:
                    value.heading = f"{part.within} | {value.heading}"
            return [kind for kind in kinds if kind not in parts] + divided
    return kinds
