"""fairseq's training log (not fairseq2's), in its simple, JSON and progress-bar forms."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.trackers.convention import BOARD_FOLDER, HELD_OUT, Clues, Convention
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.averages import Average, Traces, averages_by_name
from pipeline.reading.endings import note_crash, note_finished
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, pairs, printed_settings
from pipeline.reading.placing import rounds_to
from pipeline.reading.prefixes import clock
from pipeline.reading.settings import flatten, load_json, load_settings
from pipeline.reading.splits import split_name
from pipeline.records import Checkpoint, Claim, Grain, Points, Series, Split, Track, Unit
from pipeline.regexes import Regex

_INNER, _SUMMARY = "train_inner", "train"
_JSON = Regex(r'(?:^| )(?=\{"epoch": \d)')
_WINDOW = Regex(r"epoch (\d{1,8}): +(?:\d+ / \d+ |\d+%\|[^|]*\| *\d+/\d+ \[[^,\]]*, [^,\]]*, )(?=\w+=)")
_EPOCH = Regex(r"epoch (\d{3,8}) \| (?:valid on '([^']+)' subset \| )?(?=[\w@.-]+ [^ |]+(?: \||$))")
_SETTINGS = Regex(r"Namespace\(|\{'(?:_name|common)': ")
_CHECKPOINT = Regex(
    r"(?i:(saved|loaded)) checkpoint (.{1,2000}?) \(epoch (\d{1,8}) @ (\d{1,15}) updates(?:, score (\S+?))?\)"
)
_SIGNATURE = Regex(
    r'(?:(?:INFO \| \S{1,80} \||\[INFO\] -) |^)\{"epoch": \d+, (?:"update": [\d.]+, )?"[\w-]*loss": "'
    r"(?=.{0,2000}num_updates)|epoch \d{3,8}(?:: | \| ).{0,1000}?[ ,|]num_updates[= ]\d",
    re.MULTILINE,
)
_DEFINING = Regex(
    r"(.*\.)?(arch|name|data|save_dir|seed|lr|lr_scheduler|warmup_updates|optimizer|weight_decay|criterion"
    r"|label_smoothing|dropout|max_tokens|batch_size|max_sentences|update_freq|(en|de)coder_(layers|embed_dim))"
)
_NOT_PARAMS = Regex(r"(.*\.)?(distributed_(init_method|port|rank)|device_id)|job_logging_cfg\..*")
_ERROR_RATE = Regex(r"(best_)?(raw_)?[wu]er")
_NAMES = {"wall": "elapsed_time", "best": "best_loss"}
# Numbers have six significant digits, so larger counts of updates are rounded.
_LARGEST_EXACT_STEP = 1_000_000
_PLACES = ("", "checkpoints")
_KINDS_OF_NAME = (r"^checkpoint\d", r"^checkpoint_\d", r"^checkpoint\.best_")
_USUAL_AVERAGE = 10
_SCORED_NAME = Regex(r"checkpoint\.best_(\w+)_(-?\d+\.\d{2,3})\d*\.pt")


class _Validation(Struct):
    line: Line
    values: list[tuple[Series, float]]
    step: float | None
    epoch: float


def fairseq_series(raw_name: str, key: str, kind: str, split: Split, dataset: str) -> Series:
    """`kind` is the logger's name, or the TensorBoard folder's."""
    grain: Grain = "epoch" if kind == _SUMMARY else "step"
    unit: Unit | None = "percent" if _ERROR_RATE.fullmatch(key) else None
    return Series(split, raw_name, _NAMES.get(key, key), dataset, grain=grain, unit=unit)


def _json_record(text: str) -> tuple[str, dict[str, str]]:
    """The name of the record's logger, and its cells without that name before their keys."""
    cells = {key: str(value) for key, value in load_json(text).items() if key.isprintable()}
    if "update" in cells:
        return _INNER, cells
    counters = (key.removesuffix("_num_updates") for key in cells if key.endswith("_num_updates"))
    kind = next(counters, "valid" if "valid_loss" in cells else _SUMMARY)
    return kind, {key.removeprefix(f"{kind}_"): cell for key, cell in cells.items()}


def _setting(params: dict[str, str], section: str, name: str) -> str | None:
    """A setting from its section, or from the top level in versions that have no sections."""
    return params.get(f"{section}.{name}", params.get(name))


