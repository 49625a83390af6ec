"""Works out from an event file's path which run it belongs to, since one run can span folders."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from pipeline import filesystem
from pipeline.formats.trackers.convention import BOARD_FOLDER, HELD_OUT
from pipeline.formats.trackers.known import conventions
from pipeline.reading.splits import split_name
from pipeline.regexes import Regex

_METRIC = r"loss|losses|acc|accuracy|accuracies|error|wer|cer|f1|auc|iou|dice|psnr|ssim|top\d|metrics?"
_SPLIT = rf"(?:train|training|{HELD_OUT})"
# Like `Convention.inner_folders`, for scripts of any framework.
_INNER_FOLDERS = (
    rf"(?:{_METRIC})/({_SPLIT})(?:[_ ](?:{_METRIC}))?",  # tensorboardX's add_scalars
    rf"(?:[a-z. ]+ )?(?:{_METRIC})_(?:(?:{_METRIC})[_ ])?({_SPLIT})(?:[_ ](?:{_METRIC}))?",  # PyTorch's
    rf"({_SPLIT}|(?:dev|test|eval)[-_](?:clean|other))",
)
_REWARD = Regex(r"rew|return", re.I)
_BOARD_FOLDER = Regex(rf"/{BOARD_FOLDER}$", re.I)
_HPARAMS_FOLDER = Regex(r"/\d{10}\.\d+$")
_OPENED_AT = Regex(r"/events\.out\.tfevents\.(\d{10})\.[^/]*$")
_MLFLOW_RUN = Regex(r"(.*/([0-9a-f]{32}))/artifacts(?:/|$)")


class Place(NamedTuple):
    run_dir: str
    label: str
    """What the folders below `run_dir` say about the tags, or empty."""
    is_hparams: bool = False
    """The file is one that `add_hparams` writes, in a folder named after the time."""
    mlflow_run: str | None = None


def launch_time(path: str) -> str | None:
    """When the event file was opened, in UTC, if it has its writer's name."""
    opened = _OPENED_AT.search(path)
    return f"{datetime.fromtimestamp(int(opened[1]), UTC):%Y-%m-%d_%H-%M-%S}" if opened else None


class ScalarsFolder(NamedTuple):
    """A folder that `add_scalars` made for one curve of a chart."""

    split: str
    key: str
    """The curve's name, where that is no split. The folder may then be a run that is named after its tag."""
    levels_up: int
    """How far above `place_of` its run is."""


def scalars_folder(path: str, tag: str) -> ScalarsFolder | None:
    folder = filesystem.parent(path)
    n_known = folder[len(place_of(path).run_dir) :].count("/")
    # PyTorch joins the tag to the curve's key, and tensorboardX nests them.
    for start, depth in ((f"/{tag.replace('/', '_')}_", 1), (f"/{tag}/", tag.count("/") + 2)):
        _, is_found, key = folder.rpartition(start)
        split, rest = split_name(key)
        if is_found and split and "/" not in key and (rest == key or rest.lower() in tag.lower()):
            return ScalarsFolder(split, "", depth - n_known) if depth > n_known else None
        # A curve that is ranked must keep its name, in case the folder is a run after all.
        may_be_ranked = split_name(tag)[0] in ("valid", "test") or _REWARD.search(tag)
        if is_found and key.count("/") < 2 and not (n_known or may_be_ranked):
            return ScalarsFolder("", key, depth + key.count("/"))
    return None


@lru_cache(maxsize=256)
def place_of(path: str) -> Place:
    """Finds the event file's run. Where in doubt, that is the file's own folder."""
    known = conventions().values()
    if run_dir := next(filter(None, (convention.run_dir(path) for convention in known)), None):
        return Place(run_dir, "")
    folder, is_hparams = _HPARAMS_FOLDER.subn("", filesystem.parent(path))
    is_run = any(re.search(f"/{end}$", folder) for convention in known for end in convention.run_folders)
    ends = (*(end for convention in known for end in convention.inner_folders), *_INNER_FOLDERS)
    label = ""
    if not is_run and (inner := [match for end in ends if (match := re.search(f"/{end}$", folder, re.I))]):
        longest = min(inner, key=lambda match: match.start())
        folder, label = folder[: longest.start()], longest[1]
    folder = _BOARD_FOLDER.sub("", folder) or "/"
    if mlflow := _MLFLOW_RUN.match(folder):
        return Place(mlflow[1], label, bool(is_hparams), mlflow_run=mlflow[2])
    return Place(folder, label, bool(is_hparams))
