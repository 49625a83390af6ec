"""Whole output directories: metrics, text log, events, W&B, checkpoints and their scores together."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from tests.samples.trackers import START, WANDB_RUN, event_file, wandb_file, wandb_rows, wandb_start
from tests.support.reading import read, read_text, write
from tests.support.stories import Stories

story = Stories()
WER = "Word Error Rate (WER)"
TITLES = {"train": "Train", "valid": "Validation"}


def recipe(losses, validations, is_old=False, metric="wer", key=WER):
    """As 0.8 writes them, or 0.4. Every second loss has a validation: categories and their scores."""
    files, records, rows = {}, defaultdict(list), defaultdict(dict)
    console, timer = "", "Elapsed Time" if is_old else "Lapse Time"
    schedule = [due for validation in validations for due in ([], validation)]
    for n, (loss, validation) in enumerate(zip(losses, schedule, strict=True), 1):
        step = 50 * n
        trained = {"CTC Loss": loss, "Gradient Norm": 2.5, "Data Epoch": 1, "Learning Rate": 0.5}
        for index, (category, values) in enumerate([("train", trained), *validation]):
            values = values | ({"Data Epoch": 1} if is_old else {})
            values |= {"Number of Examples": 64 + index, timer: 2 + index, "Wall Time": step + index}
            values |= {} if index else {"Total Number of Examples": 64 * n}
            time = datetime.fromtimestamp(START + step + index, UTC)
            records[category].append((time.replace(tzinfo=None) if is_old else time, step, values))
            rows[step] |= {name if is_old else f"{category}/{name}": v for name, v in values.items()}
            kind, _, name = category.partition("/")
            title = f"{TITLES[kind]} Metrics (step {step})" + (name and f" - {name}")
            cells = " | ".join(f"{name}: {value}" for name, value in values.items())
            console += f"[Rank 0] {time:%Y-%m-%d %H:%M:%S} INFO fairseq2 - {title} - {cells}\n"
        if not validation:
            continue
        scores = [values[key] for _, values in validation if key in values]
        score = sum(scores) / (len(scores) if is_old else 1) * (1 if key == "chrF++" else -1)
        files[f"checkpoints/step_{step}/model.pt"] = "weights"
        files[f"checkpoints/step_{step}/score.txt" if is_old else f"checkpoints/scores/step_{step}.txt"] = (
            str(score)
        )
    for category, found in records.items():
        lines = (
            json.dumps({"Time": time.isoformat(), "Step": step} | values) for time, step, values in found
        )
        files[f"metrics/{category}.jsonl"] = "\n".join(lines) + "\n"
        files[f"tb/{category}/events.out.tfevents.{START}.node"] = event_file(*(r[1:] for r in found))
    history = wandb_rows(row | {"_step": step} for step, row in rows.items())
    return files | {
        f"{WANDB_RUN}/run-abc123.wandb": wandb_file(wandb_start(), *history),
        "logs/rank_0.log": console,
        "config.yaml": f"regime:\n  num_steps: {step}\n  score_metric: {metric}\n",
    }


def written(stage, validations, **options):
    losses = stage.values(2 * len(validations))
    for name, content in recipe(losses, validations, **options).items():
        stage.write(f"ws_1.0a1b/{name}", content)
    yield
    assert stage.rows("run_id, framework, status, n_attempts", "runs") == [
        (f"{stage.name}/ws_1.0a1b", "fairseq2", "finished", 1)
    ]
    assert stage.losses("train") == [losses]
    assert stage.rows("metric", "superseded_metrics", "not contains(source_path, '.wandb')") == []
    assert stage.rows("finding", "findings", "finding = 'trainer_best_differs'") == []


def curves(stage, metric):
    where = f"metric = '{metric}' and variant = '' group by all"
    return stage.rows("split, dataset, list(value order by seq)", "metrics", where)


def scored(wer):
    return {"CTC Loss": wer * 2, WER: wer}


@story
def test_release_0_4_whose_validation_has_an_epoch(stage):
    yield from written(stage, [[("valid", scored(wer))] for wer in (41, 21, 26)], is_old=True)
    assert curves(stage, "wer") == [("valid", "", [41, 21, 26])]
    assert stage.selected() == [(21, "step_200", "on_disk")]


@story
def test_the_current_release_with_unnamed_sets(stage):
    pairs = [(40, 60), (22, 50), (23, 30)]
    yield from written(stage, [[("valid", scored(wer)) for wer in pair] for pair in pairs])
    assert curves(stage, "wer") == [("valid", "", [40, 22, 23]), ("valid", "set_2", [60, 50, 30])]
    assert stage.selected() == [(23, "step_300", "on_disk")]


@story
def test_translation_scores_each_direction_in_two_folders(stage):
    def validation(*scores):
        for direction, chrf in zip(("deu-eng", "eng-deu"), scores, strict=True):
            yield f"valid/loss/{direction}", {"NLL Loss": 70 - chrf}
            yield f"valid/score/{direction}", {"BLEU": chrf / 2, "chrF++": chrf}

    validations = [list(validation(*scores)) for scores in [(31, 30), (44, 48), (45, 40)]]
    yield from written(stage, validations, is_old=True, metric="chrf", key="chrF++")
    assert curves(stage, "chrf") == [("valid", "deu-eng", [31, 44, 45]), ("valid", "eng-deu", [30, 48, 40])]
    assert stage.rows("distinct dataset", "metrics", "split = 'valid' and variant = ''") == [
        "deu-eng",
        "eng-deu",
    ]
    assert stage.selected() == [(44, "step_200", "on_disk")]


@story
def test_release_0_4_validating_two_sets_by_their_loss_alone(stage):
    pairs = [(14, 16), (12, 15), (12.5, 13)]
    validations = [
        [(f"valid/{name}", {"CTC Loss": loss}) for name, loss in zip("ab", pair, strict=True)]
        for pair in pairs
    ]
    yield from written(stage, validations, is_old=True, metric="ctc_loss", key="CTC Loss")
    assert curves(stage, "loss")[1:] == [("valid", "a", [14, 12, 12.5]), ("valid", "b", [16, 15, 13])]
    assert stage.rows("value", "metrics", "metric = 'loss' and variant = 'last_set'", "step") == [16, 15, 13]
    assert stage.selected() == [(12.5, "step_300", "on_disk")]


def in_wandb(rows):
    found = read_text(wandb_file(wandb_start(), *wandb_rows(rows)), f"{WANDB_RUN}/run-abc123.wandb")
    return {
        (s.split, s.dataset, s.name): list(zip(points.step, points.value, strict=True))
        for s in found.track.series
        for points in [found.series(s.raw_name, s.split, dataset=s.dataset)]
    }


@pytest.mark.parametrize("has_own_totals", [False, True])
@pytest.mark.parametrize("validated", [(30, 60), (10, 20, 30, 40, 50, 60), (15, 30, 45, 60), ()])
@pytest.mark.parametrize("resumed_at", [0, 800])
def test_wandb_up_to_0_4_shows_a_validation_by_its_counts(has_own_totals, validated, resumed_at):
    rows = defaultdict(lambda: {"Wall Time": 5, "Data Epoch": 1})
    for step in range(10, 70, 10):
        counts = {"Number of Examples": 80, "Total Number of Examples": resumed_at + 8 * step}
        rows[step] |= counts | {"NLL Loss": 2, "Learning Rate": 0.5, "Loss Scale": 4}
    for step in validated:
        rows[step] |= {"NLL Loss": 3, "Number of Examples": 33}
        rows[step] |= {"Total Number of Examples": 33} if has_own_totals else {}
    for row in rows.values():
        row |= {key.replace("Examples", "Elements"): 7 * n for key, n in row.items() if "Examples" in key}
    found = in_wandb(rows[step] | {"_step": step} for step in sorted(rows))
    assert found.get(("valid", "", "loss"), []) == [(step, 3) for step in validated]
    assert found.get(("train", "", "loss"), []) == [
        (step, 2) for step in sorted(rows) if step not in validated
    ]
    assert len(found["train", "", "Loss Scale"]) == 6


@pytest.mark.parametrize(("prefixes", "sets"), [(("", ""), ("", "set_2")), (("eval/a/", "eval/b/"), "ab")])
def test_the_evaluation_recipe_gives_wandb_one_value_at_a_time(prefixes, sets):
    records = [
        scored(wer) | {"Generator/Cache Size": 1, "Elements per Second": 9, "Wall Time": 5} for wer in (7, 8)
    ]
    found = in_wandb(
        {prefix + key: value}
        for prefix, record in zip(prefixes, records, strict=True)
        for key, value in record.items()
    )
    assert [found["test", name, "wer"] for name in sets] == [[(None, 7)], [(None, 8)]]
    assert {key[:2] for key in found} == {("test", name) for name in sets}


@pytest.mark.parametrize("is_old", [False, True])
def test_wandb_alone_tells_validation_from_training(tmp_path, is_old):
    files = recipe([9, 8, 7, 6, 5, 4], [[("valid", scored(wer))] for wer in (40, 30, 20)], is_old)
    found = read(write(tmp_path, {name: files[name] for name in files if name.endswith(".wandb")}))
    values = {(s.split, s.name): found.series(s.raw_name, s.split).value for s in found.track.series}
    assert (values["valid", "wer"], values["valid", "loss"]) == ([40, 30, 20], [80, 60, 40])
    # With bare names, each validation has overwritten the training loss of its step.
    assert values["train", "loss"] == ([9, 7, 5] if is_old else [9, 8, 7, 6, 5, 4])
    assert (found.track.framework, values["train", "grad_norm"]) == ("fairseq2", [2.5] * 6)
