"""Home-made logs through a whole refresh, and through the commands."""

import json

import pytest

from pipeline.parsing.file_versions import CURSOR_FROM_BYTES
from tests.samples.text_logs import home_made_log
from tests.support.lab import Lab

POINTS = "select run_id, split, metric, grain, step, epoch, value, source_line from metrics order by all"


def steps(first, end, epoch):
    return "".join(f"epoch {epoch} step {n} loss {1 + 9 / (n + epoch):.4f}\n" for n in range(first, end))


def epochs(line, numbers, first=1, scale=1.0):
    """`line` takes the epoch, and a loss that falls from `scale` as if it had started at `first`."""
    return "".join(line.format(e, f"{scale / (e - first + 1):.4f}") + "\n" for e in numbers)


def write_divided(lab):
    line, trained = "epoch {} loss {}", epochs("epoch {} loss {}", range(1, 13))
    lab.write("collapsed/out.txt", trained + epochs(line, range(9, 13), first=9, scale=1.1))
    lab.write("resumed/out.txt", trained + epochs(line, range(9, 15), scale=1.1))
    lab.write("in-two/a.txt", epochs(line, range(1, 13), scale=2))
    lab.write("in-two/b.txt", epochs(line, range(9, 13), first=9, scale=2.2))
    lab.write(
        "stages/out.txt", epochs("epoch {} train mse {}", range(1, 5)) + epochs(line, range(1, 5), scale=3)
    )
    lab.write(
        "rescored/out.txt",
        epochs(line, range(1, 5), scale=4) + epochs("epoch {} val mse {}", range(1, 5), scale=9),
    )
    lab.write(
        "sparser/out.txt",
        epochs("step {}/6 loss {}", range(1, 7), scale=1.3) + epochs("step {}/15 loss {}", (5, 10, 15)),
    )
    lab.write(
        "one-epoch/out.txt",
        epochs(line, [1], scale=5) + "Done training\n" + epochs(line, range(1, 5), scale=6),
    )
    lab.write("false-start/out.txt", epochs(line, [1], scale=7) + epochs(line, range(1, 5), scale=8))
    scored = "epoch {0} loss {1} val loss {1}5"
    starts = "".join(epochs(scored, [1], scale=scale) for scale in (0.1, 0.2, 0.3, 0.4))
    lab.write("false-starts/out.txt", starts + epochs(scored, range(1, 5), scale=12))
    first_bar = " 50%|#####     | 5/10 [00:01<00:01, 3.20it/s]\n"
    lab.write("one-step/out.txt", first_bar + "".join(trainer_console(n) for n in (2, 5, 7)))
    lab.write("logged/out.txt", "".join(trainer_console(n) for n in (6, 4, 3)))


def trainer_console(n_entries):
    entries = (
        {"loss": round(0.123 + n_entries / n, 4), "learning_rate": 0.1 / n, "epoch": round(n / n_entries, 2)}
        for n in range(1, n_entries + 1)
    )
    closing = {"train_runtime": 9.0, "train_loss": 1.5 + n_entries, "epoch": 1.0}
    return "".join(f"{entry}\n" for entry in (*entries, closing))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("text"))
    lab.write("plain/out.txt", home_made_log())
    lab.write(
        "unclear/out.txt",
        "".join(f"Epoch {e} loss 0.{9 - e}\nval acc 0.{e}\nval acc 0.{e}5\n" for e in range(5)),
    )
    lab.write(
        "seeds/out.txt", "".join(f"epoch {e} val acc 0.{e}{seed}\n" for seed in (1, 2, 3) for e in (1, 4, 7))
    )
    stopped = ("".join(f"epoch {e} loss 0.{9 - e}{n}\n" for e in range(n)) for n in (3, 5, 4))
    lab.write("stopped/out.txt", "Training finished\n".join(stopped))
    lab.write("noisy/out.txt", "".join(f"epoch {e} loss {9 - e - k}.5\n" for k in (0, 3) for e in range(3)))
    lab.write("tens/out.txt", "".join(f"epoch {e}0/30 loss {k}.{9 - e}\n" for k in (1, 2) for e in (1, 2, 3)))
    rows = [[(e, f"0.{20 - e}{n}") for e in range(1, n)] for n in (7, 9, 8)]
    silent = ["".join(f"epoch {e} loss {loss}\n" for e, loss in launch) for launch in rows]
    lab.write("silent/out.txt", "".join(silent))
    lab.write("failed/out.txt", "KeyboardInterrupt\n".join(silent).replace(" 0.", " 1."))
    lab.write("rows/log.csv", "epoch,loss\n" + "".join(f"{e},2{loss}\n" for own in rows for e, loss in own))
    records = [{"epoch": e, "loss": 3 + float(loss)} for launch in rows for e, loss in launch]
    lab.write("records/history.json", json.dumps(records))
    write_divided(lab)
    lab.write("jobs/slurm-1.out", "Job started\nJob ended\n")
    lab.write("odd/scores.log", "".join(f"Test: [{n}/9] loss: 0.{n * 7 % 10}5\n" for n in range(9)))
    for name in ("restarts", "carries-on"):
        assert lab.write(f"{name}/train.log", steps(1, 10_000, epoch=1)).stat().st_size > CURSOR_FROM_BYTES
    lab.refresh()
    # What looked like a step turns out to count the batches of an epoch.
    lab.append("restarts/train.log", "val loss 1.5\n" + steps(1, 50, epoch=2) + "val loss 1.25\n")
    lab.append("carries-on/train.log", steps(10_000, 10_050, epoch=2))
    return lab, lab.refresh()


