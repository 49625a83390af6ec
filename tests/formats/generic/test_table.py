import json

import pytest

from tests.samples.tables import TABLE
from tests.support.reading import assert_streams, format_of, read, read_text


def test_a_wide_table(tmp_path):
    (path := tmp_path / "anything").write_text(TABLE)
    wer = read(path).series("val_wer", "valid")
    assert (wer.step, wer.epoch, wer.value, wer.line) == ([1000, 2000], [1, 2], [0.62, 0.35], [3, 5])
    assert wer.time == [1741083000, 1741948200]
    assert_streams(path)


def test_one_row_an_epoch_is_its_summary_even_if_an_epoch_is_done_again():
    loss = read_text("epoch,train_loss\n1,0.9\n2,0.8\n2,0.7\n3,0.6\n").series("train_loss")
    assert (loss.grain, loss.batch) == ("epoch", [None] * 4)


def test_several_rows_an_epoch_get_batches_but_its_one_evaluation_does_not(tmp_path):
    rows = [f"{e},{phase},0.5\n" for e in range(1, 30) for phase in ("train", "train", "train", "val")]
    (path := tmp_path / "log.csv").write_text("epoch,phase,loss\n" + "".join(rows))
    train, valid = (read(path).series("loss", split) for split in ("train", "valid"))
    assert (train.grain, train.batch, valid.batch) == ("step", [1, 2, 3] * 29, [None] * 29)
    assert_streams(path)


def test_a_step_that_starts_again_each_epoch_is_a_batch(tmp_path):
    rows = [f"{epoch},{step},0.5\n" for epoch in (1, 2, 3) for step in range(1, 31)]
    (path := tmp_path / "log.csv").write_text("epoch,iter,loss\n" + "".join(rows))
    loss = read(path).series("loss")
    assert (loss.step[29:31], loss.batch[29:31], loss.batch[-1]) == ([30, None], [None, 1], 30)
    assert_streams(path)


@pytest.mark.parametrize(
    ("evaluated_at", "batches"), [((30,), [None] * 2), ((0,), [0, 0]), ((10, 20), [10, 20, 10, 20])]
)
def test_only_an_epochs_one_late_evaluation_closes_it(evaluated_at, batches):
    rows = [f"{e},{b},0.5,{0.7 if b in evaluated_at else ''}\n" for e in (1, 2) for b in (0, 10, 20, 30)]
    assert read_text("epoch,batch,loss,val_loss\n" + "".join(rows)).series("val_loss").batch == batches


def test_fractional_epochs_are_marked():
    result = read_text("epoch,train_loss\n0.5,0.9\n1.0,0.8\n1.5,0.7\n")
    assert result.track.has_fractional_epochs
    assert result.series("train_loss").grain == "step"


def test_a_time_that_is_no_date_is_a_metric():
    result = read_text("epoch,train_loss,time\n1,0.9,12.5\n2,0.8,13.5\n")
    assert (result.series("time").value, result.series("train_loss").time) == ([12.5, 13.5], [None, None])


def test_a_percent_sign_fixes_the_unit():
    assert read_text("epoch,val_wer\n1,0.9%\n2,0.8%\n").series("val_wer").unit == "percent"


def test_long_form():
    result = read_text("step,split,metric,value\n1,train,loss,0.9\n1,dev_other,wer,31\n2,train,loss,0.8\n")
    assert result.series("loss", "train").value == [0.9, 0.8]
    assert result.series("wer", "valid", dataset="dev_other").value == [31]


@pytest.mark.parametrize(
    ("name", "raw_name", "split", "identity"),
    [
        ("run-big-tag-Loss_val.csv", "Loss_val", "valid", "big"),
        ("run-big_validation-tag-epoch_loss.csv", "epoch_loss", "valid", "big"),
        ("run-.-tag-loss.csv", "loss", "train", None),
        ("train_acc.csv", "train_acc", "train", None),
    ],
)
def test_tensorboards_export_is_named_by_its_file(name, raw_name, split, identity):
    result = read_text("Wall time,Step,Value\n1700000000.5,10,0.5\n1700000060.5,20,0.25\n", name)
    assert result.series(raw_name, split).time == [1700000000.5, 1700000060.5]
    assert result.track.identity == identity


def test_a_wandb_chart_export_holds_a_run_for_each_line():
    header = ",".join(f"{run} - loss{band}" for run in "ab" for band in ("", "__MIN", "__MAX"))
    result = read_text(f"Step,{header}\n1,0.9,0.9,0.9,0.7,0.7,0.7\n2,0.8,0.8,0.8,,,\n")
    assert [result.series("loss", track=run).value for run in "ab"] == [[0.9, 0.8], [0.7]]


def test_the_file_name_gives_the_split_only_where_no_column_does():
    assert read_text("step,wer\n1,30\n", "valid.csv").series("wer").split == "valid"
    assert read_text("step,loss,val_loss\n1,3,4\n", "test_run.csv").series("loss").split == "train"


