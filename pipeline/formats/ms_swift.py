"""ms-swift's `logging.jsonl`: the Trainer's entries with progress added, then a closing summary."""

import re

import numpy as np

from pipeline.formats.huggingface.claims import claim_in, named_checkpoint
from pipeline.formats.huggingface.entries import as_trainer_group
from pipeline.formats.huggingface.state import TrainerLinesReader
from pipeline.reading.entries import Entry, Group, grouped
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import entries_if
from pipeline.reading.output import Output
from pipeline.records import Track
from pipeline.regexes import Regex

_STEP_OF_TOTAL = "global_step/max_steps"
_STEP_KEYS = (_STEP_OF_TOTAL, "global_step", "step")
_TOTAL = Regex(r"\d{1,15}/(\d{1,15})", re.ASCII)


def _as_trainer_entries(groups: list[Group]) -> list[Group]:
    """Leaves out lines with no step, which describe the model and the data."""
    keys = (next((key for key in _STEP_KEYS if key in group.numbers), None) for group in groups)
    return [as_trainer_group(group, key, _STEP_KEYS) for group, key in zip(groups, keys, strict=True) if key]


def _note_summary(summary: Entry, track: Track) -> None:
    history = summary["log_history"] if isinstance(summary["log_history"], list) else []
    entries = [entry for entry in history if isinstance(entry, dict)]
    places = np.arange(len(entries))
    # Faults in this copy of the history are reported where the lines themselves are read.
    groups = grouped(entries, places, places, set(), Output("", ""))
    track.claim = claim_in(summary, _as_trainer_entries(groups))
    saves = (named_checkpoint(summary.get(f"{which}_model_checkpoint")) for which in ("best", "last"))
    track.saves = list(dict.fromkeys(save for save in saves if save))


class SwiftReader(TrainerLinesReader):
    def screen(self, entry: Entry, out: Output) -> bool:
        if "log_history" in entry:
            _note_summary(entry, out.track())
            return False
        if total := _TOTAL.fullmatch(str(entry.get(_STEP_OF_TOTAL))):
            out.track().planned_steps = int(total[1])
        return True

    def read_groups(self, groups: list[Group], out: Output) -> None:
        for group in groups:
            if group.numbers.keys() & {"loss", "eval_loss"} and group.numbers.keys().isdisjoint(_STEP_KEYS):
                group.reject(out, "the record has no global_step; add it, or delete the record")
        super().read_groups(_as_trainer_entries(groups), out)


def _recognise(probe: Probe) -> bool:
    telling = {"train_speed(iter/s)", "train_speed(s/it)"}
    if probe.name == "logging.jsonl":
        telling.add("learning_rate")
    return any(
        _STEP_OF_TOTAL in entry or ("global_step" in entry and not telling.isdisjoint(entry))
        for entry in entries_if(probe, b'"global_step')
    )


FORMATS = [
    Format(
        name="ms-swift",
        description="ms-swift's logging.jsonl",
        framework="huggingface",
        recognise=_recognise,
        reader=SwiftReader,
    )
]
