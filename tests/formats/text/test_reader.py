"""What the format `text` decides from the whole of a log, and how it holds up as the log grows."""

import math
import random
import tomllib

import msgspec
import pytest

from pipeline.config import PatternFormat
from pipeline.formats.text import sampling
from pipeline.formats.text.learning import MAX_SHAPES, pattern_for
from pipeline.formats.text.suggestion import as_toml
from tests.samples.text_logs import LAYOUTS, home_made_log, printed
from tests.support.reading import assert_streams, read, read_text, write

LATE_EPOCH = "Train loss: {tl}\nValid loss: {vl}\nEpoch {e} is done"


def epochs(template, n=4):
    return "".join(
        template.format(e=e, down=round(2 / e, 3), up=round(1 - 0.5 / e, 3)) + "\n" for e in range(1, n + 1)
    )


def test_positions_plans_clocks_and_closing_scores():
    found = read_text(home_made_log())
    loss = found.series("loss")
    assert (loss.epoch[2:4], loss.batch[2:4], loss.step[2]) == ([1, 2], [30, 10], None)
    accuracy = found.series("Acc", "valid", unit="percent")
    assert (accuracy.value, accuracy.epoch, accuracy.batch) == ([70, 75, 80, 75], [1, 2, 3, 4], [None] * 4)
    assert found.series("Test accuracy", variant="after_training").value == [78.5]
    assert (found.track.planned_epochs, found.track.is_guess, len(found.track.series)) == (4, True, 5)
    clocked = read_text(epochs("2031-03-04 10:0{e}:07,250 epoch {e} loss {down}"))
    assert clocked.series("loss").time[:2] == [1930384867.25, 1930384927.25]


@pytest.mark.parametrize(("total", "planned"), [(9, 10), (10, 10)])
def test_a_plan_that_counts_from_0(total, planned):
    text = "".join(f"Epoch {e}/{total} loss 0.{9 - e}\n" for e in range(3))
    track = read_text(text).track
    assert (track.first_epoch, track.planned_epochs) == (0, planned)


def test_a_step_that_carries_on_places_the_evaluations_between():
    text = "".join(
        f"[step {s}] loss: {9 / s:.3f}\n" + f"val loss: {8 / s:.3f}\n" * (s % 20 == 0)
        for s in range(10, 70, 10)
    )
    assert read_text(text).series("val loss").step == [20, 40, 60]


def test_ratios_meters_and_odd_numbers():
    found = read_text(
        epochs("Epoch {e} Loss {down} (9.5)\nTest set: Accuracy: 98{e}0/10000 (98%)")
        + "Epoch 5 Loss nan (nan)\n"
    )
    assert found.series("Accuracy").value == [0.981, 0.982, 0.983, 0.984]
    assert found.series("Loss").value[:2] == [2, 1]
    assert math.isnan(found.series("Loss").value[-1])


def test_digits_in_a_name_tell_lines_apart():
    found = read_text(epochs("epoch {e}\nval top1: 0.{e}1\nval top5: 0.{e}9"))
    assert (found.series("val top1").value[0], found.series("val top5").value[0]) == (0.11, 0.19)


@pytest.mark.parametrize(
    ("template", "name", "why"),
    [
        ("Epoch {e} loss {down}\nAccuracy: {up}", "Accuracy", "which split"),
        ("Epoch {e} loss {down}\nval acc {up}\nval acc 0.{e}", "val acc", "several times"),
        ("Epoch {e} loss {down} Valid: {e}.5", "Valid", "what it measures"),
        ("Epoch {e} loss {down} val dice: {up}, 0.{e}5", "val dice", "several numbers"),
        ("Epoch {e} train mae {down} mae 3.{e}", "mae", "which split"),
        ("Epoch {e} loss {down} smoothed val loss {down}", "smoothed val loss", "averaged"),
    ],
)
def test_what_is_unclear_says_why(template, name, why):
    assert why in read_text(epochs(template)).series(name).doubt


def test_words_that_differ_name_the_evaluation_sets():
    found = read_text(epochs("Epoch {e} loss {down}\n[clean] val wer: {e}.5\n[noisy] val wer: 2{e}.5"))
    assert found.series("val wer", dataset="noisy").value[0] == 21.5
    assert found.series("val wer", dataset="clean").value[0] == 1.5


def test_a_closing_evaluation_in_the_same_words_joins_no_curve():
    bar = "Epoch {e}/4\n50/50 [==========] - 3s 6ms/step - loss: {down}\nval acc: {up}"
    found = read_text(epochs(bar) + "9/9 [==========] - 1s 2ms/step - loss: 0.01\nval acc: 0.999\n")
    assert (found.series("loss").value[-1], found.series("val acc").value[-1]) == (0.5, 0.875)


