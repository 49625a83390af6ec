"""The scored utterances of a decoding, as the Arrow table in which they travel and are stored."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from pipeline.reading import compute as pc
from pipeline.records import Counts

TEXT_COLUMNS = ("reference", "hypothesis")
SPACE = "<space>"
"""Stands for a space that is itself a token, since spaces separate the stored tokens."""
_COUNT_COLUMNS = ("n_tokens", "n_errors", "n_substitutions", "n_deletions", "n_insertions")
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Utterance(NamedTuple):
    source_line: int
    utterance_id: str
    reference: str
    """Tokens with spaces between them, and no marks for gaps."""
    hypothesis: str
    n_tokens: int
    n_errors: int
    n_substitutions: int | None = None
    n_deletions: int | None = None
    n_insertions: int | None = None


def aligned(line: int, utterance_id: str, reference: Sequence[str], hypothesis: Sequence[str]) -> Utterance:
    """Scores tokens that their file does not score, with every error costing 1."""
    from rapidfuzz.distance import Levenshtein

    edits = [] if reference == hypothesis else [e[0] for e in Levenshtein.editops(reference, hypothesis)]
    kinds = map(edits.count, ("replace", "delete", "insert"))
    texts = " ".join(reference), " ".join(hypothesis)
    return Utterance(line, utterance_id, *texts, len(reference), len(edits), *kinds)


def table_of(utterances: Sequence[Utterance]) -> pa.Table:
    columns = zip(*utterances, strict=True) if utterances else [()] * len(Utterance._fields)
    return table_from(**dict(zip(Utterance._fields, columns, strict=True)))


def table_from(**columns: object) -> pa.Table:
    """Takes a sequence or an array for each field of `Utterance`."""
    kinds = dict.fromkeys(("utterance_id", *TEXT_COLUMNS), pa.string())
    arrays = {name: pa.array(columns[name], kinds.get(name, pa.int32())) for name in Utterance._fields}
    return pa.table(arrays | {name: _single_spaced(arrays[name]) for name in TEXT_COLUMNS})


def _single_spaced(texts: pa.Array) -> pa.Array:
    """Without the padding that lines an alignment up. Arrow's own ways to do this take ten times as long."""
    texts = pc.ascii_trim_whitespace(texts)
    if not len(texts):
        return texts
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1)
    codes = np.frombuffer(data or b"", np.uint8, bounds[-1])
    is_space = codes == ord(" ")
    padding = np.flatnonzero(is_space[1:] & is_space[:-1])
    bounds = bounds - np.searchsorted(padding, bounds).astype(np.int32)
    return pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(bounds), pa.py_buffer(np.delete(codes, padding))
    )


def counts_of(utterances: pa.Table) -> Counts:
    sums = (pc.sum(utterances[name], skip_nulls=False).as_py() for name in _COUNT_COLUMNS)
    return Counts(len(utterances), *sums)


def with_keys(utterances: pa.Table, ids: Sequence[str] | None = None) -> tuple[pa.Table, str]:
    """Adds the `utterance_key` on which decodings are paired, and returns a digest of the references.

    Two utterances have one key if their ids and references agree, whatever their case. `ids` stand in for
    those in the table. Repeats are numbered, so utterances with no ids pair by their references.
    """
    references = _hashes(pc.utf8_lower(utterances["reference"]))
    names = utterances["utterance_id"] if ids is None else pa.array(ids, pa.string())
    keys = references * _MIX + _hashes(pc.ascii_lower(names))
    if not np.diff(np.sort(keys)).all():
        seen: Counter[int] = Counter()
        for row, key in enumerate(keys.tolist()):
            keys[row] = (key + seen[key]) % 2**64
            seen[key] += 1
    return utterances.append_column("utterance_key", pa.array(keys)), f"{int(references.sum()):016x}"


def _hashes(texts: pa.Array) -> NDArray[np.uint64]:
    encoded = texts.cast(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(texts))
