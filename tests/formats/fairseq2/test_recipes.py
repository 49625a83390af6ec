"""Whole output directories: metrics, text log, events, W&B, checkpoints and their scores together."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from tests.samples.trackers import START, WANDB_RUN, event_file, wandb_file, wandb_rows, wandb_start
from tests.support.reading import read, write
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
        score = sum(scores) / (len(scores) if is_old else 1) * (-1 if key == WER else 1)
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


@pytest.mark.parametrize("is_old", [False, True])
def test_wandb_alone_tells_validation_from_training(tmp_path, is_old):
    files = recipe([9, 8, 7, 6, 5, 4], [[("valid", scored(wer))] for wer in (40, 30, 20)], is_old)
    found = read(write(tmp_path, {name: files[name] for name in files if name.endswith(".wandb")}))
    values = {(s.split, s.name): found.series(s.raw_name, s.split).value for s in found.track.series}
    assert (values["valid", "wer"], values["valid", "loss"]) == ([40, 30, 20], [80, 60, 40])
    # With bare names, each validation has overwritten the training loss of its step.
    assert values["train", "loss"] == ([9, 7, 5] if is_old else [9, 8, 7, 6, 5, 4])
    assert (found.track.framework, values["train", "grad_norm"]) == ("fairseq2", [2.5] * 6)