def _apply_settings(track: Track) -> None:
    params = track.params = {k: v for k, v in track.params.items() if not _NOT_PARAMS.fullmatch(k)}
    track.planned_steps = count(_setting(params, "optimization", "max_update"))
    track.planned_epochs = count(_setting(params, "optimization", "max_epoch"))
    if metric := _setting(params, "checkpoint", "best_checkpoint_metric"):
        is_maximised = _setting(params, "checkpoint", "maximize_best_checkpoint_metric") == "true"
        track.claim = replace(track.claim or Claim(), name=metric, direction="max" if is_maximised else "min")


class FairseqReader(ConsoleReader, kw_only=True):
    NEEDLES = (
        *(b"num_updates", b'{"epoch": ', b" | loss ", b" loss=", b" updates", b"Namespace(", b"'common': "),
        *(b"done training in", b"nan_detector"),
    )
    WHOLE_TAIL = Regex(r"([})\]]|seconds|[ ,|]wall[= ]\d+|best\w* [-\d.]+)$|nan_detector")
    FIRST_EPOCH = 1

    first_subset: str | None = None
    """fairseq selects on the first subset that it validates."""
    is_best_so_far: bool = False
    last_window: float | None = None
    exact_step: int = 0
    held: list[_Validation] = field(default_factory=list)
    """Validations whose step is rounded, until the save that follows gives the exact one."""

    def read_line(self, line: Line, out: Output) -> None:
        text = line.text
        if not self.is_followed():
            return
        if found := _JSON.search(text):
            try:
                kind, cells = _json_record(text[found.end() :])
            except ValueError:
                out.reject(line, "the record is not valid JSON; correct or delete the line")
            else:
                self._read_record(kind, cells, line, out, is_prefixed=kind != _INNER)
        elif found := _WINDOW.search(text):
            body = text[found.end() :].partition("]")[0]
            self._read_record(_INNER, pairs(body, ",", "=") | {"epoch": found[1]}, line, out)
        elif found := _EPOCH.search(text):
            cells = {k.removeprefix("valid_"): v for k, v in pairs(text[found.end() :], "|", " ").items()}
            self._read_record(found[2] or _SUMMARY, cells | {"epoch": found[1]}, line, out)
        elif found := _CHECKPOINT.search(text):
            self._read_checkpoint(found, line, out)
        elif (found := _SETTINGS.search(text)) and "max_update" in text:
            self._launch(printed_settings(text[found.start() :].replace("'_name'", "'name'")), line, out)
        elif "done training in" in text:
            note_finished(self.track(out))
        elif "fairseq.nan_detector" in text and not (track := self.track(out)).outcome:
            note_crash(track, text, line.number)

    def close(self, out: Output) -> None:
        for held in self.held:
            position = {"step": self._exact(held.step), "epoch": held.epoch, "time": clock(held.line.text)}
            for series, value in held.values:
                out.add_value(series, held.line, value, track=self.track_key, **position)
        self.held = []

    def _exact(self, step: float | None) -> float | None:
        return self.exact_step if step == float(f"{self.exact_step:g}") else step

    def _launch(self, settings: dict[str, Any] | None, line: Line, out: Output) -> None:
        if settings:
            self.close(out)
            track = self.launch(out, line, settings, _DEFINING)
            _apply_settings(track)
            track.output_dir = _setting(track.params, "checkpoint", "save_dir")
            self.first_subset = self.last_window = None

    def _read_record(
        self, kind: str, cells: dict[str, str], line: Line, out: Output, is_prefixed: bool = False
    ) -> None:
        values = self.numbers(out, line, cells)
        epoch, step = values.pop("epoch", None), values.pop("num_updates", None)
        values.pop("update", None)
        is_redraw = kind == _INNER and "%|" in line.text and step == self.last_window
        if epoch is None or is_redraw:
            return
        split, dataset = self._split_of(kind)
        record = {
            fairseq_series(f"{kind}_{key}" if is_prefixed else key, key, kind, split, dataset): value
            for key, value in values.items()
        }
        if kind == self.first_subset:
            self._note_selection(values, dataset, self.track(out))
        if split != "train" and step is not None and step > _LARGEST_EXACT_STEP:
            self.held.append(_Validation(line, list(record.items()), step, epoch))
            return
        self.close(out)
        if kind == _INNER:
            self.last_window = step
        self.add(out, line, record, step=self._exact(step), epoch=epoch, time=clock(line.text))

    def _split_of(self, kind: str) -> tuple[Split, str]:
        if kind in (_INNER, _SUMMARY):
            return "train", ""
        self.first_subset = self.first_subset or kind
        is_test = kind != self.first_subset and split_name(kind)[0] == "test"
        return "test" if is_test else "valid", "" if kind == ("test" if is_test else "valid") else kind

    def _note_selection(self, values: dict[str, float], dataset: str, track: Track) -> None:
        """Notes the metric named by `best_<metric>`, and whether this validation is the best so far."""
        key = next((k for k in values if k.partition("_")[0] == "best" and k[5:] in (*values, "")), "")
        name = key and (key[5:] or "loss")
        self.is_best_so_far = not key or round(values[key], 3) == round(values.get(name, 0), 3)
        claim = track.claim or Claim()
        track.claim = replace(claim, name=name or claim.name, dataset=dataset)

    def _read_checkpoint(self, found: re.Match[str], line: Line, out: Output) -> None:
        path, epoch, step = found[2], int(found[3]), int(found[4])
        if found[1].lower() == "loaded":
            self.close(out)
            if step:
                self.resume(out, line, step=step + 1)
            return
        self.exact_step = step
        self.close(out)
        track = self.track(out)
        folder = path[: max(path.rfind("/"), path.rfind("\\")) + 1]
        best, last = f"{folder}checkpoint_best.pt", f"{folder}checkpoint_last.pt"
        if path not in (best, last):
            track.saves.append(Checkpoint(path, step, epoch, record=line.record))
        # The line names only the first of the copies that are written.
        if path == best or (self.is_best_so_far and found[5] != "None"):
            self.overwrite(out, Checkpoint(best, step, epoch, record=line.record))
            track.claim = replace(track.claim or Claim(), step=step)
        if _setting(track.params, "checkpoint", "no_last_checkpoints") != "true":
            self.overwrite(out, Checkpoint(last, step, epoch, record=line.record))
        self.is_best_so_far = False


