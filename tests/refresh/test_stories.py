"""Runs as people really leave them: resumed, relaunched, copied, and with logs far from their weights."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from tests.samples import wenet
from tests.samples.trackers import WANDB_RUN, wandb_file, wandb_rows, wandb_start
from tests.support.logs import EPOCH_ZERO, fairseq2, losses, state_of, train, trainer_state, valid
from tests.support.stories import Stories

pytestmark = pytest.mark.every_model
story = Stories(
    """
    [[runs]]
    match = "configured*"
    dataset = "dev"
    primary_metric = "DiarizationErrorRate"
    units = { DiarizationErrorRate = "percent" }

    [metrics.der]
    aliases = ["DiarizationErrorRate"]

    [[formats]]
    name = "terse"
    files = "output.log"
    lines = [{ regex = '^at(?P<step>[0-9]+) tl(?P<loss>[0-9.]+)' }]
    """
)
WENET_ZERO = datetime(2026, 5, 4, 10, tzinfo=UTC).timestamp()


def train_wenet(stage, valid_losses, first=0, at=0, config=None, has_sidecars=True, directory="exp/a"):
    """Saves each epoch in `directory`, and returns the launch's console output."""
    log = f"{config or wenet.CONFIG}\n" + (wenet.load(f"{directory}/epoch_{first - 1}.pt") if first else "")
    log += wenet.save(f"{directory}/init.pt")
    for epoch, loss in enumerate(valid_losses, first):
        at, step = at + 30, 100 * epoch
        log += wenet.opening(epoch, step, second=at) + wenet.batch(
            epoch, 100, loss + 1, grad_norm=1, at=at + 5
        )
        log += wenet.result(epoch, loss, step + 100, second=at + 9) + wenet.save(
            f"{directory}/epoch_{epoch}.pt"
        )
        stage.write(f"{directory}/epoch_{epoch}.pt", "weights", WENET_ZERO + at + 10)
        if has_sidecars:
            saved_at = f"04/05/2026 10:{(at + 10) // 60:02}:{(at + 10) % 60:02}"
            sidecar = wenet.sidecar(epoch, step + 100, loss, lrs=[0.1], save_time=saved_at)
            stage.write(f"{directory}/epoch_{epoch}.yaml", sidecar, WENET_ZERO + at + 10)
    return log


def console(values, first=1):
    return "".join(
        f"{{'loss': {value}, 'learning_rate': 0.0001, 'epoch': {n / 10}}}\n"
        for n, value in enumerate(values, first)
    )


def history(values, first=1):
    return [{"loss": value, "step": 100 * n, "epoch": n / 10} for n, value in enumerate(values, first)]


def save_state(stage, folder, state, at):
    stage.write(f"{folder}/trainer_state.json", state, EPOCH_ZERO + at)
    stage.write(f"{folder}/model.safetensors", "weights", EPOCH_ZERO + at)


@story
def test_wenet_resume_with_logs_elsewhere(stage):
    stage.write("logs/1.out", train_wenet(stage, [9.1, 8.1, 2.1, 1.1]))
    stage.write("logs/2.out", train_wenet(stage, [7.1], first=2, at=600))
    yield
    assert stage.losses("valid") == [[9.1, 8.1, 7.1]]
    assert stage.selected() == [(7.1, "epoch_2.pt", "on_disk")]
    assert stage.rows("epoch", "checkpoints", "checkpoint_status = 'on_disk'") == [0, 1, 2]


@story
def test_wenet_resume_that_overwrites_its_log(stage):
    stage.write("exp/a/train.log", train_wenet(stage, [9.2, 8.2, 2.2, 1.2]))
    yield
    stage.write("exp/a/train.log", train_wenet(stage, [7.2], first=2, at=600))
    yield
    assert stage.losses("valid") == [[9.2, 8.2, 7.2]]
    assert stage.losses("train") == [[10.2, 9.2, 8.2]]
    assert stage.selected() == [(7.2, "epoch_2.pt", "on_disk")]
    assert stage.rows("value", "superseded_metrics", "split = 'valid' and metric = 'loss'") == [1.2, 2.2]


