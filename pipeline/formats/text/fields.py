"""Says what each number of one shape is, from the words round it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from pipeline.formats.text.loggers import body_start
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.words import (
    counter_in,
    direction_of,
    is_echo,
    is_loss,
    is_setting,
    is_timing,
    is_unit,
    name_in,
    spelt_out,
    split_in,
    words_in,
)
from pipeline.records import Split

# Printed models and settings are full of numbers with labels.
_DUMP = re.compile(
    r"\b[A-Z]\w+\((?:[^()=]*, )?\w+="
    r"|(?:(?:batch_size|num_workers|workers|momentum|weight_decay|optimizer|seed|device)\W.*){3}"
)
# What follows is about a single class: `Class 3:`, `class_3`, `Class: road` or `class 'road'`.
_ONE_CLASS = re.compile(
    r"(?i)(?<![\w-])(?<!per )(?<!num )(?:class|category)"
    r"(?:[ _#\[]{0,3}\d+(?![\w.,]?\d)|(?:: *| *['\"\[(])[a-z])"
)
_IN_PASSING = re.compile(r"(?i)(?<![a-z])(final|config|args)(?![a-z])")
# No minutes, in `loss 0.5 min loss 0.4`.
_MINIMUM = re.compile(r"(?i) min[ _]?[a-z]")
_CONSTANT = re.compile(r"[A-Z\d]+(?:_[A-Z\d]+){2,}")
_LISTED = re.compile(r"[(\[](\w+(?:, ?\w+)+)[)\]][\s:=(\[]*$")
_WRAPPER = re.compile(r"(?:tf\.Tensor|[Tt]ensor|array|np\.float\d\d)\(\[*$")
_DELIMITER = re.compile(
    r"""[,;|:=\t\[\]{}<>*!~│\uff0c\uff1a\uff1b、]|"""
    r"""\s-+\s|--+|(?<!\b\w)\.\s|\s{4,}|\((?![^()]*\))|^[^(]*?\)"""
)
_HARD_END = re.compile(r"[,;|\uff0c\uff1b│][\s\[(]*$")
_SUFFIX = re.compile(r"\s*%?\s*(?:\((\w+)(?: set)?\)|on (?:the )?(\w+)(?: set| data)?\b(?!\s*[:=]))")
_OF = re.compile(r"\s*(?:/|of|out of|\||\]/\[)\s*")
_ARROW = re.compile(r"\s*%?\s*(?:-+>|→|=+>)\s*")
_COCO = re.compile(r"Average (\w+) .*IoU=(\S+) *\| *area= *(\w+) *\| *maxDets= *(\d+)")
_OPAQUE = ("date", "clock", "bar", "path")
_TAG = re.compile(r"(?:\[(\w+)\]|\b(?:split|phase|mode|stage)['\"]? ?[=:] ?['\"]?(\w+)\W*)\s*$")
NO_SPLIT = "nothing says which split it was measured on"
SEVERAL = "it is the first of several numbers under one label"
ROUNDED = "it is the rounded copy of the ratio before it"


@dataclass
class Field:
    """One number of a shape."""

    at: int
    last: int
    """Its last token, which may be a percent sign or the divisor of a ratio."""
    label: str = ""
    heading: str = ""
    """The words before it on the line that label no number."""
    role: str = "value"
    """Or what it counts: `epoch`, `step`, `batch`, `run`, or `count` where no word says."""
    total: int | None = None
    """The token of the 50 in `3/50`."""
    name: str = ""
    split: Split | None = None
    doubt: str = ""

    @property
    def is_measure(self) -> bool:
        """Whether it says how good the model is."""
        return self.role == "value" and (self.name in ("", "score") or direction_of(self.name) is not None)


def text_between(shape: Shape, start: int, end: int) -> str:
    """With a bar for each clock, path and the like."""
    text = shape.text[start:end]
    for token in reversed(shape.tokens):
        if token.kind in _OPAQUE and start <= token.start < end:
            text = f"{text[: token.start - start]}|{text[token.end - start :]}"
    return text


def _phrases(gap: str) -> list[str]:
    if found := _COCO.search(gap):
        return [gap[found.start() : gap.rindex("]") + 1]]
    gap = re.sub(r"\((\w+) ?[=<>] ?([\d.]+)\)", r"(\1 \2)", gap)
    pieces = (piece.strip(" '\"#-.$`/_&+%") for piece in _DELIMITER.split(_WRAPPER.sub("", gap)))
    return [piece for piece in pieces if any(character.isalpha() for character in piece)]


def _without_unit(gap: str) -> tuple[str, bool]:
    """The gap after a number without that number's unit, and whether it had one."""
    found = re.match(r"( ?)([A-Za-zµ]+)(/\w+)?", gap)
    if found and (
        is_unit(found[2]) or (found[3] and found[3] in ("/s", "/sec")) or (not found[1] and len(found[2]) < 3)
    ):
        is_label = found[1] and re.fullmatch(r"\s*[:=]\s*", gap[found.end() :])
        return (gap, False) if is_label else (gap[found.end() :], found[2].lower() not in ("db", "th"))
    return gap, False


