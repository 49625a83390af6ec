"""Checkpoints and settings of a run whose framework is not known."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from msgspec.structs import replace

from pipeline.reading.layout import WEIGHT_SUFFIXES, Folder, History, Layout
from pipeline.reading.settings import settings_files
from pipeline.records import Checkpoint
from pipeline.regexes import Pattern, Regex

PLACES = ("", "checkpoints", "checkpoint", "ckpt", "ckpts", "weights", "models", "saved_models", "snapshots")
_STEP = Regex(r"(?<![a-z])(?:global_?)?(?:steps?|iter(?:ation)?s?|it|updates?)[-_=]?(\d{1,15})", re.I)
EPOCH_IN_NAME = Regex(r"(?:(?<![a-z])(?:epochs?|ep)[-_=]?|(?<![a-z\d])e)(\d{1,8})(?!\d)", re.I)
_BARE_NUMBER = Regex(r"(?:checkpoint|ckpt|chkpt|model|snapshot|weights|net|)[-_.]?(\d{1,15})", re.I)
_STEP_BEFORE_EPOCH = Regex(r"(?:checkpoint|ckpt)[-_](\d{1,15})[-_]epoch[-_=]?\d", re.I)
_STEP_BEFORE_WORD = Regex(r"(?<![a-z\d.])(\d{1,15})[-_]?(?:steps|iters|updates)(?![-_=]?\d|[a-z])", re.I)
# Accelerate keeps events in a folder named after the project, beside the checkpoints.
_ACCELERATE_PROJECT = Regex(r"\w+_no_trainer|distil-whisper")
_FIRST_SHARD = Regex(r"(model\.ckpt-(?P<step>\d{1,15}))\.data-00000-of-\d+")
_ESTIMATOR_FILE = Regex(r"^model\.ckpt-\d+\.")
_AVERAGE = Regex(r"(?<![a-z])(?:avg|ave|average|averaged|swa)(?![a-z])", re.I)
_SUFFIX = Regex(rf"(?:\.weights)?(?:{'|'.join(map(re.escape, WEIGHT_SUFFIXES))})$")
_DOUBTFUL_SUFFIX = Regex(r"\.model$")
_NOT_THE_MODEL = Regex(r"(?<![a-z])(?:optim|optimizer|opt|scheduler|scaler|rng|tmp)(?![a-z])", re.I)


def _number(name: str, *patterns: Pattern) -> int | None:
    return next((int(match[1]) for pattern in patterns if (match := pattern.search(name))), None)


def _bare_positions(history: History) -> dict[int | None, tuple[int | None, int | None]]:
    """A number with no word beside it is a step or an epoch, whichever alone was evaluated."""
    places = {evaluation[:2] for evaluation in history.evaluations()}
    steps, epochs = {step for step, _ in places}, {epoch for _, epoch in places}
    positions = {n: (n if n in steps else None, n if n in epochs else None) for n in steps ^ epochs}
    return positions | {step: (step, epoch) for step, epoch in places if step == epoch}


def find_numbered_checkpoints(run: Folder, history: History) -> list[Checkpoint]:
    found = list(filter(None, _as_named(run, history)))
    if not found and _ACCELERATE_PROJECT.fullmatch(run.name):
        found = list(filter(None, _as_named(run.parent, history)))
    named = {c.epoch for c in found if c.step is None and c.epoch is not None}
    if not named:
        return found
    evaluations = history.evaluations()
    steps = [e.step for e in evaluations if e.step is not None and e.epoch is None]
    # A script that logs once an epoch gives a tracker the epoch as its step.
    are_steps = len(steps) == len(evaluations) > 1 and steps[0] <= 1 and steps[-1] - steps[0] < len(steps)
    logged = steps if are_steps else [e.epoch for e in evaluations if e.epoch is not None]
    shift = int(0 in logged and 0 not in named and {1, max(logged) + 1} <= named)
    if 1 in logged and 0 not in logged and max(logged) not in named and {0, max(logged) - 1} <= named:
        shift = -1

    def placed(checkpoint: Checkpoint) -> Checkpoint:
        if checkpoint.step is not None or checkpoint.epoch is None:
            return checkpoint
        number = checkpoint.epoch - shift
        return replace(checkpoint, step=number) if are_steps else replace(checkpoint, epoch=number)

    return list(map(placed, found))


def _tensorflow_checkpoints(folder: Folder) -> Iterator[Checkpoint]:
    """An Estimator's weights are shards, which are loaded by the start that their names share."""
    shards = list(filter(None, map(_FIRST_SHARD.fullmatch, folder.search(_FIRST_SHARD))))
    sizes: Counter[str] = Counter()
    for name in folder.search(_ESTIMATOR_FILE) if shards else ():
        sizes[".".join(name.split(".")[:2])] += folder.files[name].size
    for shard in shards:
        if found := folder.checkpoint(shard[0], int(shard["step"])):
            yield replace(found, path=(folder / shard[1]).path, size_bytes=sizes[shard[1]])


def _as_named(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    bare_positions = cache(partial(_bare_positions, history))
    for folder in (place for place in run.places(PLACES) if place.exists):
        yield from _tensorflow_checkpoints(folder)
        files = dict.fromkeys(folder.search(_SUFFIX))
        # Tokenizers end in `.model` too, so such a file counts only if its name has a position.
        others = folder.search(_DOUBTFUL_SUFFIX)
        for name in (*files, *others, *(inner.name for inner in folder.folders())):
            if _NOT_THE_MODEL.search(name):
                continue
            stem = _SUFFIX.sub("", name)
            if _AVERAGE.search(stem) and name in files:
                yield folder.checkpoint(name, is_average=True)
                continue
            step = _number(stem, _STEP, _STEP_BEFORE_EPOCH, _STEP_BEFORE_WORD)
            epoch = _number(stem, EPOCH_IN_NAME)
            if bare := _BARE_NUMBER.fullmatch(stem):
                step, epoch = bare_positions().get(int(bare[1]), (None, None))
            if name in files or step is not None or epoch is not None:
                yield folder.checkpoint(name, step, epoch)


GENERIC_LAYOUT = Layout(
    find_checkpoints=find_numbered_checkpoints,
    read_settings=settings_files(
        *(
            f"{stem}.{suffix}"
            for stem in ("config", "cfg", "opt", "options", "params", "hyperparameters", "hparams", "args")
            for suffix in ("json", "yml", "yaml")
        ),
    ),
)
