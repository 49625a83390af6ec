import math
import random

import pytest

from pipeline.reading import tables
from tests.support.reading import assert_streams, read, read_text

CLEAN = "step,loss,val_loss\n1000,1.234,\n2000,0.5,0.75\n3000,0.25,0.625\n"
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


def curves(result):
    by_name = {s.raw_name.lower(): result.series(s.raw_name) for s in result.track.series}
    return {name: (series.step, series.value) for name, series in by_name.items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  ,  "),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        CLEAN.upper(),
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("000;", ".000;"),
        "sep=;\n" + SEMICOLONS,
        "Results by step, second try\nExported,2025-01-31\n\n" + CLEAN,
        HEADER + "updates,nats,nats\n" + BODY,
        HEADER + ROWS[0] + "# resumed at 1000\n" + HEADER + ROWS[1] + ROWS[2],
        "step,loss\n1000,1.234\nval_loss,step,loss\n0.75,2000,0.5\n0.625,3000,0.25\n",
        '"step","loss","val_loss"\n"1,000","1.234",""\n"2,000","0.5","0.75"\n"3,000","0.25","0.625"\n',
        ",step,loss,val_loss\n0,1000,1.234,NA\n1,2000,0.5,0.75\n2,3000,0.25,0.625\n",
        'step,loss,val_loss,note\n1000,1.234,,ok\n2000,0.5,0.75,"two\nlines"\n3000,0.25,0.625,5" disk\n',
        "# step loss val_loss\n1000 1.234 -\n2000 0.5 0.75\n3000 0.25 0.625\n",
        "| step | loss | val_loss |\n|---|---|---|\n|1000|1.234||\n|2000|0.5|0.75|\n|3000|0.25|0.625|\n",
    ],
)
def test_other_spellings_read_like_the_clean_table(text, tmp_path):
    (path := tmp_path / "log.csv").write_bytes(text.encode())
    result = read(path)
    assert curves(result) == {
        "loss": ([1000, 2000, 3000], [1.234, 0.5, 0.25]),
        "val_loss": ([2000, 3000], [0.75, 0.625]),
    }
    assert result.rejections == []
    assert_streams(path, n_cuts=6)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1500,oops,\n", "loss is 'oops'"),
        ("1500,#DIV/0!,\n", "loss is '#DIV/0!'"),
        ("#DIV/0!,0.7,\n", "step is '#DIV/0!'"),
        ("#N/A,0.7,\n", "no number for its step"),
        ("1500,0.7\n", "has 2 cells and the header 3"),
        ("1500,0,7,0,9\n", "has 5 cells and the header 3"),
        ('1500,"0.7,\n', "has 2 cells"),
        ("mean,0.7,0.7\n", "no number for its step"),
        ("-5,0.7,\n", "not a possible step"),
    ],
)
def test_a_bad_row_costs_only_itself(row, cause):
    result = read_text(HEADER + ROWS[0] + row + ROWS[1] + ROWS[2])
    assert curves(result) == curves(read_text(CLEAN))
    (rejection,) = result.rejections
    assert (rejection.line, cause in rejection.reason) == (3, True)


@pytest.mark.parametrize("tail", ["4000,0.1", "4000,0.125,0.", "4000,0.125,5e-", "4000,0.125,5e-0", "ste"])
def test_a_cut_last_row_waits(tail):
    result = read_text(CLEAN + tail)
    assert (curves(result), result.rejections) == (curves(read_text(CLEAN)), [])


def test_nan_is_data_and_na_is_not():
    loss = read_text("step,loss\n1,nan\n2,NA\n3,-inf\n").series("loss")
    assert (loss.step, math.isnan(loss.value[0]), loss.value[1]) == ([1, 3], True, -math.inf)


def test_a_merge_conflict_is_named_once_and_both_sides_are_read():
    result = read_text(HEADER + "<<<<<<< HEAD\n1,0.9,\n=======\n1,0.8,\n>>>>>>> 4f2a1c9\n2,0.7,\n")
    assert result.series("loss").value == [0.9, 0.8, 0.7]
    assert [(r.line, "merge conflict" in r.reason) for r in result.rejections] == [(2, True)]


def test_an_ambiguous_number_is_rejected_with_both_readings():
    result = read_text("step\tloss\n1\t1,234\n2\t3\n")
    assert result.series("loss").value == [3]
    assert "1.234 or 1234" in result.rejections[0].reason


def test_ambiguous_dates_cost_the_time_and_not_the_values():
    result = read_text("step,date,loss\n1,01/02/2025 10:00,0.5\n2,01/02/2025 11:00,0.25\n")
    assert (result.series("loss").value, result.series("loss").time) == ([0.5, 0.25], [None, None])
    assert ["day or its month" in r.reason for r in result.rejections] == [True]


@pytest.mark.parametrize("damage", ["", "77,train,oops,,\n", "\n", ",train,0.5,,\n"])
def test_rows_read_in_bulk_equal_rows_read_one_by_one(damage, tmp_path, monkeypatch):
    chance = random.Random(4)
    cells = ("0.5", " 1e-05", "nan", "inf", "-3", "", "NA", "+2.", "NaN", "Infinity")
    rows = [
        f"{step},{chance.choice(('train', 'val '))},{chance.random()},{chance.choice(cells)},text\n"
        for step in range(300)
    ]
    rows.insert(200, damage)
    (path := tmp_path / "log.csv").write_text("step,phase,loss,other,note\n" + "".join(rows))
    one_by_one = read(path).comparable()
    monkeypatch.setattr(tables, "MIN_ROWS_IN_BULK", 1)
    assert read(path).comparable() == one_by_one
    assert_streams(path, n_cuts=3)
