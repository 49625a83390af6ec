"""Finds the split of a score whose name gives none, from the names before it."""

import re
from collections.abc import Iterable

from pipeline.metrics.names import Vocabulary
from pipeline.reading.splits import split_name
from pipeline.records import Split
from pipeline.regexes import Regex

_OF_TRAINING_OR_ECHO = Regex(r"loss|cost|reward|return|best|max|min(?![a-z])", re.I)
_ABBREVIATED = Regex(r"(train|tr|te|t|va|vl|v)(?:[_ ]|(?=loss|acc))(.+)")
_TWINS = {"v": ("t",), **dict.fromkeys(("va", "vl", "te"), ("tr", "train"))}
_BUILT_IN = Vocabulary({})


def evaluated_among(names: Iterable[str]) -> dict[str, Split]:
    """As in `train_loss, val_loss, accuracy`, a score belongs to the evaluation that is named before it."""
    named = {name: split_name(name) for name in names}
    metrics = {name: _BUILT_IN.metric_name(rest) for name, (_, rest) in named.items()}
    taken = {(split, metrics[name]) for name, (split, _) in named.items()}
    found: dict[str, Split] = {}
    last: Split = "train"
    for name, (split, _) in named.items():
        if split or name.lower() == "loss":
            last = split or "train"
        elif last != "train" and (last, metrics[name]) not in taken and _BUILT_IN.direction(metrics[name]):
            found[name] = last
    found = {name: split for name, split in found.items() if not _OF_TRAINING_OR_ECHO.search(name)}
    return found | _abbreviated(list(named))


def _abbreviated(names: list[str]) -> dict[str, Split]:
    """Letters that may mean anything name a split beside their twin, as `va_loss` does beside `tr_loss`."""
    parts = {name: found.groups() for name in names if (found := _ABBREVIATED.fullmatch(name.lower()))}
    short = {
        letters
        for letters, rest in parts.values()
        if any((twin, rest) in parts.values() for twin in _TWINS.get(letters, ()))
    }
    return {name: "test" if own == "te" else "valid" for name, (own, _) in parts.items() if own in short}


def beside_training(names: Iterable[str]) -> dict[str, Split]:
    """As in `train_loss, loss, f1`: if only the training is named, plain twins and scores are evaluated."""
    named = {name: split_name(name) for name in names}
    metrics = {name: _BUILT_IN.metric_name(rest) for name, (_, rest) in named.items()}
    plain = [name for name in named if not named[name][0] and _BUILT_IN.direction(metrics[name])]
    scores = [name for name in plain if not _OF_TRAINING_OR_ECHO.search(name)]
    trained = {metrics[name] for name, (split, _) in named.items() if split}
    twins = [name for name in plain if metrics[name] in trained and name.lower() != "total_loss"]
    is_sure = scores and twins and all(split in (None, "train") for split, _ in named.values())
    return dict.fromkeys(scores + twins if is_sure else (), "valid")
