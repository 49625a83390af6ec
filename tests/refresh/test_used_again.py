"""A directory or file in which one training follows another, where each is spread over several files."""

import json
import shutil

from tests.samples.trackers import START, event_file, wandb_exit, wandb_file, wandb_rows, wandb_start
from tests.support.logs import fairseq2
from tests.support.stories import Stories

story = Stories()
SIX = range(1, 7)


def losses(best, epochs=SIX):
    """Epoch, training loss and validation loss. The sixth epoch is the best."""
    return [(n, round(best + 3 / n, 4), best + (6 - n) / 8) for n in epochs]


def events(stage, at, calls, folder=""):
    stage.write(f"{folder}events.out.tfevents.{START + at}.node.1.0", event_file(*calls, start=START + at))


def board(stage, at, rows):
    events(stage, at, [(100 * n, {"train/loss": train, "val/loss": valid}) for n, train, valid in rows])


def keras_table(rows):
    return "epoch,loss,val_loss\n" + "".join(f"{n - 1},{train},{valid}\n" for n, train, valid in rows)


def console(rows):
    return "".join(
        f"Epoch {n}/6 | train loss {train:.4f} | val loss {valid:.4f}\n" for n, train, valid in rows
    )


def dvclive(stage, best):
    for column, name in enumerate(("epoch", "train/loss", "val/loss")):
        lines = (f"{10 * row[0]}\t{row[column]}\n" for row in losses(best))
        stage.write(f"live/plots/metrics/{name}.tsv", f"step\t{name.split('/')[-1]}\n{''.join(lines)}")
    stage.write("live/params.yaml", f"width: {best}\n")


def bests(stage):
    return stage.rows("best_value", "runs")


@story
def test_dvclive_files_with_the_same_bytes_count_for_both_trainings(stage):
    dvclive(stage, 11)
    yield
    dvclive(stage, 12)
    yield
    assert stage.rows("label, best_value", "runs") == [("dvclive", 11), ("dvclive", 12)]
    assert stage.rows("max(epoch)", "metrics", "split = 'valid' group by run_id") == [6, 6]
    keys = stage.rows("best_value, run_key", "runs")
    (stage.root / "live").rename(stage.root / "moved")
    yield
    assert stage.rows("best_value, run_key", "runs") == keys


@story
def test_a_purged_dvclive_folder_is_not_brought_back_by_its_epochs(stage):
    dvclive(stage, 21)
    yield
    shutil.rmtree(stage.root)
    yield
    dvclive(stage, 22)
    yield
    assert stage.rows("best_value, is_missing", "runs") == [(21, True), (22, False)]


@story
def test_a_training_that_finished_after_a_resume_is_not_relaunched(stage):
    stage.write("config.yaml", "max_steps: 600\n")
    board(stage, 0, losses(31)[:3])
    board(stage, 1000, losses(31)[3:])
    yield
    board(stage, 2000, losses(32)[:4])
    yield
    assert stage.rows("label, best_value", "runs") == [
        ("2023-11-14_22-13-20", 31),
        ("2023-11-14_22-46-40", 32.25),
    ]
    assert [len(curve) for curve in stage.losses("train")] == [6, 4]


@story
def test_a_resume_that_stops_where_another_launch_did_is_whole(stage):
    board(stage, 0, losses(41)[:3])
    board(stage, 1000, losses(41)[3:])
    board(stage, 2000, losses(42))
    yield
    assert bests(stage) == [41, 42]


@story
def test_an_event_file_has_finished_if_its_console_says_so(stage):
    rows = losses(51)
    stage.write(
        "out.txt", "".join(f"step:{n}00/600 train_loss:{train:.4f} train_time:1ms\n" for n, train, _ in rows)
    )
    board(stage, 0, rows)
    board(stage, 1000, losses(52)[:4])
    yield
    assert bests(stage) == [51, 52.25]


@story
def test_trainings_that_write_events_at_the_same_time_stay_apart(stage):
    board(stage, 0, losses(66, range(1, 31)))
    board(stage, 40, losses(67, range(1, 23)))
    yield
    assert bests(stage) == [63, 65]


@story
def test_keras_overwrites_its_table_and_adds_event_files(stage):
    for at, best in ((0, 71), (1000, 72)):
        stage.write("log.csv", keras_table(rows := losses(best)))
        for column, folder in ((1, "train/"), (2, "validation/")):
            events(stage, at, [(row[0] - 1, {"epoch_loss": row[column]}) for row in rows], folder)
        yield
    assert bests(stage) == [71, 72]


@story
def test_shorter_launches_do_not_merge_the_whole_ones_before_them(stage):
    rows = losses(81) + losses(82)
    stage.write("log.csv", keras_table(rows))
    yield
    stage.write("log.csv", keras_table(rows + losses(83)[:4] + losses(84)[:5]))
    yield
    assert bests(stage) == [81, 82, 84.125]


@story
def test_validation_files_are_divided_like_their_training_files(stage):
    for column, split in ((1, "train"), (2, "val")):
        lines = (f"{row[0]},{row[column]}\n" for best in (91, 92, 93) for row in losses(best))
        stage.write(f"tables/{split}.csv", f"epoch,{split}_loss\n{''.join(lines)}")
        records = (
            fairseq2(100 * row[0], at + 60 * row[0], at, row[column], row[2] if split == "val" else None)
            for at, best in ((0, 94), (1000, 95))
            for row in losses(best)
        )
        name = "valid" if split == "val" else split
        stage.write(f"ws_1.abcd1234/metrics/{name}.jsonl", "".join(json.dumps(r) + "\n" for r in records))
    yield
    pairs = zip(stage.losses("train"), stage.losses("valid"), strict=True)
    assert sorted((train[-1], valid[-1]) for train, valid in pairs) == [(n + 0.5, n) for n in range(91, 96)]


@story
def test_a_tracker_id_that_is_used_again_does_not_replace_a_finished_training(stage):
    for day, best in ((1, 101), (2, 102)):
        rows = wandb_rows(
            [{"iter": n, "loss": train, "val_loss": valid} for n, train, valid in losses(best)],
            START + day * 999,
        )
        stage.write(
            f"wandb/run-2024010{day}_030405-abc123/run-abc123.wandb",
            wandb_file(wandb_start(), *rows, wandb_exit(0)),
        )
    yield
    assert bests(stage) == [101, 102]


@story
def test_strangers_in_a_folder_leave_a_finished_console_its_result(stage):
    stage.write("midway/resnet.log", console(losses(111)), START)
    stage.write("midway/vgg.log", console(losses(112)[2:]), START + 1000)
    stage.write("table/resnet.log", console(losses(113)))
    stage.write("table/vgg.csv", keras_table(losses(114)))
    yield
    assert bests(stage) == [111, 112, 113, 114]
