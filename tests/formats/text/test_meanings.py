"""Values whose split, name or worth shows only in the lines round them."""

import json
from itertools import accumulate

import pytest

from pipeline.formats.text.words import direction_of
from tests.support.reading import assert_streams, read, read_text

EPOCHS = range(1, 7)
FALLING, RISING = [round(1 / e, 3) for e in EPOCHS], [e / 10 for e in EPOCHS]
BATCHES = [0.5, 0.9, 0.4, 0.8, 0.45, 0.95, 0.4, 0.9, 0.5, 0.85, 0.4, 0.9]


def each_epoch(lines):
    return "".join(lines.format(e=e, down=FALLING[e - 1], up=RISING[e - 1]) + "\n" for e in EPOCHS)


def ranked(text, name="log.txt"):
    """The validation curves that have a direction."""
    log = read_text(text, name)
    found = ((log.tracks[key].series[index], points) for (key, index), points in log.points.items())
    return sorted(
        (direction_of(series.name), points.value.tolist())
        for series, points in found
        if series.split == "valid" and direction_of(series.name) and not series.doubt
    )


@pytest.mark.parametrize(
    ("heading", "lines"),
    [
        ("", "Epoch {e}: v_loss {down} loss 2{down} v_acc {up} acc {up}5"),
        (
            "",
            "Epoch {e} iter {e}0 loss 3{down}\nLoss: {down}, MeanIU: {up}, Best_mIoU: {up}",
        ),
        ("", "[{e}] validation_0-logloss:{down} validation_0-aucpr:{up}"),
        ("", "Epoch {e} val loss {down} IoU {up}\nClass_0 Result: iou 0.{e}1\nClass_1 Result: iou 0.{e}2"),
        ("", "Epoch {e} val loss {down} IoU {up}\nIoU class 0 [road] = 0.{e}1\nIoU class 1 [sky] = 0.{e}2"),
        ("       Valid      Train\nEpoch Loss Acc   Loss Acc\n", "{e} {down} {up} 2{down} {up}5"),
        ("Epoch -- Train --  -- Val --\n   Loss Acc   Loss Acc\n", "{e} 2{down} {up}5 {down} {up}"),
        ("Epoch | ValLoss | ValAcc | Time\n0 | - | - | 1.5s\n", "{e} | {down} | {up} | 1.5s  <- best"),
        ("", "Epoch {e}: Training: 2{down} loss, {up}5 accuracy. Validation: {down} loss, {up} accuracy"),
        ("", "Epoch {e} | loss 2{down}/{down} | acc {up}5/{up} (train/val)"),
        ("", "epoch, train_loss, val_loss, val_acc: {e}, 2{down}, {down}, {up}"),
        ("", "Epoch {e} loss 2{down}\nval loss and acc: {down} {up}"),
        ("", "Epoch {e} loss 2{down}\nSaving checkpoint, val loss {down}, val acc {up}"),
        ("", "Epoch {e} loss 2{down} val loss {down} (p=0.{e}1 v=0.{e}2), class 1 acc 0.{e}3, acc {up}"),
        ("", "[INFO] [Train] epoch {e} loss 2{down}\n[INFO] [Val] epoch {e} loss {down} acc {up}"),
        ("", "[Train] INFO epoch {e} loss 2{down}\n[Valid] INFO loss {down} acc {up}"),
        ("", "INFO Train:{e} loss 2{down}\nINFO Valid:{e} loss {down} acc {up}"),
        ("", "INFO:train:Epoch {e} loss 2{down}\nINFO:train:Validating\nINFO:train:loss {down} acc {up}"),
        ("", "Epoch {e} val loss {down} val acc {up} WARNING overfitting"),
        ("", "Epoch {e} val loss {down} val acc {up} min val loss {down}"),
        ("", "Epoch {e} loss 2{down}\nearly stop counter: 0, val loss {down}, val acc {up}"),
        ("epoch,tr_loss,va_loss,va_acc\n", "{e},2{down},{down},{up}"),
        ("epoch,tloss,vloss,vacc\n", "{e},2{down},{down},{up}"),
        ("epoch,train_loss,vali_loss,vali_acc,v_loss\n", "{e},2{down},{down},{up},3{down}"),
        ("Epoch ValLoss ValAcc\n", "{e} {down} {up} *"),
        ("", "CV 1 epoch {e} loss 2{down}\nepoch {e} cv_loss {down} cv_acc {up}"),
        ("", "Epoch {e} loss 2{down} val/minADE {down} val_accurate {up}"),
        ("", "Epoch {e}\ntrain\ncross ent: 2{down}\nval\ncross ent: {down}\ncorrect: {e}0/100"),
        ("", "Epoch {e} loss 2{down}\nval loss {down}\nGot {e}0 / 100 correct"),
        ("", "Epoch {e} loss 2{down}\nVal: [0/3] loss 0.{e}9 acc 0.{e}7\n * loss {down} acc {up}"),
        ("", "Epoch {e} loss 2{down}\nValidating\n accuracy {up} 512\naccuracy = {up}0, loss = {down}"),
        ("", "Epoch {e} loss: 2{down} (val: {down}) acc: {up}5 (val: {up})"),
        ("", "Epoch {e} trained with loss 2{down}\nEpoch {e} evaluated with loss {down}, dice {up}"),
        ("", "Epoch {e} loss 2{down}\nVaildation loss {down} accuarcy {up}"),
        ("", "Epoch {e} trainmse 2{down} valmse {down} valdice {up}"),
        ("", "Epoch {e} train_loss 2{down} v_loss {down} v_acc {up}"),
        ("", "Epoch {e} train|val loss: 2{down}|{down}\nval R^2: {up}"),
        ("", "Epoch {e} loss 2{down}\nval loss, AP = {down}, {up}"),
        ("", "Epoch {e}\nloss 2{down}\nFinished training, start evaluation\nloss {down} AP 50: {up}"),
        ("", "Epoch {e}\nloss 2{down} acc {up}5 - train\nloss {down} acc {up} - val"),
        ("", "Epoch{e}-train_step{e}0-loss=2{down}\nAVG_VAL_LOSS={down} AVG_VAL_ACC={up}"),
        ("", "第{e}轮 训练集loss为2{down} 验证集loss为{down} 验证集准确率为{up}"),
        ("", "[Epoch: {e}]\nLoss: 2{down}\nValidation:\n[Epoch: {e}]\nAcc: {up}\nLoss: {down}"),
        ("epoch  val_loss  val_acc  cp  dur\n", "{e}  {down}  {up}     1.{e}"),
        ("epoch,loss,vaild_loss,valdice\n", "{e},2{down},{down},{up}"),
        ("epoch,train_cost,val_cost,val_ac\n", "{e},2{down},{down},{up}"),
        ("║ Epoch ║ Val Loss ║ Val Acc ║\n", "║ {e} ║ {down} ║ {up} ║"),
    ],
)
def test_the_validation_curves_are_found_and_no_others(heading, lines):
    assert ranked(heading + each_epoch(lines)) == [("max", RISING), ("min", FALLING)]


