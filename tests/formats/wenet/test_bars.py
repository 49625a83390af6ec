import math
import random

import numpy as np
import pytest
from tqdm import tqdm

from pipeline.formats.wenet import bars as wenet_bars
from pipeline.reading.lines import Lines
from pipeline.reading.masks import Masks
from tests.samples.wenet import bar, bars, opening
from tests.support.reading import read_text

LOSSES = [19, 18, 17, 16, 15, 14, 13, 12]


def drawn_by_tqdm(rng):
    total, lr = rng.choice([None, 7, 132, 2_500_000]), rng.random()
    epoch, loss = rng.choice([0, 7, 12345]), rng.choice([math.nan, math.inf, -0.5, rng.uniform(0, 900)])
    return tqdm.format_meter(
        rng.randrange(total or 5000),
        total,
        rng.choice([0, 59, 3600, 400_000]),
        prefix=f"Epoch {epoch} TRAIN" + rng.choice(["", ": "]),
        ascii=rng.random() < 0.3,
        postfix=f"epoch={epoch}, grad_norm={rng.uniform(0, 2000):.3f}, loss={loss:.4f}, lr={lr:.2e}",
    ) + rng.choice(["", " ", " " * 20])


def read_in_bulk(text):
    lines = Lines(text.encode())
    return wenet_bars.usual_redraws(lines, Masks(lines))[0]


def test_the_fast_path_reads_what_tqdm_draws_as_the_general_one_does():
    rng = random.Random(1)
    texts = [drawn_by_tqdm(rng) for _ in range(500)]
    fast = read_in_bulk("".join(f"{text}\r" for text in texts))
    general = [redraw.fields for row, text in enumerate(texts) for redraw in wenet_bars.redraws_in(text, row)]
    np.testing.assert_array_equal(fast.T, general)


def test_whatever_the_fast_path_takes_from_a_damaged_bar_the_general_one_reads_alike():
    rng, n_taken = random.Random(2), 0
    for _ in range(1500):
        text = drawn_by_tqdm(rng)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *"07x ,=[]:/.-"]) + text[at + rng.randrange(2) :]
        fast = read_in_bulk(f"{text}\n")
        if fast.size:
            n_taken += 1
            np.testing.assert_array_equal(fast.T, [r.fields for r in wenet_bars.redraws_in(text, 0)], text)
    assert 100 < n_taken < 1400


def steps_and_losses(text):
    loss = read_text(text).series("loss")
    return list(zip(loss.step, loss.value, strict=True))


@pytest.mark.parametrize("damage", ["loss=1#.0000", "loss=15.00\n"], ids=["garbled", "cut"])
def test_a_damaged_bar_does_not_shift_later_steps(damage):
    text = opening(2, 100) + bars(2, LOSSES).replace("loss=15.0000", damage)
    assert steps_and_losses(text) == [(120 - loss, loss) for loss in LOSSES if loss != 15]
    assert len(read_text(text).rejections) == ("#" in damage)


def test_the_counter_puts_the_count_right_after_lost_bars():
    text = opening(2, 100) + "".join(line for line in bars(2, LOSSES).splitlines(True) if "=18." not in line)
    assert steps_and_losses(text)[2:] == [(120 - loss, loss) for loss in LOSSES[3:]]


def test_each_batch_of_a_diverged_run_counts_although_all_look_alike():
    found = steps_and_losses(opening(0, 0) + bars(0, [9, *[math.nan] * 6, 3]))
    assert [step for step, _ in found] == list(range(1, 9))


def test_accumulated_bars_share_a_step():
    found = steps_and_losses(opening(1, 10, accumulation=4) + bars(1, LOSSES))
    assert [step for step, _ in found] == [11] * 4 + [12] * 4


def test_bars_whose_epoch_was_never_opened_have_batches_and_no_steps():
    loss = read_text(opening(0, 0) + bars(0, [9]) + bars(1, [8, 7])).series("loss")
    assert (loss.step, loss.epoch, loss.batch) == ([1, None, None], [0, 1, 1], [None, 1, 2])


def test_a_value_that_the_bar_does_not_show_is_not_invented():
    found = read_text(opening(0, 0) + bar(0, 0, 9).replace("grad_norm=12.500, ", "") + "\n")
    assert [series.raw_name for series in found.track.series] == ["loss", "lr"]


def test_a_stray_byte_among_many_bars_costs_nothing():
    text = (opening(0, 0) + bars(0, range(4000), total=4000)).encode()
    assert read_text(text + b"caf\xe9\n").series("loss").value == list(range(4000))
