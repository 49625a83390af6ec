"""The benchmarks. Each runs Epochal and a rival in turn, and yields rows of the result."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import contenders, pages
from benchmarks.bench import Bench, Row, expect_equal
from benchmarks.cluster import dask
from benchmarks.contenders import Reading, cold_ingest, refresh
from benchmarks.measure import BenchmarkFailed, read_bytes, typical
from benchmarks.shapes import shapes

CURVE = "select step, value from metrics where run_id = 'run_0000' and split = 'train' and metric = 'loss'"
PAIR = (
    "select n_utterances, difference, p_value from decoding_pairs where dataset = 'dev' "
    "and run_id = 'run_0000' and other_run_id = 'run_0001' "
    "and variant = 'attention_rescoring' and other_variant = variant"
)
HOME_MADE_PATTERN = r"""
[[formats]]
name = "mine"
[[formats.lines]]
regex = 'Epoch \[(?P<epoch>\d+)\S+ Step (?P<step>\d+).*ss: (?P<loss>\S+).*cc: (?P<acc>\S+).*LR: (?P<lr>\S+)'
"""


def _race(bench: Bench, work: str, root: Path, name: str, rival: Callable[[], Reading], target: str) -> Row:
    reading = read_bytes(root)
    ours, theirs = bench.in_turn(partial(cold_ingest, root, bench.warehouse), rival)
    expect_equal((ours, theirs))
    result = f"{theirs.cost.seconds / ours.cost.seconds:.2f}x faster"
    return Row(work, name, ours.cost, theirs.cost, result, target, ours.n_points, *reading)


def _share_of_cold(work: str, warm: Reading, cold: Reading, target: str, reading: tuple[int, float]) -> Row:
    result = f"{warm.cost.seconds / cold.cost.seconds:.1%} of the time"
    return Row(work, "its own cold ingest", warm.cost, cold.cost, result, target, warm.n_points, *reading)


def _multiple(work: str, large: Reading, small: Reading, target: str, reading: tuple[int, float]) -> Row:
    result = f"{large.cost.seconds / small.cost.seconds:.2f}x the time"
    rival = f"itself on {small.n_points:,} points"
    return Row(work, rival, large.cost, small.cost, result, target, large.n_points, *reading)


def _tenfold(bench: Bench, work: str, large_root: Path, small_root: Path) -> tuple[Row, int]:
    read_bytes(small_root)
    reading = read_bytes(large_root)
    large, small = bench.in_turn(
        partial(cold_ingest, large_root, bench.warehouse),
        partial(cold_ingest, small_root, bench.other_warehouse),
    )
    return _multiple(work, large, small, "at most 12x, under 2 GB", reading), small.n_points


def text(bench: Bench) -> Iterator[Row]:
    """Cold ingest of 700 MB of text logs, against a pandas script."""
    root = bench.corpora.text()
    baseline = partial(contenders.pandas_baseline, root, bench.other_warehouse)
    yield _race(bench, "Cold ingest of text logs", root, "pandas script", baseline, "4x, under 1.5 GB")


def home_made(bench: Bench) -> Iterator[Row]:
    """Cold ingest of 420 MB of home-made consoles, against a script for their one layout."""
    root, config = bench.corpora.home_made(), bench.scratch / "epochal.toml"
    config.write_text(HOME_MADE_PATTERN)
    reading = read_bytes(root)
    guessed, configured, theirs = bench.in_turn(
        partial(cold_ingest, root, bench.warehouse),
        partial(cold_ingest, root, bench.warehouse, flags=("--config", config)),
        partial(contenders.pandas_baseline, root, bench.other_warehouse, "one_layout_script.py"),
    )
    expect_equal((guessed, configured, theirs))
    for how, (cost, n_points) in (("with no configuration", guessed), ("by a pattern", configured)):
        work, result = (
            f"Cold ingest of home-made logs, {how}",
            f"{theirs.cost.seconds / cost.seconds:.2f}x faster",
        )
        yield Row(
            work,
            "a script for that layout",
            cost,
            theirs.cost,
            result,
            "1.5x, under 1.5 GB",
            n_points,
            *reading,
        )


def incremental(bench: Bench) -> Iterator[Row]:
    """Refreshes of the text logs: nothing changed, and one epoch appended to one run."""
    root = bench.corpora.text()
    log, size, epoch = bench.corpora.growing_log()

    def after_append() -> Reading:
        try:
            with open(log, "ab") as file:
                file.write(epoch)
            return refresh(root, bench.warehouse)
        finally:
            os.truncate(log, size)

    reading = read_bytes(root)
    cold, unchanged, appended = bench.in_turn(
        partial(cold_ingest, root, bench.warehouse), partial(refresh, root, bench.warehouse), after_append
    )
    expect_equal((cold, unchanged))
    if appended.n_points <= cold.n_points:
        raise BenchmarkFailed(f"The epoch appended to {log} was not loaded.")
    yield _share_of_cold("Text logs, nothing changed", unchanged, cold, "at most 5%", reading)
    yield _share_of_cold("Text logs, one run appended to", appended, cold, "at most 15%", reading)


def events(bench: Bench) -> Iterator[Row]:
    """Cold ingest of event files, regular and interrupted, against TensorBoard's Rust server."""
    for every, work in ((1, "event files"), (500, "event files with a validation every 500 steps")):
        root = bench.corpora.events(100, every)
        server = partial(contenders.tensorboard_server, root)
        yield _race(bench, f"Cold ingest of {work}", root, "TensorBoard's Rust server", server, "1.25x")


