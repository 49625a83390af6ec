"""Finds the split in a name that a user chose, such as `val/loss` or `head_train_acc`."""

import re
from functools import lru_cache

from pipeline.records import Split

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trn", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "eval", "evaluation", "dev", "cv"), "valid"),
    **dict.fromkeys(("test", "testing", "predict"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*")
_SEPARATORS = "/_-.: "


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[Split | None, str]:
    """The split that `name` mentions, and the name without it. `train/valid_loss` is validation."""
    found: list[tuple[Split, re.Match[str]]] = [
        (SPLIT_WORDS[word[0].lower()], word)
        for word in _WORD.finditer(name)
        if word[0].lower() in SPLIT_WORDS
    ]
    if not found:
        return None, name
    rest = name
    for _, word in reversed(found):
        rest = rest[: word.start()] + rest[word.end() :].lstrip(_SEPARATORS)
    splits = {split for split, _ in found}
    split: Split = "test" if "test" in splits else "valid" if "valid" in splits else "train"
    return split, rest.strip(_SEPARATORS) or name


def split_label(label: str) -> tuple[Split | None, str]:
    """The split and dataset that a row's label names: `val` names no dataset, `dev_clean` does."""
    split, _ = split_name(label)
    return split, "" if label.lower() in SPLIT_WORDS else label
