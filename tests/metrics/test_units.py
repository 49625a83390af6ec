import numpy as np
import pytest

from pipeline.metrics.units import has_unit, impossible_values, scale_of

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("metric", "raw", "first", "is_in_doubt"),
    [
        ("wer", [0.62, 0.35], 62, False),
        ("wer", [40, 22], 40, False),
        ("wer", [1.10, 0.8, 0.4], 110, False),
        ("wer", [2.5, 1.0, 0.6, 0.4], 250, False),
        ("wer", [1.0, 1.0], 100, False),
        ("wer", [110, 90, 76], 110, False),
        ("cer", [45, 12, 4, 0.9], 45, False),
        ("wer", [1.3, 1.2], 130, True),
        ("wer", [2.4, 2.1], 2.4, True),
        ("wer", [0.5, NAN, INF], 50, False),
        ("best_wer", [0.5], 50, False),
        ("accuracy", [0.098, 5.3, 81.7], 0.00098, False),
        ("accuracy", [0.5, 1.0000001], 0.5, False),
        ("accuracy", [0.5, 250, 0.7], 0.5, False),
        ("accuracy", [0.1, 1.2], 0.001, True),
        ("f1", [88.5], 0.885, False),
        ("bleu", [27.5], 27.5, False),
        ("loss_acc", [3.5], 3.5, False),
    ],
)
def test_the_unit_is_inferred_from_the_whole_series(metric, raw, first, is_in_doubt):
    scale = scale_of(metric, None, np.array(raw, float))
    assert raw[0] * scale.multiplier / scale.divisor == pytest.approx(first)
    assert scale.is_in_doubt == is_in_doubt


def test_a_declared_unit_is_believed():
    assert scale_of("wer", "percent", np.array([0.9])) == (1, 1, False)
    assert scale_of("accuracy", "percent", np.array([0.1])) == (1, 100, False)
    assert scale_of("loss", "percent", np.array([0.1])) == (1, 1, False)


@pytest.mark.parametrize(
    "metric", ["loss", "dice_loss", "lr", "mse", "wer_std", "accuracy_gap", "time_per_step"]
)
def test_other_metrics_have_no_unit_and_no_range(metric):
    assert not has_unit(metric)
    assert impossible_values(metric, np.array([-5.0, 1e9])) is None


def test_only_finite_values_out_of_range_are_impossible():
    values = np.array([-1, 0, 100, 140, NAN, INF, -INF])
    assert np.flatnonzero(impossible_values("wer", values)[0]).tolist() == [0]
    assert np.flatnonzero(impossible_values("accuracy", values)[0]).tolist() == [0, 3]
    assert impossible_values("accuracy", values[1:3]) is None
