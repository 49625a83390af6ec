"""The checkpoints and settings that Lightning and NeMo leave beside any logger's files."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from pipeline.formats.lightning.resumes import resumed_training, version_of
from pipeline.reading.columns import series_named
from pipeline.reading.layout import Evaluation, Folder, History, Layout, evaluations_by
from pipeline.reading.placing import DECIMAL, scored_as
from pipeline.reading.settings import settings_files
from pipeline.reading.splits import splits_in
from pipeline.records import Checkpoint, Claim, Track
from pipeline.regexes import Regex

_EPOCH = Regex(r"(?<![a-z])epoch[=_-]?(\d{1,8})(?!\d)")
_STEP = Regex(r"(?<![a-z])step[=_-]?(\d{1,15})(?!\d)")
_SCORE = Regex(rf"([A-Za-z][\w/@]*)=(-?{DECIMAL})")
_LAST = Regex(r"last(?:-v\d+)?\.ckpt")
_OF_TRAINING = Regex(r"loss(_step|_epoch)?|lr|learning_rate|epoch|(global_)?step|consumed_samples")
_ONE_SAVE_SECONDS = 120
Near = Callable[[int | None, int | None], list[Evaluation]]
"""The evaluations that a name with this step and epoch can mean."""
_read_parameters = settings_files("config.yaml", "hparams.yaml")


def _saved_names(folder: Folder) -> list[str]:
    """A slash in a metric's name makes a directory, and sharded checkpoints are directories."""
    paths = (path for path, _ in folder.walk()) if folder.name == "checkpoints" else iter(folder.files)
    names = {match[0] for path in paths if (match := re.match(r".*?\.(?:ckpt|nemo)(?=/|$)", path))}
    return sorted(name for name in names if f"{name.rpartition('.')[0]}-unfinished" not in folder.files)


def _evaluation_of(
    step: int | None, epoch: int | None, name: str, logged: list[Evaluation]
) -> Evaluation | None:
    candidates = [e for e in logged if epoch is None or e.epoch in (None, epoch)]
    if step is not None:
        # The name counts the updates made, and the log counts from 0. Before 1.6 they agreed.
        by_step = {e.step: e for e in candidates}
        if found := by_step.get(step - 1) or (by_step.get(step) if epoch is not None else None):
            return found
    candidates = [e for e in candidates if e.step != 0 or len(candidates) == 1]
    scores = [value for metric, value in _SCORE.findall(name) if "valid" in splits_in(metric)]
    scores = scores or [value for metric, value in _SCORE.findall(name) if _is_scored(metric, candidates)]
    if step is None:
        matching = scored_as(scores, candidates)
        return matching[0] if len(matching) == 1 else None
    # With several optimizers the name counts each one's updates, and so runs ahead of the log.
    if epoch is not None and len(candidates) == 1 and (logged_step := candidates[0].step) is not None:
        is_epochs_end = (logged_step + 1) % (epoch + 1) == 0
        return candidates[0] if is_epochs_end and step > logged_step else None
    return None


def _is_scored(metric: str, evaluations: list[Evaluation]) -> bool:
    return any(metric in evaluation.raw_values for evaluation in evaluations)


def _near(logged: list[Evaluation]) -> Near:
    at_step, at_epoch = evaluations_by("step", logged), evaluations_by("epoch", logged)

    def near(step: int | None, epoch: int | None) -> list[Evaluation]:
        if step is not None:
            found = [
                e for e in at_step[step - 1] + at_step[step] if epoch is None or e.epoch in (None, epoch)
            ]
            if found or epoch is None:
                return found
        return logged if epoch is None else at_epoch[epoch] + at_epoch[None]

    return near


def _position(name: str, near: Near) -> tuple[int | None, int | None]:
    step, epoch = (int(match[1]) if (match := pattern.search(name)) else None for pattern in (_STEP, _EPOCH))
    if evaluation := _evaluation_of(step, epoch, name, near(step, epoch)):
        return evaluation.step, epoch if evaluation.epoch is None else evaluation.epoch
    return step - 1 if step else None, epoch


def _named_positions(run: Folder) -> list[tuple[int | None, int | None]]:
    """The step and epoch of each checkpoint, as far as its name alone tells."""
    return [
        _position(name, _near([])) for folder in (run / "checkpoints", run) for name in _saved_names(folder)
    ]


def _checkpoint(folder: Folder, name: str, step: int | None, epoch: int | None) -> Checkpoint | None:
    inner, _, leaf = name.rpartition("/")
    return (folder / inner if inner else folder).checkpoint(leaf, step, epoch, is_average="averaged" in leaf)


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    logged = history.evaluations()
    near = _near(logged)
    for folder in (run / "checkpoints", run):
        names = _saved_names(folder)
        lasts = [name for name in names if _LAST.fullmatch(name)]
        found = [_checkpoint(folder, name, *_position(name, near)) for name in names if name not in lasts]
        yield from found
        for name in lasts:
            last = folder.checkpoint(name)
            is_placed = last and logged and len(lasts) == 1 and _is_own_save(last, [*filter(None, found)])
            yield folder.checkpoint(name, *logged[-1][:2]) if is_placed else last


def _is_own_save(last: Checkpoint, others: list[Checkpoint]) -> bool:
    """Some versions write `last.ckpt` only as a copy of a new best. Nor may it outrank a bare `best.ckpt`."""
    return all(
        (other.step, other.epoch) != (None, None)
        and (last.modified_at or 0) >= (other.modified_at or 0) + _ONE_SAVE_SECONDS
        for other in others
    )


def _read_settings(run: Folder, track: Track) -> None:
    # Nothing records what ModelCheckpoint monitored, but a lone score in its names shows it.
    saved: dict[str, list[str]] = {}
    for name in _saved_names(run / "checkpoints"):
        for metric, value in _SCORE.findall(name):
            # NeMo's `-last` file is named by its score too, but was not kept for it.
            saved.setdefault(metric, []).extend(() if name.endswith("-last.ckpt") else [value])
    scores = [metric for metric in saved if series_named(metric).split == "valid"] or [
        metric for metric in saved if not (splits_in(metric) or _OF_TRAINING.fullmatch(metric))
    ]
    if len(scores) == 1:
        series = series_named(scores[0])
        track.claim = Claim(series.name, series.dataset or None, saved_scores=tuple(saved[scores[0]]))
    _read_parameters(run, track)


LIGHTNING_LAYOUT = Layout(
    find_checkpoints=_find_checkpoints,
    read_settings=_read_settings,
    launch_number=version_of,
    resumes=partial(resumed_training, _named_positions),
    first_step=0,
)
