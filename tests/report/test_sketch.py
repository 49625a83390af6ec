import math
from xml.etree import ElementTree

import pytest

from pipeline.report.sketch import BOTTOM, LEFT, RIGHT, TOP, curves_svg, round_ticks
from tests.support.cli import HOSTILE


def elements(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def test_finite_points_span_the_plot():
    svg = curves_svg("loss", {"a": ([0, 40, 60, 100], [5, math.nan, math.inf, 0])}, "step")
    (line,) = elements(svg, "polyline")
    assert line.get("points") == f"{LEFT}.0,{TOP}.0 {RIGHT}.0,{BOTTOM}.0"


def test_names_stay_text():
    svg = curves_svg("a & b", {HOSTILE: ([1], [1]), "\x1b": ([], [])}, "</text>")
    assert {"a & b", HOSTILE, r"\x1b", "</text>"} <= {text.text for text in elements(svg, "text")}


@pytest.mark.parametrize(
    ("low", "high"), [(0, 0), (3, 3), (-7, 0.2), (1e-9, 3e-9), (1, 1 + 1e-15), (0, 1e299)]
)
def test_a_few_ticks_cover_any_range(low, high):
    ticks = round_ticks(low, high)
    assert ticks[0] <= low <= high <= ticks[-1] * (1 + 1e-12)
    assert 2 <= len(set(ticks)) == len(ticks) <= 8
