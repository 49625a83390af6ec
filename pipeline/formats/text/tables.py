"""Labels the cells of a table's rows by the heading above them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest

import msgspec

from pipeline.formats.text.field import Field
from pipeline.formats.text.fields import with_twins_apart
from pipeline.formats.text.loggers import body_start
from pipeline.formats.text.shapes import Shape
from pipeline.formats.text.words import (
    counter_in,
    direction_of,
    is_echo,
    is_setting,
    is_timing,
    name_in,
    split_in,
    words_in,
)
from pipeline.regexes import Pattern, Regex

_CELLS = tuple(
    Regex(cell)
    for cell in (
        r"[^|│┃║]+",
        r"[^\t]+",
        r"[^,]+",
        r"[^;]+",
        r"\S+(?: \S+)*",
        r"\S+",
        r"(?i:(?:train|val|test)\w* )?\S+",
    )
)
# Ultralytics, YOLOv5 and Detectron2 head their validation scores so.
_DETECTOR_SCORES = Regex(r"\s*(Class +Images|classes +top1_acc)|.*\bAP\W+AP50\b")
_UNHEADED_SCORES = ("Class", "Images", "Instances", "P", "R", "mAP50", "mAP50-95")
_REMARK = Regex(r"(?i)status|note|best|save|improve|remark|comment|checkpoint|^cp$")
_RULE = Regex("[|│┃║]")
_WORD = Regex(r"[^\s|│┃║]+")
_YOLOV5_LOSSES = {"box": "box loss", "obj": "obj loss", "cls": "cls loss", "total": "loss"}


def _cells(shape: Shape, cell: Pattern) -> list[tuple[int, int]]:
    """The bounds of the cells, which end where a progress bar starts."""
    start = body_start(shape)
    start = next((t.start for t in shape.tokens if t.start >= start and t.kind != "mark"), start)
    bar = re.search(r":\s+\d+%", shape.text)
    end = min((token.start for token in shape.tokens if token.kind == "bar"), default=len(shape.text))
    end = min(end, bar.start()) if bar else end
    return [found.span() for found in cell.finditer(shape.text[:end].rstrip(": |│┃║\t,;"), start)]


def _groups(shape: Shape) -> list[list[tuple[int, int]]]:
    """The bounds of the words, by the vertical rules that they stand between."""
    edges = [body_start(shape), *(rule.end() for rule in _RULE.finditer(shape.text)), len(shape.text)]
    return [[word.span() for word in _WORD.finditer(shape.text, *span)] for span in pairwise(edges)]


def _grouped(shape: Shape, above: Iterable[str]) -> tuple[tuple[str, ...], ...]:
    """The names of `| loss acc | loss acc |`, if the line above is always like `| VALID | TRAIN |`."""
    tiers = {tuple(" ".join(words_in(cell)) for cell in _RULE.split(text)[1:]) for text in above}
    groups = _groups(shape)
    if len(tiers) != 1:
        return ()
    titles = ("", *tiers.pop())
    if len(titles) != len(groups) or len({split_in(title) for title in titles} - {None}) < 2:
        return ()
    return tuple(
        tuple(f"{title} {shape.text[a:b]}".strip() for a, b in group)
        for title, group in zip(titles, groups, strict=True)
    )


def _under_titles(names: tuple[str, ...], above: set[str]) -> tuple[str, ...]:
    """`loss acc loss acc` with their splits, if the line above is always like `Train    Valid`."""
    tiers = {tuple(re.findall(r"[^\W_]+", text)) for text in above}
    repeated = next((name for name in names if names.count(name) > 1), None)
    if len(tiers) != 1 or repeated is None:
        return names
    tier = tiers.pop()
    titles = [word for word in tier if split_in(word)]
    if not len(titles) == len(set(map(split_in, titles))) == names.count(repeated):
        return names
    # The counter's heading may stand in the upper tier.
    opening = tier[: tier.index(titles[0])] if names[0] == repeated else ()
    of_columns = (("", *titles)[names[:n].count(repeated)] for n in range(1, len(names) + 1))
    titled = (
        f"{title} {name}".strip() if direction_of(name_in(name)) else name
        for title, name in zip(of_columns, names, strict=True)
    )
    return (*filter(counter_in, opening), *titled)


class Heading(msgspec.Struct, frozen=True):
    names: tuple[tuple[str, ...], ...]
    """As each way of parting cells gives them."""
    expression: str
    is_of_detector: bool
    is_of_splits: bool
    """Whether it only names splits, so that a row may name the metric."""
    groups: tuple[tuple[str, ...], ...]
    """The names under each cell of an upper tier, if it has one."""

    @staticmethod
    def of(shape: Shape, above: Iterable[str]) -> "Heading | None":
        """`above` has the line before each of the shape's own."""
        names = tuple(tuple(shape.text[a:b].strip() for a, b in _cells(shape, cell)) for cell in _CELLS)
        if "gpu_mem" in names[-1]:
            names = (tuple(_YOLOV5_LOSSES.get(name, name) for name in names[-2]),) * len(names)
        if any(re.search(r"=|:$", name) for name in names[-1][:-1]):
            return None
        is_of_splits = any(
            sum(not name_in(name) and bool(split_in(name)) for name in cells) >= max(2, len(cells) - 2)
            for cells in names
        )
        if not (is_of_splits or any(direction_of(name_in(n)) for cells in names if cells[1:] for n in cells)):
            return None
        cells = _cells(shape, _CELLS[-1])
        if any(cells[0][0] <= shape.tokens[at].start < cells[-1][1] for at in shape.number_places):
            return None
        n_tokens = sum(token.start < cells[-1][1] for token in shape.tokens)
        is_of_detector = bool(_DETECTOR_SCORES.match(shape.text))
        expression = shape.expression({}, n_tokens)
        lines_above = set(above)
        names = tuple(_under_titles(cells, lines_above) for cells in names)
        return Heading(names, expression, is_of_detector, is_of_splits, _grouped(shape, lines_above))

    def implied(self) -> "Heading | None":
        """Ultralytics heads its scores only in a bar, so its standard output has them under the losses'."""
        names = (_UNHEADED_SCORES,) * len(_CELLS)
        return Heading(names, self.expression, True, False, ()) if "GPU_mem" in self.names[-1] else None

    def fields(self, row: Shape) -> list[Field] | None:
        """None if the line is no row of this table."""
        if self.groups:
            return self._fields_in_groups(row)
        for names, cell in zip(self.names, _CELLS, strict=True):
            for parting in (cell, _CELLS[-2]):
                cells = _cells(row, parting)
                # A row may end in a remark, such as `saved`, or leave out the cell for one.
                while cells and not re.search(r"\d|(?i:nan|inf)|^\W*-\W*$", row.text[slice(*cells[-1])]):
                    cells.pop()
                remarks = [name for name in names if len(names) == len(cells) + 1 and _REMARK.search(name)]
                # The column that names the rows may have no heading.
                is_named = len(cells) == len(names) + 1 > 2 and row.text[cells[0][0]].isalpha()
                own = ("", *names) if is_named else tuple(name for name in names if name not in remarks[-1:])
                if len(cells) == len(own) > 1 and (fields := self._labelled(row, own, cells)) is not None:
                    return fields
        return None

    def _fields_in_groups(self, row: Shape) -> list[Field] | None:
        names, cells = list[str](), list[tuple[int, int]]()
        for own, found in zip_longest(self.groups, _groups(row), fillvalue=()):
            if len(own) == len(found):
                names += own
                cells += found
            elif any(map(split_in, own)):
                return None
        return self._labelled(row, tuple(names), cells)

    def _labelled(
        self, row: Shape, names: tuple[str, ...], cells: list[tuple[int, int]]
    ) -> list[Field] | None:
        numbers, words = list[Field](), list[str]()
        for name, (start, end) in zip(names, cells, strict=True):
            inside = [at for at, token in enumerate(row.tokens) if start <= token.start < end]
            kinds = [row.tokens[at].kind for at in inside]
            if "word" in kinds and ("number" not in kinds or kinds.index("word") < kinds.index("number")):
                words.append(row.text[start:end].strip())
                if "number" in kinds:
                    return None
            elif "number" in kinds and "word" not in kinds:
                at = inside[kinds.index("number")]
                total = at + 2 if row.spelling(at + 1) == "/" and at + 2 in row.number_places else None
                numbers.append(Field(at, at + (row.spelling(at + 1) == "%"), name, total=total))
        if len(words) > len(numbers) or not numbers:
            return None
        if self.is_of_splits and len(words) == 1 < len(numbers) and direction_of(name_in(words[0])):
            numbers = [replace(field, label=f"{field.label} {words[0]}") for field in numbers]
            del words[0]
        elif self.is_of_splits and words:
            return None
        # Any other word names a class or a model, and its row is no point of the training's curves.
        if any(
            word != "all" and word not in ("True", "False", "None") and not split_in(word) for word in words
        ):
            return []
        if _is_of_sweep(row, numbers):
            return []
        split = "valid" if self.is_of_detector else split_in(" ".join(words))
        return with_twins_apart([replace(f, split=f.split or split) for f in _meant(row, numbers)])


