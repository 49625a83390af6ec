"""Histories in JSON and in tables with no epoch column."""

import json

import pytest

from pipeline import limits
from pipeline.errors import BadFile
from tests.samples.histories import LISTS, SAMPLES, TABLE, TRAIN_LOSS, VALID_LOSS, as_json
from tests.support.reading import format_of, read_text, write

PAIRS = list(enumerate(zip(TRAIN_LOSS, VALID_LOSS, strict=True), 1))
PLAIN = {"loss": TRAIN_LOSS, "val_loss": VALID_LOSS}


def curves(document, name="out.json"):
    found = read_text(as_json(document), name)
    return {
        (key, series.split, series.name.replace("losses", "loss")): (points.epoch, points.step, points.value)
        for key, track in found.tracks.items()
        for series in track.series
        for points in [found.series(series.raw_name, series.split, key)]
    }


@pytest.mark.parametrize(
    "document",
    [
        PLAIN,
        {"train_losses": TRAIN_LOSS, "val_losses": VALID_LOSS, "best_val_loss": 0.5, "val_metric": []},
        {"train_loss_history": TRAIN_LOSS, "val_loss_per_epoch": VALID_LOSS, "per_class_f1": [1, 0, 1, 0]},
        {"epochs": [1, 2, 3, 4], "train": {"loss": TRAIN_LOSS}, "valid": {"loss": VALID_LOSS}},
        {"loss": {"train": TRAIN_LOSS, "val": VALID_LOSS}},
        {"results": {"training_history": PLAIN}, "classes": ["cat", "dog"]},
        {name: dict(enumerate(values)) for name, values in PLAIN.items()},
        {name: [str(value) for value in values] for name, values in PLAIN.items()},
        {name: [[value] for value in values] for name, values in PLAIN.items()},
        [{"loss": a, "val_loss": b} for _, (a, b) in PAIRS],
        [{"train": {"loss": a}, "val": {"loss": b}} for _, (a, b) in PAIRS],
        [{"epoch": n, "train": {"loss": a}, "val": {"loss": b}} for n, (a, b) in PAIRS],
        [{"round": n, "loss": a, "val_loss": b} for n, (a, b) in PAIRS],
        [{"phase": p, "loss": v} for _, pair in PAIRS for p, v in zip(("train", "val"), pair, strict=True)],
        {"epoch": [1, 2, 3, 4] * 2, "phase": ["train"] * 4 + ["val"] * 4, "loss": TRAIN_LOSS + VALID_LOSS},
        {f"epoch_{n}": {"loss": a, "val_loss": b} for n, (a, b) in PAIRS},
        {s: [{"epoch": n, "loss": pair[i]} for n, pair in PAIRS] for i, s in enumerate(("train", "val"))},
        {k: [{"epoch": n, "value": pair[i]} for n, pair in PAIRS] for i, k in enumerate(PLAIN)},
    ],
)
def test_every_arrangement_gives_the_same_curves(document):
    assert curves(document) == {
        ("", "train", "loss"): ([1, 2, 3, 4], [None] * 4, TRAIN_LOSS),
        ("", "valid", "loss"): ([1, 2, 3, 4], [None] * 4, VALID_LOSS),
    }


@pytest.mark.parametrize(
    ("document", "runs"),
    [
        ({"resnet": PLAIN, "vgg": {"history": PLAIN}}, ["resnet", "vgg"]),
        ({"folds": [{"fold": 0, **PLAIN}, {"fold": 1, **PLAIN}]}, ["fold0", "fold1"]),
        ([PLAIN, PLAIN], ["1", "2"]),
        ({"warm_history": PLAIN, "tuned_history": PLAIN}, ["warm", "tuned"]),
        ([{"model": m, "epoch": n, "val_loss": b} for m in "ab" for n, (_, b) in PAIRS], ["a", "b"]),
    ],
)
def test_several_trainings_are_several_runs(document, runs):
    found = curves(document)
    assert {key[0]: curve[2] for key, curve in found.items() if key[1] == "valid"} == dict.fromkeys(
        runs, VALID_LOSS
    )


