"""The averages that WeNet's recipes make: of the snapshots with the lowest validation loss."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pipeline.errors import BadFile
from pipeline.reading.averages import Average, Traces
from pipeline.reading.layout import Folder
from pipeline.regexes import Regex

_USUAL_COUNT = 30
_NAME = Regex(
    r"avg_?(?P<count>\d{1,6})(?:_mode(?P<mode>step|epoch|hybrid))?"
    r"(?:_maxepoch_(?P<epoch>\d{1,8})|_max(?P<step>\d{1,15}))?\.pt"
)
_SETTING = Regex(r"^[ \t]*average_num=(\d{1,6})\b", re.MULTILINE)


def _named(name: str) -> Average:
    """A name that no recipe gives may stand for any choice of snapshots."""
    if not (found := _NAME.search(name)):
        return Average(None)
    return Average(
        int(found["count"]),
        "best",
        "loss",
        last_epoch=int(found["epoch"]) if found["epoch"] else None,
        last_step=int(found["step"]) + 1 if found["step"] else None,
        name_pattern={"step": "^step_", "epoch": "^epoch_"}.get(found["mode"], ""),
    )


def _recipe_counts(recipe: Folder) -> Iterator[int]:
    for name in recipe.matching("run*.sh"):
        with suppress(BadFile, OSError):
            yield from map(int, _SETTING.findall(recipe.read_text(name)))


def find_averages(traces: Traces) -> Iterator[Average]:
    names = [*traces.averages, *(variant for variant in traces.variants if "avg" in variant)]
    yield from map(_named, names)
    counts = list(_recipe_counts(traces.run.parent.parent)) or ([] if names else [_USUAL_COUNT])
    yield from (Average(count, "best", "loss") for count in counts)
