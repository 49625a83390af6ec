"""The Hugging Face Trainer's `trainer_state.json`, its result files, and its entries as JSON lines."""

import json
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from pipeline import filesystem
from pipeline.errors import BadFile
from pipeline.formats.huggingface.claims import claim_in, count_in, named_checkpoint
from pipeline.formats.huggingface.convention import HuggingFaceConvention
from pipeline.formats.huggingface.entries import TrainerEntries, scoring_series, summary_series
from pipeline.formats.huggingface.layout import CHECKPOINT_FOLDER, LAYOUT, STATE_FILE
from pipeline.reading.entries import Entry, Group, flattened, grouped
from pipeline.reading.format import Format, Precision, Probe, outside
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.lines import places_of
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import flatten, load_json
from pipeline.reading.source import Source
from pipeline.records import AFTER_TRAINING, Integers, Track
from pipeline.regexes import Regex

_HISTORY_KEY = Regex(rb'"log_history"\s*:\s*\[')
_STATE_KEY = Regex(rb'"(best_metric|best_global_step|global_step|step)"\s*:')
_NEXT_LINES_OBJECT = Regex(rb"\}[ \r]*\n\{")
_STRING = Regex(rb'"(?:[^"\\\n]++|\\.)*+"')
_PARAMS = ("max_steps", "num_train_epochs", "train_batch_size", "logging_steps", "eval_steps", "save_steps")
_TRAINING_KEYS = {"loss", "grad_norm", "learning_rate", "epoch", "step"}


def _document(data: bytes) -> Any:
    try:
        return load_json(data)
    except json.JSONDecodeError as error:
        raise BadFile(
            f"it is not whole JSON (line {error.lineno}: {error.msg}); if the trainer is still writing it, "
            "the next refresh reads it, otherwise restore it"
        ) from None
    except ValueError as error:
        raise BadFile(str(error)) from None


def _entry_lines(data: bytes, start: int, n_entries: int) -> tuple[Integers, Integers]:
    """The lines on which each object of the list at `start` opens and closes."""
    lines = _outermost_braces(data[start : data.find(b"]", start)])
    if not len(lines[0]) == len(lines[1]) == n_entries:
        # An entry holds a list, or a brace in a string. Strings hold no newline, so they can go.
        lines = _outermost_braces(_STRING.sub(b"", data[start:]))
    first_line = data.count(b"\n", 0, start) + 1
    return lines[0][:n_entries] + first_line, lines[1][:n_entries] + first_line


def _outermost_braces(text: bytes) -> tuple[Integers, Integers]:
    """How many newlines come before each opening brace, and before each closing one."""
    codes = np.frombuffer(text, np.uint8)
    braces = places_of(b"{}", text)
    is_opening = codes[braces] == ord("{")
    depth = np.cumsum(np.where(is_opening, 1, -1))
    n_newlines = np.searchsorted(places_of(b"\n", text), braces)
    return n_newlines[is_opening & (depth == 1)], n_newlines[~is_opening & (depth == 0)]


def _history(data: bytes, history: list[Any], start: int, out: Output) -> list[Group]:
    entries = [entry for entry in history if isinstance(entry, dict)]
    records = np.arange(1, len(entries) + 1)
    if len(entries) < len(history):
        records = np.flatnonzero([isinstance(entry, dict) for entry in history]) + 1
    is_one_line = b"\n" not in data.strip()
    opens, closes = (records, records) if is_one_line else _entry_lines(data, start, len(entries))
    if not len(opens) == len(closes) == len(entries):
        raise BadFile("it has more than one log_history; keep one state in each file")
    for number, entry in enumerate(history if len(entries) < len(history) else (), 1):
        if not isinstance(entry, dict):
            line = number if is_one_line else data.count(b"\n", 0, start) + 1
            out.reject(line, f"entry {number} of log_history is not an object; delete it", repr(entry))

    groups = grouped(entries, records, opens, set(), out)
    has_steps = any("step" in group.numbers for group in groups)
    usable = []
    for group in groups:
        rows = np.searchsorted(records, group.records)
        if has_steps and "step" not in group.numbers and group.numbers:
            group.reject(out, "the entry has no step; add it, or delete the entry")
        else:
            usable.append(replace(group, is_spread=closes[rows] - opens[rows] == len(group.keys) + 1))
    return usable


def _run_dir(path: str) -> str:
    return outside(filesystem.parent(path), CHECKPOINT_FOLDER)


def _describe(track: Track, state: Entry, groups: list[Group], folder: str | None) -> None:
    steps = [np.fmax.reduce(group.numbers["step"], initial=0) for group in groups if "step" in group.numbers]
    step = count_in(state, "global_step")
    # The output directory's own state is written after the last checkpoint's, and holds more.
    track.order = float(max(steps, default=0) if step is None else step) + (0 if folder else 0.5)
    track.saved_with = folder
    track.claim = claim_in(state, groups)
    saves = map(named_checkpoint, (state.get("best_model_checkpoint"), folder))
    track.saves = list(dict.fromkeys(save for save in saves if save))
    track.params = flatten({key: state[key] for key in _PARAMS if state.get(key) is not None})
    if isinstance(trial := state.get("trial_params"), dict):
        track.params |= flatten(trial)
    # `num_train_epochs` is rounded up where `max_steps` ends the training, so it is no plan.
    track.planned_steps = count_in(state, "max_steps") or None
    if step and track.planned_steps and step >= track.planned_steps:
        track.outcome = "finished"


class TrainerStateReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        data = source.whole()
        document = _document(data)
        state = document if isinstance(document, dict) else {"log_history": document}
        history = state.get("log_history", [] if "global_step" in state else None)
        if not isinstance(history, list):
            raise BadFile("it has no log_history list at its top level; restore it, or add it to `exclude`")
        key = _HISTORY_KEY.search(data) if state is document else None
        groups = _history(data, history, key.end() if key else 0, out)

        with_runtime = [g for g in groups if "train_runtime" in g.numbers and "loss" not in g.numbers]
        has_flos = sum(map(len, with_runtime)) > 1 and any("train_loss" in g.numbers for g in with_runtime)
        TrainerEntries(summary_has_flos=has_flos).add_groups(groups, out)
        folder = CHECKPOINT_FOLDER.fullmatch(filesystem.basename(filesystem.parent(out.path)))
        _describe(out.track(), state, groups, folder[0] if folder else None)


def _is_state(probe: Probe) -> bool:
    if "/tmp-checkpoint-" in probe.path:
        return False
    head = probe.head.lstrip(b" \t\r\n\0")
    if head.startswith(b"["):
        return _is_history_list(probe.name, head)
    if probe.name == STATE_FILE:
        # Also when it is empty or cut, so that a state caught half-written is known for one.
        return head[:1] in (b"{", b"")
    if not head.startswith(b"{") or b'"log_history"' not in head or _NEXT_LINES_OBJECT.search(head):
        return False
    return bool(_HISTORY_KEY.search(head) and _STATE_KEY.search(head))


def _is_history_list(name: str, head: bytes) -> bool:
    first = head[1 : head.find(b"}") + 1].lstrip()
    if not first.startswith(b"{"):
        return name == "log_history.json"
    has_position = b'"step"' in first and (b'"epoch"' in first or "log_history" in name)
    has_training = b'"loss"' in first and b'"learning_rate"' in first
    return has_position and (
        has_training or b'"eval_' in first or b'"train_runtime"' in first or "log_history" in name
    )


class ResultsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        data = source.whole()
        document = _document(data)
        if not isinstance(document, dict):
            raise BadFile("it is not a JSON object; restore it, or add it to `exclude`")
        values = {key: value for key, value in flattened(document) if isinstance(value, float)}
        of_training = [key for key in values if key.startswith("train_") or key == "total_flos"]
        scores = scoring_series([key for key in values if key not in of_training])
        lines: dict[bytes, int] = {}
        for number, line in enumerate(data.split(b"\n"), 1):
            lines.setdefault(line.strip().partition(b'":')[0][1:], number)
        for series in (
            *map(summary_series, of_training),
            *(msgspec.structs.replace(score, variant=AFTER_TRAINING) for score in scores),
        ):
            out.add_value(series, lines.get(series.raw_name.encode(), 1), values[series.raw_name])
        if "train_runtime" in values:
            out.track().outcome = "finished"


def _has_speed(keys: Entry) -> bool:
    """Whether the keys hold the pair of timings that the Trainer adds to each result."""
    timed = (key.removesuffix("_runtime") for key in keys if key.endswith("_runtime"))
    return any(f"{prefix}_samples_per_second" in keys for prefix in timed)


def _is_results(probe: Probe) -> bool:
    is_named_so = probe.name.endswith("_results.json")
    if not (probe.is_whole and (is_named_so or b'_samples_per_second"' in probe.head)):
        return False
    try:
        results = load_json(probe.head)
    except ValueError:
        return False
    # Under another name, one with a step is an entry of a log. The other keys show a tracker's summary.
    foreign_keys = {"_step", "_runtime", *(() if is_named_so else ("step", "global_step"))}
    if not isinstance(results, dict) or results.keys() & foreign_keys:
        return False
    return _has_speed(results) or (is_named_so and results.keys() >= {"epoch", "eval_loss"})


class TrainerLinesReader(JsonLinesReader, kw_only=True):
    entries: TrainerEntries = msgspec.field(default_factory=TrainerEntries)

    def read_groups(self, groups: list[Group], out: Output) -> None:
        self.entries.add_groups(groups, out)


def _is_trainer_lines(probe: Probe) -> bool:
    found = entries_if(probe, b'"learning_rate"', b"_runtime")
    entries = [entry for entry in found if "step" in entry and "_step" not in entry]
    if any(map(_has_speed, entries)):
        return True
    return bool(entries) and all(
        entry.keys() == _TRAINING_KEYS and isinstance(entry["epoch"], float) for entry in entries
    )


FORMATS = [
    Format(
        name="hf-trainer-state",
        description="Hugging Face Trainer state (trainer_state.json, or a bare log_history list)",
        framework="huggingface",
        recognise=_is_state,
        reader=TrainerStateReader,
        precision=Precision.AUTHORITATIVE,
        run_dir=_run_dir,
        layout=LAYOUT,
        convention=HuggingFaceConvention,
        is_copy=True,
    ),
    Format(
        name="hf-results",
        description="Hugging Face Trainer results (all_results.json, eval_results.json and the like)",
        framework="huggingface",
        recognise=_is_results,
        reader=ResultsReader,
        run_dir=_run_dir,
        is_companion=True,
    ),
    Format(
        name="hf-jsonl",
        description="Hugging Face Trainer entries, written one a line by a callback",
        framework="huggingface",
        recognise=_is_trainer_lines,
        reader=TrainerLinesReader,
    ),
]