@pytest.mark.parametrize(
    ("document", "epochs", "steps"),
    [
        ({"loss": [*TRAIN_LOSS, 0.3], "val_loss": VALID_LOSS}, [1, 2, 3, 4], [None] * 4),
        ({"loss": TRAIN_LOSS * 5, "val_loss": VALID_LOSS}, [None] * 4, [None] * 4),
        ({"loss": TRAIN_LOSS[:3], "val_loss": VALID_LOSS}, [None] * 4, [None] * 4),
        ({**PLAIN, "batch_loss": TRAIN_LOSS * 5}, [1, 2, 3, 4], [None] * 4),
        (
            {"loss": TRAIN_LOSS * 5, "val_loss": VALID_LOSS, "val_steps": [5, 10, 15, 20]},
            [None] * 4,
            [5, 10, 15, 20],
        ),
        (
            [{"loss": 1, "val": v and {"loss": v}} for v in (None, *VALID_LOSS)],
            [2, 3, 4, 5],
            [None] * 4,
        ),
        ({**PLAIN, "epoch": [0, 5, 10, 15]}, [0, 5, 10, 15], [None] * 4),
    ],
)
def test_epochs_are_counted_only_where_the_lists_agree(document, epochs, steps):
    assert curves(document)["", "valid", "loss"] == (epochs, steps, VALID_LOSS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cv_results.json", PLAIN),
        ("out.json", {"fold": [1, 2, 3, 4], **PLAIN}),
        ("out.json", {"fit_time": [3.0, 2.0], "train_accuracy": [0.9, 0.8], "test_accuracy": [0.7, 0.8]}),
        ("out.json", {"precision": [0.5, 0.8, 1.0], "recall": [1.0, 0.6, 0.0]}),
        (
            "history.json",
            [{"model": m, "loss": a, "val_loss": b} for m, (_, (a, b)) in zip("abcd", PAIRS, strict=True)],
        ),
        ("history.json", [{"epochs": 10 * n, "loss": a, "val_loss": b} for n, (a, b) in PAIRS]),
        ("history.json", [{"model": f"m{n}", "epoch": n, "val_loss": b} for n, (_, b) in PAIRS]),
        ("out.json", [{"iteration": n, "params": {"depth": n}, "loss": a} for n, (a, _) in PAIRS]),
        ("out.json", [{"step": n, "prompt": "Hello", "reward": a} for n, (a, _) in PAIRS]),
        ("out.json", {"0": {"precision": 0.9, "f1-score": 0.8}, "1": {"precision": 0.7, "f1-score": 0.6}}),
        ("train.json", {"loss_weights": [1.0, 0.5, 0.25], "epochs": [10, 20, 30]}),
        ("train.json", {"annotations": [{"id": n, "bbox": [1, 2, 3, 4], "iou": a} for n, (a, _) in PAIRS]}),
        ("history.csv", "model,loss,val_loss\nvgg,0.9,0.8\nresnet,0.5,0.4\n"),
        ("train.csv", "batch_size,loss,val_loss\n16,0.9,0.8\n32,0.5,0.4\n"),
        ("claims.csv", "premium,loss\n100,0.9\n200,0.5\n"),
    ],
)
def test_data_and_results_are_no_history(tmp_path, name, content):
    assert not format_of(write(tmp_path, {name: content if isinstance(content, str) else as_json(content)}))


def test_each_value_has_its_own_line_and_a_gap_keeps_its_epoch():
    text = '{"note": "1, 2",\n"loss": [\n0.9,\nNaN,\n0.4],\n"val_loss": [null,\n0.7, "oops", 0.5, 0.4]}'
    found = read_text(text.replace("0.4],", "0.4, 0.3, 0.2],"), "history.json")
    assert found.series("loss").line == [3, 4, 5, 5, 5]
    valid = found.series("val_loss")
    assert (valid.epoch, valid.line) == ([2, 4, 5], [7, 7, 7])
    assert [(rejection.line, rejection.excerpt) for rejection in found.rejections] == [(7, "oops")]


