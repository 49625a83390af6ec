"""Finds the split in a name that a user chose, such as `val/loss` or `head_train_acc`."""

import re
import unicodedata
from functools import lru_cache

from pipeline import limits
from pipeline.records import Split
from pipeline.regexes import Regex

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trn", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "eval", "evaluation", "dev", "cv"), "valid"),
    **dict.fromkeys(("vali", "holdout", "heldout"), "valid"),
    **dict.fromkeys(("test", "testing", "predict"), "test"),
}
_GLUED = r"(?i:(?:train|valid|val|eval|dev|test)(?=loss|acc|[wc]er|err))"
_WORD = Regex(_GLUED + r"|[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*")
_SEPARATORS = "/_-.: "
_ANY_SPLIT = "|".join(SPLIT_WORDS)
# A chart's title, as in `Training vs. Validation Loss`, does not say which of the two a curve is.
_COMPARISON = Regex(
    rf"(?<![a-z])(?:{_ANY_SPLIT})[ _-](?:vs?\.?|versus|and|&)[ _-](?:{_ANY_SPLIT})(?![a-z])[ _-]?", re.I
)
_NUMBERED_SET = Regex(r"(?<![a-z\d])(val|valid|validation|eval|dev|test)(\d{1,2})(?=[/_. -])", re.I)


def _split_words(name: str) -> list[re.Match[str]]:
    return [word for word in _WORD.finditer(name) if word[0].lower() in SPLIT_WORDS]


def _spelt_out(name: str) -> str:
    """Without a comparison of splits, and with `val2/loss` as `val_2/loss`."""
    return _NUMBERED_SET.sub(r"\1_\2", _COMPARISON.sub("", name)) or name


def splits_in(name: str) -> set[Split]:
    return {SPLIT_WORDS[word[0].lower()] for word in _split_words(_spelt_out(name))}


@lru_cache(2 * limits.MAX_SERIES)
def split_name(name: str) -> tuple[Split | None, str]:
    """The split that `name` mentions, and the name without it. `train/valid_loss` is validation."""
    splits, name = splits_in(name), _spelt_out(name)
    if not splits:
        return None, name
    rest = name
    for word in reversed(_split_words(name)):
        rest = rest[: word.start()] + rest[word.end() :].lstrip(_SEPARATORS)
    split: Split = "test" if "test" in splits else "valid" if "valid" in splits else "train"
    rest = rest.replace("()", "").strip(_SEPARATORS)
    # A hyphen that follows another separator is a minus, as in `val_-SISDR`.
    is_negated = "-" in name and rest[:1].isalpha() and re.search(rf"(?:^|[/_ ])-{re.escape(rest)}", name)
    return split, f"-{rest}" if is_negated else rest or name


def split_label(label: str) -> tuple[Split | None, str]:
    """The split and dataset that a row's label names: `val` names no dataset, `dev_clean` does."""
    label = unicodedata.normalize("NFKC", label).strip(_SEPARATORS)
    return split_name(label)[0], "" if label.lower() in SPLIT_WORDS else label
