"""What a refresh knows before it reads any log: the configuration, formats, metric names and layouts."""

from collections.abc import Mapping, Sequence

from pipeline.config import Config
from pipeline.formats.generic.layout import GENERIC_LAYOUT
from pipeline.metrics.names import Vocabulary
from pipeline.reading.format import Format
from pipeline.reading.layout import Layout
from pipeline.state.catalog import TrackEntry


class Knowledge:
    def __init__(self, config: Config, formats: Mapping[str, Format]) -> None:
        self.config = config
        self.formats = formats
        self.names = Vocabulary(config.metrics)
        self._layouts = {f.framework: f.layout for f in formats.values() if f.layout}

    def framework(self, tracks: Sequence[TrackEntry]) -> str:
        """The one that a log shows, else the name of the tracker or format that has the most points."""
        shown = next((entry.track.framework for entry in tracks if entry.track.framework), None)
        fullest = self.formats[max(tracks, key=lambda entry: entry.outline.n_points).format]
        return shown or fullest.part_of or fullest.name

    def layout(self, framework: str) -> Layout:
        return self._layouts.get(framework, GENERIC_LAYOUT)
