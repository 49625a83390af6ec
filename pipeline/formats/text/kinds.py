"""Turns shapes into kinds of line, and leaves out those that report no training."""

import math
import re
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise

from pipeline.formats.text.counters import Counter
from pipeline.formats.text.field import Field
from pipeline.formats.text.fields import fields_of
from pipeline.formats.text.kind import Kind, in_order
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.splitting import split_by_column, with_sets, with_splits
from pipeline.formats.text.tables import Heading
from pipeline.formats.text.words import direction_of, is_echo, is_loss, name_in, split_in


def kinds_of(shapes: list[Shape]) -> list[Kind]:
    kinds = _with_tables(_with_flagged([_kind(shape, fields_of(shape)) for shape in shapes]))
    _find_stand_ins(kinds)
    kinds = _with_whole_epochs(kinds) or _without_rescoring(_without_preamble(_with_titles(kinds)))
    split_by_column(kinds)
    kinds = with_sets(with_splits(kinds))
    return sorted(kinds, key=lambda kind: kind.places[0])


def _kind(shape: Shape, fields: list[Field]) -> Kind:
    values = [found for found in fields if found.role == "value"]
    return Kind(shape, values, [found for found in fields if found.role != "value"])


def _with_whole_epochs(kinds: list[Kind]) -> list[Kind]:
    """The finished bars that hold a training's loss and its validation's, if no line names a position.

    Keras prints no heading for a fit of one epoch. Its other bars are unfinished, or of an evaluation.
    """
    if any(kind.counter("epoch", "step") for kind in kinds):
        return []
    bars = [
        (k, k.counters[0].at, total)
        for k in kinds
        if k.is_bar and k.counters and (total := k.counters[0].total)
    ]
    whole = [
        kind
        for kind, at, total in bars
        if at == 0 and kind.shape.numbers(at) == kind.shape.numbers(total)
        if {"loss", "val_loss"} <= {value.label for value in kind.values}
    ]
    for kind in whole:
        kind.is_whole_epoch, kind.is_bar, kind.counters = True, False, []
    return whole


def _with_flagged(kinds: list[Kind]) -> list[Kind]:
    """A line such as `[BEST] epoch 3 loss 0.5` is no echo if it stands in for that epoch's usual line.

    Nor are lines such as `No improvement, val loss 0.5`, if only they give that value for each epoch.
    """

    def labels(kind: Kind) -> tuple[str, ...]:
        return tuple(value.label for value in kind.values)

    def fills_gaps(kind: Kind, other: Kind) -> bool:
        counts, n_fitting = other.shape.numbers(other.counters[0].at), 0
        for place, count in kind.by_place(kind.counters[0]).items():
            n = bisect_right(other.places, place)
            before, after = counts[n - 1] if n else -math.inf, counts[n] if n < len(counts) else math.inf
            n_fitting += before < count < after or (before >= after and not after <= count <= before)
        return 2 * n_fitting > len(kind.places)

    usual = {labels(k): k for k in sorted(kinds, key=lambda k: len(k.places)) if k.measures and k.counters}
    given = {(value.split or "train", value.name) for kind in kinds for value in kind.measures}
    unheard: dict[object, dict[int, Kind]] = {}
    for n, kind in enumerate(kinds):
        if not kind.values and kind.shape.number_places and is_echo(kind.words):
            flagged = _kind(kind.shape, fields_of(kind.shape, has_echoes=False))
            other = usual.get(labels(flagged))
            if other and flagged.counters and fills_gaps(flagged, other):
                kinds[n] = flagged
            elif flagged.measures and all(
                v.split and (v.split, v.name) not in given for v in flagged.measures
            ):
                unheard.setdefault(labels(flagged), {})[n] = flagged
    for alike in unheard.values():
        if _are_new_each_epoch(list(alike.values()), kinds):
            kinds = [alike.get(n, kind) for n, kind in enumerate(kinds)]
    return kinds


