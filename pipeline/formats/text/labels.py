"""Finds the label of each number of one shape, and whether it counts or measures."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pipeline.formats.text.field import ROUNDED, SEVERAL, Field
from pipeline.formats.text.loggers import body_start
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.words import (
    counter_in,
    direction_of,
    is_setting,
    is_unit,
    name_in,
    split_in,
)
from pipeline.regexes import Regex

# No minutes, in `loss 0.5 min loss 0.4`.
_MINIMUM = Regex(r"(?i) min[ _]?[a-z]")
_LISTED = Regex(r"[(\[](\w+(?:, ?\w+)+)[)\]][\s:=(\[]*$")
_PAIR = Regex(r"\b([A-Za-z]\w*)(?:\||, | and | & )([A-Za-z]\w*)(?=[\w ]*[:=]\s*$)")
_WRAPPER = Regex(r"(?:tf\.Tensor|[Tt]ensor|array|np\.float\d\d)\(\[*$")
_DELIMITER = Regex(
    r"""[,;|:=\t\[\]{}<>*!~│\uff0c\uff1a\uff1b、]|"""
    r"""\s-+\s|--+|(?<!\b\w)\.\s|\s{4,}|\((?![^()]*\))|^[^(]*?\)"""
)
_HARD_END = Regex(r"[,;|\uff0c\uff1b│][\s\[(]*$")
_SUFFIX = Regex(r"\s*%?\s*(?:\((\w+)(?: set)?\)|(?:on|for) (?:the )?(\w+)(?: set| data)?\b(?!\s*[:=]))")
_OF = Regex(r"\s*(?:/|of|out of|\||\]/\[)\s*")
_ARROW = Regex(r"\s*%?\s*(?:-+>|→|=+>)\s*")
COCO = Regex(r"Average (\w+) .*IoU=(\S+) *\| *area= *(\w+) *\| *maxDets= *(\d+)")
_OPAQUE = ("date", "clock", "bar", "path")


def text_between(shape: Shape, start: int, end: int) -> str:
    """With a bar for each clock, path and the like."""
    text = shape.text[start:end]
    for token in reversed(shape.tokens):
        if token.kind in _OPAQUE and start <= token.start < end:
            text = f"{text[: token.start - start]}|{text[token.end - start :]}"
    return text


def _phrases(gap: str) -> list[str]:
    if found := COCO.search(gap):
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


def _last_token(shape: Shape, at: int) -> int:
    """That of the number, or of its percent sign."""
    return at + (shape.spelling(at + 1) == "%")


def labelled(shape: Shape) -> Iterator[Field]:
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
        field = Field(at, _last_token(shape, at), label, " | ".join(filter(None, phrases)))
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
                last = _last_token(shape, places[n])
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
        labels = re.split(", ?| and ", gap.strip(" ,")) if gap.rstrip().endswith((":", "=")) else []
        rest = gaps[n + 1 : -1][: len(labels) - 1]
        is_listed = labels[1:] and len(rest) == len(labels) - 1 and not "".join(rest).strip("%, ")
        if is_listed and all(counter_in(label) or direction_of(name_in(label)) for label in labels):
            gaps[n : n + len(labels)] = [f", {label.strip(':= ')}: " for label in labels]
        elif (pair := _PAIR.search(gap)) and n + 2 < len(gaps) and gaps[n + 1].strip("% ") in ("", ",", "|"):
            if all(map(split_in, pair.groups())) or all(direction_of(name_in(w)) for w in pair.groups()):
                gaps[n], gaps[n + 1] = f"{gap[: pair.end(1)]}/{gap[pair.start(2) :]}", "/"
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
                yield replace(field, at=at, last=_last_token(shape, at), label=label, heading=heading)
            return
    if len(group) == 2 and split_in(field.label) and not name_in(field.label):
        # As in `Val 0.31/87%`. Their trends say what they are.
        yield from (replace(field, at=at, last=_last_token(shape, at)) for at in group)
    else:
        yield replace(field, doubt=SEVERAL)