def test_a_best_so_far_behind_a_remark_is_no_curve():
    lines = (f"Epoch {e} loss {1 / e:.3f}\nBest so far, val acc 0.{min(e, 4)}\n" for e in EPOCHS)
    assert ranked("".join(lines)) == []


def test_a_line_s_first_label_tells_its_other_values_apart():
    read = read_text(each_epoch("Epoch {e}\nEMA val loss 2{down} acc {up}5\nval loss {down} acc {up}"))
    assert read.series("acc", dataset="").value == RISING


def test_settings_on_every_line_hide_no_epoch():
    read = read_text(each_epoch("Config: {{'lr': 0.1}}, Epoch {e}/6, Val Loss: {down}"))
    assert read.series("Val Loss").epoch == list(EPOCHS)


def test_a_batch_size_in_a_history_s_name_does_not_make_it_one_of_batches():
    read = read_text(json.dumps({"loss": FALLING, "val_acc": RISING}), "batch_size=32_history.json")
    assert read.series("val_acc").epoch == list(EPOCHS)


def test_a_history_s_name_says_what_its_splits_measure():
    assert ranked(json.dumps({"train": FALLING, "val": FALLING}), "losses.json") == [("min", FALLING)]


def test_one_v_loss_may_be_a_value_function_s():
    assert ranked(each_epoch("Epoch {e}: v_loss {down} loss 2{down} entropy {up}")) == []


