import pytest

from tests.samples.console import nanogpt_log
from tests.support.reading import read_text


def losses(read, split):
    (index,) = (i for i, s in enumerate(read.track.series) if (s.split, s.name) == (split, "loss"))
    points = read.points["", index]
    return list(zip(points.step, points.value, strict=True))


def test_a_whole_run():
    read = read_text(nanogpt_log())
    assert losses(read, "train") == [(0, 4.5), (10, 2.5), (20, 1.5)]
    assert read.series("train loss").name == "train_set_loss"
    assert read.series("mfu").step == [10, 20]
    assert read.series("time", name="step_time").value == [0.9, 0.25, 0.25]
    assert [(save.path, save.step) for save in read.track.saves] == [("out/ckpt.pt", 20)]
    assert (read.track.params["n_layer"], read.track.outcome) == ("2", "finished")


@pytest.mark.parametrize(
    "text",
    [
        "step 5: train loss 3.5000, val loss 3.7500\n",
        "[eval] iter 5: train 3.5 val 3.75\n",
        "2031-03-04 10:00:00,100 - INFO - step 5: train loss 3.5000, val loss 3.7500\n",
        "print0(f'step:{step} val_loss:{x}')\nstep:5/9 train_loss:3.5000 train_time:90ms step_avg:nanms\n"
        "step:5/9 val_loss:3.7500 train_time:90ms step_avg:nanms\n",
        "step    5/9 | loss 3.500000 (+0.10z)| norm 1.5 (+0.2z)| lr 6.00e-04 | 40.50 ms\nval loss 3.750000\n",
        "step     4 | lr 6e-04\nvalidation loss: 3.7500\n"
        "step     5 | loss: 3.500000 | lr 6.0e-04 | norm: 1.5 | dt: 40.50ms | tok/sec: 900.00\n",
        "5 val 3.7500\n5 hella 0.2500\n5 train 3.500000\n",
    ],
)
def test_descendants(text):
    read = read_text(text)
    assert (losses(read, "train"), losses(read, "valid"), read.rejections) == ([(5, 3.5)], [(5, 3.75)], [])


def test_a_labelled_score_is_a_variant():
    found = read_text(
        "step:10/20 val_loss:3.5000 train_time:90ms\nstep:20/20 val_loss:3.2500 train_time:180ms\n"
        "new best val_loss:3.2500\nfinal quantised val_loss:3.3750 val_bpb:1.5000 eval_time:14ms\n"
    )
    assert found.series("val_loss", variant="").value == [3.5, 3.25]
    labelled = found.series("val_loss", variant="final_quantised")
    assert (labelled.step, labelled.value) == ([20], [3.375])
    assert {series.variant for series in found.track.series} == {"", "final_quantised"}


@pytest.mark.parametrize(
    "prefix", ["", "2031-03-04 10:00:00 - gpt.loop - INFO - ", "10:00:00 INFO ", "[rank0]: "]
)
def test_scores_that_name_no_step_are_read_behind_a_logger(prefix):
    lines = (
        "step     4 | loss: 3.600000 | lr 6.0e-04 | norm: 1.5 | dt: 40.50ms | tok/sec: 900.00",
        "validation loss: 3.7500",
        "best validation loss: 3.2500",
        "Best: validation loss: 3.2500",
        "HellaSwag accuracy: 10/40=0.2500",
    )
    read = read_text("".join(f"{prefix}{line}\n" for line in lines))
    assert losses(read, "valid") == [(5, 3.75)]
    (index,) = (i for i, series in enumerate(read.track.series) if series.dataset == "hellaswag")
    assert (list(read.points["", index].step), list(read.points["", index].value)) == ([5], [0.25])
