"""fairseq2's `transcriptions/rank_R.ref.txt` and `.hyp.txt`, which match line by line and have no ids."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from pipeline import filesystem
from pipeline.errors import BadFile
from pipeline.reading.decodings import Decoded, add_summed
from pipeline.reading.format import Format, Precision
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source, decode, open_source
from pipeline.reading.utterances import aligned
from pipeline.regexes import Regex

_FIRST_FILE = "/transcriptions/rank_0.hyp.txt"
_SIGNS_OF_TRAINING = ("metrics/train.jsonl", "metrics/valid.jsonl")


def _lines(source: Source) -> list[str]:
    """Blank lines count."""
    lines = decode(source.whole()).replace("\r\n", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def _lines_at(path: str) -> list[str] | None:
    if (size := _size_of(path)) is None:
        return None
    with open_source(path, size) as source:
        return _lines(source)


def _size_of(path: str) -> int | None:
    try:
        with filesystem.open_bytes(path) as file:
            return file.seek(0, os.SEEK_END)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _ranks(source: Source, folder: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each rank's references and hypotheses."""
    for rank in count():
        hypotheses = _lines_at(f"{folder}/rank_{rank}.hyp.txt") if rank else _lines(source)
        references = _lines_at(f"{folder}/rank_{rank}.ref.txt")
        if hypotheses is None and references is None:
            return
        if hypotheses is None or references is None:
            raise BadFile(f"rank {rank} lacks its .ref.txt or its .hyp.txt; restore that file")
        yield references, hypotheses


def _pass_length(references: list[str]) -> int:
    """How many lines one validation wrote, where several follow each other."""
    n_distinct, n_lines = len(set(references)), len(references)
    starts = (row for row in range(n_distinct, n_lines) if references[row] == references[0])
    # The set may be read in the same order each time, and the last validation may be under way.
    period = next((row for row in starts if references[row:] == references[:-row]), None)
    if period and (n_lines >= 2 * period or n_lines - period > 1):
        return period
    return n_lines // math.gcd(*Counter(references).values()) if references else 1


class TranscriptionsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        run_dir = out.path.removesuffix(_FIRST_FILE)
        ranks = list(_ranks(source, filesystem.parent(out.path)))
        is_training = any(_size_of(f"{run_dir}/{name}") is not None for name in _SIGNS_OF_TRAINING)
        lengths = [_pass_length(references) if is_training else len(references) for references, _ in ranks]
        if is_training:
            done = (min(map(len, sides)) // n for sides, n in zip(ranks, lengths, strict=True) if sides[0])
            n_passes = min(done, default=0)
        elif any(len(references) != len(hypotheses) for references, hypotheses in ranks):
            raise BadFile("its references and hypotheses differ in number; let the evaluation finish")
        else:
            n_passes = 1
        utterances = [
            aligned(
                row + 1, f"rank_{rank}:{row % length + 1}", references[row].split(), hypotheses[row].split()
            )
            for rank, ((references, hypotheses), length) in enumerate(zip(ranks, lengths, strict=True))
            for row in (range((n_passes - 1) * length, n_passes * length) if n_passes and references else ())
        ]
        decoded = Decoded(mode="last_validation" if is_training else "")
        series = replace(decoded.series("transcriptions", "wer"), split="valid" if is_training else "test")
        caveat = "pooled over all the sets that were scored, which its files do not tell apart"
        add_summed(out, series, decoded.decoding(caveat=caveat), utterances, [""] * len(utterances))


FORMATS = [
    Format(
        name="fairseq2-transcriptions",
        description="fairseq2's references and hypotheses (transcriptions/rank_*.txt), all ranks together",
        framework="fairseq2",
        recognise=lambda probe: probe.path.endswith(_FIRST_FILE) and bool(probe.head),
        reader=TranscriptionsReader,
        precision=Precision.ROUNDED,
        run_dir=lambda path: path.removesuffix(_FIRST_FILE),
        is_companion=True,
        read_with=Regex(r"rank_\d+\.(?:ref|hyp)\.txt"),
    )
]