def test_a_counter_straight_after_a_logger_s_level_is_no_module():
    assert read_text(each_epoch("INFO - epoch:{e} loss:{down}")).series("loss").epoch == list(EPOCHS)


def test_an_episode_s_r_is_no_recall():
    assert read_text(each_epoch("[EP {e}] R=-9{down}")).series("R").name == "r"


def test_a_score_that_leaps_at_once_rises():
    scores = [0.1, *[0.9] * 14]
    text = "".join(f"step {n} train loss {1 / n:.3f} dev score {x}\n" for n, x in enumerate(scores, 1))
    assert ranked(text) == [("max", scores)]


def test_evaluations_of_epochs_that_are_not_printed_take_no_other_s():
    trained = {e: f"epoch {e} loss {1 / e:.3f}\n" for e in range(4, 21, 4)}
    text = "".join(f"{trained.get(e, '')}dev f1 0.{e + 10}\n" for e in range(1, 21))
    f1 = read_text(text).series("dev f1")
    assert (f1.doubt, f1.epoch) == ("", [None] * 20)


@pytest.mark.parametrize(
    ("name", "heading", "lines", "direction"),
    [
        ("log.txt", "", "Epoch {e} | valid -SISDR: -{up}", "min"),
        ("log.csv", "epoch,val_-SISDR\n", "{e},-{up}", "min"),
        ("log.csv", "epoch,val-SISDR\n", "{e},-{up}", "max"),
        ("log.txt", "", "Epoch {e} -val -f1: {up}", "max"),
    ],
)
def test_a_minus_turns_a_name_round_and_a_hyphen_does_not(name, heading, lines, direction):
    assert [found for found, _ in ranked(heading + each_epoch(lines), name)] == [direction]


@pytest.mark.parametrize(
    ("frames", "is_ranked"),
    [
        (BATCHES, False),
        ([total / n for n, total in enumerate(accumulate(BATCHES), 1)], True),
        ([total / len(BATCHES) for total in accumulate(BATCHES)], True),
    ],
)
def test_an_evaluation_s_bar_is_ranked_only_if_it_sums_up_its_batches(frames, is_ranked):
    bar = "\rValidating: 50%|##| {}/12 [00:01<00:00, 9.1it/s, loss={:.3f}]"
    bars = ("".join(bar.format(n, x / e) for n, x in enumerate(frames, 1)) for e in EPOCHS)
    text = "".join(f"Epoch {e} train loss {1 / e:.3f}\n{frames}\n" for e, frames in enumerate(bars, 1))
    assert bool(ranked(text)) == is_ranked


def test_a_bar_whose_accuracy_is_flat_does_not_lag():
    frame = "{}/3 [====] - 1s 2ms/step - accuracy: {} - loss: {}\n"
    losses = [0.9, 0.8, 0.7, 0.6, 0.6, 0.5]
    text = "".join(
        f"Epoch {e}/6\n" + "".join(frame.format(n, 0.9 if e == n == 2 else 1.0, loss) for n in (1, 2, 3))
        for e, loss in enumerate(losses, 1)
    )
    assert read_text(text).series("loss").value == losses


@pytest.mark.parametrize("as_records", [False, True])
def test_plain_names_beside_a_history_s_train_loss_are_evaluated(as_records):
    lists = {"epoch": list(EPOCHS), "f1": RISING, "train_loss": [2 * x for x in FALLING], "loss": FALLING}
    records = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    text = json.dumps(records if as_records else lists)
    assert ranked(text, "history.json") == [("max", RISING), ("min", FALLING)]


BAR = "100%|##| 9/9 [00:01<00:00, 9.1it/s"


