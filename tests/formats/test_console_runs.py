"""Console logs from the root to the selected checkpoint."""

import math

import pytest

from tests.samples import console as logs
from tests.samples.trackers import EVENT_FILE, event_file, text_event
from tests.support.stories import Stories

story = Stories()
SELECTED = """
    select metric, value, regexp_extract(checkpoint_path, '[^/]*$'), checkpoint_status
    from best_checkpoints where is_selected
"""


def weights(*names):
    return dict.fromkeys(names, "weights")


@story
def test_a_trainer_console_finds_its_output_directory(stage):
    stage.write_all({"slurm-1.out": logs.trainer_console(), **weights("out/checkpoint-20/model.safetensors")})
    yield
    assert stage.query(SELECTED) == [("wer", 50.5, "checkpoint-20", "on_disk")]


@story
def test_espnet_reads_its_rotated_logs_oldest_first(stage):
    resumed = logs.espnet_line("The training was resumed using checkpoint.pth")
    files = {
        "train.2.log": logs.espnet_epoch(1, 0.5) + logs.espnet_epoch(2, 0.9),
        "train.1.log": (resumed + logs.espnet_epoch(2, 0.7) + logs.espnet_epoch(3, 0.6)).replace(
            "-04 ", "-05 "
        ),
        "config.yaml": "best_model_criterion: [[valid, acc, max]]",
    }
    stage.write_all(files | weights("2epoch.pth", "3epoch.pth"), under="small")
    yield
    assert stage.query("select run_id, n_attempts, n_epochs from runs") == [("small", 2, 3)]
    assert stage.query(SELECTED) == [("accuracy", 0.7, "2epoch.pth", "on_disk")]


@story
def test_fairseq_knows_which_weights_its_best_copy_holds(stage):
    stage.write_all(
        {"train.log": logs.fairseq_log(), **weights("ckpt/checkpoint_best.pt", "ckpt/checkpoint_last.pt")}
    )
    yield
    assert stage.query(SELECTED) == [("wer", 31.25, "checkpoint_best.pt", "on_disk")]


@story
def test_fairseq_with_no_weights_names_the_numbered_checkpoint(stage):
    stage.write("train.log", logs.fairseq_log())
    yield
    assert stage.query(SELECTED) == [("wer", 31.25, "checkpoint2.pt", "logged")]


@story
def test_speechbrain_counts_its_two_logs_once(stage):
    files = {
        "train_log.txt": logs.speechbrain_log(),
        "log.txt": logs.speechbrain_log(logs.SPEECHBRAIN_PREFIX),
        "save/CKPT+a/CKPT.yaml": "WER: 22.2512\nend-of-epoch: true",
    }
    stage.write_all(files | weights("save/CKPT+a/model.ckpt"), under="ctc/1234")
    yield
    assert stage.column("select value from metrics where metric = 'wer' order by value") == [
        19.5,
        22.25,
        24.75,
        33.5,
        104,
    ]
    assert stage.query(SELECTED) == [("wer", 22.25, "CKPT+a", "on_disk")]


@story
def test_icefall_credits_the_weights_that_were_measured(stage):
    files = {"log/log-train-2031-03-04-10-00-00": logs.icefall_log(), **logs.SAMPLES["icefall-wer-summary"]()}
    stage.write_all(files | weights("epoch-1.pt", "epoch-2.pt", "epoch-3.pt"), under="zip/exp")
    yield
    assert stage.query(SELECTED) == [("loss", 0.75, "epoch-1.pt", "on_disk")]
    assert stage.query("select run_id, value from leaderboard where split = 'test'") == [("zip/exp", 6.25)]


def icefall_with_events(stage, sums):
    """Each epoch opens by validating the one before."""
    lines, calls = [], []
    for epoch, valid in enumerate(sums, 1):
        step, loss = 100 * epoch - 100, stage.values(1)[0] / 64 + len(stage.name) / epoch
        cells = "".join(f"{key}={value:.4g}, " for key, value in valid.items())
        lines += [logs.icefall_batch(epoch, 0, loss), f"Epoch {epoch}, validation: {cells}over 9.00 frames. "]
        scalars = {"train/current_loss": 7.5, "train/tot_loss": loss}
        calls += [(step, {"train/epoch": epoch}), (step + 1, scalars)]
        calls.append((step + 1, {f"train/valid_{key}": value for key, value in valid.items()}))
        stage.write(f"exp/epoch-{epoch}.pt", "weights")
    text = "".join(logs.icefall_line(line, minute) for minute, line in enumerate(lines))
    stage.write("exp/log/log-train-2031-03-04-10-00-00", text)
    stage.write(f"exp/tensorboard/{EVENT_FILE}", event_file(*calls))


