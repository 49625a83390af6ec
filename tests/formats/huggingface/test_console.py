import io
import math
from contextlib import redirect_stdout

import pytest
from tqdm import tqdm

from pipeline.records import Claim
from tests.samples.console import TRAINER_SUMMARY, bar, trainer_console, trainer_entry, trainer_scores
from tests.support.reading import read_text

ARGUMENTS = (
    "INFO - Training/evaluation parameters TrainingArguments(\neval_steps=20,\neval_strategy=steps,\n"
    "greater_is_better=False,\nhub_token=<HUB_TOKEN>,\nlogging_steps=10,\nlogging_strategy=IntervalStrategy.STEPS,\n"
    "metric_for_best_model=eval_wer,\noutput_dir=runs/a,\n)\n"
)


def printed(*entries):
    return "".join(f"{entry}\n" for entry in entries)


def test_a_whole_run_takes_its_steps_from_the_bars():
    read = read_text(trainer_console())
    assert read.series("loss").step == [10, 20, 30, 40]
    assert read.series("eval_wer", "valid").step == [20, 40]
    assert read.series("train_loss").is_summary
    assert [save.path for save in read.track.saves] == ["out/checkpoint-20", "out/checkpoint-40"]
    assert (read.track.output_dir, read.track.outcome) == ("out", "finished")


@pytest.mark.parametrize("n_eval_batches", [3, 40])
def test_real_bars_that_are_quicker_than_their_redrawing(n_eval_batches):
    with (
        redirect_stdout(io.StringIO()) as console,
        tqdm(total=40, file=console, mininterval=0, miniters=7) as training,
    ):
        for step in range(1, 41):
            training.update()
            if step % 10 == 0:
                training.write(str(trainer_entry(step)))
            if step % 20 == 0:
                with tqdm(total=n_eval_batches, file=console, leave=False) as evaluation:
                    evaluation.update(n_eval_batches)
                    training.write(str(trainer_scores(step)))
    read = read_text(console.getvalue())
    assert (read.series("loss").step, read.series("eval_loss").step) == ([10, 20, 30, 40], [20, 40])


def test_buffered_entries_get_no_step_from_a_bar():
    text = bar(31, 40) + printed(*map(trainer_entry, (10, 20, 30))) + bar(32, 40) + bar(40, 40)
    assert read_text(text + printed(trainer_entry(40), TRAINER_SUMMARY)).series("loss").step == [None] * 4


def test_an_entry_that_a_buffer_lets_out_alone_gets_no_step():
    text = bar(20, 900) + f"\r{trainer_entry(10)}\n" + bar(20, 900) + bar(800, 900) + "\r"
    assert read_text(text + printed(trainer_entry(20), trainer_entry(30))).series("loss").step == [None] * 3


def test_bars_with_a_description_are_not_the_trainers():
    mapping = bar(7, 40).replace("\r", "\rMap: ")
    assert read_text(f"{mapping}\r{trainer_entry(10)}\n{mapping}").series("loss").step == [None]


def test_a_flat_curve_at_a_constant_rate_keeps_every_entry():
    entries = ({"loss": loss, "learning_rate": 1e-05, "epoch": 2.0} for loss in (0.0002, 0.0001, 0.0001))
    assert read_text(printed(*entries)).series("loss").value == [0.0002, 0.0001, 0.0001]


def test_printed_settings_give_steps_and_the_claim():
    read = read_text(ARGUMENTS + printed(trainer_entry(10), trainer_entry(20), trainer_scores(20)))
    assert (read.series("loss").step, read.series("eval_loss").step) == ([10, 20], [20])
    assert (read.track.claim, read.track.output_dir) == (Claim("wer", direction="min"), "runs/a")
    assert "hub_token" not in read.track.params


def test_a_resume_is_counted_only_if_announced():
    entries = printed(trainer_entry(50), trainer_entry(60))
    assert read_text(ARGUMENTS + entries).series("loss").step == [None, None]
    read = read_text(f"{ARGUMENTS}  Continuing training from global step 40\n{entries}")
    assert (read.series("loss").step, [restart.step for restart in read.track.restarts]) == ([50, 60], [41])


