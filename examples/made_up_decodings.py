"""Made-up sentences, and what a recogniser with a given error rate makes of them."""

import json
from collections.abc import Iterator
from random import Random

N_UTTERANCES = 250
Alignment = list[tuple[str, str]]
"""Pairs of a word that was said and a word that was heard. A gap is empty."""

_PHRASES = (
    ("THE RIVER", "OUR NEIGHBOUR", "THEIR HERD", "A STRONG WIND", "THE OLD FERRY", "HER SON"),
    ("ROSE", "CAME BACK", "WENT PAST", "WAS SEEN", "STOPPED", "TURNED"),
    ("BY THE WEIR", "NEAR TWO FIELDS", "ON THE PLAIN", "AT SEA", "BEHIND THE FLOUR MILL"),
    ("LAST NIGHT", "FOR A WEEK", "AT EIGHT", "AFTER THE RAIN", "AN HOUR AGO", "TODAY"),
)
_ALIKE = "ROSE ROWS,HERD HEARD,SON SUN,SEEN SCENE,WEIR WHERE,TWO TO,PLAIN PLANE,SEA SEE,FLOUR FLOWER"
_ALIKE += ",NIGHT KNIGHT,WEEK WEAK,EIGHT ATE,RAIN REIGN,HOUR OUR,THEIR THERE,PAST PASSED,THE A,BY BUY"
_MISHEARD = dict(pair.split() for pair in _ALIKE.split(","))


def _alignments(dataset: str, system: str, error_rate: float) -> Iterator[tuple[str, Alignment]]:
    """A word that is hard for one system is mostly hard for the others too."""
    speech, own = Random(dataset), Random(f"{dataset} {system}")
    for number in range(1, N_UTTERANCES + 1):
        alignment: Alignment = []
        for word in " ".join(map(speech.choice, _PHRASES)).split():
            ease, kind = speech.random(), speech.random()
            own_ease, is_own = own.random(), own.random() < 0.15
            if (own_ease if is_own else ease) >= error_rate / 100:
                alignment.append((word, word))
            elif kind < 0.12:
                alignment += [(word, word), ("", "UH")]
            else:
                alignment.append((word, "" if kind < 0.25 else _MISHEARD.get(word, f"{word}S")))
        yield f"{dataset}-{number:04}", alignment


def _scored(alignment: Alignment) -> str:
    n_inserted, n_deleted = (sum(not pair[side] for pair in alignment) for side in (0, 1))
    n_words, n_correct = len(alignment) - n_inserted, sum(said == heard for said, heard in alignment)
    counts = f"N={n_words} C={n_correct} S={n_words - n_correct - n_deleted} D={n_deleted} I={n_inserted}"
    return f"{100 * (len(alignment) - n_correct) / n_words:.2f} % {counts}"


def wenet_wer(dataset: str, system: str, error_rate: float) -> str:
    text, everything = "", []
    for name, alignment in _alignments(dataset, system, error_rate):
        said, heard = (" ".join(p[side].ljust(max(map(len, p))) for p in alignment) for side in (0, 1))
        text += f"\nutt: {name}\nWER: {_scored(alignment)}\nlab: {said}\nrec: {heard}\n\n"
        everything += alignment
    return f"{text}{'=' * 75}\n\nOverall -> {_scored(everything)}\n\n{'=' * 75}\n"


def manifest(dataset: str, system: str, error_rate: float) -> str:
    text = ""
    for name, alignment in _alignments(dataset, system, error_rate):
        said, heard = (" ".join(filter(None, side)).lower() for side in zip(*alignment, strict=True))
        text += json.dumps({"audio_filepath": f"audio/{name}.wav", "text": said, "pred_text": heard}) + "\n"
    return text
