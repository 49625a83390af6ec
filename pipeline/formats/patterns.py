"""Home-made logs, read by the regular expressions in a `[[formats]]` block."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

import msgspec
import numpy as np

from pipeline.config import LinePattern, PatternFormat
from pipeline.reading.format import Format, Precision, Probe, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.lookalikes import is_code_or_prose, looks_like_metrics
from pipeline.reading.matching import Matcher, masks_for
from pipeline.reading.output import EXCERPT_CHARACTERS, Output
from pipeline.reading.passes import read_pass
from pipeline.reading.pattern_reader import PatternReader, in_frames
from pipeline.reading.source import COMPRESSED_SUFFIXES, Source, plain_name

MAX_MISSED_EXAMPLES = 20


def applies_to(pattern: PatternFormat, path: str) -> bool:
    """The glob may name the file, the end of its path, or either with a compression suffix."""
    globs = (pattern.files, f"*/{pattern.files.removeprefix('./').removeprefix('**/')}")
    return any(fnmatchcase(path + end, glob) for glob in globs for end in ("", *COMPRESSED_SUFFIXES))


@cache
def pattern_format(pattern: PatternFormat) -> Format:
    def recognise(probe: Probe) -> bool:
        if not applies_to(pattern, probe.path) or (pattern.files.endswith("*") and is_code_or_prose(probe)):
            return False
        matcher, data = Matcher(pattern), probe.text.encode()
        texts = (in_frames(data) if pattern.is_exclusive else data).decode().replace("\r", "\n").split("\n")
        return any(any(matcher.matches(text)) for text in texts)

    return Format(
        name=pattern.name,
        description=f"Your own format from [[formats]], for files that match {pattern.files}",
        recognise=recognise,
        reader=partial(PatternReader, pattern=pattern),
        specificity=Specificity.CONFIGURED,
        precision=Precision.ROUNDED,
    )


class LineReport(msgspec.Struct):
    """What one expression matched."""

    pattern: LinePattern
    n_lines: int = 0
    example: Line | None = None
    captured: dict[str, str] = {}
    """The groups of the example."""


class PatternReport(msgspec.Struct):
    name: str
    applies: bool
    """Whether `files` matches this file. The expressions are tried either way."""
    lines: list[LineReport]
    n_missed: int = 0
    """Lines that look like metrics and that no expression matched."""
    missed: list[Line] = []
    """The first of each wording."""
    n_missed_like: dict[int, int] = {}
    """How many lines are worded as each of those, by its record."""


def _excerpt(line: Line) -> Line:
    return line._replace(text=line.text.strip()[:EXCERPT_CHARACTERS])


def explain_patterns(pattern: PatternFormat, source: Source) -> PatternReport:
    """What each expression matches in a file, and which lines that look like metrics none does."""
    applies = applies_to(pattern, plain_name(source.path))
    report = PatternReport(pattern.name, applies, [*map(LineReport, pattern.lines)])
    matcher, wordings = Matcher(pattern), dict[str, int]()

    class Explainer(PatternReader):
        def read_lines(self, lines: Lines, out: Output) -> None:
            masks = masks_for(matcher, lines)
            for row, n_lines in zip(masks.first_rows.tolist(), np.bincount(masks.ids).tolist(), strict=True):
                line = lines[row]
                matches = list(matcher.matches(line.text))
                for match in matches:
                    entry = report.lines[match.place]
                    entry.n_lines += n_lines
                    if entry.example is None:
                        entry.example = _excerpt(line)
                        entry.captured = {name: line.text[slice(*at)] for name, at in match.spans.items()}
                if not matches and looks_like_metrics(line.text):
                    report.n_missed += n_lines
                    wording = re.sub(r"[-+\d.\s]+", "", line.text[:EXCERPT_CHARACTERS])
                    if len(wordings) < MAX_MISSED_EXAMPLES and wording not in wordings:
                        wordings[wording] = line.record
                        report.missed.append(_excerpt(line))
                    if (first := wordings.get(wording)) is not None:
                        report.n_missed_like[first] = report.n_missed_like.get(first, 0) + n_lines

    read_pass(source, replace(pattern_format(pattern), reader=partial(Explainer, pattern=pattern)))
    return report
