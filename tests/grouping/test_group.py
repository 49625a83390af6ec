"""Which files make one run."""

from tests.support.logs import fairseq2, losses, steps, trainer_state, valid
from tests.support.stories import Stories

story = Stories()
RUNS = "select run_id, count(*) from metrics where metric = 'loss' group by all order by all"


def console(values):
    return "".join(
        f"{{'loss': {v}, 'learning_rate': 0.0001, 'epoch': {n / 10}}}\n" for n, v in enumerate(values, 1)
    )


@story
def test_renamed_fairseq2_files_are_paired_by_their_launch(stage):
    for name, other, launched, wer in (("p", "y", 0, 30.0), ("q", "x", 100, 60.0)):
        stage.write(f"{name}.txt", [fairseq2(s, launched + s, launched, wer + s) for s in (100, 200)])
        stage.write(f"{other}.txt", [fairseq2(200, launched + 205, launched, wer=wer)])
    yield
    found = "select best_value, min(value) from runs join metrics using (run_id)"
    found += " where split = 'train' and metric = 'loss'"
    assert stage.query(f"{found} group by all order by all") == [(30.0, 130.0), (60.0, 160.0)]


@story
def test_tables_that_each_start_afresh_are_runs_of_their_own(stage):
    for name, loss in (("small", 2.0), ("large", 1.0)):
        stage.write(f"{name}_train.jsonl", steps(10, 30, loss=loss))
        stage.write(f"{name}_valid.jsonl", [valid(30, loss=loss + 0.5)])
    yield
    spans = stage.query("select min(value), max(value) from metrics group by run_id order by all")
    assert spans == [(1.0, 1.5), (2.0, 2.5)]


@story
def test_a_copy_of_a_log_counts_once(stage):
    stage.write_all({"a/log.jsonl": steps(10, 50), "a/log.jsonl.bak": steps(10, 30)})
    yield
    assert stage.query(RUNS) == [("a", 5)]
    assert stage.column("select status from source_files order by source_path") == ["loaded", "duplicate"]


@story
def test_a_console_in_another_directory_joins_the_state_that_it_agrees_with(stage):
    stage.write("out/trainer_state.json", trainer_state([{"wer": 9.0}] * 4))
    stage.write("slurm/1.out", console([3.0, 1.5, 1.0, 0.75, 0.6]))
    yield
    assert stage.query("select run_id, step, value from metrics where metric = 'loss' order by seq") == [
        *(("out", 100 * n, 3 / n) for n in range(1, 5)),
        ("out", None, 0.6),
    ]


@story
def test_a_console_beside_a_state_with_other_values_is_another_run(stage):
    stage.write("a/trainer_state.json", trainer_state([{"wer": 9.0}] * 4))
    stage.write("a/train.log", console([3.0123, 1.5123, 1.0123]))
    yield
    assert sorted(count for _, count in stage.query(RUNS)) == [3, 4]


@story
def test_a_run_is_never_renamed_for_a_later_arrival(stage):
    stage.write("a/m.json", trainer_state(losses(0.5)))
    yield
    stage.write("a/b.json", trainer_state(losses(0.9), first_loss=7.0))
    yield
    assert stage.query("select run_id, best_value from runs order by all") == [("a", 0.5), ("a#b", 0.9)]


@story
def test_files_that_are_not_read_say_why(stage):
    stage.write("a/trainer_state.json", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    stage.write("a/mine.txt", "".join(f"Test: [{n}/29] loss=0.{n * 7 % 10}5\n" for n in range(1, 30)))
    stage.write("a/vocab.txt", "".join(f"word{n} {n}\n" for n in range(99)))
    yield
    (mine, pointer) = stage.query("select status, reason from source_files order by source_path")
    assert mine[0] == "unrecognised" and "[[formats]]" in mine[1]
    assert pointer[0] == "failed" and "git lfs pull" in pointer[1]


@story
def test_equal_accuracies_do_not_join_runs_whose_losses_differ(stage):
    """Two runs with one seed see the same batches, and get the same few examples right."""
    accuracies = {10: 0.25, 20: 0.5, 30: 0.375, 40: 0.75}
    rows = (f"{step},{20 / step},{accuracy}\n" for step, accuracy in accuracies.items())
    stage.write("slow/log.csv", "step,train_loss,train_acc\n" + "".join(rows))
    faster = [{"step": s, "train_loss": 20 / s - s / 1234, "train_acc": a} for s, a in accuracies.items()]
    stage.write("fast/log.jsonl", faster)
    yield
    assert stage.query(RUNS) == [("fast", 4), ("slow", 4)]