def fields_of(shape: Shape, has_echoes: bool = True) -> list[Field]:
    """The counters and values of a line that labels its numbers, without echoes and timings."""
    is_dump = len(shape.lines) < 3 or "loss" not in shape.text.lower()
    if is_dump and _DUMP.search(shape.text):
        return []
    fields = list(_labelled(shape))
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


def _labelled(shape: Shape) -> Iterator[Field]:
    """Every number that may mean something, with its label and role."""
    start, tokens = body_start(shape), shape.tokens
    places = [at for at in shape.number_places if tokens[at].start >= start]
    ends = [start, *(tokens[at].end for at in places)]
    starts = [*(tokens[at].start for at in places), len(shape.text)]
    gaps = [text_between(shape, *bounds) for bounds in zip(ends, starts, strict=True)]
    _join_listed(gaps)
    has_unit = [False] * len(places)
    for n in range(len(places)):
        if not (_MINIMUM.match(gaps[n + 1]) and re.search(r"(?i)(loss|acc)\w*\W*$", gaps[n])):
            gaps[n + 1], has_unit[n] = _without_unit(gaps[n + 1])
    n, left_over = 0, ""
    labels_follow = _labels_follow(shape, places, gaps)
    while n < len(places):
        at, phrases = places[n], _phrases(gaps[n])
        label = phrases.pop() if phrases else ""
        if _HARD_END.search(gaps[n]) and not (direction_of(name_in(label)) or counter_in(label)):
            phrases, label = [*phrases, label], ""
        field = Field(at, at + (shape.spelling(at + 1) == "%"), label, " | ".join(filter(None, phrases)))
        joined = 1
        while n + joined < len(places) and _OF.fullmatch(gaps[n + joined].lstrip("%")):
            if "|" in gaps[n + joined] and not (counter_in(label) and gaps[n + joined] == "|"):
                break
            joined += 1
        group, after = places[n : n + joined], gaps[n + joined]
        n += joined
        if joined == 2 and re.match(r"(?i) correct\b(?! ?[:=])", after) and not direction_of(name_in(label)):
            field.label = label = f"{label} correct".strip()
            gaps[n] = after = after[len(" correct") :]
        if name_in(label) in ("correct", "corrects") and (joined == 2 or field.last > at):
            field.label = f"{label} %"
        if _ARROW.fullmatch(after) and n < len(places) and not shape.is_whole(at):
            field.heading += " previous"
        if _is_counter(shape, field, after, is_last=n == len(places)):
            field.total = group[1] if joined > 1 else None
            has_measure = direction_of(name_in(f"{left_over} {label}".rpartition(" ")[0]))
            left_over = f"{left_over} {label}".strip() if has_measure else ""
            if not has_unit[n - 1]:
                yield field
            continue
        if left_over and not direction_of(name_in(label)):
            field.label = f"{left_over} {label}".strip()
        elif labels_follow:
            field.label, field.heading = (*_phrases(after), "")[0], "" if name_in(label) else label
        left_over = ""
        is_said = split_in(gaps[0]) or split_in(field.label)
        if (suffix := _SUFFIX.match(after)) and split_in(suffix[1] or suffix[2]) and not is_said:
            field.label, gaps[n] = f"{field.label} {suffix[0].strip('% ')}", after[suffix.end() :]
        if has_unit[n - 1]:
            field.role = "timing"
        if joined == 2 and "/" not in field.label + field.heading and direction_of(name_in(field.label)):
            is_ratio = all(value.is_integer() for place in group for value in shape.numbers(place))
            if is_ratio and n < len(places) and re.fullmatch(r"\s*(?:[=(\[,]|[-=]+>)\s*", after):
                last = places[n] + (shape.spelling(places[n] + 1) == "%")
                if after.strip() == "=" or last > places[n]:
                    printed, n = replace(field, at=places[n], last=last), n + 1
                    if shape.is_whole(printed.at):
                        yield replace(field, last=group[1])
                        printed = replace(printed, label=f"{field.label} rounded", heading="", doubt=ROUNDED)
                    yield printed
                    continue
            if is_ratio:
                yield replace(field, last=group[1])
                continue
        if not labels_follow and n < len(places) and after.strip("% ") in ("", ",") and not has_unit[n]:
            if gaps[n - joined].rstrip().endswith("["):
                continue
            is_bare = not (shape.is_whole(places[n]) or re.match(r"%? ?[\w/]", gaps[n + 1]))
            field.doubt = SEVERAL if is_bare else ""
        yield from (
            _parted(shape, field, group, _phrases(gaps[0]) + _phrases(gaps[-1])) if joined > 1 else [field]
        )


