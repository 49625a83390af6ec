"""Gives one quantity one name, and lets the configuration overrule that and its direction."""

import unicodedata
from collections.abc import Mapping

from pipeline.config import MetricSettings
from pipeline.metrics.directions import built_in_direction
from pipeline.records import Direction, Split
from pipeline.regexes import Regex

_SYNONYMS = {
    "loss": "total_loss loss_total losses avg_loss average_loss mean_loss loss_avg loss_mean loss_value "
    "loss_total_loss losses_total_loss losses_total loss_loss losses_loss",
    "wer": "word_error_rate word_error word_err",
    "cer": "character_error_rate char_error_rate char_error",
    "uer": "unit_error_rate",
    "per": "phone_error_rate phoneme_error_rate",
    "ter": "token_error_rate",
    "ser": "sentence_error_rate",
    "der": "diarization_error_rate",
    "eer": "equal_error_rate",
    "error_rate": "err_rate top1_error top1_err error_top1 err1",
    "accuracy": "top1 accuracy1 top1_accuracy accuracy_top1 accuracy_at_1 prec1 accuracy_score "
    "categorical_accuracy sparse_categorical_accuracy binary_accuracy multiclass_accuracy",
    "top5_accuracy": "top5 accuracy5 accuracy_top5 accuracy_at_5 prec5",
    "token_accuracy": "mean_token_accuracy",
    "f1": "f1_score f1score f_score fscore f_measure binary_f1_score multiclass_f1_score",
    "auc": "auroc roc_auc auc_roc roc_auc_score binary_auroc",
    "bleu": "bleu_score sacrebleu",
    "rouge1": "rouge_1",
    "rouge2": "rouge_2",
    "rouge_l": "rougel",
    "rouge_lsum": "rougelsum",
    "map50": "map_50 map_0_5 map_at_0_5 map_at_50",
    "map50_95": "map_50_95 map_0_5_0_95 map_at_0_5_0_95 map_at_50_95 map_at_5_95 map_at_0_5_95",
    "miou": "mean_iou mean_iu",
    "perplexity": "ppl",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "r2": "r2_score r_squared",
    "mcc": "matthews_correlation matthews_corrcoef",
    "pearson": "pearsonr pearson_correlation pearson_corrcoef",
    "spearman": "spearmanr spearman_correlation spearman_corrcoef",
    "lr": "learning_rate learningrate learn_rate current_lr",
    "grad_norm": "gnorm gradient_norm gradnorm",
    "n_examples": "number_of_examples num_examples n_samples num_samples samples",
    "samples_per_second": "samples_per_sec examples_per_second",
    "elapsed_time": "elapsed elapsed_s elapsed_sec elapsed_seconds time_elapsed",
}
_CANONICAL = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}
_ABBREVIATED = {"acc": "accuracy", "accuracies": "accuracy", "acc1": "accuracy1", "acc5": "accuracy5"}

_MIXED_CASE_TERM = Regex(
    r"(?<![a-z])(?:m(?:AP|AR|Acc|Dice|Fscore)|[mA-Z]?IoU|aAcc|nDCG|chrF|[KMG]iB)(?![a-z])"
)
_WORD_START = Regex(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
_TOP_K = Regex(r"(?<![a-z])top_(?=\d)")
_OWN_ABBREVIATION = Regex(r"(.+) \(([A-Z]{2,}|%)\)")
# Signs that tell two metrics apart, and that snake_case would drop: `R@.5` is not `R@5`, nor `chrF++` `chrF`.
_BARE_DECIMAL = Regex(r"(?<=@)(?=\.\d)")
_PLUS = Regex(r"(?<=[A-Za-z+])\+(?![A-Za-z0-9]| \w)")
_ONE_MINUS = Regex(r"1 ?- ?([A-Za-z]\w*)")
_NEGATED = Regex(r"-([A-Za-z].*)")
# Keras makes this of `IoU`.
_BROKEN_IOU = Regex(r"(?<![^_])io_u(?![^_])")


def snake_case(name: str) -> str:
    """Lower-case words joined by underscores, in any script. Never empty."""
    text = _MIXED_CASE_TERM.sub(lambda term: f"_{term[0].lower()}", unicodedata.normalize("NFKC", name))
    text = _WORD_START.sub("_", text).replace("@", "_at_").lower()
    # `\w` would drop the vowel signs of Indic scripts.
    spaced = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text)
    return "_".join(spaced.split()) or name.strip() or "unnamed"


def _built_in_name(name: str) -> str:
    if match := _OWN_ABBREVIATION.fullmatch(name):
        spelt_out = _built_in_name(match[1])
        initials = "".join(word[:1] for word in spelt_out.split("_"))
        if match[2].lower() in ("%", spelt_out, initials):
            return spelt_out if match[2] == "%" else _built_in_name(match[2])
    if (match := _ONE_MINUS.fullmatch(name)) and built_in_direction(_built_in_name(match[1])):
        return f"one_minus_{_built_in_name(match[1])}"
    if (match := _NEGATED.fullmatch(name)) and built_in_direction(_built_in_name(match[1])) == "max":
        return f"minus_{_built_in_name(match[1])}"
    spelt = snake_case(_PLUS.sub(" plus ", _BARE_DECIMAL.sub("0", name)))
    words = _BROKEN_IOU.sub("iou", _TOP_K.sub("top", spelt)).split("_")
    if len(words) > 1 and words[0] in ("metric", "metrics"):
        del words[0]
    if "loss" not in words:
        words = [_ABBREVIATED.get(word, word) for word in words]
    joined = "_".join(words)
    return _CANONICAL.get(joined, joined)


class Vocabulary:
    """The built-in names and directions, overridden by the `[metrics]` tables."""

    def __init__(self, configured: Mapping[str, MetricSettings]) -> None:
        self._aliases: dict[str, str] = {}
        self._directions: dict[str, Direction | None] = {}
        self._names: dict[str, str] = {}
        self.splits: dict[str, Split] = {}
        """By metric: the split of a series whose name does not say."""
        for key, settings in configured.items():
            metric = snake_case(key) if settings.aliases else _built_in_name(key)
            self._aliases |= {snake_case(alias): metric for alias in (key, *settings.aliases)}
            if settings.split:
                self.splits[metric] = settings.split
            if settings.direction:
                self._directions[metric] = None if settings.direction == "none" else settings.direction
        self._configured = frozenset(self._directions)

    def has_configured_direction(self, metric: str) -> bool:
        return metric in self._configured

    def metric_name(self, name: str) -> str:
        """The metric that a `Series.name` stands for."""
        if name not in self._names:
            built_in = _built_in_name(name)
            self._names[name] = self._aliases.get(snake_case(name)) or self._aliases.get(built_in, built_in)
        return self._names[name]

    def direction(self, metric: str) -> Direction | None:
        """None for anything but a quality metric."""
        if metric not in self._directions:
            self._directions[metric] = built_in_direction(metric)
        return self._directions[metric]
