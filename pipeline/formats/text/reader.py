"""The format `text`: it learns a pattern from the file, and reads the file by it."""

from pipeline.config import PatternFormat
from pipeline.formats.text.learning import NAME, pattern_for
from pipeline.formats.text.sampling import blocks_surveyed
from pipeline.reading.format import Format, Precision, Probe, Specificity
from pipeline.reading.lines import Lines
from pipeline.reading.lookalikes import is_code_or_prose, only_quotes_a_log
from pipeline.reading.output import Output
from pipeline.reading.pairs import printed_settings
from pipeline.reading.pattern_reader import GBK_WORDS, PatternReader
from pipeline.reading.settings import flatten
from pipeline.reading.source import Source
from pipeline.regexes import Regex

_NEEDLES = (
    *(b"loss", b"acc", b"epoch", b"train", b"val", b"step", b"iter", b"reward", b"cost", b"test"),
    *(b"batch", b"episode", b"cycle", b"game", b"generation", b"poca", b"poque"),
    *(b"[ep", b"ep ", b"ep:", b"ep="),
    *(word.encode() for word in ("训练", "损失", "損失", "손실", "поха")),
    *GBK_WORDS,
)
_DECIMAL = Regex(rb"\.\d|\d%|reward")
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".xml", ".svg")


class TextReader(PatternReader, kw_only=True):
    pattern: PatternFormat = PatternFormat(NAME, ())
    surveyed_size: int = -1
    params: dict[str, str] | None = None
    """What every printed `Namespace(...)` agrees on, since the file's launches share their parameters."""

    def read_lines(self, lines: Lines, out: Output) -> None:
        super().read_lines(lines, out)
        for line in lines.containing(b"Namespace("):
            if printed := printed_settings(line.text[line.text.find("Namespace(") :]):
                params = flatten(printed)
                before = params if self.params is None else self.params
                self.params = {name: value for name, value in params.items() if before.get(name) == value}
        for track in out.tracks.values():
            track.is_guess, track.params = True, dict(self.params or {})

    def survey(self, source: Source) -> bool:
        if source.size == self.surveyed_size:
            return False
        before, self.surveyed_size = self.pattern, source.size
        self.pattern = learnt_pattern(source)
        return self.pattern != before


def learnt_pattern(source: Source) -> PatternFormat:
    """It has no lines if the file shows no training."""
    return pattern_for(blocks_surveyed(source), source.size)


def _recognise(probe: Probe) -> bool:
    name = probe.name.lower()
    if (
        probe.is_binary
        or is_code_or_prose(probe)
        or name.endswith(_DATA_SUFFIXES)
        or name.startswith("readme")
    ):
        return False
    lowered = probe.head.lower()
    if not (any(needle in lowered for needle in _NEEDLES) and _DECIMAL.search(lowered)) or only_quotes_a_log(
        probe
    ):
        return False
    end = max(probe.head.rfind(b"\n"), probe.head.rfind(b"\r")) + 1
    return bool(pattern_for([probe.head[:end], probe.head[end:]], len(probe.head)).lines)


FORMATS = [
    Format(
        name=NAME,
        description="A console or table of no known format, read by its labels",
        recognise=_recognise,
        reader=TextReader,
        specificity=Specificity.GUESSED,
        precision=Precision.ROUNDED,
    )
]
