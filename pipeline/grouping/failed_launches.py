"""Tells whether a launch that died before its first step was an attempt at a training beside it."""

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.grouping.evidence import Pair
from pipeline.grouping.file_names import launch_name
from pipeline.metrics.positions import has_reached_plan
from pipeline.reading.format import Specificity
from pipeline.state.catalog import TrackEntry


def belongs_elsewhere(pair: Pair) -> bool:
    """A console can lie anywhere, so only its name or its output directory ties the launch to it."""
    dead, other = sorted((pair.earlier, pair.later), key=lambda entry: not entry.is_failed_launch)
    if not dead.is_failed_launch or dead.stem == other.stem:
        return False
    if dead.file.modified_at > other.file.modified_at + MEANINGFUL_GAP_S and _has_finished(other):
        return True
    is_console = (
        other.is_failed_launch or pair.around.formats[other.format].specificity == Specificity.CONSOLE
    )
    if not is_console or other.track.rank:
        return False
    names = {launch_name(entry).removesuffix(".err").removesuffix(".out") for entry in (dead, other)}
    return len(names) > 1 and not pair.name_one_output_dir


def lies_beside(pair: Pair) -> bool:
    return pair.is_one_directory and pair.later.is_failed_launch


def _has_finished(entry: TrackEntry) -> bool:
    return entry.track.outcome == "finished" or has_reached_plan(entry.outline.end, entry.track)
