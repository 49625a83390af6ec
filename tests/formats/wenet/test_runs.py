"""Logs, sidecars, checkpoints and scores of one training must meet in one run."""

import pytest

from tests.samples.wenet import LOG, batch, load, opening, result, save, scores, sidecar
from tests.support.stories import Stories

story = Stories()
SELECTED = """
    select parse_filename(checkpoint_path), checkpoint_status, value, step, epoch
    from best_checkpoints where is_selected
"""
VALID_LOSS = "select value from metrics where split = 'valid' and metric = 'loss' order by seq"


def weights(*names):
    return {f"{name}.pt": "weights" for name in names}


@pytest.mark.parametrize("log_path", ["exp/tiny/train.log", "logs/job.out"])
@story
def test_a_log_its_sidecars_and_scores_are_one_run(stage, log_path):
    stage.write(log_path, LOG)
    sidecars = {"epoch_0.yaml": sidecar(0, 4, 65.5), "epoch_1.yaml": sidecar(1, 9, 45.25)}
    stage.write_all(
        sidecars | weights("init", "epoch_0", "epoch_1") | {"attention/wer": scores()}, "exp/tiny"
    )
    yield
    assert stage.query("select run_id, status, n_attempts, primary_metric from runs") == [
        ("exp/tiny", "finished", 1, "loss")
    ]
    assert stage.column(VALID_LOSS) == [65.5, 45.25]
    assert stage.query(SELECTED) == [("epoch_1.pt", "on_disk", 45.25, 9, 1)]
    assert stage.query("select variant, value from leaderboard where split = 'test'") == [("attention", 6.25)]


@pytest.mark.parametrize("has_log", [True, False])
@story
def test_old_sidecars_add_steps_and_no_second_curve(stage, has_log):
    log = save("exp/a/init.pt")
    for epoch, loss in enumerate((9.5, 7.25, 8.5)):
        log += opening(epoch, rank=None) + batch(epoch, 0, 12) + batch(epoch, 100, 11)
        log += result(epoch, loss + 1e-9, rank=None) + save(f"exp/a/{epoch}.pt")
        saved = f"cv_loss: {loss}\nepoch: {epoch}\nlr: 0.001\nstep: {150 * epoch + 149}\n"
        stage.write_all({f"{epoch}.yaml": saved} | weights(epoch), "a")
    if has_log:
        stage.write("a/nohup.out", log)
    yield
    assert stage.column(VALID_LOSS) == [9.5, 7.25, 8.5]
    assert stage.query(SELECTED) == [("1.pt", "on_disk", 7.25, 300, 1)]
    assert stage.query("select n_attempts, n_epochs from runs") == [(1, 3)]


@story
def test_with_save_interval_each_result_goes_to_its_own_checkpoint(stage):
    log = save("exp/a/init.pt") + opening(0, 0)
    for step, loss in ((1000, 9.5), (2000, 7.25), (3000, 8.5)):
        tag = f"step_{step - 1}"
        log += batch(0, step, 12, grad_norm=1) + save(f"exp/a/{tag}.pt") + result(0, loss, step)
        stage.write_all({f"{tag}.yaml": sidecar(0, step - 1, loss, tag)} | weights(tag), "a")
    stage.write_all({"log": log + result(0, 8.75, 3050) + save("exp/a/epoch_0.pt")} | weights("epoch_0"), "a")
    yield
    assert stage.column(
        "select parse_filename(checkpoint_path) from evaluations where metric = 'loss' order by step"
    ) == ["step_999.pt", "step_1999.pt", "step_2999.pt", "epoch_0.pt"]
    assert stage.query(SELECTED) == [("step_1999.pt", "on_disk", 7.25, 2000, 0)]


@pytest.mark.parametrize("has_steps", [True, False], ids=["3.1", "3.0"])
@pytest.mark.parametrize("is_one_file", [True, False], ids=["appended", "second log"])
@story
def test_a_resume_from_an_earlier_epoch_abandons_the_better_one(stage, has_steps, is_one_file):
    def epoch(number, step, loss, second):
        first, last = (step, step + 100) if has_steps else (None, None)
        saved = {"lrs": [0.1]} if has_steps else {"lr": 0.1}
        name = f"epoch_{number}"
        stage.write_all(
            {f"{name}.yaml": sidecar(number, step + 99 + has_steps, loss, **saved)} | weights(name), "a"
        )
        trained = opening(number, first, second=second) + batch(number, 100, loss, grad_norm=1, at=second + 1)
        return trained + result(number, loss, last, second=second + 2) + save(f"exp/a/{name}.pt")

    before = save("exp/a/init.pt") + epoch(0, 0, 9.5, 0) + epoch(1, 100, 2.5, 10) + epoch(2, 200, 1.5, 20)
    after = load("exp/a/epoch_0.pt") + save("exp/a/init.pt") + epoch(1, 100 + has_steps, 8.5, 30)
    stage.write_all({"z.log": before + after} if is_one_file else {"z.log": before, "a.log": after}, "a")
    yield
    assert stage.column(VALID_LOSS) == [9.5, 8.5]
    assert [row[:3] for row in stage.query(SELECTED)] == [("epoch_1.pt", "on_disk", 8.5)]
    assert stage.column("select n_attempts from runs") == [2]


@story
def test_experiments_in_one_log_are_runs_named_by_their_directories(stage):
    stage.write("all/log.txt", LOG + LOG.replace("tiny", "wide").replace("45.25", "40.5"))
    yield
    found = stage.query("select run_id, best_value from runs order by best_value")
    assert [value for _, value in found] == [40.5, 45.25]
    assert found[0][0] == "all#wide"


@story
def test_two_trainings_in_one_directory_at_one_time_keep_their_own_values(stage):
    for name, second, loss in (("first", 0, 90), ("second", 100, 70)):
        lines = (batch(0, 100 * n, loss - n, at=second + 100 * n) for n in range(4))
        stage.write(
            f"{name}.log", save("exp/tiny/init.pt") + opening(0, rank=None, second=second) + "".join(lines)
        )
    yield
    curves = "select list(value order by seq) from metrics where metric = 'loss' group by run_id order by all"
    assert stage.column(curves) == [[70, 69, 68, 67], [90, 89, 88, 87]]