_find_named = checkpoints_named(
    r"checkpoint(?P<epoch>\d{1,8})\.pt",
    r"checkpoint_(?P<epoch>\d{1,8})_(?P<step>\d{1,15})\.pt",
    r"checkpoint_(?:best|last)\.pt",
    r"[\w.-]*(?P<average>avg|average)[\w.-]*\.pt",
    within=_PLACES,
)


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    yield from _find_named(run, history)
    for folder in run.places(_PLACES):
        for named in filter(None, map(_SCORED_NAME.fullmatch, folder.files)):
            # Digits after the third decimal are random.
            key = re.compile(rf"(?!(.*_)?best_)(.*_)?{named[1]}")
            places = {
                (step, epoch)
                for step, epoch, values in history.evaluations()
                if any(key.fullmatch(k) and rounds_to(v, named[2]) for k, v in values.items())
            }
            step, epoch = places.pop() if len(places) == 1 else (None, None)
            yield folder.checkpoint(named[0], step, epoch)


def _read_settings(run: Folder, track: Track) -> None:
    track.params = flatten(load_settings(run / ".hydra", "config.yaml"))
    _apply_settings(track)


def _find_averages(traces: Traces) -> Iterator[Average]:
    """Its script takes the latest of one kind of name, and its recipes at most ten."""
    for average in list(averages_by_name(traces)) or [Average(_USUAL_AVERAGE)]:
        kinds = _KINDS_OF_NAME if average.takes == "latest" else ("",)
        yield from (average._replace(name_pattern=kind) for kind in kinds)


class FairseqConvention(Convention):
    precedence = 9
    inner_folders = (rf"{BOARD_FOLDER}/((?:{HELD_OUT})[-_][^/]+)", r"(train_inner|valid\d)")
    first_epoch = 1

    def is_shown_by(self, clues: Clues) -> bool:
        return bool(clues.folder) and clues.names >= {"wpb", "bsz"}

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        kind = scalars.folder
        split = split_name(kind)[0] or "valid"
        return fairseq_series(name, name, kind, split, "" if split in ("train", kind) else kind)


FORMATS = [
    console_format(
        name="fairseq-log",
        description="fairseq training log (simple, JSON or progress bars)",
        framework="fairseq",
        recognise=prints(_SIGNATURE, b"num_updates"),
        reader=FairseqReader,
        convention=FairseqConvention,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=_read_settings,
            selects_on=("loss",),
            find_averages=_find_averages,
        ),
    )
]
