import random
import re

import pytest

from benchmarks.consoles import console
from pipeline.formats.huggingface import console as trainer
from pipeline.formats.icefall import IcefallReader
from pipeline.formats.wenet.console import WenetReader
from pipeline.reading import templates
from pipeline.reading.lines import Lines
from pipeline.reading.pairs import pairs, quantity
from pipeline.reading.prefixes import clock, clock_places, clocks_at
from pipeline.reading.templates import Parsed, alike_lines
from tests.support.reading import read, write


def parse(text):
    cells = pairs(text.rpartition("|")[2], ", ", "=")
    numbers = {name: value for name, cell in cells.items() if (value := quantity(cell)) is not None}
    return Parsed(None, numbers, clock(text))


def alike_in(lines):
    return list(alike_lines(Lines("".join(f"{line}\n" for line in lines).encode()), parse))


def test_numbers_of_any_width_share_a_template_and_digits_in_names_do_not():
    found = alike_in(f"step={n**2}, top{1 + n % 2 * 4}={n / 8}, norm=inf" for n in range(20))
    assert [{name: column.tolist() for name, column in alike.columns.items()} for alike in found] == [
        {"step": [n**2 for n in rows], name: [n / 8 for n in rows], "norm": [float("inf")] * 10}
        for name, rows in (("top1", range(0, 20, 2)), ("top5", range(1, 20, 2)))
    ]


@pytest.mark.parametrize("line", ["time={} ms", "seen={},000", "acc/{}=0.5"])
def test_a_number_that_is_more_than_a_value_is_left_to_the_parser(line):
    assert alike_in(line.format(n) for n in range(10, 30)) == []


def test_clocks_in_bulk_follow_a_change_of_zone_or_of_half_within_one_hour():
    times = ["01:10:05-0400", "01:59:59-0400", "01:00:01-0500", "01:30:00 AM", "01:31:00 PM", "01:32:00.25"]
    lines = Lines("".join(f"2031-11-02 {time} loss\n" for time in times).encode())
    places = zip(*(clock_places(line.text) for line in lines), strict=True)
    found = clocks_at(lines, lines.records - 1, *(lines.offsets[:-1] + column for column in places))
    assert found.tolist() == [clock(line.text) for line in lines]


def respelt(spellings):
    def change(line, rng):
        number = rng.choice([*re.finditer(r"(?<![\d.])\d[\d.]*", line)] or [None])
        return line[: number.start()] + rng.choice(spellings) + line[number.end() :] if number else line

    return change


ACCIDENTS = (
    respelt(["nan", "inf", "0", "0.0", "-0", "07", "-1.5", "61", "25", "1e-05", "9" * 9, "9" * 17, "x", ""]),
    respelt(["0", "0.000000", "1", "2"]),
    lambda line, rng: line[: rng.randrange(len(line))] + rng.choice(["", "\n"]),
    lambda line, rng: line * 2,
    lambda line, rng: f"{line}Traceback (most recent call last):\nRuntimeError: CUDA out of memory\n",
    lambda line, rng: f"{line[:-1]} CUDA out of memory\n",
    lambda line, rng: f"{rng.randrange(2)}: {line}",
    lambda line, rng: f"{line}using accumulate grad, new batch size is 4 times larger\n",
    lambda line, rng: f"{line}Checkpoint: save to checkpoint exp/init.pt\n[train.py:9] Done!\n",
    lambda line, rng: f"{line}[train.py:9] {{'start_epoch': 1, 'start_batch': 40}}\n",
    lambda line, rng: f"{line}***** Running training *****\nlogging_steps: 10\n",
    lambda line, rng: f"\r 50%|#####     | {rng.randrange(4)}/4 [00:01<00:01,  2.00it/s]\r{line}",
)


def on_two_ranks(line):
    if "rank 0" in line:
        return line.replace("rank 0", "rank 1") + line
    return "".join(line.replace("] Epoch", f"] ({rank}/2) Epoch") for rank in (1, 0))


STYLES = (
    lambda line: line,
    on_two_ranks,
    lambda line: (
        re.sub(r"Batch \d+/(\d+)(.*) grad_norm \S+", r"Batch \1/99999\2", line)
        .replace("Batch 100/", "Batch 0/")
        .replace(", loss[", f", global_batch_idx: {len(line)}, loss[")
    ),
    lambda line: re.sub(r"(?<=': )([-\d.e]+)", r"'\1'", line).replace("Step", "at").replace("\n", "\r\n"),
)


@pytest.mark.parametrize("seed", range(len(STYLES)))
@pytest.mark.parametrize("name", ["hf-console", "hf-console, with bars", "wenet-log", "icefall-log"])
def test_reading_in_bulk_gives_what_reading_line_by_line_does(name, seed, tmp_path, monkeypatch):
    rng, log = random.Random(seed), console(name, 55_000, seed).decode()
    lines = [STYLES[seed % len(STYLES)](line) for line in log.splitlines(keepends=True)]
    for row in rng.sample(range(12, len(lines)), 8):
        lines[row] = rng.choice(ACCIDENTS)(lines[row], rng)
    path = write(tmp_path, {"train.log": "".join(lines)})
    whole = read(path).comparable()
    in_pieces = read(path, grown_from=rng.randrange(50_000), block_bytes=17_000).comparable()
    monkeypatch.setattr(templates, "FEWEST_LINES", len(log))
    monkeypatch.setattr(trainer, "_without_passing_bars", lambda rows, *_: rows)
    assert whole == in_pieces == read(path).comparable()


@pytest.mark.parametrize(
    ("name", "owner", "slow_way", "most_calls"),
    [
        ("hf-console", trainer, "printed_settings", 20),
        ("hf-console, with bars", trainer.TrainerConsoleReader, "read_line", 200),
        ("wenet-log", WenetReader, "_read_batch", 10),
        ("icefall-log", IcefallReader, "_read_training", 10),
    ],
)
def test_few_lines_of_a_usual_log_are_read_one_by_one(
    name, owner, slow_way, most_calls, tmp_path, monkeypatch
):
    calls, original = [], getattr(owner, slow_way)
    monkeypatch.setattr(owner, slow_way, lambda *given: calls.append(1) or original(*given))
    assert read(write(tmp_path, {"train.log": console(name, 30_000)})).points
    assert 0 < len(calls) <= most_calls
