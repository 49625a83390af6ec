"""Whole recipe directories: console, sidecars, events and scores together, in the default layout."""

import pytest
import yaml

from tests.samples.trackers import EVENT_FILE, WANDB_RUN, event_file, wandb_file, wandb_rows, wandb_start
from tests.samples.wenet_recipe import START, UPDATES, Recipe
from tests.support.reading import assert_streams, read, write
from tests.support.stories import Stories

story = Stories()
FILES = "(select unnest(run_ids) as run_id, source_path, format from source_files)"
REJECTED = f"(from rejected_records join {FILES} using (source_path))"


def written(stage, *recipes, console="slurm-5.out", without=()):
    for recipe in recipes:
        for name, content in recipe.files.items():
            if not name.endswith(without):
                stage.write(name, content)
    if console:
        stage.write(console, "".join(recipe.console for recipe in recipes))


def valid_losses(stage, n=3):
    """Best in the middle, with all the digits that WeNet prints."""
    low, *higher = sorted(value + 1e-7 for value in stage.values(n))
    return [higher[0], low, *higher[1:]]


def assert_one_whole_run(stage, losses, best):
    assert stage.rows("run_id, framework, status, n_attempts", "runs") == [
        (f"{stage.name}/exp/conformer", "wenet", "finished", 1)
    ]
    assert stage.losses("valid") == [losses]
    assert stage.selected() == [(losses[1], best, "on_disk")]
    assert stage.rows("variant, value", "leaderboard", "split = 'test'") == [("attention_rescoring", 6.25)]
    assert stage.rows("excerpt", REJECTED) == []


def assert_every_update_counts_once(stage, recipe):
    where = "split = 'train' and metric = 'loss'"
    assert stage.rows("step, value", "metrics", where) == list(enumerate(recipe.losses, 1))


def assert_epochs(stage, recipe, losses):
    means = [sum(recipe.losses[UPDATES * n : UPDATES * (n + 1)]) / UPDATES for n in range(3)]
    expected = [pytest.approx((n, means[n], losses[n], 0.001)) for n in range(3)]
    assert stage.rows("epoch, train_loss, valid_loss, lr", "epochs") == expected


@story
def test_the_current_release(stage):
    written(stage, recipe := Recipe("conformer", losses := valid_losses(stage)))
    yield
    assert_one_whole_run(stage, losses, "epoch_1.pt")
    assert_epochs(stage, recipe, losses)
    assert_every_update_counts_once(stage, recipe)


@story
def test_the_current_release_saving_by_step(stage):
    written(stage, recipe := Recipe("conformer", losses := valid_losses(stage, 4), save_interval=5))
    yield
    assert_one_whole_run(stage, losses, "step_9.pt")
    assert stage.rows("step", "metrics", "split = 'valid' and metric = 'loss'") == [5, 10, 15, 16]
    assert_every_update_counts_once(stage, recipe)


@story
def test_release_3_0(stage):
    written(stage, recipe := Recipe("conformer", losses := valid_losses(stage), release=3))
    yield
    assert_one_whole_run(stage, losses, "epoch_1.pt")
    assert_epochs(stage, recipe, losses)
    assert_every_update_counts_once(stage, recipe)


@story
def test_release_2_2(stage):
    written(stage, recipe := Recipe("conformer", losses := valid_losses(stage), release=2))
    yield
    assert_one_whole_run(stage, losses, "1.pt")
    assert stage.rows("step", "metrics", "split = 'valid' and metric = 'loss'") == [6, 12, 18]
    assert stage.losses("train") == [recipe.losses[::2]]
    halves = stage.rows("step, value * 2", "metrics", "metric = 'loss_over_accum_grad'")
    assert halves == list(enumerate(recipe.losses, 1))


@story
def test_release_2_2_with_no_console_and_a_validation_with_no_finite_loss(stage):
    losses = valid_losses(stage)
    written(stage, Recipe("conformer", [*losses, 0.0], release=2), console=None)
    yield
    assert stage.rows("run_id, n_attempts", "runs") == [(f"{stage.name}/exp/conformer", 1)]
    assert stage.selected() == [(losses[1], "1.pt", "on_disk")]


@story
def test_release_2_2_resumed_outside_a_recipe_with_long_epochs(stage):
    losses, n = valid_losses(stage), 1600

    def epoch(number):
        steps = range(n * number - 1, n * (number + 1) - 1)
        trained = [(step, {"train_loss": losses[0] + 9 / (step + 2)}) for step in steps]
        saved = {"epoch": number, "lr": 0.5, "cv_loss": losses[number], "step": steps.stop}
        stage.write_all({f"{number}.yaml": yaml.safe_dump(saved), f"{number}.pt": "weights"}, "exp/a")
        return [*trained, (number, {"epoch/cv_loss": losses[number], "epoch/lr": 0.5})]

    for start, calls in ((START, epoch(0)), (START + 9000, epoch(1) + epoch(2))):
        stage.write(f"tensorboard/a/events.out.tfevents.{start}.node", event_file(*calls, start=start))
    yield
    assert stage.rows("run_id, framework", "runs") == [(f"{stage.name}/exp/a", "wenet")]
    assert stage.selected() == [(losses[1], "1.pt", "on_disk")]
    validated = stage.rows("step, epoch, value", "metrics", "split = 'valid'")
    assert validated == [(n * (number + 1), number, loss) for number, loss in enumerate(losses)]
    trained = stage.rows("metric, count(*), max(step)", "metrics", "raw_name = 'train_loss' group by all")
    assert trained == [("loss_over_accum_grad", 3 * n, 3 * n)]


