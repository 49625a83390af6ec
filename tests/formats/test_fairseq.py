import json
from types import SimpleNamespace

from pipeline.formats.fairseq import FORMATS
from pipeline.reading.layout import Evaluation
from pipeline.records import Claim
from tests.samples.console import fairseq_line, fairseq_log
from tests.support.reading import folder_of, read_text


def summary(kind, epoch, **cells):
    return json.dumps({"epoch": epoch, **{f"{kind}_{key}": f"{value:g}" for key, value in cells.items()}})


def test_a_whole_run():
    read = read_text(fairseq_log())
    assert read.series("loss", "train", grain="step").step == [50, 150, 250]
    assert read.series("loss", "train", grain="epoch").value == [8.5, 7.5, 6.5]
    assert read.series("wer", "valid", dataset="dev_clean", unit="percent").step == [100, 200, 300]
    saves = {save.path: save.step for save in read.track.saves}
    assert (saves["ckpt/checkpoint_best.pt"], saves["ckpt/checkpoint_last.pt"], len(saves)) == (200, 300, 5)
    assert read.track.claim == Claim("wer", "dev_clean", "min", step=200)
    assert (read.track.planned_steps, read.track.outcome) == (300, "finished")


def test_json_with_no_prefix():
    lines = [
        '{"epoch": 1, "update": 0.5, "loss": "4.5", "num_updates": "50", "train_wall": "3"}',
        summary("dev_other", 1, loss=4.25, num_updates=100),
        summary("test", 1, loss=4.75, num_updates=100),
        summary("train", 1, loss=4, num_updates=100, train_wall=6, wall=9),
        '{"epoch": 2, "update": 1.5, "lo',
    ]
    read = read_text("\n".join(lines) + "\n")
    assert (read.series("loss").step, read.series("loss").epoch) == ([50], [1])
    assert read.series("dev_other_loss", "valid", name="loss").dataset == "dev_other"
    assert read.series("test_loss").split == "test"
    assert read.series("train_train_wall", name="train_wall").value == [6]
    assert read.series("train_wall", name="elapsed_time").value == [9]
    assert [rejection.line for rejection in read.rejections] == [5]


def test_a_rounded_step_is_made_exact_by_the_save():
    saved = "Saved checkpoint c/checkpoint9.pt (epoch 9 @ 1234567 updates, score 2.5)"
    messages = (
        summary("valid", 9, loss=2.5, num_updates=1234567),
        saved,
        summary("train", 9, loss=2, num_updates=1234567),
    )
    read = read_text("".join(fairseq_line("any", message) for message in messages))
    assert read.series("valid_loss").step == read.series("train_loss").step == [1234567]


def test_old_versions_and_progress_bars():
    drawn = "\repoch 001:  50%|██ | {}/8 [00:04<00:04,  1.00it/s, loss=5.5, num_updates=4, lr=0.1]"
    read = read_text(
        f"| Namespace(lr=[0.1], max_update=0, save_dir='old')\n{drawn.format(4)}{drawn.format(5)}\n"
        "| epoch 001 | loss 5.250 | num_updates 8 | clip 25% | wall 8\n"
        "| epoch 001 | valid on 'valid' subset | valid_loss 5.125 | num_updates 8 | best 5.125\n"
    )
    assert read.series("loss", "train", grain="step").value == [5.5]
    assert read.series("loss", "valid", dataset="").value == [5.125]
    assert (read.series("best").name, read.track.output_dir) == ("best_loss", "old")


def test_the_nan_detector_marks_a_crash():
    warning = "2031-03-04 10:00:00 | WARNING | fairseq.nan_detector | NaN detected in output of fc1"
    assert read_text(summary("train", 1, loss=9, num_updates=5) + "\n" + warning).track.outcome == "crashed"


def test_checkpoints_on_disk(tmp_path):
    for name in ("checkpoint.best_wer_21.5007.pt", "checkpoint3.pt", "checkpoint_2_150.pt"):
        (tmp_path / name).write_text("weights")
    evaluations = [
        Evaluation(100 * n, n, {"dev_wer": wer, "dev_best_wer": 21.5}) for n, wer in ((1, 21.5), (2, 30))
    ]
    found = FORMATS[0].layout.find_checkpoints(
        folder_of(tmp_path), SimpleNamespace(evaluations=lambda: evaluations)
    )
    assert [(c.step, c.epoch) for c in found] == [(None, 3), (150, 2), (100, 1)]
