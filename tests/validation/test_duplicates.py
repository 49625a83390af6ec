"""What becomes of the points that lose their place."""

from tests.support.logs import EPOCH_ZERO, losses, train, trainer_state, valid
from tests.support.stories import Stories

SCORES = [0.91, 0.82, 0.73, 0.64, 0.55, 0.46, 0.37]


def trained(number):
    return f"{{'loss': {3 / number:.4f}, 'learning_rate': 0.1, 'epoch': {number / 10}}}\n"


def evaluated(number):
    return f"{{'eval_loss': {SCORES[number - 1]}, 'eval_runtime': 1.5, 'epoch': {number / 10}}}\n"


def test_an_evaluation_that_a_resume_repeats_does_not_lengthen_the_curve(lab):
    first = [line(n) for n in range(1, 6) for line in (trained, evaluated)] + [trained(6), trained(7)]
    second = [evaluated(5)] + [line(n) for n in (6, 7) for line in (trained, evaluated)]
    lab.write("a/train.log", "".join(first + second))
    lab.write("a/trainer_state.json", trainer_state(losses(*SCORES[:6])))
    lab.refresh()
    assert lab.column("select value from metrics where raw_name = 'eval_loss' order by seq") == SCORES


stories = Stories()
SUPERSEDED = ("step, value, reason, is_abandoned", "superseded_metrics")
LATER = "a later record has another value at the same position"


def episodes(step, *rewards):
    return [{"step": step, "train_reward": reward, "lr": 0.5} for reward in rewards]


@stories
def test_a_repeated_position_is_a_duplicate_only_if_its_value_counts(stage):
    logged = [train(10, 4.1), train(20, 3.2), train(20, 3.2), train(30, 2.7), train(30, 2.3), train(40, 2.1)]
    stage.write("log.jsonl", logged)
    stage.write("log.jsonl.bak", logged)
    yield
    assert stage.losses("train") == [[4.1, 3.2, 2.3, 2.1]]
    assert stage.rows(*SUPERSEDED) == [(30, 2.7, LATER, False)]
    assert stage.rows("n_attempts", "runs") == [1]
    assert stage.rows("message", "findings", "finding = 'restarted'") == []


@stories
def test_a_restart_is_charged_only_with_what_it_abandoned(stage):
    first = [train(10, 5.1), valid(10, loss=0.1), valid(10, loss=0.9), train(20, 4.2), train(30, 3.3)]
    stage.write("log.jsonl", [*first, train(20, 4.4), train(30, 3.5), valid(30, loss=0.8)])
    yield
    abandoned = "its attempt was abandoned: the training position goes back"
    expected = [(10, 0.1, LATER, False), (20, 4.2, abandoned, True), (30, 3.3, abandoned, True)]
    assert stage.rows(*SUPERSEDED) == expected
    ((severity, message),) = stage.rows("severity, message", "findings", "finding = 'restarted'")
    assert severity == "info" and message.endswith("superseded_metrics: 2.")


@stories
def test_episodes_at_one_step_all_count_once_however_many_files_hold_them(stage):
    logged = episodes(50, 7.5, 9.5, 9.5, 8.5) + episodes(100, 11.5, 10.5)
    stage.write("log.jsonl", logged)
    yield
    logged += episodes(100, 12.5)
    stage.write("log.jsonl", logged)
    stage.write(
        "log.csv", "step,train_reward\n" + "".join(f"{e['step']},{e['train_reward']}\n" for e in logged)
    )
    yield
    rewards = stage.rows("value", "metrics", "metric = 'reward'", "seq")
    assert rewards == [entry["train_reward"] for entry in logged]
    assert stage.rows("step", "metrics", "metric = 'lr'") == [50, 100]
    assert stage.rows(*SUPERSEDED) == []


@stories
def test_a_copy_of_a_rejected_value_is_not_shown(stage):
    logged = [train(1, 6.1), train(2, 6.2), train(3, 6.3), valid(2, accuracy=0.5), valid(3, accuracy=-1.0)]
    stage.write("log.jsonl", logged)
    stage.write("log.jsonl.bak", logged)
    yield
    assert stage.rows("best_value", "runs") == [0.5]
    assert stage.rows(*SUPERSEDED) == []


@stories
def test_another_format_shows_the_values_in_which_it_differs(stage):
    stage.write("trainer_state.json", trainer_state(losses(0.95, 0.85, 0.75, 0.65), first_loss=7.2))
    lines = [f"{{'loss': {7.2 / n:.4f}, 'learning_rate': 0.0001, 'epoch': {n / 10}}}\n" for n in range(1, 5)]
    lines[3] = lines[3].replace("0.0001", "0.0007")
    stage.write("train.log", "".join(lines))
    yield
    assert stage.rows("metric, value, parse_filename(source_path)", "superseded_metrics") == [
        ("lr", 0.0007, "train.log")
    ]


@stories
def test_training_time_leaves_out_the_pauses_between_launches(stage):
    def launch(hour, *logged_steps):
        at = EPOCH_ZERO + 3600 * hour
        return [
            train(step, 9 - hour / 99 - step / 97, time=at + 60 * n) for n, step in enumerate(logged_steps)
        ]

    stage.write("log1.jsonl", launch(0, 10, 20, 30, 40) + launch(48, 30, 40, 50))
    stage.write("log2.jsonl", launch(96, 60, 70))
    yield
    assert stage.rows("duration_s, training_s", "run_costs") == [(96 * 3600 + 60, 180 + 120 + 60)]
