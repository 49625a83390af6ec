"""Turns shapes into kinds of line: a shape with the meaning that its place in the log gives it."""

import math
import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from pipeline.formats.text.fields import NO_SPLIT, Field, fields_of, text_between
from pipeline.formats.text.loggers import body_start
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.tables import Heading
from pipeline.formats.text.words import direction_of, is_echo, is_loss, metric_of, name_in, split_in, words_in
from pipeline.records import Split

_MAX_WORDS_OF_ANNOUNCEMENT = 12


@dataclass(eq=False)
class Kind:
    shape: Shape
    values: list[Field]
    counters: list[Field]
    opens: str = ""
    within: str = ""
    table: str = ""
    """The table that it is a row of."""
    expression: str = ""
    """Set where it is not the shape's own."""
    takes: list[str] = field(default_factory=list)
    """The counters that it takes from other lines."""
    at: dict[str, Field] = field(default_factory=dict)
    """Those of its own counters that give its position, by role."""

    @cached_property
    def places(self) -> list[int]:
        return list(self.shape.lines)

    @cached_property
    def words(self) -> str:
        return text_between(self.shape, body_start(self.shape), len(self.shape.text))

    @cached_property
    def is_bar(self) -> bool:
        has_pace = any(pace in self.shape.text for pace in ("s/step", "s/sample", "s/epoch", "it/s", "s/it"))
        has_count = any(counter.total is not None for counter in self.counters)
        return any(token.kind == "bar" for token in self.shape.tokens) or (
            has_pace and has_count and self._opens_with_count
        )

    @property
    def _opens_with_count(self) -> bool:
        return self.counters[0].at == 0

    @property
    def measures(self) -> list[Field]:
        return [value for value in self.values if value.is_measure]

    @property
    def is_evaluation(self) -> bool:
        return bool(self.measures) and all(value.split in ("valid", "test") for value in self.measures)

    @property
    def is_training(self) -> bool:
        return bool(self.measures) and not self.is_evaluation

    def counter(self, *roles: str) -> Field | None:
        return next((counter for counter in self.counters if counter.role in roles), None)

    def by_place(self, number: Field) -> dict[int, float]:
        return dict(zip(self.places, self.shape.numbers(number.at), strict=True))

    def part(self, places: list[int], within: str) -> "Kind":
        """Those of its lines that stand in one section."""
        shape = Shape(
            self.shape.text, self.shape.tokens, {place: self.shape.lines[place] for place in places}
        )
        values, counters = ([replace(f) for f in fields] for fields in (self.values, self.counters))
        return Kind(shape, values, counters, within=within)


def in_order(kinds: list[Kind]) -> list[tuple[int, Kind]]:
    return sorted(((place, kind) for kind in kinds for place in kind.places), key=lambda line: line[0])


def kinds_of(shapes: list[Shape]) -> list[Kind]:
    kinds = _with_tables(_with_flagged([_kind(shape, fields_of(shape)) for shape in shapes]))
    kinds = _without_rescoring(_without_preamble(_with_titles(kinds)))
    _split_by_column(kinds)
    kinds = _with_splits(kinds)
    return sorted(kinds, key=lambda kind: kind.places[0])


def _kind(shape: Shape, fields: list[Field]) -> Kind:
    values = [found for found in fields if found.role == "value"]
    return Kind(shape, values, [found for found in fields if found.role != "value"])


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


def _split_by_column(kinds: list[Kind]) -> None:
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
    trained = {v.name for k in kinds if k.counter("step", "batch") for v in k.measures}
    for kind in kinds if any(map(is_loss, trained)) else ():
        kept = {metric_of(name_in(name)) for name in re.findall(r"(?i)\bbest[_ ]([\w@]+)", kind.words)}
        is_kept = any(metric_of(v.name) in kept and v.name not in trained for v in kind.measures)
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
        if announced[kind]:
            split, is_heading = announced[kind], kind not in measuring
        before = kind if announced[kind] or kind in measuring else before
    return votes


def _with_splits(kinds: list[Kind]) -> list[Kind]:
    _split_by_best(kinds)
    unsplit = {kind for kind in kinds if any(value.split is None for value in kind.measures)}
    votes = _votes(kinds, unsplit) if unsplit else {}
    openers = {k: split for k in kinds if k not in unsplit and not k.within and (split := _announced(k))}
    openers |= {k: "train" for k in kinds if not (k.values or k.opens or k in openers) and k.counter("epoch")}
    has_tables, settled = any(kind.opens for kind in kinds), []
    for kind in kinds:
        if kind not in unsplit:
            settled.append(kind)
            continue
        tally = Counter(vote or "train" for vote in votes[kind]).most_common()
        is_mixed = len(tally) > 1 and tally[1][1] > 1 and not _is_surely_training(kind)
        if is_mixed and not has_tables and (parts := _sections(kind, votes[kind], openers)):
            settled += parts
            continue
        doubt = NO_SPLIT if is_mixed and 5 * tally[1][1] > len(kind.places) else ""
        _settle(kind, tally[0][0], doubt, is_said=2 * votes[kind].count(None) < len(kind.places))
        settled.append(kind)
    _recover_training(settled, unsplit)
    for kind in settled:
        if not kind.measures:
            for value in kind.values:
                value.split = value.split or "train"
    return settled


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