def test_folds_are_runs_of_their_own():
    found = read_text("".join(f"Fold {k}\n" + epochs(f"Epoch {{e}} val loss {k}.{{e}}") for k in (1, 2)))
    assert [track.label for track in found.tracks.values()] == ["fold1", "fold2"]
    assert found.series("val loss", track="fold2").value == [2.1, 2.2, 2.3, 2.4]


def test_a_cut_last_line_waits():
    text = epochs("Epoch {e} val loss 0.{e}55 val acc 0.{e}55")
    for cut in ("Epoch 5 val loss 0.0", "Epoch 5 val loss 0.055 val acc 0.9"):
        assert read_text(text + cut).series("val loss").epoch[-1] == 4
    assert read_text(f"{text}Epoch 5 val loss 0.055 val acc 0.955").series("val loss").epoch[-1] == 5


@pytest.mark.parametrize(
    "text", [home_made_log(), *map(printed, random.Random(1).sample(LAYOUTS, 5)), printed(LATE_EPOCH)]
)
def test_a_growing_log_is_read_as_a_whole_one(text, tmp_path):
    assert_streams(write(tmp_path, {"log.txt": text}), n_cuts=12)


@pytest.mark.parametrize("text", [home_made_log(), *map(printed, LAYOUTS)])
def test_the_suggested_block_reads_the_same(text):
    (block,) = tomllib.loads(as_toml(pattern_for([text.encode()], len(text))))["formats"]
    suggested = read_text(text, patterns=(msgspec.convert(block | {"name": "mine"}, PatternFormat),))
    assert suggested.format == "mine"
    assert suggested.comparable()[0] == read_text(text).comparable()[0]


def test_a_rare_line_deep_in_a_long_log_is_found_from_a_small_sample(tmp_path):
    lines = [f"step {n} loss {1 + 9 / n:.4f}\n" for n in range(1, 100_001)]
    lines[70_000:70_000] = ["step 70000 val loss 1.5\n"]
    path = write(tmp_path, {"log.txt": "".join(lines)})
    assert len(sampling.sample_of([path.read_bytes()], path.stat().st_size)[0]) < 500
    found = read(path)
    assert (len(found.series("loss").value), found.series("val loss").step) == (100_000, [70_000])


def test_the_commonest_shapes_are_read_among_very_many():
    names = ("".join(random.Random(n).choices("bcdfg", k=12)) for n in range(2 * MAX_SHAPES))
    text = "".join(f"epoch 1 {name} loss 0.5\n" for name in names) + epochs("epoch {e} val loss {down}")
    assert len(pattern_for([text.encode()], len(text)).lines) <= MAX_SHAPES
    assert len(read_text(text).series("val loss").value) == 4


@pytest.mark.parametrize("n_launches", [1, 3])
def test_a_summary_of_the_model_joins_no_curve(n_launches):
    summary = (
        "0 | net | Encoder | 12 K | train\n1 | criterion | MSELoss | 0 | train\n"
        "2 | val_acc | MulticlassAccuracy | 0 | train\nval_loss (Lambda)   0\n"
    )
    found = read_text((summary + epochs("Epoch {e} loss {down} val loss {down}")) * n_launches)
    assert {series.raw_name for series in found.track.series} == {"loss", "val loss"}
    assert all(points.value.all() for points in found.points.values())


def test_a_lone_score_before_training_is_no_evaluation():
    found = read_text("1 | baseline val loss: 0.01\n" + epochs("Epoch {e} loss {down}\nval loss {down}"))
    assert len(found.track.series) == 2
    assert found.series("val loss").value == [2, 1, 0.667, 0.5]


@pytest.mark.parametrize("n_last_frames", [1, 3])
def test_a_bar_gives_each_value_to_the_epoch_that_measured_it(n_last_frames):
    scores = ["", *(f", val_loss={a}, val_acc={b}" for a, b in [(0.9, 0.5), (0.7, 0.6), (0.7, 0.8)])]
    frames = [
        f"Epoch {e}: {50 * n}%|#####     | {n}/2 [00:01<00:01, 4.10it/s{shown}]\r"
        for e, before in enumerate(scores)
        for n, shown in [(0, before), (1, before), (2, before), *((2, new) for new in scores[e + 1 : e + 2])]
    ]
    loss = read_text("".join(frames[: 12 + n_last_frames]) + "\n").series("val_loss")
    assert (loss.epoch, loss.value) == ([0, 1, 2], [0.9, 0.7, 0.7])


