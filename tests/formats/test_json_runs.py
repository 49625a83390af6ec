"""The JSON formats from files to tables."""

import json

from tests.samples.json_logs import (
    HISTORY,
    SAMPLES,
    WEIGHTS,
    evaluated,
    fairseq2_trained,
    fairseq2_validated,
    llamafactory_row,
    mmengine_trained,
    mmengine_validated,
    trained,
    trainer_state,
)
from tests.support.stories import Stories

story = Stories()
SELECTED = "select run_id, value, step, epoch, checkpoint_status from best_checkpoints where is_selected"


@story
def test_each_frameworks_own_layout_gives_the_checkpoint_to_ship(stage):
    for name in ("hf-trainer-state", "fairseq2-jsonl", "mmengine", "detr-jsonl", "ms-swift"):
        stage.write_all(SAMPLES[name](), under=name)
    yield
    assert sorted(stage.query(SELECTED)) == [
        ("detr-jsonl", 0.705, None, 1, "on_disk"),
        ("fairseq2-jsonl", 41.5, 200, 1, "on_disk"),
        ("hf-trainer-state", 31.0, 200, 1, "on_disk"),
        ("mmengine", 0.71, None, 1, "on_disk"),
        ("ms-swift", 0.61234568, 20, 1, "logged"),
    ]


@story
def test_a_half_written_state_keeps_the_last_good_data(stage):
    stage.write("run/trainer_state.json", trainer_state(HISTORY[:4]))
    yield
    stage.write("run/trainer_state.json", trainer_state(HISTORY)[:200])
    yield
    assert stage.column("select step from metrics where raw_name = 'loss' order by step") == [100, 200]
    assert stage.column("select status from source_files") == ["failed"]


@story
def test_a_score_after_training_counts_once_and_is_no_evaluation(stage):
    late = evaluated(300, loss=1.1, wer=31.0)
    results = json.dumps({key: value for key, value in late.items() if key != "step"})
    files = {"eval_results.json": results, "all_results.json": results}
    stage.write_all(files | {"trainer_state.json": trainer_state([*HISTORY, late])}, under="run")
    yield
    assert stage.query(
        "select variant, count(*) from metrics where metric = 'wer' group by all order by all"
    ) == [
        ("", 3),
        ("after_training", 1),
    ]
    assert stage.column("select value from evaluations where metric = 'wer' and step = 300") == [35.0]


@story
def test_a_wrappers_log_and_the_state_are_one_run(stage):
    history = [
        trained(step, 20 / step, **{"rewards/accuracies": 0.5}) | {"epoch": step / 20} for step in (10, 20)
    ]
    stage.write("run/checkpoint-20/trainer_state.json", trainer_state(history))
    stage.write(
        "run/trainer_log.jsonl", [llamafactory_row(n, loss=20 / n, accuracy=0.5) for n in (10, 20, 30)]
    )
    yield
    counts = "select metric, count(*) from metrics where metric in ('loss', 'rewards_accuracy') group by all"
    assert dict(stage.query(counts)) == {"loss": 3, "rewards_accuracy": 3}
    assert stage.column("select run_id from runs") == ["run"]


@story
def test_renamed_fairseq2_files_pair_up_by_their_start(stage):
    for train, valid, start, wer in (
        ("a", "d", "2025-03-01T08:00", 40.0),
        ("b", "c", "2025-03-01T08:05", 30.0),
    ):
        stage.write(f"{train}.txt", [fairseq2_trained(n, wer + 100 / n, start=start) for n in (100, 900)])
        stage.write(f"{valid}.txt", [fairseq2_validated(900, wer, start=start)])
    yield
    pairs = "select list_sort(list(distinct right(source_path, 5))) from metrics group by run_id"
    assert sorted(stage.column(pairs)) == [["a.txt", "d.txt"], ["b.txt", "c.txt"]]


@story
def test_a_fairseq2_resume_supersedes_the_abandoned_validation(stage):
    resumed = [fairseq2_trained(300, 8.5, start="2025-03-01T09:00")]
    stage.write(
        "run/metrics/train.jsonl", [*(fairseq2_trained(n, 9.0) for n in (100, 200, 300, 400)), *resumed]
    )
    stage.write("run/metrics/valid/dev.jsonl", [fairseq2_validated(200, 80.0), fairseq2_validated(400, 50.0)])
    stage.write(
        "run/metrics/valid/other.jsonl", [fairseq2_validated(200, 90.0), fairseq2_validated(400, 60.0)]
    )
    yield
    assert stage.query("select dataset, value from metrics where metric = 'wer' order by all") == [
        ("dev", 80.0),
        ("other", 90.0),
    ]


@story
def test_mmengine_launches_are_attempts_of_one_run(stage):
    def epochs(scores):
        return [
            row
            for n, top1 in scores.items()
            for row in (mmengine_trained(100 * n, n, 2 / top1), mmengine_validated(n, top1))
        ]

    for launch, scores in (("080000", {1: 50.0, 2: 60.0, 3: 90.0}), ("090000", {2: 62.0})):
        for name in ("scalars", f"20250301_{launch}"):
            stage.write(f"run/20250301_{launch}/vis_data/{name}.json", epochs(scores))
    stage.write("run/epoch_2.pth", WEIGHTS)
    yield
    assert stage.query(SELECTED) == [("run", 0.62, None, 2, "on_disk")]
    assert stage.column("select value from metrics where metric = 'accuracy' order by epoch") == [0.5, 0.62]
    assert stage.column("select n_attempts from runs") == [2]


@story
def test_mmengines_best_checkpoint_may_lie_in_a_folder_named_after_half_its_metric(stage):
    files = SAMPLES["mmengine"]()
    files["best_accuracy/top1_epoch_1.pth"] = files.pop("best_accuracy_top1_epoch_1.pth")
    stage.write_all(files, under="work")
    yield
    assert stage.query("select epoch, checkpoint_path from best_checkpoints where is_selected") == [
        (1, str(stage.root / "work/best_accuracy/top1_epoch_1.pth"))
    ]
