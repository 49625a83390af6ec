"""LLaMA-Factory's `trainer_log.jsonl`: a few of the Trainer's keys, under another name for the step."""

import msgspec

from pipeline.formats.huggingface.entries import TrainerEntries, as_trainer_group
from pipeline.reading.entries import Group
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, first_entries
from pipeline.reading.output import Output

_PROGRESS_KEYS = ("current_steps", "total_steps", "percentage")
_SCORE_KEYS = ("loss", "eval_loss", "predict_loss")
_AS_IN_THE_STATE = {"accuracy": "rewards/accuracies"}


class LlamaFactoryReader(JsonLinesReader, kw_only=True):
    entries: TrainerEntries = msgspec.field(default_factory=lambda: TrainerEntries(names=_AS_IN_THE_STATE))
    planned_at: int = 0
    """The record that gave the planned steps."""

    def read_groups(self, groups: list[Group], out: Output) -> None:
        scored, endings = [], []
        for group in groups:
            steps, totals = group.numbers.get("current_steps"), group.numbers.get("total_steps")
            if any(key in group.numbers for key in _SCORE_KEYS):
                if steps is None:
                    group.reject(out, "the record has no current_steps; add it, or delete the record")
                    continue
                scored.append(as_trainer_group(group, "current_steps", _PROGRESS_KEYS))
                if totals is not None and group.records[-1] > self.planned_at and 0 < totals[-1] < 2**53:
                    self.planned_at, out.track().planned_steps = int(group.records[-1]), int(totals[-1])
            elif steps is not None and totals is not None and "epoch" in group.numbers:
                # Newer versions also leave a row bare when they drop its keys. Older ones write nulls.
                endings.append(group.records[(steps >= totals) | ("loss" in group.keys)])
        self.entries.add_groups(scored, out, endings=endings)


def _recognise(probe: Probe) -> bool:
    return b'"current_steps"' in probe.head and any(
        entry.keys() >= {"current_steps", "total_steps"} and entry.keys() & {"percentage", "remaining_time"}
        for entry in first_entries(probe)
    )


FORMATS = [
    Format(
        name="llamafactory",
        description="LLaMA-Factory's trainer_log.jsonl",
        framework="huggingface",
        recognise=_recognise,
        reader=LlamaFactoryReader,
    )
]
