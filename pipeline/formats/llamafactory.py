"""LLaMA-Factory's `trainer_log.jsonl`: a few of the Trainer's keys, under another name for the step."""

import msgspec

from pipeline.formats.huggingface.entries import TrainerEntries, as_trainer_group
from pipeline.reading.entries import Group, having
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.output import Output

_PROGRESS_KEYS = ("current_steps", "total_steps", "percentage")
_SCORE_KEYS = ("loss", "eval_loss", "predict_loss")
_AS_IN_THE_STATE = {"accuracy": "rewards/accuracies"}


class LlamaFactoryReader(JsonLinesReader, kw_only=True):
    entries: TrainerEntries = msgspec.field(default_factory=lambda: TrainerEntries(names=_AS_IN_THE_STATE))
    planned_at: int = 0
    """The record that gave the planned steps."""

    def read_groups(self, groups: list[Group], out: Output) -> None:
        scored = having("current_steps", (g for g in groups if g.numbers.keys() & _SCORE_KEYS), out)
        for group in scored:
            totals = group.numbers.get("total_steps")
            if totals is not None and group.records[-1] > self.planned_at and 0 < totals[-1] < 2**53:
                self.planned_at, out.track().planned_steps = int(group.records[-1]), int(totals[-1])
        endings = [
            # Newer versions also leave a row bare when they drop its keys. Older ones write nulls.
            g.records[(g.numbers["current_steps"] >= g.numbers["total_steps"]) | ("loss" in g.keys)]
            for g in groups
            if g.numbers.keys() >= {"current_steps", "total_steps", "epoch"}
            and g.numbers.keys().isdisjoint(_SCORE_KEYS)
        ]
        entries = [as_trainer_group(group, "current_steps", _PROGRESS_KEYS) for group in scored]
        self.entries.add_groups(entries, out, endings=endings)


def _recognise(probe: Probe) -> bool:
    return any(
        entry.keys() >= {"current_steps", "total_steps"} and entry.keys() & {"percentage", "remaining_time"}
        for entry in entries_if(probe, b'"current_steps"')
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