def _find_stand_ins(kinds: list[Kind]) -> None:
    """`New best val loss 0.5` is no echo if it is printed in just the epochs that lack `Val loss 0.6`."""
    echoes = [k for k in kinds if not k.values and k.shape.number_places and is_echo(k.words)]
    lone = [k for k in kinds if echoes and k.is_evaluation and len(k.values) == 1 and k.values[0].name]
    epochs = Counter((k, n) for k in kinds if lone and (n := k.counter("epoch")) and not is_echo(k.words))
    starts = [p for p, (a, b) in zip(epochs.places, pairwise([-1, *epochs.values]), strict=True) if a != b]
    for usual in lone:
        given = {bisect_right(starts, place) for place in usual.places}
        lacking = set(range(1, len(starts))) - given
        for kind in (kind for kind in echoes if lacking and usual.values[0].name in name_in(kind.words)):
            own = {bisect_right(starts, place) for place in kind.places}
            shape = kind.shape
            new = [at for at in shape.number_places if not (shape.is_whole(at) or _is_former(shape, at))]
            if lacking <= own and own.isdisjoint(given) and len(new) == 1 and not kind.values:
                last = new[0] + (shape.spelling(new[0] + 1) == "%")
                kind.values = [replace(usual.values[0], at=new[0], last=last)]


def _is_former(shape: Shape, at: int) -> bool:
    token = shape.tokens[at]
    is_said = re.search(r"(?i)(from|was|prev\w*( best)?)\W*$", shape.text[: token.start])
    return bool(is_said or re.match(r"%? ?(-+>|→)", shape.text[token.end :]))


def _are_new_each_epoch(alike: list[Kind], kinds: list[Kind]) -> bool:
    """A best so far repeats itself, or is printed only in some epochs, and moves only one way."""
    by_place = {place: value for kind in alike for place, value in kind.by_place(kind.measures[0]).items()}
    values = [by_place[place] for place in sorted(by_place)]
    epochs = (k.shape.numbers(epoch.at) for k in (*kinds, *alike) if (epoch := k.counter("epoch")))
    n_epochs = max((1 + sum(max(b - a, a != b) for a, b in pairwise(own)) for own in epochs), default=0)
    n_rises = sum(a < b for a, b in pairwise(values))
    is_each = (
        0 <= n_epochs - len(values) <= 1 if n_epochs else len(values) < 5 * n_rises < 4 * len(values) - 4
    )
    return len(values) > 3 and is_each and all(a != b for a, b in pairwise(values))


def _with_tables(kinds: list[Kind]) -> list[Kind]:
    """Gives the lines that label no value of their own the labels of the last heading, where they fit."""
    texts = {place: kind.shape.text for kind in kinds if not kind.values for place in kind.places}
    headings = {
        kind: found
        for kind in kinds
        if (kind.is_bar or not kind.values)
        and (found := Heading.of(kind.shape, (texts.get(place - 1, "") for place in kind.places)))
    }
    if not headings:
        return kinds
    implied = {kind: found for kind, heading in headings.items() if (found := heading.implied())}
    if any(kind.is_bar for kind in kinds) or any(heading.is_of_detector for heading in headings.values()):
        implied = {}
    headings |= implied if any(kind.shape.spelling(0) == "all" for kind in kinds) else {}
    rows: dict[tuple[Kind, Heading], list[int]] = {}
    fields: dict[tuple[Kind, Heading], list[Field] | None] = {}
    above: list[Heading] = []
    for place, kind in in_order(kinds):
        if kind in headings:
            above = [headings[kind], *(other for other in above[:3] if other != headings[kind])]
        elif not kind.counter("epoch", "step", "batch", "run"):
            is_labelled = any(value.name for value in kind.measures)
            for heading in (heading for heading in above if heading.is_of_splits or not is_labelled):
                if (kind, heading) not in fields:
                    fields[kind, heading] = heading.fields(kind.shape)
                if fields[kind, heading] is not None:
                    rows.setdefault((kind, heading), []).append(place)
                    break
    # Headings open sections only where one shape of row stands under several.
    is_shared = len({kind for kind, _ in rows}) < len(rows)
    names = {heading: f"table {n}" for n, heading in enumerate(dict.fromkeys(h for _, h in rows), 1)}
    tabled = []
    for (kind, heading), places in rows.items():
        shape = kind.part(places, "").shape
        tabled.append(_kind(shape, heading.fields(shape) or []))
        tabled[-1].table = names[heading]
        tabled[-1].within = names[heading] if is_shared or len(names) == 1 else ""
        # Each such heading has one row, and what follows is the best checkpoint's.
        tabled[-1].opens = "train" if heading in implied.values() else ""
    if not any(kind.values or kind.counters for kind in tabled):
        return kinds
    for kind, heading in headings.items():
        if heading in names:
            kind.opens, kind.expression, kind.counters, kind.values = (
                names[heading],
                heading.expression,
                [],
                [],
            )
    in_tables = {kind for kind, _ in rows}
    return [kind for kind in kinds if kind not in in_tables] + tabled