@story
def test_release_1_0_whose_results_have_folders_of_their_own(stage):
    recipe = Recipe("conformer", losses := valid_losses(stage), release=2)
    name = f"events.out.tfevents.{START}.node"
    trained = [call for call in recipe.events if "train_loss" in call[1]]
    recipe.files[f"tensorboard/conformer/{name}"] = event_file(*trained, start=START)
    for key, values in (("cv_loss", losses), ("lr", [0.001] * 3)):
        calls = [(epoch, {"epoch": value}) for epoch, value in enumerate(values)]
        recipe.files[f"tensorboard/conformer/epoch/{key}/{name}"] = event_file(*calls, start=START)
    written(stage, recipe)
    yield
    assert_one_whole_run(stage, losses, "1.pt")


@story
def test_a_console_that_wandb_captured_joins_its_run_and_the_experiment(stage):
    recipe = Recipe("conformer", losses := valid_losses(stage))
    written(stage, recipe, console=f"{WANDB_RUN}/files/output.log")
    stage.write(f"{WANDB_RUN}/run-abc123.wandb", wandb_file(wandb_start(), *wandb_rows([{"memory": 3}])))
    yield
    assert_one_whole_run(stage, losses, "epoch_1.pt")
    assert stage.rows("value", "metrics", "metric = 'memory'") == [3]


@story
def test_events_find_their_checkpoints_with_no_other_log(stage):
    written(stage, Recipe("conformer", losses := valid_losses(stage)), console=None, without=(".yaml", "wer"))
    yield
    assert stage.rows("run_id", "runs") == [f"{stage.name}/exp/conformer"]
    assert stage.selected() == [(pytest.approx(losses[1]), "epoch_1.pt", "on_disk")]


@story
def test_sidecars_alone_give_the_learning_rate(stage):
    for release in (2, 3, None):
        written(stage, Recipe(f"r{release}", valid_losses(stage), release), console=None, without=(".node",))
    yield
    assert stage.rows("lr", "epochs") == [0.001] * 9
    assert stage.rows("n_attempts", "runs") == [1] * 3


def two_experiments(stage, engine):
    first, second = valid_losses(stage), valid_losses(stage)
    later = Recipe("b", second, engine=engine, start=START + 900)
    written(stage, Recipe("a", first, engine=engine), later)
    yield
    assert stage.rows("parse_filename(run_id), n_attempts", "runs") == [("a", 1), ("b", 1)]
    assert stage.losses("valid") == [first, second]
    assert stage.rows("distinct parse_filename(run_id)", FILES, "format = 'wenet-log'") == ["a", "b"]


@story
def test_two_deepspeed_experiments_in_one_console(stage):
    yield from two_experiments(stage, "deepspeed")


@story
def test_two_experiments_in_a_console_that_names_neither(stage):
    yield from two_experiments(stage, "deepspeed, whose own lines went elsewhere")


def test_validation_tags_of_release_3_0_by_step(tmp_path):
    trained = {"train/train_loss": 9, "train/grad_norm": 1, "train/th_accuracy": 0.25}
    calls = [(4, trained), (5, {"global_step/lr": 0.5, "global_step/loss": 8, "global_step/acc": 0})]
    found = read(write(tmp_path, {EVENT_FILE: event_file(*calls)}))
    loss = found.series("global_step/loss", "valid")
    assert (loss.name, loss.step, loss.value) == ("loss", [5], [8])
    assert [series.raw_name for series in found.track.series if series.split == "valid"] == [
        "global_step/loss"
    ]


@pytest.mark.parametrize(("folder", "framework"), [("s0/tensorboard/a", "wenet"), ("tensorboard/a", "")])
def test_a_lone_train_loss_is_wenets_only_inside_a_recipe(tmp_path, folder, framework):
    events = event_file((700, {"train_loss": 2}), (701, {"train_loss": 1}))
    assert read(write(tmp_path, {f"{folder}/{EVENT_FILE}": events})).track.framework == framework


@pytest.mark.parametrize(
    ("tags", "name", "last_step"),
    [(["train_loss"], "loss_over_accum_grad", 2601), (["train/train_loss", "train/grad_norm"], "loss", 2600)],
)
def test_events_that_only_the_first_result_shows_to_be_wenets(tmp_path, tags, name, last_step):
    trained = [(step, dict.fromkeys(tags, 2)) for step in range(1000, 2600)]
    path = write(
        tmp_path, {EVENT_FILE: event_file(*trained, (4, {"epoch/cv_loss": 3}), (2600, trained[0][1]))}
    )
    found = read(path)
    loss, result = found.series(tags[0]), found.series("epoch/cv_loss", "valid", name="loss")
    assert (loss.name, loss.epoch[-2:], result.step, result.epoch) == (name, [4, 5], [last_step], [4])
    assert read(path, grown_from=path.stat().st_size - 400).comparable() == found.comparable()
    assert read(path, block_bytes=20_000).comparable() == found.comparable()


def test_events_stream(tmp_path):
    files = Recipe("a", [9.0 - n / 100 for n in range(80)]).files
    assert_streams(write(tmp_path, {name: files[name] for name in files if "tfevents" in name}), n_cuts=4)
