"""Works out from an event file's path which run it belongs to, since one run can span folders."""

import re
from typing import NamedTuple

from pipeline import filesystem
from pipeline.formats.mmengine.reader import work_dir_of

_TRAIN = "train|training"
_HELD_OUT = "val|valid|validation|eval|evaluation|dev|test|testing"
_METRIC = r"loss|losses|acc|accuracy|accuracies|error|wer|cer|f1|auc|iou|dice|psnr|ssim|top\d|metrics?"
_BOARD = r"(?:tensorboardx?|tb)(?:[-_]?(?:logs?|logdir|dir|events))?"
_SPLIT = rf"(?:{_TRAIN}|{_HELD_OUT})"
_HEX_ID = r"[0-9a-f]{32}"

# Ends of a folder's path that lie inside a run. The group is what they say about the tags.
_INNER_FOLDERS = [
    re.compile(f"/{pattern}$", re.I)
    for pattern in (
        r"tb/((?:valid|eval)/[^/]+)",  # fairseq2's named sets
        rf"{_BOARD}/((?:{_HELD_OUT})[-_][^/]+)",  # fairseq's subsets
        rf"(?:{_METRIC})/({_SPLIT})(?:[_ ](?:{_METRIC}))?",  # tensorboardX's add_scalars
        rf"(?:[a-z. ]+ )?(?:{_METRIC})_(?:(?:{_METRIC})[_ ])?({_SPLIT})(?:[_ ](?:{_METRIC}))?",  # PyTorch's
        rf"({_SPLIT}|train_inner|valid\d|(?:dev|test|eval)[-_](?:clean|other))",
    )
]
_BOARD_FOLDER = re.compile(rf"/{_BOARD}$", re.I)
_HPARAMS_FOLDER = re.compile(r"/\d{10}\.\d+$")
_YOLO_RUN = re.compile(r"/(?:detect|segment|classify|pose|obb)/[^/]+$")
_MLFLOW_RUN = re.compile(rf"(.*/({_HEX_ID}))/artifacts(?:/|$)")
_DATED_RUN = re.compile(r"/runs/[^/]+_\d\d-\d\d-\d\d_[^/]*$")


class Place(NamedTuple):
    run_dir: str
    label: str
    """What the folders below `run_dir` say about the tags, or empty."""
    is_hparams: bool = False
    """The file is one that `add_hparams` writes, in a folder named after the time."""
    mlflow_run: str | None = None
    is_dated: bool = False
    """It is `runs/<date>_<host>`: one launch for the Hugging Face Trainer, but a whole run for PyTorch."""


def place_of(path: str) -> Place:
    """Where in doubt, the file's own folder is the run."""
    folder, label = filesystem.parent(path), ""
    if folder.endswith("/vis_data"):
        return Place(work_dir_of(path), label)
    folder, is_hparams = _HPARAMS_FOLDER.subn("", folder)
    if not _YOLO_RUN.search(folder) and (
        match := next(filter(None, (pattern.search(folder) for pattern in _INNER_FOLDERS)), None)
    ):
        folder, label = folder[: match.start()], match[1]
    folder = _BOARD_FOLDER.sub("", folder) or "/"
    if mlflow := _MLFLOW_RUN.match(folder):
        return Place(mlflow[1], label, bool(is_hparams), mlflow_run=mlflow[2])
    return Place(folder, label, bool(is_hparams), is_dated=bool(_DATED_RUN.search(folder)))
