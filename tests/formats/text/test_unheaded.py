"""Logs that name no epoch, and lines that only talk about a score."""

from itertools import accumulate

import pytest

from tests.support.reading import assert_streams, format_of, read, read_text

NOISE = [20 + (n * 7 % 11) / 50 for n in range(150)]
FIT = "9/9 [======] - 4s 2ms/step - loss: 0.{0}1 - val_loss: 0.{0}2\n"


def bar(losses):
    frame = "\r 50%|#####     | {}/150 [00:01<00:01, 3.20it/s, loss={:.4f}]"
    return "".join(frame.format(n, loss) for n, loss in enumerate(losses, 1)) + "\n"


def test_a_long_bar_is_a_training_though_its_loss_hardly_falls():
    losses = [20.9, 20.7, 20.5, *NOISE[3:]]
    loss = read_text(bar(losses)).series("loss", "train")
    assert (loss.step, loss.value) == (list(range(1, 151)), pytest.approx(losses))


def test_a_bar_that_is_drawn_twice_at_each_count_keeps_that_steps_value():
    losses = [round(9 / (1 + n - (n == 9)), 4) for n in range(149)]
    frame = "\r 50%|#####     | {}/150 [00:01<00:01, 3.20it/s, loss={}]"
    frames = (frame.format(n, loss) for n in range(1, 149) for loss in losses[n - 1 : n + 1])
    assert read_text("".join(frames) + "\n").series("loss").value == losses[:148]


@pytest.mark.parametrize(
    "losses", [NOISE, [total / n for n, total in enumerate(accumulate([21, *NOISE[1:]]), 1)]]
)
def test_a_bar_of_single_batches_or_of_their_average_is_no_training(tmp_path, losses):
    (path := tmp_path / "out.log").write_text(bar(losses))
    assert not format_of(path)


@pytest.mark.parametrize("digits", [(7,), (7, 5, 6)])
def test_keras_fits_with_no_heading_give_a_point_each(digits):
    unfinished = "4/9 [==>...] - ETA: 1s - loss: 0.99\r"
    evaluated = "3/3 [======] - 1s 2ms/step - loss: 0.33\n"
    log = read_text("".join(unfinished + FIT.format(digit) for digit in digits) + evaluated)
    assert log.series("loss", "train").value == [float(f"0.{digit}1") for digit in digits]
    assert log.series("val_loss", "valid").value == [float(f"0.{digit}2") for digit in digits]


@pytest.mark.parametrize(
    ("shown", "expected"), [("", [0.1, 0.3, 0.5]), (" val_acc {}", [0.1, 0.05, 0.3, 0.2, 0.5, 0.4])]
)
def test_a_checkpoints_verdict_is_no_metric_of_its_own(shown, expected):
    text = ""
    for e, score in enumerate([0.1, 0.05, 0.3, 0.2, 0.5, 0.4]):
        verdict = "was not in top 1" if e % 2 else f"reached {score} (best {score}), saving model as top 1"
        text += f"Epoch {e} loss 0.{9 - e}{shown.format(score)}\n"
        text += f"Epoch {e}, global step {e + 1}0: 'val_acc' {verdict}\n"
    log = read_text(text)
    (valid,) = (series for series in log.track.series if series.split == "valid")
    assert (valid.name, log.series(valid.raw_name).value) == ("acc", expected)


def test_the_arguments_that_all_launches_share_are_parameters(tmp_path):
    launch = "Namespace(lr={}, net='gru', api_key='x')\n" + "".join(
        f"epoch {e} loss 0.{9 - e}\n" for e in range(4)
    )
    assert read_text(launch.format(0.1)).track.params == {"lr": "0.1", "net": "gru"}
    (path := tmp_path / "out.log").write_text(launch.format(0.1) + launch.format(0.2))
    assert read(path).track.params == {"net": "gru"}
    assert_streams(path, n_cuts=3)
