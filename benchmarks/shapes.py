"""Inputs that grow in one way each, to show any cost that rises faster than its input."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from pathlib import Path
from random import Random
from string import ascii_lowercase
from typing import NamedTuple

from benchmarks import event_files, home_made_logs, wer_files
from benchmarks.bench import Bench, Row
from benchmarks.contenders import Reading, cold_ingest, query
from benchmarks.corpora import Files
from benchmarks.measure import BenchmarkFailed, read_bytes, typical

# A small ingest is little more than the fixed cost, so their difference needs several readings of each.
SMALL_REPEATS = 3


class Shape(NamedTuple):
    things: str
    n: int
    """The smaller of its two sizes."""
    files: Callable[[int], Files]
    tally: str
    """A query for how many of the things were read."""


def _table(seed: int, n_rows: int, evaluated_every: int = 1) -> bytes:
    random = Random(seed)
    floor, rows = random.uniform(0.2, 2), ["step,train_loss,val_loss\n"]
    for n in range(1, n_rows + 1):
        train, valid = (f"{floor + 2 / n + random.random() / 50:.5f}" for _ in range(2))
        rows.append(f"{10 * n},{train},{'' if n % evaluated_every else valid}\n")
    return "".join(rows).encode()


def _tags(folder: str, own_tags: tuple[str, ...], n: int) -> Files:
    name, content = event_files.event_file(0, 20, n_norms=n, tags=own_tags)
    yield f"{folder}/{name}", [content]


def _tables(n: int) -> Files:
    return ((f"trial_{seed}.csv", [_table(seed, 10)]) for seed in range(n))


def _consoles(n: int) -> Files:
    return ((f"slurm-{100_001 + seed}.out", [home_made_logs.console(seed, 12)]) for seed in range(n))


def _resumes_in_one_file(n: int) -> Files:
    """Each attempt logs ten steps, and the next one does its last two again."""
    random = Random(0)
    records = (
        {"step": step, f"{split}_loss": round(1 + 9 / step + random.random() / 50, 5)}
        for attempt in range(n + 1)
        for step in range(8 * attempt + 1, 8 * attempt + 11)
        for split in (("train",) if step % 8 else ("train", "val"))
    )
    yield "run/log.jsonl", (f"{json.dumps(record)}\n".encode() for record in records)


def _resumes_in_a_file_each(n: int) -> Files:
    for attempt in range(n + 1):
        name, content = event_files.event_file(attempt, 10, first_step=8 * attempt + 1)
        yield f"run/{name}", [content]


def _checkpoints(n: int) -> Files:
    yield "run/log.csv", [_table(0, 2 * n, evaluated_every=2)]
    yield from ((f"run/checkpoints/checkpoint-{20 * nth}.pt", [b"weights"]) for nth in range(1, n + 1))


def _no_logs(n: int) -> Files:
    yield "run/log.csv", [_table(0, 10)]
    contents = {
        "txt": b"The train left at 10.5 minutes past.\n",
        "json": b'{"speaker": 12, "duration": 3.5}\n',
        "yaml": b"rate: 16000\n",
        "csv": b"name,city\nAda,Paris\n",
    }
    for nth, (suffix, content) in islice(product(range(n), contents.items()), n):
        yield f"run/sample_{nth}.{suffix}", [content]


def _utterances(n: int) -> Files:
    return ((f"{run}/test/attention/wer", wer_files.wer_file("test", run, n)) for run in ("a", "b"))


def _shapes_of_line(n: int) -> Files:
    """After each step comes a remark in other words, which could well be a record."""
    words = map("".join, product(ascii_lowercase, repeat=5))
    lines = zip(home_made_logs.console(0, n).splitlines(keepends=True), words, strict=False)
    yield (
        "run/train.log",
        (line + f"Cache z{word}z of the batch holds 12.5 MB\n".encode() for line, word in lines),
    )


_TAGS_BY_WRITER = {
    "one": ("run", event_files.TAGS),
    "a WeNet": ("run", ("train/train_loss", "train/th_accuracy", "train/lr_0", "train/grad_norm", "cv/loss")),
    "a fairseq2": (
        "run/tb/train",
        ("CTC Loss", "Elapsed Time", "Learning Rate", "Gradient Norm", "Wall Time"),
    ),
}
_NORMS = "select count(distinct raw_name) from metrics where raw_name like '%layer%'"
_TRAININGS = "select count(distinct run_id) from metrics where metric = 'loss'"
_RESUMES = "select count(distinct attempt) from superseded_metrics"
SHAPES = (
    *(
        Shape(f"tags in {whose} event file", 900, partial(_tags, *written), _NORMS)
        for whose, written in _TAGS_BY_WRITER.items()
    ),
    Shape("tables in one folder", 1000, _tables, _TRAININGS),
    Shape("consoles in one folder", 400, _consoles, _TRAININGS),
    Shape("resumes in one file", 10_000, _resumes_in_one_file, _RESUMES),
    Shape("resumes with a file each", 300, _resumes_in_a_file_each, _RESUMES),
    Shape("checkpoints of one run", 3000, _checkpoints, "select count(step) from checkpoints"),
    Shape(
        "files that are no logs",
        4000,
        _no_logs,
        "select count(*) from ingested.files where status = 'ignored'",
    ),
    Shape("utterances in a decoding", 20_000, _utterances, "select count(*) // 2 from utterances"),
    Shape("shapes of line", 20_000, _shapes_of_line, "select count(*) from metrics where metric = 'loss'"),
)


def _ingest(root: Path, warehouse: Path, shape: Shape, n: int) -> Reading:
    reading = cold_ingest(root, warehouse)
    (n_read,) = query(warehouse, "sql", shape.tally)[1][0].values()
    if int(n_read) != n:
        raise BenchmarkFailed(f"{root} holds {n:,} {shape.things}, but {n_read} were read.")
    return reading


def shapes(bench: Bench) -> Iterator[Row]:
    """The CPU time for ten times the tags, runs in a folder, resumes, checkpoints and so on."""

    def generated(shape: Shape, n: int) -> Path:
        return bench.corpora.kept(f"{n} {shape.things}".replace(" ", "-"), partial(shape.files, n))

    tiny = partial(cold_ingest, bench.corpora.kept("tiny", partial(_tables, 1)), bench.warehouse)
    fixed = typical([reading.cost for reading in bench.in_turn(*[tiny] * SMALL_REPEATS)]).cpu_seconds
    for shape in SHAPES:
        n = max(bench.corpora.scaled(shape.n), 3)
        few, many = (partial(_ingest, generated(shape, k), bench.warehouse, shape, k) for k in (n, 10 * n))
        reading = read_bytes(generated(shape, 10 * n))
        large, *smalls = bench.in_turn(many, *[few] * SMALL_REPEATS)
        small = typical([each.cost for each in smalls])
        result = f"{large.cost.cpu_seconds / small.cpu_seconds:.1f}x the CPU"
        # Any nearer, and the difference is mostly noise.
        if small.cpu_seconds > 1.5 * fixed:
            net = (large.cost.cpu_seconds - fixed) / (small.cpu_seconds - fixed)
            result += f"; {net:.1f}x without the {fixed:.2f} s of a tiny ingest"
        work, rival = f"{10 * n:,} {shape.things}", f"itself on {n:,}"
        yield Row(work, rival, large.cost, small, result, "at most 12x", large.n_points, *reading)