def test_folds_are_runs_of_their_own_but_a_column_of_checkpoints_is_not():
    folds = read_text("fold,epoch,val_loss\n0,1,0.9\n0,2,0.8\n1,1,0.7\n1,2,0.6\n")
    assert [track.label for track in folds.tracks.values()] == ["fold0", "fold1"]
    assert read_text("model,epoch,val_loss\na.pt,1,0.9\nb.pt,2,0.8\n").series("val_loss").value == [0.9, 0.8]


def test_only_rank_zero_counts():
    assert read_text("rank,step,loss\n0,1,0.9\n1,1,0.5\n0,2,0.8\n1,2,0.4\n").series("loss").value == [
        0.9,
        0.8,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "path\tduration\ttext\na.wav\t1.5\tone step\nb.wav\t2.5\ttwo\n",
        "epoch,sample_id,label,prediction,loss\n3,1,0,0,0.1\n3,2,1,0,2.5\n",
        "step,prediction,target\n1,0.5,0.4\n2,0.7,0.6\n",
        "step,type,amount\n1,PAYMENT,90.5\n1,DEBIT,12\n2,DEBIT,7\n",
        "step,instruction\n1,Chop the onions\n2,Fry them\n",
        "epoch,stage\n1,N1\n2,N2\n",
        "step 10\nloss 3.5\n",
        "epoch loss\nloading 3 shards\nusing 2 devices\n",
    ],
)
def test_other_data_is_no_run(text, tmp_path):
    (path := tmp_path / "data.csv").write_text(text)
    found = format_of(path)
    assert found is None or found.name != "table"


@pytest.mark.parametrize(
    ("header", "modes", "runs"),
    [
        ("val_loss", ("wide", "deep"), ["wide", "deep"]),
        ("loss", ("wide", "deep"), ["wide", "deep"]),
        ("loss", ("warmup", "eval"), [""]),
        ("val_loss", ("", "ema"), [""]),
        ("loss", ("fit",), [""]),
    ],
)
def test_a_mode_that_is_no_split_names_a_run(header, modes, runs):
    rows = [f"{mode},{epoch},0.{epoch}\n" for mode in modes for epoch in (1, 2, 3)]
    tracks = read_text(f"mode,epoch,{header}\n" + "".join(rows)).tracks
    assert list(tracks) == runs
    assert not any(series.dataset for run in runs if run for series in tracks[run].series)


@pytest.mark.parametrize(
    ("header", "split"),
    [
        ("train_loss,val_loss,accuracy", "valid"),
        ("train_loss,test_loss,accuracy", "test"),
        ("val_loss,train_loss,accuracy", "train"),
        ("train_loss,val_acc,accuracy", "train"),
    ],
)
def test_a_plain_score_belongs_to_the_evaluation_before_it(tmp_path, header, split):
    rows = [(1, 0.9, 0.8, 0.5), (2, 0.7, 0.6, 0.75)]
    (path := tmp_path / "log.csv").write_text(
        f"epoch,{header}\n" + "".join(f"{str(r)[1:-1]}\n" for r in rows)
    )
    names = f"epoch,{header}".split(",")
    records = json.dumps([dict(zip(names, row, strict=True)) for row in rows])
    lists = json.dumps(dict(zip(names, zip(*rows, strict=True), strict=True)))
    for found in (read(path), read_text(records, "history.json"), read_text(lists, "history.json")):
        accuracy = found.series("accuracy", split)
        assert (accuracy.epoch, accuracy.value) == ([1, 2], [0.5, 0.75])
    assert_streams(path)


def test_columns_that_name_only_splits_are_read_by_their_trends():
    found = read_text("epoch,train,val\n1,0.9,0.95\n2,0.6,0.7\n3,0.4,0.5\n", "log.csv")
    assert [(s.split, s.name) for s in found.tracks[""].series] == [("train", "loss"), ("valid", "loss")]


@pytest.mark.parametrize(("n_epochs", "start", "ends"), [(6, 1, [9]), (2, 1, []), (6, 4, [])])
def test_a_fresh_start_under_a_repeated_header_follows_a_whole_training(tmp_path, n_epochs, start, ends):
    launches = (range(1, n_epochs + 1), range(start, 9))
    text = "".join("epoch,loss\n" + "".join(f"{e},0.{9 - e}\n" for e in own) for own in launches)
    (path := tmp_path / "log.csv").write_text(text)
    assert read(path).track.restarts_after_end == ends
    assert_streams(path, n_cuts=5)


def test_summary_lines_are_read_however_late_the_first_one_comes():
    rows = "".join(f"1,{n},0.5123456789012345\n" for n in range(1800))
    log = read_text(
        f"epoch,batch,loss\n{rows}Epoch 1 summary, train_loss=0.6, val_loss=0.7, val_acc=61.5%\n2,0,0.4\n",
        "log.csv",
    )
    loss = log.series("val_loss", "valid")
    assert (log.format, loss.epoch, loss.value, log.rejections) == ("table", [1], [0.7], [])
    assert log.series("val_acc", "valid", unit="percent").value == [61.5]
    assert log.series("train_loss", "train", grain="epoch").value == [0.6]