@pytest.mark.parametrize(
    ("start", "lines", "end"),
    [
        (
            "",
            f"Epoch [ Train {{e}}/6 ]: {BAR}, loss=2{{down}}]\nEpoch [ Val {{e}}/6 ]: {BAR}, loss={{down}}]",
            "",
        ),
        ("val loss 9.5\n", "Epoch {e}\ntrain loss 2{down}\nval loss {down}", "Epoch 7\n"),
        (
            "val loss 9.5\n",
            f"Epoch {{e}}: {BAR}, loss=2{{down}}]\nval loss {{down}}",
            f"Epoch 7: {BAR}, loss=1.0]\n",
        ),
    ],
)
def test_each_evaluation_is_of_the_epoch_that_was_trained_before_it(start, lines, end):
    log = read_text(start + each_epoch(lines) + end)
    (name,) = (series.raw_name for series in log.track.series if series.split == "valid")
    found = log.series(name, "valid")
    assert (found.epoch[-6:], found.value[-6:]) == (list(EPOCHS), FALLING)


def test_a_bar_of_finished_epochs_gives_way_to_lines_that_count_from_0():
    bar = "Epochs: 10%|# | {}/9 [00:01<00:09, 9.1it/s]\n"
    epochs = (
        f"Trained epoch {n}\nloss 2{x}\n{bar.format(n + 1)}val loss {x}\n" for n, x in enumerate(FALLING)
    )
    assert read_text(bar.format(0) + "".join(epochs)).series("val loss").epoch[1:] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("heading", "epochs"), [("Epoch 1{e}/20", [None, 11, 12]), ("Epoch 1{e} finished", [11, 12, 13])]
)
def test_a_log_that_has_lost_its_start_keeps_its_epochs(heading, epochs):
    text = each_epoch("loss 2{down} val_loss {down}\n" + heading)
    assert read_text(text).series("val_loss").epoch[:3] == epochs


@pytest.mark.parametrize(("heading", "found"), [("epoch 6", [("max", [40.5])]), ("best epoch 4", [])])
def test_a_lone_validation_counts_if_it_is_of_the_last_epoch(heading, found):
    assert (
        ranked(each_epoch("Epoch {e} loss {down}") + f"Validation results - {heading}\nmAP: 40.5%\n") == found
    )


def test_values_that_go_both_ways_are_no_best_so_far():
    text = "".join(f"training: {BAR}]\nmin_loss:0.4, val_loss:{x}\n" for x in BATCHES)
    assert ranked(text) == [("min", BATCHES)]


@pytest.mark.parametrize("line", ["Epoch {}\n{}\n", "Epoch {}: {}\n"])
@pytest.mark.parametrize("slope", [-0.5, -0.01])
def test_numbers_with_no_name_are_losses_if_they_fall(line, slope):
    values = [round(30.1 + slope * n, 3) for n in range(25)]
    text = "".join(line.format(*pair) for pair in enumerate(values))
    assert read_text(text).series("train_loss").value == values


def test_a_heading_that_counts_batches_gives_the_step():
    text = "".join(f"Batch = {100 * n}\nCorrect = {99 - 90 / n**3:.3f}%\n" for n in range(1, 31))
    found = read_text(text).series("Correct %")
    assert (found.name, found.step[-1], found.value[0]) == ("accuracy", 3000, 9)


@pytest.mark.parametrize(("stride", "role"), [(1, "epoch"), (50, "step")])
def test_a_history_of_pairs_gives_its_positions(stride, role):
    pairs = [[stride * e, value] for e, value in zip(EPOCHS, FALLING, strict=True)]
    found = read_text(json.dumps({"loss": pairs, "val_loss": pairs[1::2]}), "a.json").series("val_loss")
    assert (getattr(found, role), found.value) == ([2 * stride, 4 * stride, 6 * stride], FALLING[1::2])


@pytest.mark.parametrize(("cells", "epochs"), [("012", [0, 1, 2]), ("725", [1, 2, 3])])
def test_a_column_e_is_the_epoch_if_it_counts_up(cells, epochs):
    rows = "".join(f"{cell},2{x},{x}\n" for cell, x in zip(cells, FALLING, strict=False))
    assert read_text("e,loss,val_loss\n" + rows, "a.csv").series("val_loss").epoch == epochs


def test_a_false_start_ends_no_training_though_others_stop_without_a_word(tmp_path):
    lines = each_epoch("Epoch {e} loss {down}").splitlines(keepends=True)
    path = tmp_path / "log.txt"
    path.write_text("".join(lines[:2] + lines + lines[:1] + lines[:5] + lines[:3]))
    assert read(path).track.restarts_after_end == [1, 9, 15]
    assert_streams(path, n_cuts=3)


