"""Finds the trainings in a notebook, by reading what each cell printed as a console of its own."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import msgspec
import numpy as np

from pipeline import filesystem
from pipeline.formats.notebook.outputs import Shown, Text, cells_of
from pipeline.formats.notebook.tables import progress_tables
from pipeline.formats.registry import first_look, known_formats, recognise
from pipeline.metrics.positions import distance, mark_at
from pipeline.reading.columns import ColumnSeries
from pipeline.reading.format import Format, Precision, Probe, Specificity
from pipeline.reading.output import Output
from pipeline.reading.passes import Pass, read_pass
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.records import Points, Series

_OF_CONSOLES = (Specificity.CONSOLE, Specificity.GUESSED)


class Passage(NamedTuple):
    """What was read from one table, or from the text of one or more cells."""

    found: Pass
    """Its lines are those of the notebook's file."""
    log_format: Format | None = None
    texts: tuple[Text, ...] = ()


def _source(texts: tuple[Text, ...], path: str) -> Source:
    data = "".join(f"{line}\n" for text in texts for line in text.lines).encode()
    # The notebook's own name, such as `test.ipynb`, says nothing about a cell.
    return Source(filesystem.join(filesystem.parent(path), "cell.log"), BytesIO(data), len(data))


def _read_console(texts: tuple[Text, ...], log_format: Format, path: str) -> Passage:
    source = _source(texts, path)
    found = read_pass(source, log_format)
    while not found.is_done:
        before, found = found, read_pass(source, log_format, found.cursor)
        found.points[:0], found.rejections[:0] = before.points, before.rejections
    file_lines = np.array([0, *(line for text in texts for line in text.file_lines)])
    found.points = [
        (key, index, replace(points, line=file_lines.take(points.line, mode="clip")))
        for key, index, points in found.points
    ]
    found.rejections = [
        msgspec.structs.replace(rejection, line=int(file_lines.take(rejection.line, mode="clip")))
        for rejection in found.rejections
    ]
    for track in found.tracks.values():
        track.error_line = track.error_line and int(file_lines.take(track.error_line, mode="clip"))
    return Passage(found, log_format, texts)


def _passages_in(cell: Shown, path: str) -> list[Passage]:
    """A cell's tables if it has any, since what it printed beside them is the same training."""
    tables = [Pass(out.tracks, list(out.drain()), out.rejections) for out in progress_tables(cell.html, path)]
    if tables or not cell.console.lines:
        return [Passage(table) for table in tables]
    source = _source((cell.console,), path)
    consoles = [found for found in known_formats().values() if found.specificity in _OF_CONSOLES]
    log_format = recognise(source, first_look(source), consoles)
    return [_read_console((cell.console,), log_format, path)] if log_format else []


def _curves(found: Pass, key: str) -> dict[Series, Points]:
    return {found.tracks[key].series[index]: points for own, index, points in found.points if own == key}


def _carries_on(earlier: Passage, later: Passage) -> bool:
    """Whether each curve that both have starts in the later just past its end in the earlier.

    A gap is no evidence: a training that prints every 50th epoch starts past the end of a short trial.
    """
    if not later.log_format or later.log_format is not earlier.log_format:
        return False
    keys = earlier.found.points[-1][0], later.found.points[0][0]
    track = later.found.tracks[keys[1]]
    before, after = _curves(earlier.found, keys[0]), _curves(later.found, keys[1])
    verdicts = []
    for series in before.keys() & after.keys():
        last, first = mark_at(before[series], track, -1), mark_at(after[series], track, 0)
        previous = mark_at(before[series], track, max(0, len(before[series]) - 2))
        stride = max(distance(previous, last) or 0, 1)
        verdicts.append(0 < round(distance(last, first) or 0, 3) <= stride)
    return bool(verdicts) and all(verdicts)


def _passages(data: bytes, path: str) -> Iterator[Passage]:
    """From the top, with cells that carry one training on read as one text."""
    chains: list[list[Passage]] = []
    for passage in (passage for cell in cells_of(data) for passage in _passages_in(cell, path)):
        if passage.found.points and chains and _carries_on(chains[-1][-1], passage):
            chains[-1].append(passage)
        elif passage.found.points:
            chains.append([passage])
    for first, *rest in chains:
        texts = tuple(text for passage in (first, *rest) for text in passage.texts)
        yield _read_console(texts, first.log_format, path) if rest and first.log_format else first


class NotebookReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        stem = filesystem.basename(out.path).rpartition(".")[0]
        for found, _, texts in _passages(source.whole(), out.path):
            names: dict[str, str] = {}
            for key, index, points in found.points:
                track = found.tracks[key]
                if key not in names:
                    names[key] = name = f"{stem}-{len(out.tracks) + 1}" if out.tracks else stem
                    ColumnSeries.of_run(name, out)
                    out.tracks[name] = msgspec.structs.replace(track, series=[], label=name)
                    out.tracks[name].is_guess |= len(texts) > 1
                out.add(track.series[index], points, names[key])
            for rejection in found.rejections:
                out.reject(rejection.line, rejection.reason, rejection.excerpt)


def _recognise(probe: Probe) -> bool:
    is_notebook = probe.name.lower().endswith(".ipynb") and probe.head.lstrip().startswith(b"{")
    return is_notebook and (b'"output_type"' in probe.head or not probe.is_whole)


FORMATS = [
    Format(
        name="notebook",
        description="The saved outputs of a Jupyter notebook",
        recognise=_recognise,
        reader=NotebookReader,
        precision=Precision.ROUNDED,
        may_be_empty=True,
        uses_other_formats=True,
    )
]
