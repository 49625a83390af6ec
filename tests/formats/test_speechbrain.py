from types import SimpleNamespace

from pipeline.formats.speechbrain import FORMATS
from pipeline.reading.layout import Evaluation
from pipeline.records import Track
from tests.samples.console import SPEECHBRAIN_PREFIX, speechbrain_log
from tests.support.reading import folder_of, read_text
from tests.support.stories import Stories

story = Stories()
LAYOUT = FORMATS[0].layout


def save(run, name, meta, **files):
    folder = run / "save" / f"CKPT+{name}"
    folder.mkdir(parents=True)
    (folder / "CKPT.yaml").write_text(meta)
    for stem, content in files.items():
        (folder / f"{stem}.ckpt").write_text(content)


def test_a_whole_run():
    read = read_text(speechbrain_log())
    assert read.series("train loss", grain="epoch").epoch == [1, 2, 3]
    assert read.series("valid WER", unit="percent").value == [104, 22.25, 24.75]
    assert read.series("lr").value == [0.5, 0.4, 0.3]
    assert [read.series("test WER", variant=v).value for v in ("after_training", "after_training_2")] == [
        [19.5],
        [33.5],
    ]
    assert (read.track.outcome, read.track.restarts) == ("finished", [])


def test_the_full_log_adds_times_and_saves():
    lines = speechbrain_log(SPEECHBRAIN_PREFIX).splitlines(keepends=True)
    lines.insert(2, "speechbrain.utils.checkpoints - Saved an end-of-epoch checkpoint in out/save/CKPT+a\n")
    read = read_text("".join(lines))
    assert None not in read.series("valid loss").time
    assert [(save.path, save.epoch) for save in read.track.saves] == [("out/save/CKPT+a", 2)]


def test_steps_and_negative_losses():
    read = read_text("Epoch: 4, steps: 900 - train si-snr: -1.25e+01 - valid si-snr: -1.15e+01\n")
    assert (read.series("valid si-snr").step, read.series("valid si-snr").value) == ([900], [-11.5])


def test_checkpoints_are_placed_by_counter_or_by_value(tmp_path):
    save(tmp_path, "a", "WER: 22.2512\nend-of-epoch: true", model="w")
    save(tmp_path, "b", "WER: 30.001\nend-of-epoch: true", model="w")
    save(tmp_path, "c", "WER: 30.002\nend-of-epoch: true", model="w", counter="4")
    save(tmp_path, "d", "end-of-epoch: false", model="w", counter="4")
    save(tmp_path, "e", "ACC: 1.1\nepoch: null", model="w", counter="4")
    save(tmp_path, "f", "WER: 22.2512", counter="2", brain="b")
    evaluations = [Evaluation(None, n, {"valid WER": wer}) for n, wer in ((2, 22.25), (3, 30), (4, 30))]
    found = list(
        LAYOUT.find_checkpoints(folder_of(tmp_path), SimpleNamespace(evaluations=lambda: evaluations))
    )
    assert [c.epoch for c in found] == [2, None, 4, None, None]
    assert [c.kind for c in found] == ["snapshot"] * 4 + ["average"]


def test_settings_are_inert(tmp_path):
    save(tmp_path, "a", "PER: 12.5\nunixtime: 1930384800.5", model="w")
    (tmp_path / "hyperparams.yaml").write_text(
        "number_of_epochs: 9\nmodel: !new:torch.nn.Linear\n  bias: false\n"
    )
    LAYOUT.read_settings(folder_of(tmp_path), track := Track(""))
    assert (track.params["model.bias"], track.planned_epochs, track.claim.name) == ("false", 9, "PER")


@story
def test_log_txt_stays_with_its_train_log_however_launches_name_the_folder(stage):
    def launch(folder):
        return f"2024-01-02 03:00:00,000 - speechbrain.core - INFO - Experiment folder: {folder}\n"

    lines = speechbrain_log(SPEECHBRAIN_PREFIX).splitlines(keepends=True)
    # Trained under another name, which a second experiment has since taken, and tested from elsewhere.
    log = (
        launch("results/other/1")
        + "".join(lines[:3])
        + launch("/scratch/results/kept/1")
        + "".join(lines[3:])
    )
    stage.write("results/kept/1/log.txt", log)
    stage.write("results/kept/1/train_log.txt", speechbrain_log())
    opening = "speechbrain.core - Experiment folder: results/kept/1\n"
    stage.write("slurm-3.out", opening + speechbrain_log("speechbrain.utils.train_logger - "))
    stage.write("results/other/1/train_log.txt", "epoch: 1 - train loss: 7.75 - valid loss: 6.25\n")
    yield
    assert stage.rows("run_id, n_attempts", "runs") == [
        (f"{stage.name}/results/{n}/1", 1) for n in ("kept", "other")
    ]
    assert stage.losses("valid") == [[2.75, 0.85, 0.95], [6.25]]
