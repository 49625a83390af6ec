"""Lightning's version folders: which of them are one training, and whose checkpoints they hold."""

import shutil

from tests.samples.trackers import EVENT_FILE, START, event_file
from tests.support.stories import Stories

story = Stories()
STEPS_PER_EPOCH, INTERVAL = 20, 5


def calls(stage, first, end, scores):
    """What Lightning logs over these steps. `scores` has the validation loss of each epoch that ends."""
    scores = iter(scores)
    for step, loss in zip(range(first + INTERVAL - 1, end, INTERVAL), stage.values(end), strict=False):
        yield step, {"train_loss": loss, "epoch": step // STEPS_PER_EPOCH}
        if (step + 1) % STEPS_PER_EPOCH == 0:
            yield step, {"val_loss": next(scores), "epoch": step // STEPS_PER_EPOCH}


def table(logged):
    rows = (f"{v['epoch']},{step},{v.get('train_loss', '')},{v.get('val_loss', '')}\n" for step, v in logged)
    return "epoch,step,train_loss,val_loss\n" + "".join(rows)


def save(stage, folder, *names):
    for name in names:
        stage.write(f"{folder}/checkpoints/{name}.ckpt", "weights")


def launch(stage, version, first, end, scores, saves=(), settings="seed: 1"):
    stage.write(f"logs/version_{version}/metrics.csv", table(calls(stage, first, end, scores)))
    stage.write(f"logs/version_{version}/hparams.yaml", settings)
    save(stage, f"logs/version_{version}", *saves)


def killed(stage, version=0, saves=("epoch=1-step=40",), **options):
    launch(stage, version, 0, 50, (0.9, 0.5), saves, **options)


def resumed(stage, version=1, **options):
    launch(stage, version, 40, 80, (0.4, 0.6), ("epoch=2-step=60",), **options)


def runs(stage):
    return stage.rows("parse_filename(run_id)", "runs")


@story
def test_a_resume_carries_on_its_own_training(stage):
    killed(stage)
    killed(stage, 1, settings="seed: 2")
    yield
    resumed(stage, 2)
    yield
    assert stage.losses("valid") == [[0.9, 0.5, 0.4, 0.6], [0.9, 0.5]]
    assert stage.rows("step", "superseded_metrics") == [44, 49]
    assert stage.selected()[0] == (0.4, "epoch=2-step=60.ckpt", "on_disk")
    shutil.rmtree(stage.root / "logs/version_2/checkpoints")
    yield
    assert stage.selected() == [(0.5, "epoch=1-step=40.ckpt", "on_disk")] * 2
    shutil.rmtree(stage.root / "logs/version_0")
    yield
    assert runs(stage) == ["version_0", "version_1"]


@story
def test_each_of_several_resumes_follows_the_last(stage):
    killed(stage, 9)
    resumed(stage, 10)
    launch(stage, 11, 60, 100, (0.3, 0.7))
    yield
    assert stage.losses("valid") == [[0.9, 0.5, 0.4, 0.3, 0.7]]


@story
def test_a_resumed_run_stays_one_when_it_is_moved(stage):
    killed(stage)
    resumed(stage)
    yield
    (stage.root / "logs").rename(stage.root / "archive")
    yield
    assert stage.rows("run_id", "runs") == [f"{stage.name}/archive/version_0"]
    assert stage.losses("valid") == [[0.9, 0.5, 0.4, 0.6]]
    assert stage.selected() == [(0.4, "epoch=2-step=60.ckpt", "on_disk")]


@story
def test_a_resume_with_its_checkpoints_elsewhere_must_start_where_the_log_stops(stage):
    killed(stage, saves=())
    resumed(stage)
    launch(stage, 2, 0, 80, (0.9, 0.8, 0.7, 0.6), settings="seed: 2")
    resumed(stage, 3, settings="seed: 2")
    yield
    assert runs(stage) == ["version_0", "version_2", "version_3"]


@story
def test_unknown_or_other_settings_are_no_evidence(stage):
    killed(stage, settings="{}")
    resumed(stage, settings="{}")
    killed(stage, 2)
    resumed(stage, 3, settings="seed: 2")
    yield
    assert len(runs(stage)) == 4


@story
def test_a_resume_that_fits_two_trainings_joins_neither(stage):
    killed(stage)
    killed(stage, 1, saves=())
    yield
    resumed(stage, 2)
    save(stage, "logs/version_0", "last")
    yield
    assert len(runs(stage)) == 3


@story
def test_a_branch_from_an_older_checkpoint_displaces_nothing(stage):
    launch(stage, 0, 0, 80, (0.9, 0.5, 0.3, 0.2), ("epoch=1-step=40", "epoch=3-step=80"))
    resumed(stage)
    yield
    assert stage.losses("valid") == [[0.9, 0.5, 0.3, 0.2], [0.4, 0.6]]


@story
def test_a_fresh_start_that_reuses_the_resumes_number_displaces_nothing(stage):
    killed(stage)
    resumed(stage)
    yield
    shutil.rmtree(stage.root / "logs/version_1")
    launch(stage, 1, 0, 40, (0.8, 0.7))
    yield
    resumed_run, fresh_run = stage.losses("valid")
    # The deleted resume is known only to a warehouse that was refreshed while it existed.
    assert resumed_run in ([0.9, 0.5], [0.9, 0.5, 0.4, 0.6])
    assert fresh_run == [0.8, 0.7]


@story
def test_last_holds_the_end_of_its_own_launch(stage):
    killed(stage, saves=("last",))
    launch(stage, 1, 40, 80, (0.4, 0.3))
    yield
    assert stage.selected() == [(0.5, "last.ckpt", "on_disk")]


@story
def test_last_is_not_placed_once_its_evaluation_was_done_again(stage):
    launch(stage, 0, 0, 60, (0.9, 0.5, 0.8), ("epoch=1-step=40",))
    stage.write("logs/version_0/checkpoints/last.ckpt", "weights", modified_at=4e9)
    launch(stage, 1, 40, 60, (0.4,))
    yield
    assert stage.losses("valid") == [[0.9, 0.5, 0.4]]
    assert stage.selected() == [(0.5, "epoch=1-step=40.ckpt", "on_disk")]


@story
def test_two_loggers_give_one_run_with_the_checkpoints_of_the_first(stage):
    for version, (first, end, scores) in enumerate([(0, 50, (0.9, 0.5)), (40, 80, (0.4, 0.6))]):
        logged = list(calls(stage, first, end, scores))
        stage.write(f"table/version_{version}/metrics.csv", table(logged))
        stage.write(f"board/version_{version}/{EVENT_FILE}", event_file(*logged, start=START + first * 99))
        stage.write(f"board/version_{version}/hparams.yaml", "seed: 1")
    save(stage, "board/version_0", "epoch=1-step=40")
    save(stage, "board/version_1", "epoch=2-step=60")
    yield
    assert stage.selected() == [(0.4, "epoch=2-step=60.ckpt", "on_disk")]
    assert stage.rows("step, parse_filename(source_path)", "superseded_metrics") == [
        (44, "metrics.csv"),
        (49, "metrics.csv"),
    ]


@story
def test_a_resume_that_repeats_one_logged_step_is_another_attempt(stage):
    launch(stage, 0, 0, 45, (0.9, 0.5), ("epoch=1-step=40",))
    yield
    resumed(stage)
    yield
    assert stage.rows("step", "superseded_metrics") == [44]
    assert stage.rows("n_attempts", "runs") == [2]