def _join_listed(gaps: list[str]) -> None:
    """Rewrites `loss (train, val): 1.2, 3.4` with slashes, and gives `loss, acc: 1.2, 0.5` a label each."""
    for n, gap in enumerate(gaps):
        labels = re.split(", ?| and ", gap.strip(" ,")) if gap.rstrip().endswith(":") else []
        rest = gaps[n + 1 : -1][: len(labels) - 1]
        is_listed = labels[1:] and len(rest) == len(labels) - 1 and not "".join(rest).strip("%, ")
        if is_listed and all(counter_in(label) or direction_of(name_in(label)) for label in labels):
            gaps[n : n + len(labels)] = [f", {label.strip(': ')}: " for label in labels]
        elif listed := _LISTED.search(gap):
            between = slice(n + 1, n + 1 + listed[1].count(","))
            if between.stop < len(gaps) and all(other.strip("% ") == "," for other in gaps[between]):
                gaps[n] = f"{gap[: listed.start()]} {listed[1].replace(',', '/')}:"
                gaps[between] = ["/"] * len(gaps[between])


def _labels_follow(shape: Shape, places: list[int], gaps: list[str]) -> bool:
    """Whether the line is worded like `0.98 loss, 94% accuracy`."""
    decimals = [n for n, at in enumerate(places) if not shape.is_whole(at)]
    if decimals[1:] and gaps[decimals[0] + 1].strip() == "," and not _phrases(gaps[decimals[0]]):
        del decimals[0]
    if not decimals or not re.match(r"%? \w", gaps[decimals[0] + 1]):
        return False
    before, after = (["", *_phrases(gaps[decimals[0]])][-1], [*_phrases(gaps[decimals[0] + 1]), ""][0])
    is_closed = len(decimals) == 1 or bool(re.search("[,;|]", gaps[decimals[0] + 1]))
    # As in `Training: 0.98 loss, 94% accuracy`.
    is_after_split = (
        split_in(before) and not name_in(before) and direction_of(name_in(gaps[decimals[-1] + 1]))
    )
    return bool(not before or is_after_split) and is_closed and bool(direction_of(name_in(after)))


def _is_counter(shape: Shape, field: Field, after: str, is_last: bool) -> bool:
    """Sets the role of a field that is one."""
    role, is_whole = counter_in(field.label), shape.is_whole(field.at)
    if (
        is_whole
        and split_in(field.label)
        and not name_in(field.label)
        and shape.spelling(field.at + 1) in ("/", "]")
    ):
        # As in `Epoch [Train 3/30]`.
        role = role or counter_in(field.heading.rpartition("|")[2])
    is_bare_epoch = role == "epoch" and not name_in(field.label) and len(field.label) > 2
    if field.last > field.at or not (
        is_whole or (is_bare_epoch and not direction_of(name_in(field.heading)))
    ):
        return False
    if role is None and (following := re.match(r" ?-?(?:th )?([^\W\d_]+)", after)):
        is_next_label = not is_last and re.fullmatch(r"[\s:=\[(#]*", after[following.end() :])
        role = (
            None if is_next_label or len(following[1]) < 2 <= len(field.label) else counter_in(following[1])
        )
        if role and following[1].endswith("s") and len(shape.lines) == 1:
            role = "setting"  # As in `solved in 440 episodes`.
    is_amid_phrase = re.search(r"\b(the|on|over|of)$", field.label)
    if role is None and direction_of(name_in(field.label)) and not is_amid_phrase:
        return False
    is_fixed = (
        field.label.lower().endswith(("epochs", "steps", "iters")) and len(set(shape.numbers(field.at))) == 1
    )
    if role is None and is_setting(field.label):
        role = "setting"
    # As in a sweep's `layers=2, epochs=30`, or `Epochs = 30` among settings.
    is_fixed |= (
        bool(re.fullmatch(r"(?i)\W*epochs ?[=:] ?\d+", shape.text)) and min(shape.numbers(field.at)) > 1
    )
    if is_fixed or (field.label.lower() == "epochs" and shape.spelling(field.at - 4).isdigit()):
        role = role if _OF.fullmatch(after) or shape.spelling(field.at + 1) == "/" else "setting"
    field.role = role or "count"
    return True


