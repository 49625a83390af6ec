"""Picks the lines of a log to learn from: enough of each wording, and a bounded number in all."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from pipeline import limits
from pipeline.reading.lines import Lines
from pipeline.reading.masks import Masks
from pipeline.reading.pattern_reader import in_frames
from pipeline.reading.source import BLOCK_BYTES, Source
from pipeline.records import Integers, Mask
from pipeline.regexes import Regex

SURVEYED_BYTES = 64 * limits.MIB
"""Of a larger file, only this much of the start and one block of the end are looked at."""
MAX_LINE_BYTES = 3000
_MAX_WORDINGS = 5000
_MAX_LINES = 40_000
_SMALL_BYTES = 2 * limits.MIB
_FIRST_OF_SMALL, _FIRST_OF_LARGE = 1500, 250
_LAST_LINES = 30
# After its first lines, a wording gives pairs of lines that lie ever further apart.
_LATER = ((1.15 ** np.arange(30, 150)).astype(np.int64)[:, None] + [0, 1]).ravel()
_VARYING = Regex(rb"[0\s.,#=>+-]+|\xe2[\x94-\x96].")
_TELLING = Regex(
    rb"(?i)loss|acc|epoc|iter|step|batch|train|val|test|dev|err|cost|score|ppl|perpl|[wc]er\b|bleu|auc|iou|dice"
    rb"|psnr|ssim|mse|mae|rew|prec|recall|top|map|ndcg|f0|fold|trial|exp|seed|run|best|stop|model|time|traceback|interrupt|kill|resum|finish|complet|episode|game|cycle|gen|round|lr\b|\bap|\bep\b|\xe8\xae\xad|\xe6\x8d\x9f"
    rb"|cross.?ent|entropy|corr|nll|bp[bcd]|mrr|fid\b|eer\b|s[nd]r|pesq|stoi|rouge|cider|meteor|kappa|mcc|jacc|sensit|specifi|rank-0"
    rb"|\xe7\xa1\xae|(?:0\.0.*){2}|^\W*\w*\W+0[0./]*\W+0|^\W*0[0.e+-]*\W*$"
)


def blocks_surveyed(source: Source) -> Iterator[bytes]:
    """Blocks of whole lines, but for the last."""
    rest, n_bytes = b"", 0
    for block in source.blocks():
        data, n_bytes = rest + block, n_bytes + len(block)
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        rest = data[end:][: MAX_LINE_BYTES + 1]
        yield data[:end]
        if n_bytes >= SURVEYED_BYTES:
            start = max(source.size - BLOCK_BYTES, n_bytes)
            rest = next(source.blocks(start), b"").partition(b"\n")[2] if source.is_plain else b""
            break
    yield rest


def sample_of(blocks: Iterable[bytes], size: int) -> tuple[list[str], bool]:
    """The chosen lines in order, and whether the last of them is an unfinished one."""
    wordings: dict[bytes, int] = {}
    counts = np.zeros(_MAX_WORDINGS, np.int64)
    n_first = _FIRST_OF_SMALL if size <= _SMALL_BYTES else _FIRST_OF_LARGE
    sample, is_unfinished = list[str](), False
    for block in filter(None, blocks):
        lines = Lines(in_frames(block), is_tail=not block.endswith((b"\n", b"\r")))
        if not len(lines):
            continue
        masks = Masks(lines)
        kinds = np.array([_wording(mask, wordings) for mask in masks.texts()], np.int16)[masks.ids]
        rows = np.flatnonzero(kinds >= 0)
        chosen = rows[_chosen(kinds[rows], counts, n_first)][: max(_MAX_LINES - len(sample), 0)].tolist()
        sample += (lines[row].text for row in chosen)
        is_unfinished = lines.is_tail and chosen[-1:] == [len(lines) - 1]
        if len(sample) > _MAX_LINES // 2:
            n_first = _FIRST_OF_LARGE
    return sample, is_unfinished


def _wording(mask: bytes, wordings: dict[bytes, int]) -> int:
    """The number of the line's wording, or -1 if it can say nothing about a training."""
    if len(mask) > MAX_LINE_BYTES:
        return -1
    key = _VARYING.sub(b"", mask) + b"0" * (b"0" in mask)
    if key not in wordings:
        if len(wordings) >= _MAX_WORDINGS or not _TELLING.search(mask):
            return -1
        wordings[key] = len(wordings)
    return wordings[key]


def _chosen(kinds: NDArray[np.int16], counts: Integers, n_first: int) -> Mask:
    """Rare lines come with their neighbours, which show where in training they stand."""
    order, sizes = kinds.argsort(kind="stable"), np.bincount(kinds, minlength=len(counts))
    nth = np.empty(len(kinds), np.int64)
    nth[order] = np.arange(len(kinds)) + np.repeat(counts - (np.cumsum(sizes) - sizes), sizes)
    counts += sizes
    is_early = nth < n_first
    chosen: Mask = is_early | np.isin(nth, _LATER)
    chosen[1:] |= is_early[:-1]
    chosen[:-1] |= is_early[1:]
    chosen[-_LAST_LINES:] = True
    return chosen
