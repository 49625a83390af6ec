"""Gives the labelled numbers of one shape their names and splits, and drops those that join no curve."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from pipeline.formats.text.field import NO_SPLIT, Field
from pipeline.formats.text.labels import COCO, labelled
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.words import (
    direction_of,
    is_echo,
    is_loss,
    is_timing,
    name_in,
    spelt_out,
    split_in,
    words_in,
)
from pipeline.records import Split
from pipeline.regexes import Regex

# Printed models and settings are full of numbers with labels.
_DUMP = Regex(
    r"\b[A-Z]\w+\((?:[^()=]*, )?\w+="
    r"|(?:(?:batch_size|num_workers|workers|momentum|weight_decay|optimizer|seed|device)\W.*){3}"
)
# What follows is about a single class: `Class 3:`, `class_3`, `Class: road` or `class 'road'`.
_ONE_CLASS = Regex(
    r"(?i)(?<![\w-])(?<!per )(?<!num )(?:class|category)"
    r"(?:[ _#\[]{0,3}\d+(?![\w.,]?\d)|(?:: *| *['\"\[(])[a-z])"
)
_IN_PASSING = Regex(r"(?i)(?<![a-z])(final|config|cfg|args)(?![a-z])")
_CONSTANT = Regex(r"[A-Z\d]+(?:_[A-Z\d]+){2,}")
_TAG = Regex(r"(?:(?:\[| - )(\w+)\]?|\b(?:split|phase|mode|stage)['\"]? ?[=:] ?['\"]?(\w+)\W*)\s*$")


def fields_of(shape: Shape, has_echoes: bool = True) -> list[Field]:
    """The counters and values of a line that labels its numbers, without echoes and timings."""
    is_dump = len(shape.lines) < 3 or "loss" not in shape.text.lower()
    if is_dump and _DUMP.search(shape.text):
        return []
    fields = list(labelled(shape))
    if not has_echoes:
        fields = [replace(f, heading="") if is_echo(f.heading) else f for f in fields if not is_echo(f.label)]
    fields = list(_named(shape, _without_single_classes(shape, fields)))
    if (tag := _TAG.search(shape.text)) and not any(f.split for f in fields if f.name != "lr"):
        return [replace(field, split=field.split or split_in(tag[1] or tag[2])) for field in fields]
    return with_twins_apart(fields)


def _without_single_classes(shape: Shape, fields: list[Field]) -> list[Field]:
    """A class that is named once, before any value, is that of the whole line, and otherwise of one value."""
    mentions = list(_ONE_CLASS.finditer(shape.text))
    for mention in mentions:
        before = [field for field in fields if shape.tokens[field.at].end <= mention.start()]
        later = [field for field in fields if shape.tokens[field.at].start >= mention.end()]
        is_of_line = len(mentions) == 1 and not any(field.role == "value" for field in before)
        fields = before if is_of_line else before + later[1:]
    return fields


def with_twins_apart(fields: list[Field]) -> list[Field]:
    """A plain `acc` beside `val acc` is the training's. Beside `train acc`, it is an evaluation's."""
    own = {(split, field.name) for field in fields if (split := split_in(field.label))}
    for field in fields:
        if field.name and field.is_measure and (field.split, field.name) in own and not split_in(field.label):
            field.split = "valid" if field.split == "train" else "train"
            if field.split == "valid" and all(split != "valid" for split, _ in own):
                field.doubt = NO_SPLIT
    return fields


def _named(shape: Shape, fields: list[Field]) -> Iterator[Field]:
    """A split, a name or an echo that is given once holds for what follows on the line."""
    split: Split | None = None
    headings, shared_name, last_name, names = list[str](), "", "", set[tuple[Split | None, str]]()
    is_line_echo = is_after_echo = False
    has_bar = any(token.kind == "bar" for token in shape.tokens)
    # A line that is printed at every epoch is no summary, whatever it says in passing.
    counters = [field for field in fields if field.role in ("epoch", "step")]
    is_regular = any(_is_regular(shape, field) for field in counters[:2])
    for field, label in zip(fields, spelt_out([field.label for field in fields]), strict=True):
        words = f"{field.heading} | {_coco_name(label) or label}"
        words = _IN_PASSING.sub("", words) if is_regular else words
        name = _coco_name(label) or name_in(label)
        # As in `loss 0.5 (val 0.6) acc 0.9 (val 0.8)`, where the split ends with its bracket.
        is_aside = bool(names) and bool(split_in(label)) and _is_aside(shape, field)
        outer, split = split, split_in(label) or split_in(field.heading) or split
        is_line_echo &= not (is_regular and is_loss(name) and split in (None, "train"))
        headings += filter(None, [field.heading])
        is_line_echo |= is_echo(words) and not names and field.role != "timing" and not is_timing(field.label)
        is_line_echo &= not {"current", "cur"} & set(words_in(words))
        if is_line_echo or is_echo(words) or field.role == "timing":
            is_after_echo |= is_echo(words)
            continue
        if field.role != "value":
            if (
                field.role != "count" or not names or (has_bar and field.total == len(shape.tokens) - 1)
            ) and not is_after_echo:
                yield replace(field, split=split)
            continue
        if direction_of(above := name_in(field.heading.rpartition("|")[2] or field.heading)):
            shared_name = above
        is_named_above = bool(shared_name) and (not name or (not direction_of(name) and bool(above)))
        # As in `Epoch 3: 0.52`.
        is_alone = is_regular and len(fields) == 2 and field.last == len(shape.tokens) - 1 and not label
        if (name == "total" and not shared_name) or (is_alone and not field.heading):
            name = ""
        elif not name and len(fields) == 1 and label.lower() in ("ave", "avg", "average", "mean"):
            name = "score"
        elif not name and is_aside:
            name = last_name
        elif not name and (split_in(label) or (field.label and above)):
            name = "" if (split, shared_name) in names else shared_name
        elif not name or is_timing(field.label) or len(name.split()) > 6 or _is_constant(shape, field):
            continue
        elif is_named_above and above == shared_name and name != "lr":
            name = f"{shared_name} {name}"
        elif direction_of(name):
            shared_name = name if split_in(field.label) and field.last == field.at else ""
        if (is_after_echo and (split, name) in names) or _has_decimal_comma(shape, field):
            continue
        names.add((split, name))
        own = "train" if name == "lr" else split
        yield replace(field, name=name, split=own, heading=" | ".join(headings))
        split, last_name = outer if is_aside else split, name


def _is_constant(shape: Shape, field: Field) -> bool:
    return bool(_CONSTANT.fullmatch(field.label)) and len(set(shape.numbers(field.at))) < 3


def _is_aside(shape: Shape, field: Field) -> bool:
    before = shape.text[: shape.tokens[field.at].start]
    return shape.spelling(field.last + 1) == ")" and bool(re.search(r"[\d%] ?\([^\d()]*$", before))


def _is_regular(shape: Shape, counter: Field) -> bool:
    if is_echo(_IN_PASSING.sub("", f"{counter.heading} | {counter.label}")):
        return False
    strides = Counter(b - a for a, b in pairwise(shape.numbers(counter.at)))
    return any(stride > 0 and 10 * n >= 9 * strides.total() > 9 for stride, n in strides.items())


def _coco_name(label: str) -> str:
    if not (found := COCO.match(label)):
        return ""
    overlap = found[2].replace("0.", "").replace(":", "_")
    area = "" if found[3] == "all" else found[3]
    return f"map{overlap} {area}".strip() if found[1] == "Precision" else f"mar{found[4]} {area}".strip()


def _has_decimal_comma(shape: Shape, field: Field) -> bool:
    rest = shape.text[shape.tokens[field.at].end :]
    return bool(re.match(r",\d+(?![\d.])", rest)) and shape.is_whole(field.at)
