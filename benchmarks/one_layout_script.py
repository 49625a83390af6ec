"""The script that a user would write for the home-made consoles: `python one_layout_script.py ROOT DATABASE`.

One process, one `re` search per line, a frame per file, `melt`, an insert per file and one `group by`.
It knows the layout, skips the clock and validates nothing. It prints the number of points that it stored.
"""

import re
import sys
from pathlib import Path

import duckdb
import pandas as pd

LINE = re.compile(r"Epoch \[(\d+)/\d+\] Step (\d+) \| Train Loss: (\S+) \| Train Acc: (\S+)% \| LR: (\S+)")


def read_console(path: Path) -> pd.DataFrame:
    with open(path, encoding="utf-8") as lines:
        rows = [tuple(map(float, found.groups())) for line in lines if (found := LINE.search(line))]
    return pd.DataFrame(rows, columns=["epoch", "step", "loss", "accuracy", "lr"])


def main(root: str, database: str) -> None:
    with duckdb.connect(database) as db:
        db.execute(
            "create table metrics (run varchar, step bigint, epoch double, metric varchar, value double)"
        )
        for path in sorted(Path(root).rglob("*.log")):
            db.register("points", read_console(path).melt(["step", "epoch"], var_name="metric"))
            db.execute(
                "insert into metrics select ?, step, epoch, metric, value from points", [str(path.parent)]
            )
        db.execute(
            "create table epochs as select run, epoch, metric, count(*) as n, avg(value) as mean "
            "from metrics group by all"
        )
        print(db.execute("select sum(n) from epochs").fetchall()[0][0])


if __name__ == "__main__":
    main(*sys.argv[1:])
