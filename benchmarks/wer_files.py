"""Decodings as WeNet's `compute-wer.py` prints them, with sentences about as long as LibriSpeech's."""

from functools import cache
from random import Random
from string import ascii_uppercase

_HEARINGS = 6
Hearing = tuple[bytes, tuple[int, int, int, int]]
"""An utterance's block, and its numbers of words, substitutions, deletions and insertions."""


def _counted(n: int, s: int, d: int, i: int) -> str:
    return f"{100 * (s + d + i) / n:.2f} % N={n} C={n - s - d} S={s} D={d} I={i}"


def _heard(name: str, words: list[str], vocabulary: list[str], random: Random) -> Hearing:
    pairs: list[tuple[str, str]] = []
    for word in words:
        luck = random.random()
        pairs.append((word, "" if luck < 0.01 else f"{word}S" if luck < 0.06 else word))
        pairs += [("", random.choice(vocabulary))] if luck > 0.99 else []
    n_inserted, n_deleted = (sum(not pair[side] for pair in pairs) for side in (0, 1))
    counts = len(words), sum(a != b for a, b in pairs) - n_inserted - n_deleted, n_deleted, n_inserted
    said, heard = (" ".join(pair[side].ljust(max(map(len, pair))) for pair in pairs) for side in (0, 1))
    return f"\nutt: {name}\nWER: {_counted(*counts)}\nlab: {said} \nrec: {heard} \n\n".encode(), counts


@cache
def _hearings(dataset: str, n_utterances: int) -> list[list[Hearing]]:
    """A few ways to hear each utterance, of which a decoding takes one."""
    random = Random(dataset)
    vocabulary = ["".join(random.choices(ascii_uppercase, k=random.randint(2, 8))) for _ in range(5000)]
    sentences = (random.choices(vocabulary, k=random.randint(4, 34)) for _ in range(n_utterances))
    return [
        [_heard(f"{dataset}-{number:06}", words, vocabulary, random) for _ in range(_HEARINGS)]
        for number, words in enumerate(sentences)
    ]


def wer_file(dataset: str, system: str, n_utterances: int) -> list[bytes]:
    blocks, counts = zip(
        *map(Random(f"{dataset} {system}").choice, _hearings(dataset, n_utterances)), strict=True
    )
    total = _counted(*map(sum, zip(*counts, strict=True)))
    return [*blocks, f"{'=' * 75}\n\nOverall -> {total}\n".encode()]