@story
def test_wenet_log_overwritten_before_it_was_seen(stage):
    train_wenet(stage, [9.3, 8.3, 2.3, 1.3])
    stage.write("exp/a/train.log", train_wenet(stage, [7.3], first=2, at=600))
    yield
    assert stage.losses("valid") == [[9.3, 8.3, 7.3]]
    assert stage.rows("epoch", "checkpoints", "checkpoint_status = 'on_disk'") == [0, 1, 2]


@story
def test_wenet_resume_that_has_saved_nothing_yet(stage):
    train_wenet(stage, [9.35, 8.35, 2.35, 1.35])
    resumed = train_wenet(stage, [], first=2) + wenet.opening(2, 200, second=900)
    stage.write("exp/a/train.log", resumed + wenet.batch(2, 50, 6.35, grad_norm=1, at=905))
    yield
    assert stage.selected() == [(8.35, "epoch_1.pt", "on_disk")]


@story
def test_wenet_fresh_start_over_old_sidecars(stage):
    train_wenet(stage, [9.4, 8.4, 2.4, 1.4])
    stage.write("exp/a/train.log", train_wenet(stage, [7.4, 6.4], at=600))
    yield
    assert stage.losses("valid") == [[7.4, 6.4]]
    assert stage.selected() == [(6.4, "epoch_1.pt", "on_disk")]


@story
def test_wenet_other_settings_in_the_same_directory(stage):
    stage.write("exp/a/1.log", train_wenet(stage, [9.5, 8.5, 2.5, 1.5]))
    stage.write(
        "exp/a/2.log", train_wenet(stage, [7.5, 6.5], at=600, config=wenet.CONFIG | {"accum_grad": 4})
    )
    yield
    assert stage.losses("valid") == [[9.5, 8.5, 2.5, 1.5], [7.5, 6.5]]
    assert stage.selected() == [(1.5, "epoch_3.pt", "on_disk"), (6.5, "epoch_1.pt", "on_disk")]


@story
def test_wenet_other_settings_over_the_same_log(stage):
    stage.write("exp/a/train.log", train_wenet(stage, [9.55, 1.55, 2.55, 3.55]))
    yield
    relaunch = train_wenet(stage, [7.55, 6.55], at=600, config=wenet.CONFIG | {"accum_grad": 4})
    stage.write("exp/a/train.log", relaunch)
    yield
    assert stage.losses("valid") == [[9.55, 1.55, 2.55, 3.55], [7.55, 6.55]]
    assert stage.selected() == [(2.55, "epoch_2.pt", "on_disk"), (6.55, "epoch_1.pt", "on_disk")]


@story
def test_wenet_weights_overwritten_by_a_launch_with_no_log(stage):
    stage.write("exp/a/train.log", train_wenet(stage, [9.6, 8.6, 2.6, 1.6]))
    train_wenet(stage, [7.6], first=2, at=600)
    yield
    assert stage.losses("valid") == [[9.6, 8.6, 7.6]]
    assert stage.selected() == [(7.6, "epoch_2.pt", "on_disk")]


@story
def test_wenet_experiments_share_a_folder_of_logs(stage):
    for at, name, loss in ((0, "a", 5.7), (10, "b", 4.7)):
        stage.write(f"logs/{name}1.out", train_wenet(stage, [loss + 2, 1.7], at=at, directory=f"exp/{name}"))
        stage.write(f"logs/{name}2.out", train_wenet(stage, [loss], 1, 600 + at, directory=f"exp/{name}"))
    yield
    assert stage.selected() == [(4.7, "epoch_1.pt", "on_disk"), (5.7, "epoch_1.pt", "on_disk")]


@story
def test_wenet_experiment_renamed_away_from_its_log(stage):
    stage.write("logs/1.out", train_wenet(stage, [9.8, 8.8, 2.8, 3.8]))
    yield
    (stage.root / "exp/a").rename(stage.root / "exp/best")
    yield
    assert stage.rows("parse_filename(run_id), is_missing", "runs") == [("best", False)]
    assert stage.selected() == [(2.8, "epoch_2.pt", "on_disk")]


@story
def test_wenet_directory_set_aside_for_a_rerun(stage):
    stage.write("logs/1.out", train_wenet(stage, [9.85, 8.85, 2.85, 3.85]))
    (stage.root / "exp/a").rename(stage.root / "exp/old")
    stage.write("logs/2.out", train_wenet(stage, [7.85, 6.85], at=600))
    yield
    assert stage.losses("valid") == [[7.85, 6.85], [9.85, 8.85, 2.85, 3.85]]


