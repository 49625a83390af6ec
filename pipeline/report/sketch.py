"""A small static line chart, for pages that can show an image but cannot run a script."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import cycle
from typing import NamedTuple

from pipeline.markup import printable

PALETTE = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2", "#a16207", "#475569")
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 640, 64, 616, 40, 240
LEGEND_TOP, LEGEND_ROW, LEGEND_CHARACTERS = 296, 18, 42
# Beyond this, the distance between two values overflows.
LARGEST = 1e300

Point = tuple[float, float]


class Axis(NamedTuple):
    ticks: list[float]
    start: float
    end: float

    def pixel(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def round_ticks(low: float, high: float) -> list[float]:
    """About five evenly spaced round numbers that cover the range."""
    if math.isclose(low, high, abs_tol=1 / LARGEST):
        margin = max(abs(low) / 10, 1e-9) if low else 1
        low, high = low - margin, high + margin
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def curves_svg(
    title: str, curves: Mapping[str, tuple[Sequence[float], Sequence[float]]], x_label: str
) -> str:
    """Each curve is its x values and its y values. Points that are not finite are left out."""
    lines = {
        name: [(x, y) for x, y in zip(xs, ys, strict=True) if abs(x) < LARGEST and abs(y) < LARGEST]
        for name, (xs, ys) in curves.items()
    }
    xs, ys = zip(*[point for line in lines.values() for point in line] or [(0, 0), (1, 1)], strict=True)
    x_axis = Axis(round_ticks(min(xs), max(xs)), LEFT, RIGHT)
    y_axis = Axis(round_ticks(min(ys), max(ys)), BOTTOM, TOP)
    height = LEGEND_TOP + LEGEND_ROW * math.ceil(len(lines) / 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#475569" '
        'stroke-linejoin="round">',
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<g font-size="14" font-weight="bold" fill="#0f172a">{_text(LEFT, 24, title)}</g>',
        *_grid(x_axis, y_axis),
        _text((LEFT + RIGHT) / 2, BOTTOM + 36, x_label, "middle"),
    ]
    for index, ((name, line), colour) in enumerate(zip(lines.items(), cycle(PALETTE))):
        parts += _line([(x_axis.pixel(x), y_axis.pixel(y)) for x, y in line], colour)
        parts += _legend_entry(index, name, colour)
    return "".join([*parts, "</svg>"])


def _grid(x_axis: Axis, y_axis: Axis) -> Iterator[str]:
    for tick in y_axis.ticks:
        yield f'<path d="M{LEFT} {y_axis.pixel(tick)}H{RIGHT}" stroke="#e2e8f0"/>'
        yield _text(LEFT - 8, y_axis.pixel(tick) + 4, f"{tick:g}", "end")
    for tick in x_axis.ticks:
        yield _text(x_axis.pixel(tick), BOTTOM + 18, f"{tick:,.8g}", "middle")


def _line(pixels: Sequence[Point], colour: str) -> Iterator[str]:
    path = " ".join(f"{x},{y}" for x, y in pixels)
    yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
    for x, y in pixels[-1:]:
        yield f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>'


def _legend_entry(index: int, name: str, colour: str) -> Iterator[str]:
    x, y = LEFT + index % 2 * (RIGHT - LEFT) / 2, LEGEND_TOP + index // 2 * LEGEND_ROW
    yield f'<rect x="{x}" y="{y - 6}" width="12" height="4" rx="2" fill="{colour}"/>'
    yield _text(x + 18, y, name if len(name) <= LEGEND_CHARACTERS else f"…{name[1 - LEGEND_CHARACTERS :]}")


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(printable(text))}</text>'
