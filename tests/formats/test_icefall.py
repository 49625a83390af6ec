import math

import pytest

from pipeline.formats.scoring.icefall import FORMATS as SCORING_FORMATS
from tests.samples.console import icefall_batch, icefall_epoch, icefall_launch, icefall_line, icefall_log
from tests.support.reading import read_text


def places(read):
    loss = read.series("loss", "valid")
    return list(zip(loss.step, loss.epoch, loss.batch, strict=True))


def test_validation_at_batch_0_measures_the_epoch_before():
    read = read_text(icefall_log())
    assert places(read) == [(0, 1, 0), (None, 1, None), (None, 2, None)]
    assert read.series("tot_loss[loss]", name="loss").batch == [0, 50] * 3
    assert read.series("loss[loss]").name == "current_loss"
    assert [save.epoch for save in read.track.saves] == [1, 2, 3]
    assert list(read.track.params) == ["base_lr", "exp_dir", "num_epochs", "start_epoch"]
    assert (read.track.output_dir, read.track.outcome) == ("zip/exp", "finished")


def test_validation_in_mid_epoch_on_a_named_set():
    messages = (
        icefall_batch(0, 3000, 2.5),
        "Validation on dev: Epoch 0, validation: loss=2.25, over 9.00 frames.",
    )
    read = read_text("".join(map(icefall_line, messages)))
    assert (places(read), read.series("loss", "valid").dataset, read.track.first_epoch) == (
        [(None, 0, 3000)],
        "dev",
        0,
    )


def test_a_resume_from_an_epoch():
    read = read_text(icefall_launch(start_epoch=3) + icefall_epoch(3, 0.5))
    assert ([restart.epoch for restart in read.track.restarts], places(read)) == ([3], [(None, 2, None)])


def test_a_resume_in_mid_epoch_measures_that_checkpoint():
    read = read_text(icefall_launch(start_batch=4000) + icefall_epoch(2, 0.5) + icefall_epoch(3, 0.25))
    assert places(read) == [(4000, 2, 4000), (None, 2, None)]
    assert read.series("tot_loss[loss]").batch == [4000, 4050, 0, 50]


def test_ranks():
    def lines(*ranks):
        return "".join(icefall_line(icefall_batch(1, 0, 5 + rank), rank=f"({rank}/2) ") for rank in ranks)

    shared = read_text(icefall_line("Training started", rank="(0/2) ") + lines(1, 0))
    assert (shared.series("tot_loss[loss]").value, shared.track.rank) == ([5], 0)
    assert read_text(lines(1), "log/log-train-2031-03-04-10-00-00-1").track.rank == 1


@pytest.mark.parametrize(
    ("name", "setting", "described"),
    [
        (
            "fast_beam_search/wer-summary-test-other-epoch-9_avg-3.txt",
            "beam_4",
            ("test", "test-other", "fast_beam_search beam_4 epoch-9_avg-3"),
        ),
        (
            "greedy_search/wer-summary-DEV-greedy_search-iter-80-avg-2.txt",
            "greedy_search",
            ("valid", "DEV", "greedy_search iter-80-avg-2"),
        ),
        ("wer-summary-test.txt", "lm_scale_0.5", ("test", "test", "lm_scale_0.5")),
    ],
)
def test_decoding_summaries(name, setting, described):
    score = read_text(f"settings\tWER\n{setting}\t6.25\n", f"exp/{name}").series("WER", unit="percent")
    assert ((score.split, score.dataset, score.variant), score.value) == (described, [6.25])
    assert SCORING_FORMATS[0].run_dir(f"/lab/exp-decoder/{name}") == "/lab/exp-decoder"


def test_validation_without_a_colon():
    messages = (icefall_batch(0, 10, 2.5), "Epoch 0, validation loss=0.75, over 90.00 frames. ")
    assert read_text("".join(map(icefall_line, messages))).series("loss", "valid").value == [0.75]


def test_the_earliest_recipes_spell_their_losses_out():
    messages = (
        "Epoch 0, batch 20, batch avg mmi loss 1.5000, batch avg loss 2.5000, total avg mmiloss: 1.7500, "
        "total avg loss: 2.7500, batch size: 6",
        "Epoch 0, valid mmi loss 1.2500,valid loss 2.2500, best valid loss: 2.0000 best valid epoch: 0",
    )
    read = read_text("".join(map(icefall_line, messages)))
    assert {(s.split, s.name): read.series(s.raw_name, s.split).value[0] for s in read.track.series} == {
        ("train", "current_mmi_loss"): 1.5,
        ("train", "current_loss"): 2.5,
        ("train", "mmi_loss"): 1.75,
        ("train", "loss"): 2.75,
        ("train", "batch size"): 6,
        ("valid", "mmi_loss"): 1.25,
        ("valid", "loss"): 2.25,
    }


@pytest.mark.parametrize("sums", ["", "simple_loss=0.5, ", "loss=0, ", "simple_loss=0.5, loss=0, "])
def test_a_validation_that_lost_its_loss_is_nan(sums):
    messages = (icefall_batch(1, 50, 2.5), f"Epoch 1, validation: {sums}over 90.00 frames. ")
    (value,) = read_text("".join(map(icefall_line, messages))).series("loss", "valid").value
    assert math.isnan(value)