def test_a_table_with_a_row_for_each_setting_gives_no_run():
    heading = "batch_size,train_loss,val_loss\n"
    assert read_text(heading + epochs("32,{down:.2f},{down:.3f}"), "a.txt").series("val_loss").value[0] == 2
    with pytest.raises(AssertionError, match="not recognised"):
        read_text(heading + epochs("{e}6,{down:.2f},{down:.3f}"), "sweep.csv")


def test_a_minus_after_an_equals_sign_is_the_value_s():
    found = read_text(epochs("Epoch {e} reward=-{down} loss=-{e}.5"))
    assert (found.series("reward").value[0], found.series("loss").value[0]) == (-2, -1.5)


@pytest.mark.parametrize(
    ("template", "label", "name", "first"),
    [
        ("Epoch {e} Recon: {down} KL: {up}", "Recon", "recon", 2),
        ("Episode {e}00 Average Score: {up}", "Average Score", "rising score", 0.5),
        ("Epoch {e} Loss {down} Train: {up} Valid: 0.{e}", "Valid", "rising score", 0.1),
        ("Epoch {e} dev BLEU = {e}.5 14.9/1.0/0.5/0.1", "dev BLEU", "bleu", 1.5),
        ("Epoch {e} val loss {down} val PER 0.{e}", "val PER", "per", 0.1),
        ("Epoch {e} val 3D acc (IoU=0.7): {up}", "val 3D acc (IoU 0.7)", "3d acc iou 0 7", 0.5),
        (
            "| ep_rew_mean | {up} |\n| total_timesteps | {e}00 |\n| loss | {down} |",
            "ep_rew_mean",
            "ep rew mean",
            0.5,
        ),
    ],
)
def test_unusual_labels(template, label, name, first):
    series = read_text(epochs(template)).series(label)
    assert (series.name, series.value[0], len(series.value), series.doubt) == (name, first, 4, "")
    assert series.step in ([None] * 4, [100, 200, 300, 400])


def test_a_pair_that_names_only_its_split_is_named_by_its_trends():
    found = read_text(epochs("Epoch {e}: Train {down}/{e}0.5% | Val {down}/{e}5.5%"))
    assert found.series("Val", name="loss", doubt="").value[0] == 2
    assert found.series("Val", name="rising score", doubt="").value[0] == 15.5


def test_rounds_are_the_epochs_of_a_few_local_ones_and_the_runs_of_many():
    local = "".join(f"Round {k}\n{epochs('Epoch {e} loss {down}', 2)}val acc 0.{k}\n" for k in (1, 2, 3, 4))
    found = read_text(local)
    assert (found.series("val acc").epoch, found.series("loss").epoch[:3]) == ([1, 2, 3, 4], [1, 1, 2])
    repeated = "".join(f"Round {k}\n{epochs('Epoch {e} loss {down}')}" for k in (1, 2))
    assert list(read_text(repeated).tracks) == ["round1", "round2"]


def test_a_first_epoch_is_a_training_already():
    assert read_text("Epoch 1 | train loss 0.9 | val acc 0.5\n").series("val acc").value == [0.5]


def test_headings_that_count_from_1_over_lines_that_count_from_0():
    phases = "== train epoch {0} ==\nEpoch {1} loss {2}.5\n== validate epoch {0} ==\nEpoch {1} loss {2}.75\n"
    loss = read_text("".join(phases.format(e + 1, e, 9 - e) for e in range(3))).series("loss", "valid")
    assert (loss.epoch, loss.value) == ([0, 1, 2], [9.75, 8.75, 7.75])


def test_a_flagged_line_counts_only_in_place_of_the_usual_one():
    usual = epochs("Epoch {e} loss {down} val loss {up}")
    flagged = usual.replace("Epoch 1", "[BEST] Epoch 1").replace("Epoch 3", "[BEST] Epoch 3")
    for text in (flagged, f"{usual}[BEST] Epoch 1 loss 2.0 val loss 0.5\n"):
        assert read_text(text).series("val loss").epoch == [1, 2, 3, 4]


def test_a_line_for_the_first_batch_only_is_no_summary():
    found = read_text(epochs("Epoch {e} Batch 0 Loss 7.{e}\nEpoch {e} Loss {down}"))
    assert found.series("Loss", grain="epoch").value == [2, 1, 0.667, 0.5]


def test_an_evaluation_before_training_does_not_hide_the_first_epoch_s():
    text = "Epoch 1 val acc 0.01\n" + epochs("Epoch {e} loss {down}\nEpoch {e} val acc {up}")
    assert read_text(text).series("val acc").value[:2] == [0.01, 0.5]


def test_printed_lists_and_single_samples_join_no_curve():
    samples = "Sample 1 val acc 0.9{e}\nSample 2 val acc 0.8{e}\nf tensor([[0.{e}, 0.2], [0.3, 0.4]])"
    found = read_text(epochs(f"{samples}\nEpoch {{e}} val acc {{up}}"))
    assert [len(points) for points in found.points.values()] == [4]