@story
def test_wenet_log_cut_into_parts(stage):
    lines = train_wenet(stage, [9.9, 8.9, 2.9, 3.9], has_sidecars=False).splitlines(keepends=True)
    stage.write("exp/a/train.log.1", "".join(lines[:10]))
    stage.write("exp/a/train.log", "".join(lines[10:]))
    yield
    assert stage.losses("valid") == [[9.9, 8.9, 2.9, 3.9]]
    assert stage.rows("n_attempts", "runs") == [1]


@story
def test_wenet_log_beside_its_own_tail(stage):
    lines = train_wenet(stage, [9.95, 8.95, 2.95, 3.95], has_sidecars=False).splitlines(keepends=True)
    stage.write("exp/a/train.log", "".join(lines))
    stage.write("exp/a/tail.txt", "".join(lines[12:16]))
    yield
    assert stage.losses("valid") == [[9.95, 8.95, 2.95, 3.95]]


@story
def test_later_excerpts_of_a_log_start_no_attempt(stage):
    values = stage.values(20)
    stage.write("train.log", console(values), EPOCH_ZERO)
    stage.write("head.txt", console(values[:4]), EPOCH_ZERO + 100)
    stage.write("middle.txt", console(values[9:13], first=10), EPOCH_ZERO + 200)
    yield
    assert stage.losses("train") == [values]
    assert stage.rows("n_attempts", "runs") == [1]


@story
def test_job_outputs_go_to_the_states_that_they_agree_with(stage):
    curves = [stage.values(5), stage.values(5)]
    for job, values in enumerate(curves):
        stage.write(f"out{job}/trainer_state.json", state_of(history(values[:4])))
        stage.write(f"slurm/slurm-{job}.out", console(values))
    yield
    assert stage.losses("train") == curves


@story
def test_a_resume_goes_to_the_run_that_stopped_there(stage):
    short, long, more = stage.values(5), stage.values(20), stage.values(3)
    stage.write("x.log", console(short), EPOCH_ZERO)
    stage.write("y.log", console(long), EPOCH_ZERO + 100)
    stage.write("z.log", console(more, first=6), EPOCH_ZERO + 200)
    yield
    assert stage.losses("train") == [short + more, long]


@story
def test_a_resumed_console_beside_its_state(stage):
    values = stage.values(20)
    stage.write("trainer_state.json", state_of(history(values[:18])))
    stage.write("train.log", console(values[10:], first=11))
    yield
    assert stage.losses("train") == [values]


@story
def test_a_console_of_an_earlier_launch_adds_nothing_to_a_state(stage):
    old, new = stage.values(8), stage.values(4)
    stage.write("train.log", console(old) + console(new))
    stage.write("trainer_state.json", state_of(history(new)))
    yield
    assert stage.losses("train") == [new]


@story
def test_a_fresh_start_leaves_old_checkpoints_to_the_old_run(stage):
    for n in (1, 2, 3):
        save_state(
            stage, f"checkpoint-{n}00", trainer_state(losses(*[0.1, 0.3, 0.2][:n]), first_loss=3.1), n * 60
        )
    yield
    save_state(stage, "checkpoint-100", trainer_state(losses(0.7), first_loss=4.1), 1000)
    yield
    assert stage.selected() == [(0.2, "checkpoint-300", "on_disk"), (0.7, "checkpoint-100", "on_disk")]


@story
def test_a_fresh_start_after_a_purge_is_not_given_old_results(stage):
    save_state(stage, "checkpoint-300", trainer_state(losses(0.3, 0.2, 0.1), first_loss=3.2), 0)
    yield
    shutil.rmtree(stage.root / "checkpoint-300")
    save_state(stage, "checkpoint-100", trainer_state(losses(0.7), first_loss=4.2), 1000)
    yield
    assert stage.rows("value", "best_checkpoints", "checkpoint_status = 'on_disk'") == [0.7]


@story
def test_results_are_in_the_unit_of_their_curve(stage):
    stage.write("trainer_state.json", trainer_state([{"wer": v} for v in (30.0, 9.0, 0.9)], first_loss=3.3))
    results = {"eval_wer": 0.9, "eval_runtime": 2.0, "eval_samples_per_second": 8.0}
    stage.write("eval_results.json", json.dumps(results))
    yield
    assert stage.rows("value", "leaderboard", "metric = 'wer'") == [0.9, 0.9]


