"""`epochal findings` and `epochal check`"""

import pytest

from tests.support.cli import Epochal
from tests.support.lab import Lab
from tests.support.logs import steps, train, valid

NAN = float("nan")


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("gates"))
    lab.configure('[[runs]]\nmatch = "hidden"\nhidden = true')
    tests = {"step": 30, "test_wer": 7.0, "test_bleu": 30.0}
    scores = [valid(10, wer=9.0, cer=1.0), valid(20, wer=5.0, cer=NAN), valid(30, wer=6.0, cer=2.0)]
    lab.write("mixed/log.jsonl", [*steps(10, 30), *scores, tests])
    lab.write("nan/log.jsonl", [*steps(10, 50), train(60, NAN), train(70, NAN), valid(70, wer=NAN)])
    lab.write("hidden/log.jsonl", [*steps(10, 80), train(90, NAN), train(100, NAN), valid(50, wer=3.0)])
    lab.refresh()
    return Epochal(lab.warehouse)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("mixed --max wer=5 --min WER=5 --no-errors", 0, "5 on valid at step 20"),
        ("mixed --max wer=4.9", 3, "5 on valid"),
        ("mixed --max wer=5 --split test", 3, "7 on test"),
        ("mixed --min bleu=25", 0, "30 on test"),
        ("mixed --max cer=50", 3, "no finite value on valid at step 20"),
        ("mixed --min cer=0", 3, "no finite value"),
        ("mixed --max werr=50", 3, "did you mean 'wer'?"),
        ("mixed --max wer=50 --dataset other", 3, "no such score"),
        ("mixed --on-disk", 3, "no weights from step 20"),
        ("nan --min wer=0", 3, "no checkpoint is selected"),
        ("nan --on-disk", 3, "no checkpoint is selected"),
        ("hidden --max wer=5", 0, "3 on valid"),
        ("hidden --max wer=5 --no-errors", 3, "diverged"),
        ("mixed", 2, "Give a gate"),
        ("mixed --max wer=nan", 2, "such as wer=5"),
        ("absent --no-errors", 1, "No run matches"),
    ],
)
def test_check(gates, arguments, status, said):
    assert said in gates("check", *arguments.split(), status=status).output


def test_check_judges_the_weights_that_are_left_and_not_a_better_score(cli):
    wer, weights = cli.rows("check", "asr/long", "--max", "wer=25", "--on-disk")
    assert wer["found"].startswith("25 on valid") and weights["found"].endswith("checkpoint-400")
    cli("check", "asr/long", "--max", "wer=20", status=3)


def test_findings(gates):
    def listed(*arguments):
        return [(row["run_id"], row["finding"]) for row in gates.rows("findings", *arguments)]

    assert (
        listed("--severity", "error")
        == listed("--severity", "error", "--since", "1h")
        == [("nan", "diverged")]
    )
    assert listed()[0] == ("nan", "diverged") and len(listed()) > 1
    assert listed("hidden", "--severity", "error") == [("hidden", "diverged")]
    assert listed("--since", "2999-01-01T00:00+02:00") == listed("--since", "0s") == []
    assert "such as 30m" in gates("findings", "--since", "yesterday", status=2).stderr
