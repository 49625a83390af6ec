import math

from tests.samples.trackers import (
    SAMPLES,
    START,
    WANDB_BLOCK_BYTES,
    WANDB_RUN,
    field,
    wandb_exit,
    wandb_file,
    wandb_rows,
    wandb_start,
    wandb_summary,
)
from tests.support.reading import read_text

LOG = f"{WANDB_RUN}/run-abc123.wandb"


def read_rows(rows, *more, **start):
    return read_text(wandb_file(wandb_start(**start), *wandb_rows(rows), *more), LOG)


def long_log():
    rows = [{"iter": step, "loss": 1 / step, "note": "x" * (step % 7) * 3000} for step in range(1, 30)]
    return wandb_file(wandb_start(), *wandb_rows(rows))


def test_a_run_is_read():
    found = read_text(SAMPLES["wandb"]()[LOG], LOG)
    track, accuracy = found.track, found.series("val.acc", "valid")
    assert (track.identity, track.label, track.experiment) == ("abc123", "calm-lake-3", "speech")
    assert (track.params, track.outcome) == ({"lr": "0.01"}, "finished")
    assert (accuracy.step, accuracy.value) == ([10, 20, 40, 80], [0.1, 0.2, 0.4, 0.8])
    assert (accuracy.line, accuracy.time[0]) == ([2, 3, 4, 5], START)


def test_the_count_of_log_calls_is_no_step():
    rows = [{"epoch": epoch, "loss": 1 / epoch} for epoch in (1, 2, 3)]
    loss = read_rows(rows).series("loss")
    assert (loss.step, loss.epoch, loss.grain) == ([None] * 3, [1, 2, 3], "epoch")
    resumed = read_rows([{"_step": call, "loss": 1} for call in (40, 41)], is_resumed=True)
    assert resumed.series("loss").step == [None, None]


def test_lightnings_names_do_not_make_log_calls_steps():
    loss = read_rows([{"epoch": epoch, "loss_step": 1} for epoch in (0, 1)]).series("loss_step")
    assert (loss.step, loss.epoch) == ([None, None], [0, 1])


def test_a_step_that_the_user_set_is_kept():
    assert read_rows([{"_step": step, "loss": 1} for step in (0, 50, 100)]).series("loss").step == [
        0,
        50,
        100,
    ]


def test_log_calls_do_not_fill_in_for_a_missing_step_key():
    found = read_rows([{"iter": 100, "loss": 1}, {"val_loss": 2}])
    assert (found.series("loss").step, found.series("val_loss").step) == ([100], [None])


def test_only_numbers_are_metrics():
    media = {"image": {"_type": "image-file", "width": 8}, ("h", "_type"): "histogram", ("h", "size"): 3}
    found = read_rows([{"a": {"b": 1}, "c": math.nan, "d": "-Infinity", "e": "text", "f": True} | media])
    assert [series.raw_name for series in found.track.series] == ["a.b", "c", "d"]
    assert math.isnan(found.series("c").value[0])
    assert found.series("d").value == [-math.inf]


def test_private_configuration_is_left_out():
    config = {"_wandb": {"email": "someone"}, "optimizer": {"name": "adam"}}
    assert read_rows([], config=config).track.params == {"optimizer.name": "adam"}
    name, content = next(iter(SAMPLES["wandb-config"]().items()))
    assert read_text(content, name).track.params == {"layers": "4"}


def test_the_exit_code_gives_the_outcome():
    assert read_rows([]).track.outcome is None
    track = read_rows([], wandb_exit(255)).track
    assert (track.outcome, track.error) == ("crashed", "exit code 255, which W&B gives for Ctrl-C")


def test_the_summary_adds_only_scores_that_were_never_logged():
    found = read_rows(
        [{"val_acc": 0.5}], wandb_summary({"val_acc": 0.5, "val_acc.max": 0.5, "test_acc": 0.25})
    )
    assert [(s.raw_name, s.variant) for s in found.track.series] == [
        ("val_acc", ""),
        ("test_acc", "after_training"),
    ]


def test_the_summary_file_holds_last_values_that_are_not_ranked():
    ((name, content),) = SAMPLES["wandb-summary"]().items()
    track = read_text(content, name).track
    assert [(s.name, s.is_summary) for s in track.series] == [("last_loss", True), ("last_acc", True)]
    assert track.identity == "abc123"


def test_records_span_blocks_and_a_cut_tail_is_normal():
    data = long_log()
    assert read_text(data, LOG).series("loss").step == list(range(1, 30))
    for cut in (WANDB_BLOCK_BYTES * 2, WANDB_BLOCK_BYTES * 2 + 3, len(data) - 1):
        found = read_text(data[:cut], LOG)
        steps = found.series("loss").step
        assert (steps, found.rejections) == (list(range(1, len(steps) + 1)), [])
    assert read_text(data[:7], LOG).points == {}


def test_damage_costs_its_record_only():
    for at in (150, WANDB_BLOCK_BYTES - 9, WANDB_BLOCK_BYTES + 5, WANDB_BLOCK_BYTES * 3 + 100):
        data = bytearray(long_log())
        data[at] ^= 0x10
        found = read_text(bytes(data), LOG)
        (rejection,) = found.rejections
        assert found.series("loss").step == [step for step in range(1, 30) if step != rejection.line - 1]


def test_a_value_that_is_not_json_is_rejected():
    found = read_rows([{"loss": 1}], field(2, field(1, field(1, "loss") + field(16, "{"))))
    assert ([r.line for r in found.rejections], found.series("loss").value) == ([3], [1])


def test_lightning_rows_take_the_trainers_step():
    rows = [{"trainer/global_step": 49, "epoch": 0, "train_loss": 2}]
    rows += [{"trainer/global_step": 49, "epoch": 0, "val_loss": 1, "f1": 0.5}]
    rows += [{"trainer/global_step": 50, "epoch": 1, "val_loss": 0.5}]
    found = read_rows(rows)
    assert (found.track.framework, found.series("f1", "valid").step) == ("lightning", [49])
    assert found.series("val_loss", variant="").value == [1]
    assert found.series("val_loss", variant="after_training").value == [0.5]