@pytest.mark.parametrize("lost", [0, math.nan, math.inf], ids=["left out", "nan", "inf"])
@pytest.mark.parametrize("nth", [2, 4], ids=["recovered", "last"])
@story
def test_an_icefall_validation_with_no_finite_loss_cannot_win(stage, lost, nth):
    sums = [{"simple_loss": loss / 2, "loss": loss} for loss in (4, 0.75, 0.625, 0.5, 0.25)]
    sums[nth] = {"simple_loss": 0.125, "loss": lost}
    icefall_with_events(stage, sums)
    yield
    best = (0.25, "epoch-4.pt") if nth == 2 else (0.5, "epoch-3.pt")
    assert stage.query(SELECTED) == [("loss", *best, "on_disk")]
    (losses,) = stage.losses("valid")
    assert [math.isfinite(loss) for loss in losses] == [n != nth for n in range(5)]
    found = stage.rows("finding", "findings", "severity in ('warning', 'error')")
    assert found == ([] if nth == 2 else ["regressed_after_best"])


@story
def test_icefall_with_no_finite_validation_loss(stage):
    icefall_with_events(stage, [{"simple_loss": loss, "loss": 0} for loss in (4, 0.75, 0.5, 0.625)])
    yield
    (message,) = stage.rows("message", "findings", "severity in ('warning', 'error')")
    assert message.startswith("Validation loss was not finite after any training")
    assert stage.query(SELECTED) == []


@story
def test_icefall_after_a_nan_has_diverged_though_its_sums_look_healthy(stage):
    text = logs.icefall_epoch(1, 3.125) + logs.icefall_epoch(2, 0.8125) + logs.icefall_epoch(3, 0.6875)
    text += logs.icefall_epoch(4, 0).replace("loss[loss=7.5", "loss[loss=nan")
    files = {"log/log-train-2031-03-04-10-00-00": text.replace("loss=8.5", "loss=8.75")}
    stage.write_all(files | weights(*(f"epoch-{n}.pt" for n in range(1, 5))))
    yield
    assert stage.rows("finding, epoch", "findings", "severity = 'error'") == [("diverged", 4)]
    assert stage.query(SELECTED) == [("loss", 0.6875, "epoch-2.pt", "on_disk")]


@story
def test_megatrons_test_is_no_validation_where_training_ends_between_two(stage):
    trained = dict(zip((10, 20, 30, 40), (9.125, 8.125, 7.125, 6.125), strict=True))
    text = "".join(logs.megatron_iteration(step, trained[step]) for step in (10, 20, 30))
    text += logs.megatron_validation(30, 4) + logs.megatron_iteration(40, trained[40])
    text += logs.megatron_validation(40, 5, " on validation set") + logs.megatron_validation(
        40, 3, " on test set"
    )
    calls = [(step, {"lm loss": loss}) for step, loss in trained.items()]
    scores = [(step, {"lm loss validation": loss}) for step, loss in ((30, 4), (40, 5), (40, 3))]
    events = event_file(text_event("eval_interval", 30), *calls[:3], scores[0], calls[3], *scores[1:])
    stage.write_all({"train.log": text, f"tensorboard/{EVENT_FILE}": events})
    stage.write_all(weights("iter_0000030/model.pt", "iter_0000040/model.pt"))
    yield
    assert stage.query(SELECTED) == [("loss", 4, "iter_0000030", "on_disk")]
    scored = stage.rows("split, variant, step, value", "metrics", "split != 'train' and metric = 'loss'")
    assert scored == [("test", "", 40, 3), ("valid", "", 30, 4), ("valid", "", 40, 5)]


@story
def test_nanogpts_one_checkpoint_is_the_last_not_the_best(stage):
    stage.write_all({"train.log": logs.nanogpt_log(), **weights("out/ckpt.pt")})
    yield
    assert stage.query(SELECTED) == [("loss", 2.375, "ckpt.pt", "on_disk")]


@story
def test_a_killed_megatron_job_is_crashed_until_the_next_one_goes_on(stage):
    killed = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2031-03-04T10:03:00 DUE TO TIME LIMIT ***\n"
    stage.write("gpt-1.out", logs.megatron_iteration(10, 9.5) + logs.megatron_iteration(20, 8.5) + killed)
    yield
    assert stage.column("select status from runs") == ["crashed"]
    stage.write("gpt-2.out", logs.megatron_iteration(30, 7.5) + "[after training is done]\n")
    yield
    assert stage.query("select status, last_step from runs") == [("finished", 30)]


@story
def test_speechbrain_selects_as_its_recipes_do_and_keeps_the_clock(stage):
    ratios = [f"epoch: {n} - train si-snr: -5.00 - valid si-snr: {v}" for n, v in ((1, -9.25), (2, -7.25))]
    stage.write("separation/train_log.txt", "".join(f"{line}\n" for line in ratios))
    lines = [
        f"Epoch: {n} - train loss: 3.00 - valid loss: {n}.50, valid error: {4 - n}.00e-01\n" for n in (1, 2)
    ]
    stamps = [logs.SPEECHBRAIN_PREFIX.format(f"2031-03-04 10:0{minute}:00") for minute in (0, 2, 4)]
    stage.write("speakers/train_log.txt", "".join(lines))
    stage.write(
        "speakers/log.txt", "".join(map(str.__add__, stamps, ["Experiment folder: speakers\n", *lines]))
    )
    yield
    assert stage.query("select primary_metric, best_value, duration_s from runs order by run_id") == [
        ("loss", -9.25, None),
        ("error_rate", 20, 240),
    ]