def tbparse(bench: Bench) -> Iterator[Row]:
    """The same against tbparse, which is given a twentieth: per point, and on that subset alone."""
    root, subset = bench.corpora.events(100), bench.corpora.events(5)
    reading, subset_reading = read_bytes(root), read_bytes(subset)
    whole, ours, theirs = bench.in_turn(
        partial(cold_ingest, root, bench.warehouse),
        partial(cold_ingest, subset, bench.other_warehouse),
        partial(contenders.tbparse, subset),
    )
    expect_equal((ours, theirs))
    rival = f"tbparse on {theirs.n_points:,} points"
    for work, (cost, n_points), size in (("all", whole, reading), ("the subset", ours, subset_reading)):
        result = f"{theirs.cost.seconds / theirs.n_points / (cost.seconds / n_points):.1f}x faster per point"
        yield Row(
            f"Cold ingest of event files, {work}", rival, cost, theirs.cost, result, "30x", n_points, *size
        )


def small_runs(bench: Bench) -> Iterator[Row]:
    """What a lab of 10,000 small runs waits for: idle refreshes, one run's growth, and all findings."""
    root = bench.corpora.small_runs()
    state, longer = bench.corpora.growing_state()
    reading, shorter = read_bytes(root), state.read_bytes()

    def after_append() -> Reading:
        try:
            state.write_bytes(longer)
            return refresh(root, bench.warehouse)
        finally:
            state.write_bytes(shorter)

    def findings() -> Reading:
        cost, rows = contenders.query(bench.warehouse, "sql", "select * from findings")
        return Reading(cost, len(rows))

    cold, unchanged, appended, found = bench.in_turn(
        partial(cold_ingest, root, bench.warehouse),
        partial(refresh, root, bench.warehouse),
        after_append,
        findings,
    )
    expect_equal((cold, unchanged))
    if appended.n_points <= cold.n_points:
        raise BenchmarkFailed(f"The steps added to {state} were not loaded.")
    yield _share_of_cold("Small runs, nothing changed", unchanged, cold, "at most 5%", reading)
    yield _share_of_cold("Small runs, one appended to", appended, cold, "under 10%", reading)
    yield _share_of_cold("`select * from findings`", found, cold, "under 10%", reading)
    (idle,) = bench.in_turn(partial(contenders.idle_dagster_run, root, bench.warehouse))
    yield _share_of_cold("Small runs, an idle Dagster run", idle, cold, "under 10%", reading)


def decodings(bench: Bench) -> Iterator[Row]:
    """Cold ingest of 200 decodings of 10,000 utterances, against a pandas script; then one paired test."""
    root = bench.corpora.decodings()
    reading = read_bytes(root)

    def one_pair() -> Reading:
        cost, rows = contenders.query(bench.warehouse, "sql", PAIR)
        if len(rows) != 1:
            raise BenchmarkFailed(f"The query for one pair gave {len(rows)} rows.")
        return Reading(cost, int(rows[0]["n_utterances"]))

    ours, theirs, pair = bench.in_turn(
        partial(cold_ingest, root, bench.warehouse, "utterances"),
        partial(contenders.pandas_baseline, root, bench.other_warehouse, "pandas_decodings.py"),
        one_pair,
    )
    expect_equal((ours, theirs))
    result = f"{theirs.cost.seconds / ours.cost.seconds:.2f}x faster"
    work, target = "Cold ingest of decodings, by utterance", "1.5x, under 1.5 GB"
    yield Row(work, "pandas script", ours.cost, theirs.cost, result, target, ours.n_points, *reading)
    yield _share_of_cold("One pair's significance", pair, ours, "under 1 s", read_bytes(bench.warehouse))


def report(bench: Bench) -> Iterator[Row]:
    """The served report on 1,000 runs that are already ingested, against TensorBoard's first curve."""
    root = bench.corpora.many_runs()
    reading = read_bytes(root)
    n_points = cold_ingest(root, bench.warehouse).n_points
    rounds = [(*pages.report(bench.warehouse), pages.tensorboard(root)) for _ in range(bench.n_repeats)]
    first, zoom, theirs = map(typical, zip(*rounds, strict=True))
    for work, cost, target in (("Report's first leaderboard", first, 100), ("Report's zoom", zoom, 10)):
        result = f"{cost.seconds / theirs.seconds:.1%} of the time"
        yield Row(
            work, "TensorBoard's first curve", cost, theirs, result, f"under {target}%", n_points, *reading
        )


def many_points(bench: Bench) -> Iterator[Row]:
    """Ingest of 100 million scalars (5 GB) against 10 million, then queries on both."""
    row, n_small = _tenfold(
        bench, "Ten times the event files", bench.corpora.events(1000), bench.corpora.events(100)
    )
    yield row

    def ask(warehouse: Path, n_points: int, arguments: Sequence[str]) -> Reading:
        cost, rows = contenders.query(warehouse, *arguments)
        if not rows:
            raise BenchmarkFailed(f"`epochal {' '.join(arguments)}` gave no rows.")
        return Reading(cost, n_points)

    for work, arguments in (("`leaderboard`", ["leaderboard"]), ("One run's curve", ["sql", CURVE])):
        large, small = bench.in_turn(
            partial(ask, bench.warehouse, row.n_points, arguments),
            partial(ask, bench.other_warehouse, n_small, arguments),
        )
        yield _multiple(work, large, small, "at most 2x", read_bytes(bench.warehouse))


def huge_log(bench: Bench) -> Iterator[Row]:
    """Ingest of one 5 GB console log against one of a tenth the size."""
    large, small = bench.corpora.console_log(5000), bench.corpora.console_log(500)
    yield _tenfold(bench, "One console log of ten times the size", large, small)[0]


USUAL = (text, home_made, incremental, events, tbparse, small_runs, report, decodings, shapes, dask)
LARGE = (many_points, huge_log)