def test_a_first_list_longer_than_the_first_look_hides_nothing():
    found = curves({"loss": [2 - n / 20_000 for n in range(20_000)], "val_loss": VALID_LOSS})
    assert found["", "valid", "loss"][2] == VALID_LOSS


def test_a_cut_or_oversized_history_says_so(monkeypatch):
    with pytest.raises(BadFile, match=r"not whole JSON \(line 1"):
        read_text(json.dumps(LISTS)[:-10], "history.json")
    with pytest.raises(BadFile, match=r"not whole JSON \(line 1"):
        read_text(json.dumps(LISTS).replace("]", ",]"), "history.json")
    monkeypatch.setattr(limits, "MAX_HISTORY_VALUES", 10_000)
    with pytest.raises(BadFile, match="more than 10,000 values"):
        read_text(json.dumps({"loss": [0.123456789] * 10_001}), "history.json")


def test_a_bad_row_of_a_table_keeps_its_epoch():
    found = read_text("My model\n" + TABLE.replace("0.6,0.5,", "0.6,oops,").replace(",", ";"), "out.csv")
    valid = found.series("val_loss")
    assert (valid.epoch, valid.line, valid.value) == ([1, 3, 4], [3, 5, 6], [0.8, 0.55, 0.65])
    assert [rejection.line for rejection in found.rejections] == [4]


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", ""])
def test_a_first_cell_with_no_value_does_not_renumber_the_epochs(cell):
    assert read_text(TABLE.replace("0.9,", f"{cell},"), "history.csv").series("loss").epoch == [2, 3, 4]


def test_a_header_that_comes_again_starts_another_run():
    found = read_text(TABLE + TABLE, "history.csv")
    assert [found.series("val_loss", track=key).value for key in ("1", "2")] == [VALID_LOSS] * 2


def test_histories_select_their_checkpoints(lab):
    lab.write_all(SAMPLES["history-json"](), "from-1")
    # With the very same values it would be a copy of the first.
    table = TABLE.replace("0.5", "0.55")
    lab.write_all({"history.csv": table, **{f"epoch_{n}.pt": "weights" for n in range(4)}}, "from-0")
    lab.write("by-batch/history.json", as_json({**LISTS, "loss": TRAIN_LOSS * 5}))
    lab.refresh()
    best = lab.query(
        "select run_id, epoch, parse_filename(checkpoint_path), value from best_checkpoints "
        "where metric = 'accuracy' and rank = 1 order by run_id"
    )
    assert best == [
        ("by-batch", None, None, 0.8),
        ("from-0", 3, "epoch_2.pt", 0.8),
        ("from-1", 3, "epoch_3.pt", 0.8),
    ]
    assert lab.column("select distinct is_guess from source_files") == [True]
    assert lab.query("select name, value from params order by name") == [("lr", "0.01"), ("seed", "3")]


def test_a_history_that_is_saved_again_each_epoch_stays_one_run(lab):
    other = {name: [value / 2 for value in values] for name, values in LISTS.items()}
    lab.write("vgg_history.json", as_json(other))
    for n_epochs in (2, 4):
        lab.write("resnet_history.json", as_json({name: values[:n_epochs] for name, values in LISTS.items()}))
        lab.refresh()
    assert lab.query("select run_id, count(*) from metrics group by all order by all") == [
        ("exp#resnet_history", 12),
        ("exp#vgg_history", 12),
    ]
    assert lab.scalar("select count(*) from superseded_metrics") == 0


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("{'loss': [0.9, 0.5, nan],\n 'val_loss': [np.float64(0.8), tensor(0.7, device='cpu'), 0.6]}\n", 2),
        ("Done\nTrain Loss: [0.9, 0.5, 0.25]\n\nval_loss = [0.8, 0.7, 0.6]\n", 4),
    ],
)
def test_a_history_as_python_prints_it(text, line):
    loss = read_text(text, "results.txt").series("val_loss", "valid")
    assert (loss.value, loss.epoch, loss.line) == ([0.8, 0.7, 0.6], [1, 2, 3], [line] * 3)