def _is_of_sweep(row: Shape, numbers: list[Field]) -> bool:
    """Whether a setting differs from row to row and nothing counts them, so that each is another training."""
    varying = [field for field in numbers if len(set(row.numbers(field.at))) > 1]
    if any(
        counter_in(f.label) in ("epoch", "step", "batch") and f.label.lower() != "epochs" for f in varying
    ):
        return False
    return any(is_setting(field.label) for field in varying)


def _meant(row: Shape, numbers: list[Field]) -> Iterator[Field]:
    head, split = "", None
    for field in numbers:
        # In `Box(P  R  mAP50)  Mask(P  R  mAP50)`, the word before a bracket heads several columns.
        if (opening := re.fullmatch(r"(\w+)\((\w+)", field.label)) is not None:
            head, field.label = "" if opening[1] == "Box" else f"{opening[1]} ", opening[2]
        label = field.label if "(" in field.label else field.label.removesuffix(")")
        is_whole = all(value.is_integer() for value in row.numbers(field.at))
        if is_echo(label) or is_timing(label):
            continue
        if (role := counter_in(label)) and is_whole:
            yield replace(field, role=role)
        elif (name := name_in(label)) and (direction_of(name) or not row.is_whole(field.at)):
            # As on a line, a score belongs to the evaluation that was named before it.
            split = split_in(label) or (split if direction_of(name) else None)
            yield replace(field, label=head + label, name=head + name, split=split)
        elif split_in(label) and not name:
            yield replace(field, split=split_in(label))
