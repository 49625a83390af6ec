"""The script that a user would write for the text corpus: `python pandas_baseline.py ROOT DATABASE`.

One process, `re` or `json` per line, a frame per file, `melt`, an insert per file and one `group by`.
It validates nothing. It prints the number of points that it stored.
"""

import json
import re
import sys
from pathlib import Path

import duckdb
import pandas as pd

BAR = re.compile(r"epoch=(\d+), grad_norm=(\S+), loss=(\S+), lr=(\S+)\]")
BATCH = re.compile(r"loss_att (\S+) loss_ctc (\S+) th_accuracy (\S+)")
RESULT = re.compile(r"Epoch (\d+) Step (\d+) CV info lr \S+ cv_loss (\S+) rank 0 acc (\S+)")


def read_wenet(path: Path) -> pd.DataFrame:
    rows: list[dict[str, float]] = []
    step, previous = 0, None
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            if bar := BAR.search(line):
                if (shown := bar.groups()) != previous:
                    step, previous = step + 1, shown
                    epoch, grad_norm, loss, lr = map(float, shown)
                    rows.append(
                        {"step": step, "epoch": epoch, "grad_norm": grad_norm, "loss": loss, "lr": lr}
                    )
                if "DEBUG" in line and (batch := BATCH.search(line)):
                    rows[-1].update(
                        zip(("loss_att", "loss_ctc", "accuracy"), map(float, batch.groups()), strict=True)
                    )
            elif result := RESULT.search(line):
                rows.append(
                    dict(
                        zip(("epoch", "step", "cv_loss", "cv_acc"), map(float, result.groups()), strict=True)
                    )
                )
    return pd.DataFrame(rows)


def read_fairseq2(path: Path) -> pd.DataFrame:
    with open(path, encoding="utf-8") as lines:
        frame = pd.DataFrame([json.loads(line) for line in lines])
    return frame.drop(columns="Time").rename(columns={"Step": "step", "Data Epoch": "epoch"})


def read_trainer_state(path: Path) -> pd.DataFrame:
    return pd.DataFrame(json.loads(path.read_text(encoding="utf-8"))["log_history"])


def main(root: str, database: str) -> None:
    readers = {".log": read_wenet, ".jsonl": read_fairseq2, ".json": read_trainer_state}
    with duckdb.connect(database) as db:
        db.execute(
            "create table metrics (run varchar, step bigint, epoch double, metric varchar, value double)"
        )
        for path in sorted(Path(root).rglob("*.*")):
            points = readers[path.suffix](path).melt(["step", "epoch"], var_name="metric").dropna()
            db.register("points", points)
            db.execute(
                "insert into metrics select ?, step, epoch, metric, value from points", [str(path.parent)]
            )
        db.execute(
            "create table epochs as select run, ceil(epoch) as epoch, metric, "
            "count(*) as n, avg(value) as mean from metrics group by all"
        )
        print(db.execute("select sum(n) from epochs").fetchall()[0][0])


if __name__ == "__main__":
    main(*sys.argv[1:])
