"""The `log.txt` of DETR, DeiT, MAE and their many forks: one JSON object for each epoch."""

from collections.abc import Iterator
from functools import lru_cache

from pipeline.reading.columns import role_of
from pipeline.reading.entries import Entry, Group, add_in_order, having
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.placing import best_by
from pipeline.records import Checkpoint, Points, Series, Unit
from pipeline.regexes import Regex

_KEY = Regex(r"(?P<model>ema_)?(?P<split>train|test|val|valid|eval)_(?P<name>.+)")
_COCO_LIST = Regex(r"(?:coco_eval_)?(?P<kind>bbox|masks|segm)\[(?P<place>\d|1[01])\]")
_COCO_NAMES = (
    *("mAP50-95", "mAP50", "mAP75", "mAP_small", "mAP_medium", "mAP_large"),
    *("AR1", "AR10", "AR100", "AR_small", "AR_medium", "AR_large"),
)
_NO_OBJECTS = -1
_PERCENTAGES = Regex(r"(ema_)?(acc[15]|class_error)(_ema)?")
_SAVE_SLACK_S = 60

_numbered_checkpoints = checkpoints_named(r"checkpoint[-_]?(?P<epoch>\d{1,8})\.pth")


@lru_cache(maxsize=4096)
def _series(key: str, has_own_validation: bool) -> Series:
    """The series for a key. `test_` means validation, unless the log has `val_` keys too."""
    match = _KEY.fullmatch(key)
    split, name = (match["split"], (match["model"] or "") + match["name"]) if match else ("train", key)
    if coco := _COCO_LIST.fullmatch(name):
        name = ("" if coco["kind"] == "bbox" else "mask_") + _COCO_NAMES[int(coco["place"])]
    unit: Unit | None = "percent" if _PERCENTAGES.fullmatch(name) else None
    if split == "train":
        return Series("train", key, name, grain="epoch", unit=unit)
    return Series("test" if split == "test" and has_own_validation else "valid", key, name, unit=unit)


def _points(group: Group) -> Iterator[tuple[Series, Points]]:
    has_own_validation = any(key.startswith(("val_", "valid_")) for key in group.numbers)
    for key in group.numbers:
        if key not in ("epoch", "n_parameters"):
            points = group.points(key, epoch=group.numbers["epoch"])
            is_coco = _COCO_LIST.search(key)
            yield _series(key, has_own_validation), points[points.value != _NO_OBJECTS] if is_coco else points


class DetrReader(JsonLinesReader, kw_only=True):
    allows_chatter = True

    def screen(self, entry: Entry, out: Output) -> bool:
        if isinstance(size := entry.get("n_parameters"), int):
            out.track().params["n_parameters"] = str(size)
        # Forks also write their arguments here.
        return any(key in entry for key in ("epoch", "train_loss", "train_lr"))

    def read_groups(self, groups: list[Group], out: Output) -> None:
        out.track().first_epoch = 0
        add_in_order((item for group in having("epoch", groups, out) for item in _points(group)), out)


def _recognise(probe: Probe) -> bool:
    first = entries_if(probe, b'"train_lr"', b'"n_parameters"')
    entries = [entry for entry in first if "epoch" in entry and "train_loss" in entry]
    if not entries or any(role_of(key) in ("step", "batch") for entry in entries for key in entry):
        return False
    # Other scripts write a `train_lr` too, but these put their statistics before the epoch.
    return "n_parameters" in entries[0] or next(iter(entries[0])) != "epoch"


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    yield from _numbered_checkpoints(run, history)
    evaluations = history.evaluations()
    if "checkpoint.pth" in run.files:
        # It is saved before the evaluation, so one newer than the log is of an epoch not yet logged.
        log = run.files.get("log.txt")
        is_logged = log and run.files["checkpoint.pth"].modified_at <= log.modified_at + _SAVE_SLACK_S
        last = evaluations[-1].epoch if evaluations and is_logged else None
        yield run.checkpoint("checkpoint.pth", epoch=last)
    best = best_by("test_acc1", "max", (e for e in evaluations if e.raw_values.get("test_acc1", 0) > 0))
    for name in ("best_checkpoint.pth", "checkpoint-best.pth"):
        yield run.checkpoint(name, epoch=best.epoch if best else None)


FORMATS = [
    Format(
        name="detr-jsonl",
        description="One JSON line for each epoch, as DETR, DeiT and MAE write to log.txt",
        framework="detr",
        recognise=_recognise,
        reader=DetrReader,
        layout=Layout(find_checkpoints=_find_checkpoints, selects_on=("mAP50-95", "acc1")),
    )
]
