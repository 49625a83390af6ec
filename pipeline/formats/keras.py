"""Keras's CSVLogger."""

import re
from collections import Counter
from collections.abc import Iterator

from pipeline.formats.generic.layout import EPOCH_IN_NAME, GENERIC_LAYOUT, PLACES, find_numbered_checkpoints
from pipeline.formats.generic.table import AnyTable
from pipeline.formats.trackers.convention import Clues, Convention, Placed, by_epoch
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.columns import role_of
from pipeline.reading.format import Format, Probe
from pipeline.reading.layout import Evaluation, Folder, History, Layout, evaluations_by
from pipeline.reading.placing import DECIMAL, scored_as
from pipeline.reading.splits import split_name, splits_in
from pipeline.reading.table_shape import column_names, shape_of
from pipeline.records import Checkpoint, Points, Series
from pipeline.regexes import Regex

_WEIGHTS = Regex(r"(.*?)(?:\.weights\.h5|\.h5|\.hdf5|\.keras|\.model|(?:\.ckpt)?\.data-00000-of-\d+)")
_SAVED_MODEL = "saved_model.pb"
_NUMBER = Regex(r"(?<![a-z\d])\d{1,6}(?![a-z\d])", re.I)
# In `weights.03-0.45.h5` the first dot is a separator.
_SCORE = Regex(rf"(?<!\d)(?!0\d){DECIMAL}")


def _recognise(probe: Probe) -> bool:
    shape, names = shape_of(probe), column_names(probe)
    if not shape or "epoch" not in names or "loss" not in names:
        return False
    metrics = [name for name in names if name != "epoch"]
    trained = [name for name in metrics if not name.startswith("val_")]
    if any(role_of(name) or splits_in(name) for name in trained):
        return False
    # Keras sorts its columns, validates only what it also trains on, and logs each epoch once, from 0.
    if not {name.removeprefix("val_") for name in metrics} <= set(trained):
        return False
    first, second = (*shape.first_numbers("epoch"), None, None)[:2]
    if first is None or first == 1 or second not in (None, first + 1):
        return False
    return trained == sorted(trained) or (first == 0 and metrics != trained)


def _numbered(stem: str, siblings: Counter[str]) -> int | None:
    """The number for `{epoch}` in a name. A lone `resnet_50` has none."""
    plain = _SCORE.sub("", stem)
    if named := EPOCH_IN_NAME.search(plain):
        return int(named[1])
    numbers = _NUMBER.findall(plain)
    is_counter = len(numbers) == 1 and (
        numbers[0][0] == "0" or plain != stem or siblings[_template(stem)] > 1
    )
    return int(numbers[0]) if is_counter else None


def _template(stem: str) -> str:
    return _NUMBER.sub("", _SCORE.sub("", stem))


def _epoch(stem: str, number: int | None, first: int, evaluations: list[Evaluation]) -> int | None:
    scored = {e.epoch for e in scored_as(_SCORE.findall(stem), evaluations)}
    if number is None:
        return scored.pop() if len(scored) == 1 else None
    return number if number in scored and number - first not in scored else number - first


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    saved_models: set[str] = set()
    for folder in run.places(PLACES):
        stems = {name: match[1] for name in folder.files if (match := _WEIGHTS.fullmatch(name))}
        # Under a name with no ending that it knows, TensorFlow saves a folder.
        own = {inner.name for inner in folder.folders() if _SAVED_MODEL in inner.files}
        stems |= {name: name.removesuffix(".model") for name in sorted(own)}
        saved_models |= own
        siblings = Counter(map(_template, stems.values()))
        numbers = {name: _numbered(stem, siblings) for name, stem in stems.items()}
        # ModelCheckpoint counts from 1 where the log counts from 0; a user's own callback may not.
        first = 0 if 0 in numbers.values() else 1
        at_epoch = evaluations_by("epoch", history.evaluations() if stems else [])
        for name, stem in stems.items():
            number = numbers[name]
            near = history.evaluations() if number is None else at_epoch[number] + at_epoch[number - first]
            epoch = _epoch(stem, number, first, near)
            # Tokenizers end in `.model` too.
            if epoch is not None or not name.endswith(".model"):
                yield folder.checkpoint(name, epoch=epoch)
    # Scripts for other frameworks write the same columns.
    others = find_numbered_checkpoints(run, history)
    yield from (c for c in others if not _WEIGHTS.fullmatch(c.path) and c.name not in saved_models)


class KerasConvention(Convention):
    precedence = 3
    first_epoch = 0

    def is_shown_by(self, clues: Clues) -> bool:
        is_own = clues.folder in ("train", "validation") or "epoch_val_loss" in clues.names
        return is_own and not clues.names.isdisjoint(
            ("epoch_loss", "batch_loss", "evaluation_loss_vs_iterations")
        )

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if name.endswith("_vs_iterations"):  # The `epoch_` values again, on another axis.
            return None
        split, plain = split_name(re.sub("^(epoch|batch)_", "", name))
        split = split or split_name(scalars.folder)[0] or "train"
        return Series(
            split, name, plain, grain="step" if split != "train" or name.startswith("batch_") else "epoch"
        )

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        yield series, points if series.raw_name.startswith("batch_") else by_epoch(points)


FORMATS = [
    Format(
        name="keras-csv",
        description="Keras CSVLogger",
        framework="keras",
        recognise=_recognise,
        reader=AnyTable,
        convention=KerasConvention,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=GENERIC_LAYOUT.read_settings,
            weight_suffixes=(_SAVED_MODEL,),
        ),
    )
]
