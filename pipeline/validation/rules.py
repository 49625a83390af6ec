"""What applies to every run of a refresh."""

from collections.abc import Mapping, Sequence

from pipeline.config import Config
from pipeline.formats.generic.layout import GENERIC_LAYOUT
from pipeline.metrics.names import Vocabulary
from pipeline.reading.format import Format
from pipeline.reading.layout import Layout
from pipeline.state.catalog import TrackEntry


class Rules:
    def __init__(self, config: Config, formats: Mapping[str, Format]) -> None:
        self.config = config
        self.formats = formats
        self.names = Vocabulary(config.metrics)
        self._layouts = {f.framework: f.layout for f in formats.values() if f.layout}

    def framework(self, group: Sequence[TrackEntry]) -> str:
        """Where no log shows it, the tracker or the format stands in."""
        shown = next((entry.track.framework for entry in group if entry.track.framework), None)
        fullest = self.formats[max(group, key=lambda entry: entry.outline.n_points).format]
        return shown or fullest.part_of or fullest.name

    def layout(self, framework: str) -> Layout:
        return self._layouts.get(framework, GENERIC_LAYOUT)
