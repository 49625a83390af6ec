"""The results of EleutherAI's lm-evaluation-harness, 0.3 and 0.4: one file for one set of weights."""

import json
import re
from typing import Any

from pipeline import filesystem
from pipeline.errors import BadFile
from pipeline.reading.decodings import line_at, whole_text
from pipeline.reading.format import Format, Probe
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import load_json
from pipeline.reading.source import Source
from pipeline.records import Series, Unit
from pipeline.regexes import Regex

_RESULTS = Regex(r'"results"\s*:\s*\{\s*"[^"]+"\s*:\s*\{')
_STANDARD_ERROR = Regex(r'_stderr(?:,[^"]*)?"\s*:|"\w+,none"\s*:')
_STEP = Regex(
    r"(?<![a-z])(?:checkpoint|ckpt|(?:global_?)?step|iter(?:ation)?)[-_=]?(\d{1,15})(?![\d.]*[a-z\d])",
    re.IGNORECASE,
)
_WEIGHTS_KEYS = ("peft", "delta", "pretrained", "model", "load", "path", "checkpoint_path")
_STEP_KEYS = ("iteration", "ckpt_step", "step")
_CHECKPOINTS_FOLDER = Regex(r"/(?:checkpoints?|ckpts?)$")
_RESULTS_FOLDER = Regex(r"(?:lm[-_]?)?evals?(?:uations?)?(?:[-_]results)?|results", re.IGNORECASE)
_FRACTIONS = ("acc", "acc_norm", "exact_match")


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _model_arguments(config: dict[str, Any]) -> dict[str, str]:
    given = config.get("model_args")
    if isinstance(given, str):
        return {name.strip(): value for name, _, value in (part.partition("=") for part in given.split(","))}
    return {name: str(value) for name, value in _mapping(given).items() if value is not None}


def _last_step(text: str) -> int | None:
    return int(found[-1]) if (found := _STEP.findall(text)) else None


def _above_step(path: str, n_levels: int) -> str | None:
    """The directory that holds the one named after a step, if that is among the path's last few."""
    parts = path.rstrip("/").split("/")
    at = next((n for n in reversed(range(len(parts))[-n_levels:]) if _STEP.match(parts[n].lstrip("_"))), None)
    return None if at is None else _CHECKPOINTS_FOLDER.sub("", "/".join(parts[:at]))


def _run_dir(path: str) -> str:
    """0.4 makes a folder for each set of weights, and spells the slashes of their path as `__`."""
    folder = filesystem.parent(path)
    if "__" in filesystem.basename(folder) and _STEP.search(filesystem.basename(folder)):
        folder = filesystem.parent(folder)
    folder = _above_step(folder, 3) or folder
    return filesystem.parent(folder) if _RESULTS_FOLDER.fullmatch(filesystem.basename(folder)) else folder


def _variant(n_shots: object, filter_name: str, limit: object) -> str:
    """Scores that differ in any of these do not compare."""
    shots = f"{n_shots}-shot" if isinstance(n_shots, int) else ""
    parts = shots, filter_name if filter_name != "none" else "", f"limit {limit:g}" if limit else ""
    return " ".join(filter(None, parts)) or "benchmark"


class ResultsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        text = whole_text(source)
        try:
            document = load_json(text)
        except ValueError as error:
            raise BadFile(
                f"it is not whole JSON ({error}); let the evaluation finish, or restore it"
            ) from None
        config = _mapping(document.get("config"))
        arguments = _model_arguments(config)
        weights = next((arguments[key] for key in _WEIGHTS_KEYS if arguments.get(key)), "").replace("\\", "/")
        track = out.track()
        # It keeps the results of different models apart, and ties them to a run's directory if that is here.
        track.output_dir = (_above_step(weights, 2) or weights) or None
        track.label = filesystem.basename(track.output_dir or "") or None
        steps = (
            *(int(arguments[key]) for key in _STEP_KEYS if re.fullmatch(r"\d{1,15}", arguments.get(key, ""))),
            *map(_last_step, (arguments.get("revision", ""), "/".join(weights.split("/")[-2:]))),
            _last_step(out.path.removeprefix(_run_dir(out.path))),
        )
        step = next((found for found in steps if found is not None), None)
        if isinstance(date := document.get("date"), int | float):
            track.order = date  # Of two evaluations of one step, the later counts.
        limit = config["limit"] if isinstance(config.get("limit"), int | float) else None
        for task, scores in _mapping(document.get("results")).items():
            n_shots = _mapping(document.get("n-shot")).get(task, config.get("num_fewshot"))
            line = line_at(text, max(text.find(json.dumps(task)), 0))
            for key, value in _mapping(scores).items():
                name, _, filter_name = key.partition(",")
                if type(value) in (int, float) and not name.endswith("_stderr") and name != "samples":
                    unit: Unit | None = "fraction" if name in _FRACTIONS else None
                    series = Series("test", key, name, task, _variant(n_shots, filter_name, limit), unit=unit)
                    out.add_value(series, line, value, step=step)


def _is_results(probe: Probe) -> bool:
    """The harness writes `results` first, but a script that saves them may sort the keys."""
    if not probe.text.lstrip().startswith("{") or b'"results"' not in probe.head:
        return False
    found = _RESULTS.search(probe.text)
    is_in_place = found and (probe.text[: found.start()].strip() == "{" or '"model_args"' in probe.text)
    return bool(is_in_place and _STANDARD_ERROR.search(probe.text))


FORMATS = [
    Format(
        name="lm-eval",
        description="Benchmark scores from lm-evaluation-harness (results*.json)",
        recognise=_is_results,
        reader=ResultsReader,
        run_dir=_run_dir,
        is_companion=True,
    )
]