def _parted(shape: Shape, field: Field, group: list[int], opening: list[str]) -> Iterator[Field]:
    """Gives each of `1.2/3.4` its part of `MAE/RMSE` or `train/val loss`."""
    for text in (field.label, *field.heading.split(" | "), *opening):
        if (found := re.search(r"[\w@-]+(?: ?/ ?[\w@-]+)+", text)) and found[0].count("/") == len(group) - 1:
            for at, part in zip(group, found[0].split("/"), strict=True):
                label = (
                    field.label.replace(found[0], part.strip())
                    if text is field.label
                    else f"{field.label} {part}"
                )
                heading = field.heading.replace(found[0], "")
                yield replace(
                    field, at=at, last=at + (shape.spelling(at + 1) == "%"), label=label, heading=heading
                )
            return
    if len(group) == 2 and split_in(field.label) and not name_in(field.label):
        # As in `Val 0.31/87%`. Their trends say what they are.
        yield from (replace(field, at=at, last=at + (shape.spelling(at + 1) == "%")) for at in group)
    else:
        yield replace(field, doubt=SEVERAL)


def _named(shape: Shape, fields: list[Field]) -> Iterator[Field]:
    """A split, a name or an echo that is given once holds for what follows on the line."""
    split: Split | None = None
    headings, shared_name, names = list[str](), "", set[tuple[Split | None, str]]()
    is_line_echo = is_after_echo = False
    has_bar = any(token.kind == "bar" for token in shape.tokens)
    # A line that is printed at every epoch is no summary, whatever it says in passing.
    counters = [field for field in fields if field.role in ("epoch", "step")]
    is_regular = any(_is_regular(shape, field) for field in counters[:2])
    for field, label in zip(fields, spelt_out([field.label for field in fields]), strict=True):
        words = f"{field.heading} | {label}"
        words = _IN_PASSING.sub("", words) if is_regular else words
        name = _coco_name(label) or name_in(label)
        split = split_in(label) or split_in(field.heading) or split
        is_line_echo &= not (is_regular and is_loss(name) and split in (None, "train"))
        headings += filter(None, [field.heading])
        is_line_echo |= is_echo(words) and not names and field.role != "timing" and not is_timing(field.label)
        is_line_echo &= not {"current", "cur"} & set(words_in(words))
        if is_line_echo or (is_echo(words) and not _coco_name(field.label)) or field.role == "timing":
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
        elif not name and (split_in(field.label) or (field.label and above)):
            name = "" if (split, shared_name) in names else shared_name
        elif not name or is_timing(field.label) or len(name.split()) > 6 or _CONSTANT.fullmatch(field.label):
            continue
        elif is_named_above and above == shared_name and name != "lr":
            name = f"{shared_name} {name}"
        elif direction_of(name):
            shared_name = name if split_in(field.label) and field.last == field.at else ""
        if (is_after_echo and (split, name) in names) or _has_decimal_comma(shape, field):
            continue
        names.add((split, name))
        own = "train" if name == "lr" else "valid" if _coco_name(field.label) and not split else split
        yield replace(field, name=name, split=own, heading=" | ".join(headings))


def _is_regular(shape: Shape, counter: Field) -> bool:
    if is_echo(_IN_PASSING.sub("", f"{counter.heading} | {counter.label}")):
        return False
    strides = Counter(b - a for a, b in pairwise(shape.numbers(counter.at)))
    return any(stride > 0 and 10 * n >= 9 * strides.total() > 9 for stride, n in strides.items())


def _coco_name(label: str) -> str:
    if not (found := _COCO.match(label)):
        return ""
    overlap = found[2].replace("0.", "").replace(":", "_")
    area = "" if found[3] == "all" else found[3]
    return f"map{overlap} {area}".strip() if found[1] == "Precision" else f"mar{found[4]} {area}".strip()


def _has_decimal_comma(shape: Shape, field: Field) -> bool:
    rest = shape.text[shape.tokens[field.at].end :]
    return bool(re.match(r",\d+(?![\d.])", rest)) and shape.is_whole(field.at)
