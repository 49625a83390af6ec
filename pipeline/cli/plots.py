"""Draws a run's curves with text characters."""

import math
import sys
from collections.abc import Sequence

import click

from pipeline.markup import printable
from pipeline.queries.published import Record
from pipeline.report.sketch import LARGEST, round_ticks

HEIGHT = 14
# Each line has a marker of its own, so that the plot reads without colour too.
STYLES = (("braille", "⣿", "blue"), ("•", "•", "green"), ("+", "+", "magenta"), ("x", "x", "cyan"))
AXES = {"step": "step", "epoch": "epochs trained", "seq": "record"}


def plot_lines(curves: Sequence[Record], width: int) -> list[str]:
    """The curves of one metric on shared axes, then a key."""
    import plotext

    n_left_out = len(curves) - len(STYLES)
    # Training is drawn first, so that its noise does not cover validation.
    curves = sorted(curves, key=lambda curve: (curve["split"] != "train", curve["selected"] is None))[
        : len(STYLES)
    ]
    axis = next(name for name in AXES if all(curve[name] for curve in curves))
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, HEIGHT)
    key, drawn, stars = [], [], []
    for curve, (marker, sample, colour) in zip(curves, STYLES, strict=False):
        points = list(zip(curve[axis], curve["value"], strict=True))
        line = [(x, y) for x, y in points if x is not None and abs(y) < LARGEST]
        if line:
            figure.draw(figure.signal(*_unzipped(line), marker=plotext.marker(marker, colour)).lines())
        drawn += line
        stars += [points[curve["selected"]]] if curve["selected"] is not None else []
        broken = "" if all(map(math.isfinite, curve["value"])) else " (has NaN or infinity)"
        name = printable(f"{curve['split']} {curve['dataset']}".strip())
        key.append(f"{click.style(sample, fg=colour)} {name}{broken}")
    if not drawn:
        return ["No finite value."]
    if stars := [star for star in stars if star in drawn]:
        figure.draw(figure.signal(*_unzipped(stars), marker=plotext.marker("★", "red")))
        key.append(f"{click.style('★', fg='red')} selected")
    for name, values in zip("xy", _unzipped(drawn), strict=True):
        low, high = min(values), max(values)
        ticks = round_ticks(low, high)
        if len(inner := [tick for tick in ticks if low <= tick <= high]) > 1:
            ticks = inner
        figure.ruler(name).lim(min(low, ticks[0]), max(high, ticks[-1]))
        figure.ruler(name).ticks(ticks, [f"{tick:,.7g}" for tick in ticks])
    if n_left_out > 0:
        key.append(f"{n_left_out} more not drawn")
    picture = figure.build().string(colorless=not sys.stdout.isatty())
    return [*picture.rstrip().splitlines(), "   ".join([*key, f"x: {AXES[axis]}"])]


def _unzipped(points: Sequence[tuple[float, float]]) -> tuple[list[float], list[float]]:
    return [x for x, _ in points], [y for _, y in points]
