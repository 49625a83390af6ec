"""What fairseq2's display names mean, wherever it logs them."""

import math
import re
from functools import lru_cache

import msgspec
import numpy as np

from pipeline.records import AFTER_TRAINING, Floats, Mask, Series, Split, Unit

POSITION_KEYS = ("Time", "Step", "Data Epoch")
SET_KEYS = ("Step", "Number of Examples", "Number of Elements")
OBJECTIVES = ("loss", "ctc_loss", "dpo_loss", "orpo_loss", "cpo_loss", "simpo_loss", "grpo_loss", "nll_loss")
NAMES = {
    "Word Error Rate (WER)": "wer",
    "Unit Error Rate (UER)": "uer",
    "Character Error Rate (CER)": "cer",
    "BLEU": "bleu",
    "chrF++": "chrf",
    "Accuracy": "accuracy",
    "Gradient Norm": "grad_norm",
    "Learning Rate": "lr",
    "Learning Rate[0]": "lr",
    "Number of Examples": "n_examples",
    "Lapse Time": "lapse_time",
    "Elapsed Time": "lapse_time",
}
UNITS: dict[str, Unit] = {"wer": "percent", "uer": "percent", "cer": "percent", "accuracy": "fraction"}
MAY_BE_UNSCORED = ("wer", "uer", "cer", "bleu", "chrf")
_NOTHING_SCORED = -1
# A set's name may hold slashes, and each makes a folder.
SET = r"(?:(?!metrics/|tb/)[^/]+/(?!(?:train|valid|eval)\.jsonl)){0,2}[^/]+"


def plain_name(key: str) -> str:
    """A display name such as `CTC Loss` as `OBJECTIVES` spells it."""
    return key.lower().replace(" ", "_")


@lru_cache(maxsize=256)
def series_displayed(keys: tuple[str, ...], split: Split, dataset: str = "") -> dict[str, Series]:
    """The series for the display names of one record. The `test` split is the evaluation recipe's."""
    plain = {plain_name(key): key for key in keys}
    objective = next((plain[name] for name in OBJECTIVES if name in plain), None)
    # The translation recipe goes over each set twice, as `loss/SET` and `score/SET`.
    is_decoding, dataset = dataset.startswith("score/"), re.sub(r"^(loss|score)/", "", dataset)
    found = {}
    for key in keys:
        name = "loss" if key == objective else NAMES.get(key, key)
        if name == "lapse_time" and split != "train":
            name = "runtime"
        elif name.endswith(" (%)"):
            name = f"{name.removesuffix(' (%)').removesuffix(' Ratio')} Ratio"
        if is_decoding and name not in MAY_BE_UNSCORED:
            name = f"decoding {name}"
        if key not in POSITION_KEYS:
            variant = AFTER_TRAINING if split == "test" else ""
            found[key] = Series(split, key, name, dataset, variant, unit=UNITS.get(name))
    return found


def is_scored(series: Series, values: Floats | float) -> Mask:
    """False for the -1 that a scorer gives when it had nothing to score."""
    return np.not_equal(values, _NOTHING_SCORED if series.name in MAY_BE_UNSCORED else math.nan)


class UnnamedSets(msgspec.Struct):
    """Names evaluation sets by their order at a step. They are told apart by their sizes."""

    step: float | None = None
    sizes: list[str] = []

    def name(self, step: float | None, n_examples: float | None, n_elements: float | None) -> str:
        if step != self.step:
            self.step, self.sizes = step, []
        if (size := f"{n_examples} {n_elements}") not in self.sizes:
            self.sizes.append(size)
        return unnamed_set(self.sizes.index(size))


def unnamed_set(nth: int) -> str:
    return f"set_{nth + 1}" if nth else ""