@story
def test_a_run_in_two_directories_follows_either_one(stage):
    values = stage.values(5)
    stage.write("job/out/trainer_state.json", state_of(history(values[:4])))
    stage.write("job/slurm/1.out", console(values))
    yield
    keys = stage.rows("run_key", "runs")
    for old, new in (("job/out", "job/best"), ("job", "done")):
        (stage.root / old).rename(stage.root / new)
        yield
        assert (stage.losses("train"), stage.rows("run_key", "runs")) == ([values], keys)


@story
def test_an_unrelated_job_does_not_supersede_a_finished_one(stage):
    finished, crashed = stage.values(5), stage.values(4)
    stage.write("out/trainer_state.json", state_of(history(finished)))
    stage.write("slurm/slurm-1.out", console(finished), EPOCH_ZERO)
    stage.write("slurm/slurm-2.out", console(crashed), EPOCH_ZERO + 100)
    yield
    assert stage.losses("train") == [finished, crashed]


@story
def test_states_that_differ_in_a_digit_or_an_evaluation_are_two_runs(stage):
    stage.write("a.json", trainer_state(losses(0.5), first_loss=2.05))
    stage.write("b.json", trainer_state(losses(0.5), first_loss=2.0534))
    stage.write("c.json", trainer_state(losses(0.4), first_loss=2.0534))
    yield
    assert stage.losses("valid") == [[0.5], [0.5], [0.4]]


@story
def test_strangers_in_one_folder_that_log_at_other_steps_stay_apart(stage):
    often, printed = stage.values(4), stage.values(4)
    stage.write("a.json", state_of(history(often)))
    stage.write("b.json", trainer_state(losses(0.5), every=5000, first_loss=2.75))
    stage.write("c.log", console(printed, first=31))
    yield
    assert sorted(stage.losses("train")) == sorted([often, [2.75], printed])


@story
def test_numbered_consoles_with_other_metrics_are_two_runs(stage):
    plain, rewarded = stage.values(4), stage.values(4)
    stage.write("run1.log", console(plain))
    stage.write("run2.log", console(rewarded).replace("'epoch'", "'reward': 0.5, 'epoch'"))
    yield
    assert stage.losses("train") == [plain, rewarded]


@story
def test_wenet_log_rotated_inside_a_progress_bar(stage):
    bars = wenet.bars(0, [97, 87, 77, 67, 57, 47, 37]).splitlines(keepends=True)
    stage.write("train.log.1", wenet.opening(0, 0) + "".join(bars[:5]))
    stage.write("train.log", "".join(bars[5:]) + wenet.result(0, 35.5, step=7, second=10))
    yield
    assert stage.losses("train")[0][:3] == [97, 87, 77]
    assert stage.rows("n_attempts", "runs") == [1]


@story
def test_wenet_log_names_a_directory_that_has_another_name_now(stage):
    stage.write("logs/1.out", train_wenet(stage, [9.123456, 2.123456, 3.123456]))
    (stage.root / "exp/a").rename(stage.root / "exp/best")
    yield
    assert stage.selected() == [(2.123456, "epoch_1.pt", "on_disk")]


@story
def test_fairseq2_resume_in_new_files(stage):
    stage.write("1.jsonl", [fairseq2(step, step, loss=11.0) for step in (100, 200, 300, 400)])
    stage.write("2.jsonl", [fairseq2(step, step + 5, wer=wer) for step, wer in ((200, 40.0), (400, 10.0))])
    stage.write("3.jsonl", [fairseq2(step, 5000 + step, 5000, loss=12.0) for step in (300,)])
    stage.write("4.jsonl", [fairseq2(300, 5305, 5000, wer=30.0)])
    yield
    assert stage.losses("train") == [[11.0, 11.0, 12.0]]
    assert stage.rows("value", "metrics", "metric = 'wer'", "seq") == [40.0, 30.0]


@story
def test_fairseq2_runs_that_overlap_in_time_stay_apart(stage):
    stage.write("a.jsonl", [fairseq2(step, step, loss=13.0) for step in (100, 200, 300, 400, 500)])
    stage.write("b.jsonl", [fairseq2(step, step - 50, 100, loss=14.0) for step in (300, 400, 500)])
    yield
    assert stage.losses("train") == [[13.0] * 5, [14.0] * 3]