def test_quoted_and_non_finite_numbers_and_a_given_step():
    quoted = "{'loss': '1.5', 'grad_norm': 'inf', 'learning_rate': '5e-05', 'epoch': '0.1'}"
    bare = "{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.2, 'global_step/max_steps': '8/40'}"
    norm = read_text(printed(quoted, bare)).series("grad_norm")
    assert (norm.value[0], math.isnan(norm.value[1]), norm.step) == (math.inf, True, [None, 8])


def test_each_node_prints_the_same_entry_but_a_dead_run_repeats_itself():
    dead = {"loss": 0.0, "learning_rate": 0.0, "epoch": 1.0}
    read = read_text(printed(trainer_entry(10), trainer_entry(10), dead, dead))
    assert read.series("loss").value == [2.6, 0, 0]


def test_other_dictionaries_are_chatter_and_a_damaged_entry_is_rejected():
    others = ({"epoch": 3, "loss": "ctc"}, [trainer_entry(5)], f"TrainOutput(metrics={TRAINER_SUMMARY})")
    read = read_text(printed(trainer_entry(10), *others, "{'loss': 2.5, 'grad_no", trainer_entry(30)))
    assert ([r.line for r in read.rejections], read.series("loss").line) == ([5], [1, 6])


def test_scores_after_training_stay_off_the_curve():
    table = "***** eval metrics *****\n  epoch = 2.0\n  eval_runtime = 0:00:01.50\n  eval_wer     =    12.5\n"
    read = read_text(trainer_console() + table)
    assert read.series("eval_wer", variant="after_training").value == [12.5]


def test_running_out_of_memory():
    text = printed(trainer_entry(10)) + bar(12, 40) + "Traceback (most recent call last):\n"
    track = read_text(f"{text}torch.OutOfMemoryError: CUDA out of memory.\n").track
    assert (track.outcome, track.error_line) == ("crashed", 3)


ANNOUNCEMENT = (
    "***** Running training *****\n  Num examples = 160\n  Num Epochs = 10\n"
    "  Total train batch size (w. parallel, distributed & accumulation) = 8\n"
    "  Total optimization steps = 200\n"
)


def test_a_bar_from_long_after_an_evaluation_is_not_its_step():
    text = bar(20, 200) + f"\r{trainer_scores(20)}\n" + bar(33, 200) + "\n"
    assert read_text(text).series("eval_wer").step == [None]


def test_an_evaluation_takes_the_step_of_a_save_at_its_epoch():
    saves = (f"Model weights saved in out/checkpoint-{step}/model.safetensors" for step in (30, 50, 90, 100))
    entries = printed(*saves, *map(trainer_scores, (30, 60, 90)))
    read = read_text(ANNOUNCEMENT + entries)
    assert (read.series("eval_wer").step, len(read.track.saves)) == ([30, None, 90], 4)
    at_odds = ANNOUNCEMENT.replace("Epochs = 10", "Epochs = 3")
    assert read_text(at_odds + entries).series("eval_wer").step == [None] * 3


def test_epochs_of_streamed_data_do_not_refute_counted_steps():
    epochs = (0.01, 0.02, 1.0, 1.01, 2.01)
    entries = (trainer_entry(10 * n) | {"epoch": epoch} for n, epoch in enumerate(epochs, 1))
    read = read_text(ARGUMENTS.replace("output_dir", "max_steps=1000,\noutput_dir") + printed(*entries))
    assert read.series("loss").step == [10, 20, 30, 40, 50]


def test_settings_behind_a_schedulers_clock():
    lines = (ARGUMENTS + printed(trainer_entry(10), trainer_entry(20))).splitlines(keepends=True)
    read = read_text("".join(f"2031-03-04 10:00:00 - {line}" for line in lines))
    assert read.series("loss").step == [10, 20]


def test_scores_that_every_rank_prints_count_once():
    copies = (trainer_scores(40) | {"eval_runtime": seconds} for seconds in (7.25, 7.5, 7.75))
    read = read_text(trainer_console() + printed(*(copy | {"eval_loss": 0.125} for copy in copies)))
    assert {series.variant for series in read.track.series} == {"", "after_training"}


@pytest.mark.parametrize("epoch", ["nan", "inf"])
def test_an_epoch_that_is_no_number_costs_no_other_entry(epoch):
    before, _, after = trainer_console().rpartition("'epoch': 2.0")
    read = read_text(f"{before}'epoch': {epoch}{after}")
    assert read.series("loss").step == [10, 20, 30, 40]