def _with_titles(kinds: list[Kind]) -> list[Kind]:
    """Names bare numbers, and those that only name their split, after a line above such as `Accuracy:`."""
    nameless = [
        kind
        for kind in kinds
        if _is_bare(kind.shape) or (kind.values and not (kind.within or any(v.name for v in kind.values)))
    ]
    titles = {k: k.words.strip(" \t:%#=-") for k in kinds if nameless and _is_title(k)}
    if not titles:
        if any(kind.counter("epoch") for kind in kinds) and not any(kind.measures for kind in kinds):
            # They are all that the epochs print, so their trend may name them.
            for kind in nameless:
                kind.values = [Field(0, 0)]
        return kinds
    places: dict[Kind, dict[str, list[int]]] = {kind: {} for kind in nameless}
    title = ""
    for place, kind in in_order(kinds):
        if kind in places:
            places[kind].setdefault(title, []).append(place)
        elif kind in titles or kind.values:
            title = titles.get(kind, "")
    for kind, by_title in places.items():
        if "" not in by_title:
            kinds = [other for other in kinds if other is not kind]
            for title, own in by_title.items():
                kinds.append(part := kind.part(own, title if len(by_title) > 1 else ""))
                part.table = kind.table
                part.values = part.values or [Field(0, 0)]
                for value in part.values:
                    value.name, value.label = name_in(title), f"{value.label} {title}".strip()
                    value.split = value.split or split_in(title)
            for opener, title in titles.items() if len(by_title) > 1 else ():
                opener.opens = title
    return kinds


def _is_bare(shape: Shape) -> bool:
    return len(shape.tokens) == len(shape.number_places) == 1 and not shape.is_whole(0)


def _is_title(kind: Kind) -> bool:
    if kind.opens or kind.values or kind.counters or is_echo(kind.words):
        return False
    return len(name_in(kind.words).split()) <= 2 and bool(direction_of(name_in(kind.words)))


def _without_preamble(kinds: list[Kind]) -> list[Kind]:
    """Leaves out what looks like a score but comes before any training, and names no position.

    Such a line occurs once, or repeats a count at each launch, as the rows of a model's summary do.
    """

    def is_fixed(kind: Kind, numbers: list[Field]) -> bool:
        return all(len(set(kind.shape.numbers(number.at))) == 1 for number in numbers)

    positions = {k: [n for n in k.counters if n.role in ("epoch", "step", "batch")] for k in kinds}
    training = {
        k for k in kinds if (k.measures and positions[k]) or not is_fixed(k, k.measures + positions[k])
    }
    start = min((kind.places[0] for kind in training), default=0)
    return [
        kind
        for kind in kinds
        if kind in training
        or not kind.measures
        or kind.places[0] > start
        or (kind.places[1:] and not all(kind.shape.is_whole(value.at) for value in kind.measures))
    ]


def _without_rescoring(kinds: list[Kind]) -> list[Kind]:
    """Leaves out scores with no split, where each epoch's checkpoint is loaded for them after training."""
    end = max(
        (k.places[-1] for k in kinds if any(is_loss(v.name) and k.counters for v in k.values)), default=0
    )
    later = [kind for kind in kinds if 0 < end < kind.places[0]]
    loaded = [
        set(kind.shape.numbers(at))
        for kind in later
        if kind.places[1:] and re.search(r"(?i)\b(?:load|restor)", kind.words)
        for at in kind.shape.number_places
    ]
    rescoring = {
        kind
        for kind in later
        if (epoch := kind.counter("epoch")) and not any(value.split for value in kind.values)
        if any(epochs.issuperset(kind.shape.numbers(epoch.at)) for epochs in loaded)
    }
    return [kind for kind in kinds if kind not in rescoring]