def test_folds_of_any_length_and_a_last_training_in_other_words():
    folds = "".join(
        f"Fold {k}\n" + epochs("Epoch {e} tr_loss {down}", n) for k, n in [(1, 1), (2, 4), (3, 3)]
    )
    found = read_text(folds + epochs("[Ep {e}] loss {down}", 2))
    assert list(found.tracks) == ["fold1", "fold2", "fold3"]
    assert found.series("tr_loss", track="fold3").epoch == [1, 2, 3, 1, 2]


@pytest.mark.parametrize(
    ("first", "ends"),
    [
        (epochs("Epoch {e} loss {down}", 3) + "Early stopping\n", [4]),
        (epochs("Epoch {e}/3 loss {down}", 3), [4]),
        (epochs("Epoch {e} loss {down}", 3) + "Training the wide model\n", [4]),
        ("lr = 0.1\n" + epochs("Epoch {e} loss {down}", 3) + "lr = 0.2\n", [1, 5]),
        ("lr = 0.1\n" + epochs("Epoch {e} loss {down}", 3) + "lr = 0.1\n", []),
        (epochs("Epoch {e} loss {down}", 3) + "  model.train()\nKeyboardInterrupt\n", []),
        (epochs("Epoch {e}/9 loss {down}", 3), []),
        (epochs("Epoch {e} loss {down}\nNew best", 3), []),
    ],
)
def test_a_training_ends_by_its_words_or_its_own_plan(first, ends, tmp_path):
    path = write(tmp_path, {"log.txt": first + epochs("Epoch {e}/9 loss {down}")})
    assert read(path).track.restarts_after_end == ends
    assert_streams(path, n_cuts=5)


def test_a_score_belongs_to_the_evaluation_before_it():
    lines = (
        "Epoch {e} train loss {down} val loss {down}\nEpoch {e} Score: {up}\nSkipping test, val loss 9.{e}"
    )
    found = read_text(epochs(lines))
    assert (found.series("Score", "valid").value[-1], len(found.track.series)) == (0.875, 3)


def test_adversaries_show_a_training_though_no_loss_falls():
    text = "".join(f"{n % 4} D loss: 0.{n * 7 % 9}1 G loss: 1.{n * 4 % 9}\n" for n in range(12))
    assert len(read_text(text).series("G loss").value) == 12


@pytest.mark.parametrize("code_page", ["cp437", "cp850", "cp866"])
def test_a_garbled_bar_still_ends_a_heading(code_page):
    bar = ("━" * 12).encode().decode(code_page)
    found = read_text(
        epochs(
            "  Epoch  GPU_mem  box_loss  cls_loss  Instances  Size\n"
            f"  {{e}}/4  2G  {{down}}  1.{{e}}  12  640: 100% {bar} 5/5 2.5it/s 2.0s\n"
            f"  Class  Images  Instances  Box(P  R  mAP50  mAP50-95): 100% {bar} 2/2 4.0it/s 0.5s\n"
            "  all  8  21  0.5  0.5  {up}  0.{e}"
        )
    )
    assert found.series("mAP50-95", "valid").value == [0.1, 0.2, 0.3, 0.4]
    assert found.series("box_loss").value == [2, 1, 0.667, 0.5]


def test_a_line_that_is_glued_to_a_bars_pace_is_read_alone():
    found = read_text(
        epochs(
            "[Fit] 8/8 [==========] 2.5s/step loss: 3.{e}\n"
            "[Check] 2/2 [==========] 40ms/stepIter: {e}0, Train Loss: {down}, Val Acc: {up}"
        )
    )
    loss = found.series("Train Loss")
    assert (loss.value, loss.step) == ([2, 1, 0.667, 0.5], [10, 20, 30, 40])


def test_scores_of_reloaded_checkpoints_are_not_the_trainings():
    scoring = "".join(f"Restoring epoch {e}\nepoch {e}, acc: 0.1{e}\n" for e in (2, 3))
    found = read_text(epochs("epoch {e}, acc: {up}, loss: {down}") + scoring)
    assert found.series("acc").value == [0.5, 0.75, 0.833, 0.875]
    assert len(found.track.series) == 2


def test_a_line_is_of_the_split_that_it_is_indented_to():
    gap = " " * 40
    found = read_text(
        f"Train{gap}Validation\n" + epochs(f"step {{e}}0 lr 0.1 loss {{down}}\n{gap}step {{e}}0 loss 3.{{e}}")
    )
    assert found.series("loss", "train").value == [2, 1, 0.667, 0.5]
    assert found.series("loss", "valid").value == [3.1, 3.2, 3.3, 3.4]