@pytest.mark.parametrize(
    ("values", "offset", "direction"), [(FALLING, 5, "min"), ([4 * up for up in RISING], -5, "max")]
)
def test_an_unnamed_value_is_judged_within_each_training(values, offset, direction):
    both = [[round(5 + value + shift, 3) for value in values] for shift in (0, offset)]
    lines = (f"Epoch {e}/6 Train: {v}1, Val: {v}\n" for own in both for e, v in enumerate(own, 1))
    assert ranked("".join(lines)) == [(direction, both[0] + both[1])]


OVERFITTING = [0.9, 0.8, 0.7, 0.75, 0.85, 0.88]
LEVELLING = [0.45, 0.6, 0.68, 0.7, 0.69, 0.71]
CREEPING = [0.943, 0.953, 0.951, 0.954, 0.955, 0.954]
WANDERING = [0.5, 0.52, 0.48, 0.53, 0.47, 0.5]


def marked(line, values, mark="", choose=min):
    """`mark` follows each value that is the best so far."""
    lines = (
        f"Epoch {e} {line.format(x, down=FALLING[e - 1], best=choose(values[:e]))}"
        + mark * (x == choose(values[:e]))
        for e, x in enumerate(values, 1)
    )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("line", "values", "direction"),
    [
        ("train={down} val={}", OVERFITTING, "min"),
        ("train={down} val={}", LEVELLING, None),
        ("loss=2{down} val={}", LEVELLING, "max"),
        ("loss=2{down} val={}", RISING, None),
        ("loss=2{down} val={}", WANDERING, None),
        ("loss=2{down} dev_score={}", CREEPING, "max"),
        ("loss=2{down} dev_score={}", WANDERING, None),
        ("train loss {down} dev {}", [45.5, 60.5, 68.5, 70.5, 69.5, 71.5], "max"),
        ("train KL {down} val KL {}", OVERFITTING, "min"),
        ("loss {down} val KL {}", OVERFITTING, None),
    ],
)
def test_a_value_of_no_known_name_is_ranked_if_it_moves_as_the_training_suggests(line, values, direction):
    assert ranked(marked(line, values)) == ([(direction, values)] if direction else [])


@pytest.mark.parametrize("choose", [min, max])
@pytest.mark.parametrize(
    ("line", "mark"),
    [("val={}", " *"), ("val_score {}", "\nSaving model"), ("val elbo {} best {best}", "")],
)
def test_the_log_s_marks_of_its_best_give_the_direction(line, mark, choose):
    assert ranked(marked("loss {down} " + line, WANDERING, mark, choose)) == [(choose.__name__, WANDERING)]


def test_a_model_that_is_saved_every_epoch_gives_no_direction():
    assert ranked(each_epoch("Epoch {e} loss {down} val elbo {up}\nSaving model")) == []


@pytest.mark.parametrize("praise", ["New best val loss: {1}", "val_loss improved from {0} to {1}"])
def test_a_best_that_stands_in_for_its_epoch_s_line_is_a_point(praise):
    lines = (
        (praise if x == min(OVERFITTING[:e]) else "Val loss: {1}").format(x + 1, x)
        for e, x in enumerate(OVERFITTING, 1)
    )
    text = "".join(f"Epoch {e} loss {1 / e:.3f}\n{line}\n" for e, line in enumerate(lines, 1))
    assert ranked(text) == [("min", OVERFITTING)]


def test_a_score_whose_best_is_kept_on_another_line_is_validation():
    text = each_epoch("epoch {e} average loss {down}\ncurrent mean dice: {up}\nbest mean dice: {up}")
    assert ranked(text) == [("max", RISING)]


COCO = " Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = {up}"


@pytest.mark.parametrize(("heading", "split"), [("", "valid"), ("Test on epoch {e}\nEvaluation\n", "test")])
def test_coco_scores_are_validation_unless_the_log_says_test(heading, split):
    log = read_text(each_epoch("Epoch {e} loss {down}\n" + heading + COCO))
    assert log.series(" ".join(COCO.partition(" = ")[0].split()), split).value == RISING


