"""Checkpoints and settings in a Hugging Face Trainer's output directory."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from pipeline.errors import BadFile
from pipeline.formats.huggingface.claims import count_in, named_checkpoint
from pipeline.reading.layout import Folder, History, Layout
from pipeline.reading.settings import BadSettings, flatten, load_settings, settings_if_readable
from pipeline.records import Checkpoint, Track
from pipeline.regexes import Regex

STATE_FILE = "trainer_state.json"
CHECKPOINT_FOLDER = Regex(
    r"checkpoint[-_](?P<step>\d{1,15})|checkpoint[-_](best|last|final)|(best|last|final)[-_]checkpoint"
)
_MODEL_WEIGHTS = Regex(r"(adapter_|pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)")
_MODEL_FILES = {"config.json": "model.", "adapter_config.json": "adapter."}
_ARGUMENT_FILES = ("training_args.json", "training_args.yaml", "sft_args.json", "args.json")
_MODEL_CARD = "README.md"
# Under the Trainer's heading, or those of sentence-transformers, and up to the next.
_CARD_LIST = Regex(r"^#+ (?:Training|All|Non-Default) [Hh]yperparameters *\n((?:(?!#).*\n?)*+)", re.M)
_CARD_ITEM = Regex(r"^- `?(\w+)`?: (.+)", re.M)
# Label maps can hold thousands of entries, and none is a hyper-parameter.
_NOT_PARAMS = ("id2label", "label2id", "suppress_tokens", "transformers_version")


def _snapshots(run: Folder) -> Iterator[Checkpoint | None]:
    for folder in run.folders():
        if match := CHECKPOINT_FOLDER.fullmatch(folder.name):
            state = {} if match["step"] else settings_if_readable(folder, STATE_FILE)
            step = int(match["step"]) if match["step"] else count_in(state, "global_step")
            yield run.checkpoint(folder.name, step)


def _final_model_step(run: Folder, history: History) -> int | None:
    """The final model's step, if certain. `load_best_model_at_end`, which is not recorded, changes it."""
    state = settings_if_readable(run, STATE_FILE)
    last = count_in(state, "global_step")
    best = named_checkpoint(state.get("best_model_checkpoint"))
    if last is not None and (best is None or best.step == last):
        return last
    results = settings_if_readable(run, "eval_results.json") or settings_if_readable(run, "all_results.json")
    scored = results.get("eval_loss")
    steps = [step for step, _, values in history.evaluations() if values.get("eval_loss", ()) == scored]
    return steps[0] if len(steps) == 1 else None


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    snapshots = [snapshot for snapshot in _snapshots(run) if snapshot]
    yield from snapshots
    names = sorted(filter(_MODEL_WEIGHTS.fullmatch, run.files))
    if not names:
        return
    step = _final_model_step(run, history)
    if step is not None and all(snapshot.step != step for snapshot in snapshots):
        # Named by its weights: the directory also holds every other checkpoint.
        index = run.matching("*model.*.index.json")
        if final := run.checkpoint(index[0] if index else names[0], step):
            yield msgspec.structs.replace(final, size_bytes=sum(run.files[name].size for name in names))


def _model_card_settings(run: Folder) -> dict[str, str]:
    """The list of hyper-parameters in the model card, which is all that a plain Trainer leaves readable."""
    if _MODEL_CARD not in run.files:
        return {}
    try:
        lists = _CARD_LIST.findall(run.read_text(_MODEL_CARD).replace("\r\n", "\n"))
    except (BadFile, OSError) as error:
        raise BadSettings(f"{run.path}/{_MODEL_CARD}", str(error)) from None
    return {name: value.strip() for items in lists for name, value in _CARD_ITEM.findall(items)}


def _read_settings(run: Folder, track: Track) -> None:
    track.params |= flatten(_model_card_settings(run))
    steps = {f.name: found.step or 0 for f in run.folders() if (found := named_checkpoint(f.name))}
    folders = [run, *run.places(sorted(steps, key=lambda name: -steps[name]))]

    def nearest(name: str) -> dict[Any, Any]:
        return next((load_settings(folder, name) for folder in folders if name in folder.files), {})

    for name, prefix in _MODEL_FILES.items():
        settings = {key: value for key, value in nearest(name).items() if key not in _NOT_PARAMS}
        if isinstance(base_model := settings.get("_name_or_path"), str):
            settings["name_or_path"] = base_model
        track.params |= flatten(settings, prefix)
    for name in _ARGUMENT_FILES:
        track.params |= flatten(nearest(name))


LAYOUT = Layout(
    find_checkpoints=_find_checkpoints,
    read_settings=_read_settings,
    # Only GRPO and its kin log a plain reward, and their loss says nothing.
    selects_on=("reward", "loss"),
)
