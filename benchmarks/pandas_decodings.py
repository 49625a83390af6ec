"""The script that a user would write for `wer` files: `python pandas_decodings.py ROOT DATABASE`.

One process, a test for each line, a frame and an insert per file, and one `group by`. It validates nothing.
It prints the number of utterances that it stored.
"""

import re
import sys
from pathlib import Path

import duckdb
import pandas as pd

COUNTS = re.compile(r"N=(\d+) C=\d+ S=(\d+) D=(\d+) I=(\d+)")


def read_wer(path: Path) -> pd.DataFrame:
    rows = []
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("utt: "):
                name = line[5:].strip()
            elif line.startswith("WER: ") and (found := COUNTS.search(line)):
                counts = tuple(map(int, found.groups()))
            elif line.startswith("lab:"):
                reference = " ".join(line[4:].split())
            elif line.startswith("rec:"):
                rows.append((name, reference, " ".join(line[4:].split()), *counts))
    return pd.DataFrame(rows, columns=["id", "reference", "hypothesis", "n", "s", "d", "i"])


def main(root: str, database: str) -> None:
    with duckdb.connect(database) as db:
        db.execute(
            "create table utterances (decoding varchar, id varchar, reference varchar, hypothesis varchar, "
            "n integer, s integer, d integer, i integer)"
        )
        for path in sorted(Path(root).rglob("wer")):
            db.register("found", read_wer(path))
            db.execute("insert into utterances select ?, * from found", [str(path.parent)])
        db.execute(
            "create table decodings as select decoding, count(*) as n_utterances, "
            "100 * sum(s + d + i) / sum(n) as wer from utterances group by all"
        )
        print(db.execute("select sum(n_utterances) from decodings").fetchall()[0][0])


if __name__ == "__main__":
    main(*sys.argv[1:])
