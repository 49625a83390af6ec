import pytest

from pipeline.config import MetricSettings
from pipeline.metrics.names import Vocabulary, snake_case

BUILT_IN = Vocabulary({})


@pytest.mark.parametrize(
    ("logged", "metric", "direction"),
    [
        ("Word Error Rate (WER)", "wer", "min"),
        ("Unit Error Rate (UER)", "uer", "min"),
        ("Character Error Rate", "cer", "min"),
        ("WER (%)", "wer", "min"),
        ("PER", "per", "min"),
        ("raw_wer", "raw_wer", "min"),
        ("cer_ctc", "cer_ctc", "min"),
        ("Loss", "loss", "min"),
        ("total_loss", "loss", "min"),
        ("CTC Loss", "ctc_loss", "min"),
        ("loss_acc", "loss_acc", "min"),
        ("loss_giou", "loss_giou", "min"),
        ("loss_time", "loss_time", None),
        ("best_loss", "best_loss", None),
        ("loss scale", "loss_scale", None),
        ("loss_step", "loss_step", None),
        ("lm loss PPL", "lm_loss_ppl", "min"),
        ("ppl", "perplexity", "min"),
        ("acc", "accuracy", "max"),
        ("Acc@1", "accuracy", "max"),
        ("accuracy/top1", "accuracy", "max"),
        ("Top-1 Acc", "accuracy", "max"),
        ("sparse_categorical_accuracy", "accuracy", "max"),
        ("acc5", "top5_accuracy", "max"),
        ("metrics/accuracy_top5", "top5_accuracy", "max"),
        ("mean_token_accuracy", "token_accuracy", "max"),
        ("F1-score", "f1", "max"),
        ("macro_f1", "macro_f1", "max"),
        ("rougeLsum", "rouge_lsum", "max"),
        ("mAP_0.5:0.95", "map50_95", "max"),
        ("mAP@0.5", "map50", "max"),
        ("coco/bbox_mAP", "coco_bbox_map", "max"),
        ("mIoU", "miou", "max"),
        ("AUROC", "auc", "max"),
        ("PSNR", "psnr", "max"),
        ("FID", "fid", "min"),
        ("mean_absolute_error", "mae", "min"),
        ("matthews_correlation", "mcc", "max"),
        ("spearmanr", "spearman", "max"),
        ("reward", "reward", "max"),
        ("rewards/margins", "rewards_margins", "max"),
        ("rewards/rejected", "rewards_rejected", None),
        ("reward_std", "reward_std", None),
        ("frac_reward_zero_std", "frac_reward_zero_std", None),
        ("Learning Rate", "lr", None),
        ("gnorm", "grad_norm", None),
        ("Number of Examples", "n_examples", None),
        ("Elements per Second", "elements_per_second", None),
        ("samples_per_second", "samples_per_second", None),
        ("tokens_per_batch", "tokens_per_batch", None),
        ("gen_len", "gen_len", None),
        ("w_errors", "w_errors", None),
        ("runtime", "runtime", None),
    ],
)
def test_built_in_names_and_directions(logged, metric, direction):
    assert BUILT_IN.metric_name(logged) == metric
    assert BUILT_IN.direction(metric) == direction
    assert BUILT_IN.metric_name(metric) == metric


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("DiarizationErrorRate", "diarization_error_rate"),
        ("CTCLoss", "ctc_loss"),
        ("Точность (общая)", "точность_общая"),
        ("सटीकता", "सटीकता"),
        ("损失", "损失"),
        ("%", "%"),
        (" ", "unnamed"),
    ],
)
def test_snake_case_keeps_any_script_and_is_never_empty(name, expected):
    assert snake_case(name) == expected


def test_configuration_overrides_names_and_directions():
    vocabulary = Vocabulary(
        {
            "quality": MetricSettings(aliases=("MyScore", "acc"), direction="max"),
            "ppl": MetricSettings(direction="none"),
        }
    )
    assert vocabulary.metric_name("my_score") == vocabulary.metric_name("ACC") == "quality"
    assert vocabulary.direction("quality") == "max"
    assert vocabulary.direction(vocabulary.metric_name("ppl")) is None
