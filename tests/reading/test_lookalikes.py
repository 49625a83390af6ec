import pytest

from pipeline.reading.format import Probe
from pipeline.reading.lookalikes import looks_like_log


def probe(template, name):
    return Probe(name, "".join(template.format(n=n) + "\n" for n in range(1, 9)).encode(), is_whole=True)


@pytest.mark.parametrize(
    "template",
    ["s:{n} trl:3.{n}1", "Epoch [{n}/9], Loss: 0.{n}5", "[{n}/100] val_acc=0.{n}", "round {n} | WER 1{n}.5%"],
)
def test_home_made_logs(template):
    assert looks_like_log(probe(template, "out.txt"))


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ('{{"audio": "train/{n}.wav", "wer": 0.{n}}}', "manifest.txt"),
        ("loss{n} {n}", "vocab.txt"),
        ("utt{n} the loss was heavy at step {n}", "hyp.txt"),
        ("utt: {n}\nWER: {n}.00 % N=9", "scores"),
        ("print('step {n} loss 0.{n}')", "train.py"),
        ("train_{n}:\n  loss_weight: 0.{n}", "config.yaml"),
        ("# step {n} gave loss 0.{n}", "notes.txt"),
    ],
)
def test_other_text(template, name):
    assert not looks_like_log(probe(template, name))