def test_titles_that_take_turns_name_the_sets_of_the_scores_under_them(tmp_path):
    path = tmp_path / "log.txt"
    path.write_text(each_epoch("Epoch {e} loss 2{down}\nValid on A1\nwer {down}\nValid on B2\nwer 1{down}"))
    assert read(path).series("wer", "valid", dataset="a1").value == FALLING
    assert_streams(path, n_cuts=3)


def test_an_evaluation_is_preferred_to_its_copy_at_every_step():
    steps = "".join(f"Epoch {{e}} batch {n} loss 2{{down}}\ncurrent dev bleu: {{up}}\n" for n in range(9))
    assert ranked(each_epoch(steps + "Epoch {e} dev bleu is {up}")) == [("max", RISING)]


def test_a_lone_validation_amid_the_training_is_a_point():
    lines = [f"step {e} loss {x}\n" for e, x in zip(EPOCHS, FALLING, strict=True)]
    assert ranked("".join([*lines[:3], "val acc 0.5\n", *lines[3:]])) == [("max", [0.5])]


def test_scores_alone_show_a_training_if_they_name_their_split_and_rise():
    scores = [n / 20 for n in range(1, 13)]
    assert ranked("".join(f"Validation Dice: {x}\n" for x in scores)) == [("max", scores)]


def test_the_rounds_of_each_fold_are_steps():
    log = read_text(2 * each_epoch("[{e}00]\ttraining's rmse: {down}\tvalid_1's rmse: 1{down}"))
    assert log.series("training's rmse").step == 2 * [100 * e for e in EPOCHS]


def test_a_done_that_comes_with_a_failure_ends_no_training():
    lines = each_epoch("Epoch {e}/6 loss {down}").splitlines(keepends=True)
    text = "".join([*lines[:3], "Training is done\nValueError: x\n", *lines, "Training is done\n"])
    assert read_text(text).track.restarts_after_end == []


def test_ultralytics_is_read_without_its_bars():
    heading = "  Epoch  GPU_mem  box_loss  cls_loss  Instances  Size\n"
    row = "  all  40  90  0.5  0.6  0.7  {up}"
    text = each_epoch(heading + row) + 6 * f"{heading}{row.format(up=0.9)}\n"
    text += "Validating best.pt\n" + row.format(up=0.61) + "\n"
    assert read_text(text).series("mAP50-95", "valid").value == RISING + 6 * [0.9]


def test_gbk_is_read(tmp_path):
    path = tmp_path / "log.txt"
    path.write_bytes(each_epoch("当前epoch:{e} | 验证损失 {down}").encode("gbk"))
    assert read(path).series("验证损失", "valid").value == FALLING
    assert_streams(path, n_cuts=3)


def test_summaries_between_a_table_s_rows_are_read():
    rows = "{e},1,2{down}\n{e},2,1{down}\nEpoch {e} Summary,train_loss=3{down},val_loss={down}"
    assert ranked("epoch,batch,loss\n" + each_epoch(rows), "log.csv") == [("min", FALLING)]


def test_records_with_no_position_are_read_up_to_one_that_is_cut():
    text = each_epoch('{{"loss": 2{down}, "val_loss": {down}}}') + '{"loss": 2.0, "val_loss": 0.1'
    found = read_text(text, "log.jsonl").series("val_loss")
    assert (found.value, found.line) == (FALLING, list(EPOCHS))


def test_a_flag_that_is_mostly_printed_drops_no_row():
    rows = "".join(f"{e}  {x}  {'+' * (e != 3):1}  1.5\n" for e, x in zip(EPOCHS, FALLING, strict=True))
    assert ranked("epoch  valid_loss  cp  dur\n" + rows) == [("min", FALLING)]


@pytest.mark.parametrize(
    "record", ['{{"round": {e}, "val_loss": {down}}}', '{{\n "epoch": {e},\n "val_loss": {down}\n}}']
)
def test_records_that_follow_each_other_are_a_history(record):
    found = read_text(each_epoch(record), "a.json").series("val_loss")
    assert (found.value, found.epoch) == (FALLING, list(EPOCHS))
