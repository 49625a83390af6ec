from pipeline.formats.espnet2 import FORMATS
from pipeline.records import Claim, Track
from tests.samples.console import espnet_epoch, espnet_line, espnet_log
from tests.support.reading import folder_of, read_text


def test_a_whole_run():
    read = read_text(espnet_log())
    assert read.series("loss", "train", grain="step").step == [50, 100, 150, 200, 250, 300]
    assert read.series("loss", "train", grain="epoch").value == [53, 46, 39]
    assert read.series("acc", "valid", unit="fraction").step == [100, 200, 300]
    assert read.series("time", "train").value == [3723.5] * 3
    assert read.series("time", "valid", name="runtime").value == [12.5] * 3
    assert (read.track.output_dir, read.track.planned_epochs, read.track.outcome) == (
        "exp/small",
        3,
        "finished",
    )


def test_a_rotated_resume_that_fails():
    resumed = espnet_line("The training was resumed using exp/small/checkpoint.pth")
    text = resumed + espnet_epoch(2, 0.5) + espnet_epoch(3, 0.6) + "# Ended (code 137) at some time\n"
    read = read_text(text, "train.2.log")
    assert read.series("loss", "train", grain="step").step == [None, None, 250, 300]
    assert ([r.epoch for r in read.track.restarts], read.track.order, read.track.outcome) == (
        [2],
        -2,
        "crashed",
    )


def test_the_log_says_what_was_best():
    improved = espnet_line("The best model has been updated: train.loss, valid.acc")
    only_loss = espnet_line("The best model has been updated: valid.loss")
    read = read_text(espnet_epoch(1, 0.6) + improved + espnet_epoch(2, 0.5) + only_loss)
    assert read.track.claim == Claim("acc", step=100)


def test_layout(tmp_path):
    for name in ("2epoch.pth", "checkpoint.pth", "valid.acc.best.pth", "valid.acc.ave_10best.pth"):
        (tmp_path / name).write_text("weights")
    criteria = "best_model_criterion: [[train, loss, min], [valid, acc, max], [valid, loss, min]]"
    (tmp_path / "config.yaml").write_text(f"{criteria}\ntoken_list: [a]\nseed: 4\n")
    layout, track, run = FORMATS[0].layout, Track(""), folder_of(tmp_path)
    layout.read_settings(run, track)
    assert (track.claim, list(track.params)) == (
        Claim("acc", direction="max"),
        ["best_model_criterion", "seed"],
    )
    assert [(c.epoch, c.kind) for c in layout.find_checkpoints(run, None)] == [
        (2, "snapshot"),
        (None, "average"),
    ]


def test_nan_for_what_a_model_lacks_is_no_value_but_a_nan_loss_is():
    def results(epoch, loss):
        scores = f"loss_ctc={loss}, cer_ctc=0.250, loss_att=nan, acc=nan, wer=nan, loss={loss}"
        return espnet_line(
            f"{epoch}epoch results: [train] loss=3.000, total_count={epoch}0, [valid] {scores}"
        )

    read = read_text(results(1, 4.5) + results(2, "nan"))
    assert {series.raw_name for series in read.track.series} == {"loss", "loss_ctc", "cer_ctc", "loss_att"}
    assert repr(read.series("loss", "valid").value) == "[4.5, nan]"
    assert read.series("loss_att").epoch == [2]


def test_the_windows_of_funasr():
    read = read_text(espnet_line("1epoch:train:1-40batch:20num_updates: loss=0.750, train_time=0.500"))
    assert (read.series("loss").step, read.series("loss").value) == ([40], [0.75])
