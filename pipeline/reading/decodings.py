"""Adds a decoding's error rate to a file's output, with its counts and utterances."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from pipeline.reading.lines import cleaned
from pipeline.reading.output import Output
from pipeline.reading.source import Source
from pipeline.reading.utterances import Utterance, counts_of, table_of, with_keys
from pipeline.records import AFTER_TRAINING, Counts, Decoding, Series, Split
from pipeline.regexes import Regex

_DEVELOPMENT = Regex(r"(?<![a-z])(?:dev(?!ice)|valid|(?:val|dt)(?![a-z]))", re.IGNORECASE)
_HELD_OUT = Regex(r"(?<![a-z])(?:test|(?:eval|et)(?![a-z]))", re.IGNORECASE)
_REMEDY = "so only the total is kept; score the decoding again"


class Decoded(NamedTuple):
    """What was decoded, how, and with which weights, as a path names them."""

    dataset: str = ""
    mode: str = ""
    weights: str = ""

    @staticmethod
    def in_name(stem: str) -> "Decoded":
        """A file's name that a user chose is a set's if it has a word like `dev` or `test`, else a mode's."""
        is_set = _DEVELOPMENT.search(stem) or _HELD_OUT.search(stem)
        return Decoded(dataset=stem) if is_set else Decoded(mode=stem)

    @property
    def split(self) -> Split:
        is_for_tuning = _DEVELOPMENT.search(self.dataset) and "test" not in self.dataset.lower()
        return "valid" if is_for_tuning else "test"

    def series(self, raw_name: str, metric: str, may_be_cer: bool = False) -> Series:
        variant = " ".join(filter(None, (self.mode, self.weights))) or AFTER_TRAINING
        return Series(
            self.split, raw_name, metric, self.dataset, variant, unit="percent", may_be_cer=may_be_cer
        )

    def decoding(self, value: float = 0, counts: Counts | None = None, caveat: str | None = None) -> Decoding:
        return Decoding(value, self.mode or AFTER_TRAINING, self.weights, counts or Counts(), caveat)


def whole_text(source: Source) -> str:
    return cleaned(source.whole()).decode().replace("\r", "\n")


def line_groups(text: str, size: int) -> Iterator[tuple[int, list[str]]]:
    """The lines that are not blank, `size` at a time, each group with its first line's number."""
    filled = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    for start in range(0, len(filled), size):
        yield filled[start][0], [line for _, line in filled[start : start + size]]


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def rate(counts: Counts) -> float | None:
    """In percent. With no reference tokens there is none."""
    return (
        100 * counts.n_errors / counts.n_tokens if counts.n_tokens and counts.n_errors is not None else None
    )


def add_decoding(
    out: Output,
    series: Series,
    line: int,
    decoding: Decoding,
    utterances: pa.Table | None = None,
    *,
    pairing_ids: Sequence[str] | None = None,
    track: str = "",
    digits: int | None = None,
) -> None:
    """Adds the total as a point. Utterances that do not add up to the stated counts are rejected.

    `pairing_ids` replace ids that another decoding of the same utterances would not share. `digits` rounds
    the point as the toolkit's other files do, so that it is seen to repeat them.
    """
    out.add_value(
        series, line, decoding.value if digits is None else round(decoding.value, digits), track=track
    )
    index = out.index_of(series, track)
    # Where scorings were appended to one file, the last stands.
    out.utterances.pop((track, index), None)
    if utterances is not None and len(utterances):
        stated, found = decoding.counts, counts_of(utterances)
        has_same_errors = found.n_errors == stated.n_errors or decoding.is_weighted
        is_complete = stated.n_utterances in (None, found.n_utterances) and found.n_tokens == stated.n_tokens
        if has_same_errors and is_complete:
            out.utterances[track, index], digest = with_keys(utterances, pairing_ids)
            counts = replace(stated, n_utterances=found.n_utterances)
            decoding = replace(decoding, counts=counts, references_digest=digest)
        else:
            reason = f"the utterances hold {_described(found)} and the total {_described(stated)}, {_REMEDY}"
            out.reject(line, reason, f"{series.raw_name} {decoding.value:g}")
    out.track(track).decodings[index] = decoding


def add_summed(
    out: Output,
    series: Series,
    decoding: Decoding,
    utterances: Sequence[Utterance],
    pairing_ids: Sequence[str] | None = None,
    digits: int | None = None,
) -> None:
    """For a file that states no total. The value and counts of `decoding` become those of the utterances."""
    counts = counts_of(table := table_of(utterances))
    if (value := rate(counts)) is not None:
        summed = replace(decoding, value=value, counts=counts, is_summed=True)
        add_decoding(
            out, series, utterances[0].source_line, summed, table, pairing_ids=pairing_ids, digits=digits
        )


def _described(counts: Counts) -> str:
    size = "" if counts.n_utterances is None else f" of {counts.n_utterances:,} utterances"
    return f"{counts.n_errors:,} errors in {counts.n_tokens:,} tokens{size}"