@story
def test_fairseq2_sweep_launched_together(stage):
    for name, wer in (("a", 30.0), ("b", 60.0)):
        launched = wer / 10
        curve = [fairseq2(step, step + launched, launched, wer + step) for step in (100, 200)]
        stage.write(f"{name}.jsonl", curve)
        stage.write(f"{wer:.0f}.jsonl", [fairseq2(200, 205 + launched, launched, wer=wer)])
    yield
    firsts = [curve[0] for curve in stage.losses("train")]
    assert firsts == [best + 100 for best in stage.rows("best_value", "runs", order="run_id")]


@story
def test_a_log_truncated_in_place_keeps_its_past(stage):
    values = stage.values(6)
    stage.write("log.jsonl", [train(10 * n, value) for n, value in enumerate(values[:3], 1)])
    yield
    stage.write("log.jsonl", "")
    yield
    assert stage.losses("train") == [values[:3]]
    stage.write("log.jsonl", [train(10 * n, value) for n, value in enumerate(values[3:], 4)])
    yield
    assert stage.losses("train") == [values]


@story
def test_rotated_logs_of_two_fresh_starts_keep_their_runs(stage):
    old, new = stage.values(4), stage.values(3)
    path = stage.write("train.log", console(old) + "Killed\n", EPOCH_ZERO)
    yield
    path.rename(path.with_name("train.log.1"))
    stage.write("train.log", console(new), EPOCH_ZERO + 100)
    yield
    assert stage.losses("train") == [new]
    assert stage.rows("value", "superseded_metrics", "metric = 'loss'") == sorted(old)


@story
def test_a_purged_folder_used_again_holds_a_new_run(stage):
    stage.write("log.jsonl", [train(10, 5.5), train(20, 4.5), valid(20, loss=0.1), valid(20, wer=12.0)])
    yield
    (stage.root / "log.jsonl").unlink()
    yield
    stage.write("log.jsonl", [train(10, 6.5), valid(10, loss=0.9)])
    yield
    assert stage.rows("best_value, n_attempts, is_missing", "runs") == [(0.9, 1, False), (12.0, 1, True)]


@story
def test_configured_names_units_and_sets(stage):
    scores = [valid(10, DiarizationErrorRate=0.9, loss=0.1), valid(20, DiarizationErrorRate=0.4, loss=0.2)]
    stage.write("log.jsonl", [train(10, 7.7), train(20, 6.7), *scores])
    yield
    assert stage.rows("primary_metric, primary_dataset, best_value", "runs") == [("der", "dev", 0.4)]


@story
def test_absurd_numbers_in_names_and_settings(stage):
    stage.write("trainer_state.json", trainer_state(losses(0.5), first_loss=3.6, max_steps=10**30))
    for name in (f"checkpoint-{10**30}/model.bin", f"epoch_{10**12}.pt"):
        stage.write(name, "weights", 10**10)
    stage.write("b/log.jsonl", [train(10, 1e308), train(20, -1e308), valid(20, wer=1e308, loss=0.25)])
    stage.write(f"b/epoch_{10**12}.pt", "weights")
    stage.write("b/config.json", '{"a\\ud800": "\\u0000\\udc00"}')
    yield
    assert stage.losses("valid") == [[0.5], [0.25]]


@pytest.mark.parametrize("wording", ["at{} tl{}\n", "step {} | train loss {}\n"], ids=["pattern", "text"])
@story
def test_wandbs_copy_of_any_console_is_its_runs(stage, wording):
    values = [round(len(wording) + value, 4) for value in sorted(stage.values(12), reverse=True)]
    stage.write(f"{WANDB_RUN}/run-abc123.wandb", wandb_file(wandb_start(), *wandb_rows([{"memory": 3}])))
    stage.write(
        "wandb/run-20240103_000000-other/run-other.wandb",
        wandb_file(wandb_start("other"), *wandb_rows([{"memory": 4}])),
    )
    stage.write(
        f"{WANDB_RUN}/files/output.log", "".join(wording.format(*pair) for pair in enumerate(values, 1))
    )
    yield
    assert len(stage.rows("run_id", "runs")) == 2
    assert sorted(stage.rows("list(value order by metric, seq)", "metrics", "true group by run_id")) == [
        [4],
        [*values, 3],
    ]