def test_a_log_is_ranked_as_a_guess(grown):
    lab, _ = grown
    best = (
        "select metric, value, epoch from best_checkpoints where run_id = 'plain' and rank = 1 order by all"
    )
    assert lab.query(best) == [("accuracy", 0.8, 3), ("loss", 0.5, 3)]
    assert lab.query("select format, is_guess from source_files where 'plain' in run_ids") == [("text", True)]


def test_an_unclear_value_is_stored_unranked_with_the_reason(grown):
    lab, _ = grown
    assert lab.scalar("select count(*) from metrics where run_id = 'unclear' and split = 'valid'") == 10
    assert lab.query("from best_checkpoints where run_id = 'unclear'") == []
    assert "several times" in lab.scalar("select doubt from ingested.series where doubt is not null")


def test_trainings_that_log_only_scores_and_stop_alike_are_runs_of_their_own(grown):
    best = "select best_value from runs where run_id like 'seeds%' order by all"
    assert grown[0].column(best) == [0.71, 0.72, 0.73]


@pytest.mark.parametrize(("folder", "n_runs"), [("stopped", 3), ("noisy", 2), ("tens", 2)])
def test_trainings_that_say_they_ended_or_stop_alike_are_runs_of_their_own(grown, folder, n_runs):
    assert grown[0].scalar(f"select count(*) from runs where run_id like '{folder}%'") == n_runs


# A table is no guess, so its fresh starts are attempts unless something shows that one finished.
@pytest.mark.parametrize(("folder", "n_runs"), [("silent", 3), ("rows", 1), ("records", 3), ("failed", 1)])
def test_trainings_of_different_lengths_are_runs_of_their_own_unless_they_failed(grown, folder, n_runs):
    assert grown[0].scalar(f"select count(*) from runs where run_id like '{folder}%'") == n_runs


@pytest.mark.parametrize(
    ("folder", "n_runs"),
    [
        *((folder, 2) for folder in ("collapsed", "in-two", "stages", "sparser", "one-epoch")),
        *((folder, 1) for folder in ("resumed", "rescored", "false-starts")),
        ("logged", 3),
        ("one-step", 3),
    ],
)
def test_only_another_training_is_another_run(grown, folder, n_runs):
    assert grown[0].scalar(f"select count(*) from runs where run_id like '{folder}%'") == n_runs


def test_the_epoch_of_a_false_start_gives_way_to_the_relaunch(grown):
    assert grown[0].column("select value from metrics where run_id = 'false-start' and epoch = 1") == [8]
    assert grown[0].column(
        "select value from metrics where run_id = 'false-starts' and epoch = 1 order by 1"
    ) == [12, 12.00005]


def test_only_files_that_look_like_logs_are_warned_of(grown):
    (warning,) = (warning for warning in grown[1].warnings if "not read" in warning)
    assert warning.startswith("1 file looks like a training log")
    assert "odd/scores.log" in warning


def test_growing_gives_the_tables_of_a_rebuild_and_reads_again_only_what_changed_its_meaning(grown):
    lab, tally = grown
    assert tally.n_bytes_parsed < 1.1 * (lab.root / "restarts/train.log").stat().st_size
    assert lab.scalar("select count(step) from metrics where run_id = 'restarts'") == 0
    incremental = lab.query(POINTS)
    lab.warehouse.unlink()
    lab.refresh()
    assert lab.query(POINTS) == incremental
