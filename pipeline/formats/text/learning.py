"""Works out the `[[formats]]` block that reads a log, from a sample of its lines."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from pipeline.config import LINE_GROUPS, LinePattern, LineValue, PatternFormat
from pipeline.formats.text.counters import Counter, place_kinds
from pipeline.formats.text.course import Course
from pipeline.formats.text.curve import Curve
from pipeline.formats.text.curves import curves_of
from pipeline.formats.text.endings import endings_among, fresh_starts
from pipeline.formats.text.field import Field
from pipeline.formats.text.kind import Kind
from pipeline.formats.text.kinds import kinds_of
from pipeline.formats.text.sampling import sample_of
from pipeline.formats.text.shapes import shapes_in
from pipeline.formats.text.words import words_in

NAME = "text"
MAX_SHAPES = 500
"""Beyond this many, the rarest shapes of line are not read."""
_GROUPS = {"epoch": "epoch", "step": "step", "batch": "batch_in_epoch", "run": "run_number"}


def pattern_for(blocks: Iterable[bytes], size: int) -> PatternFormat:
    """It has no lines if the text shows no training."""
    sample, is_unfinished = sample_of(blocks, size)
    return _learnt(tuple(sample), is_unfinished)


@lru_cache(maxsize=4)  # A small file is looked at once to recognise it, and once to read it.
def _learnt(sample: tuple[str, ...], is_unfinished: bool) -> PatternFormat:
    shapes = shapes_in(sample, is_unfinished)
    commonest = set(sorted(shapes, key=lambda shape: -len(shape.lines))[:MAX_SHAPES])
    kinds = place_kinds(kinds_of([shape for shape in shapes if shape in commonest]))
    curves: dict[Kind, list[tuple[Field, Curve]]] = {}
    course = Course(kinds)
    for curve in curves_of(kinds, course):
        for kind, value in curve.members:
            curves.setdefault(kind, []).append((value, curve))
    endings = endings_among(kinds, curves, course)
    sections = {kind.within for kind in curves}
    epochs = Counter((k, epoch) for k in kinds if (epoch := k.at.get("epoch")) and epoch.total is not None)
    starts, lines = fresh_starts(kinds, course), []
    for kind in kinds if curves else ():
        if (
            kind in curves
            or (kind.at and not kind.values)
            or kind in endings
            or (kind.opens and any(sections))
        ):
            line = _line(
                kind, sorted(curves.get(kind, []), key=lambda pair: pair[0].at), epochs, kind in endings
            )
            lines += [_at_start(line, *starts[kind]), line] if kind in starts else [line]
    run = next((words_in(kind.at["run"].label)[-1:] for kind in kinds if "run" in kind.at), ())
    return PatternFormat(NAME, tuple(dict.fromkeys(lines)), is_exclusive=True, run_name=(*run, "run")[0])


def _line(kind: Kind, curves: list[tuple[Field, Curve]], epochs: Counter, ends: bool) -> LinePattern:
    groups = {number.at: (_GROUPS[role], number.at) for role, number in kind.at.items() if role in _GROUPS}
    for role, number in kind.at.items():
        if number.total is not None and (plan := _plan_group(role, kind, number, epochs)):
            groups[number.total] = plan, number.total
    values = []
    for value, curve in curves:
        group = re.sub(r"[^a-z0-9]+", "_", f"{value.split} {curve.name}".lower()).strip("_")
        while group in LINE_GROUPS or any(group == taken for taken, _ in groups.values()):
            group += "_"
        groups[value.at] = group, value.last
        values.append(
            LineValue(
                group, curve.label, curve.name, value.split, curve.dataset, curve.per, curve.keep, curve.doubt
            )
        )
    return LinePattern(
        kind.expression or kind.shape.expression(groups),
        values=tuple(values),
        takes=tuple(kind.takes) if values else (),  # type: ignore[arg-type]
        opens=kind.opens,
        within=kind.within,
        ends=ends,
    )


def _at_start(line: LinePattern, role: str, spelling: str) -> LinePattern:
    """The line as it is at the first position, where it starts a training."""
    group = f"(?P<{role}>"
    return replace(
        line, regex=line.regex.replace(f"{group}{{number}}", group + re.escape(spelling)), starts=True
    )


def _plan_group(role: str, kind: Kind, number: Field, epochs: Counter) -> str | None:
    """The group for the 50 in `3/50`. Scripts that count from 0 print either `0/50` or `0/49`."""
    totals = kind.shape.numbers(number.total or number.at)
    if max(kind.shape.numbers(number.at)) > max(totals):
        return None
    if role != "epoch":
        return {"step": "planned_steps", "bar_length": "bar_length"}.get(role)
    is_last = min(epochs.values) == 0 and (totals[0] % 5 == 4 or max(totals) in epochs.values)
    return "last_epoch" if is_last else "planned_epochs"
