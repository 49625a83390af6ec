"""An experiment's directory in WeNet: checkpoints, a YAML sidecar for each, and `train.yaml`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.formats.wenet.averages import find_averages
from pipeline.formats.wenet.curves import add_result
from pipeline.reading.cells import cell_time
from pipeline.reading.format import Format, Probe
from pipeline.reading.layout import Folder, History, Layout
from pipeline.reading.lines import Line
from pipeline.reading.output import Output
from pipeline.reading.pairs import number
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import flatten, load_settings, load_yaml
from pipeline.reading.source import Source, decode
from pipeline.records import Checkpoint, Series, Track
from pipeline.regexes import Regex

_CHECKPOINT = Regex(
    r"(?:epoch_(?P<epoch>\d{1,8})|step_(?P<step>\d{1,15}))(?:\.pt)?|(?P<old>\d{1,8})\.pt|avg.*\.pt", re.ASCII
)
# What a save adds to the configuration that it dumps.
_PROGRESS_KEYS = {
    *("epoch", "step", "tag", "lr", "lrs", "save_time", "cv_loss", "loss_dict", "init_infos"),
    *("batch_idx", "grad_norm", "cv_step", "is_gradient_accumulation_boundary"),
}
_DEFINING = Regex(r"(model|encoder|decoder|optim|scheduler|dataset)(_conf\..*)?|accum_grad")


def checkpoint_named(path: str) -> Checkpoint | None:
    """None for `init.pt`, for `final.pt`, which is a link, and for any other name."""
    found = _CHECKPOINT.fullmatch(filesystem.basename(path))
    if not found:
        return None
    if found["step"]:
        # The name is taken before the step is counted: `step_999.pt` is validated as `Step 1000`.
        return Checkpoint(path, step=int(found["step"]) + 1)
    epoch = found["epoch"] or found["old"]
    return Checkpoint(path, epoch=int(epoch)) if epoch else Checkpoint(path, kind="average")


def apply_config(config: Mapping[Any, Any], track: Track) -> None:
    track.params = flatten({key: value for key, value in config.items() if key not in _PROGRESS_KEYS})
    track.settings = {name: value for name, value in track.params.items() if _DEFINING.fullmatch(name)}
    n_epochs = 1 if "save_interval" in config else config.get("max_epoch")
    track.planned_epochs = float(n_epochs) if isinstance(n_epochs, int) and 0 < n_epochs < 10**8 else None


def _find_checkpoints(run: Folder, _: History) -> Iterator[Checkpoint | None]:
    # DeepSpeed saves a directory, and may convert it to a file beside it.
    directories = [folder.name for folder in run.folders() if f"{folder.name}.pt" not in run.files]
    for name in (*run.files, *directories):
        if named := checkpoint_named(name):
            yield run.checkpoint(name, named.step, named.epoch, is_average=named.kind == "average")


def _read_settings(run: Folder, track: Track) -> None:
    sidecars = [name for name in run.matching("*.yaml") if checkpoint_named(name.removesuffix("yaml") + "pt")]
    name = next((name for name in ("train.yaml", "init.yaml", *sidecars) if name in run.files), "")
    apply_config(load_settings(run, name), track)
    last = track.planned_epochs and int(track.planned_epochs) - 1
    if "final.pt" in run.files or {f"{last}.yaml", f"epoch_{last}.yaml"} & run.files.keys():
        track.outcome = "finished"


LAYOUT = Layout(
    find_checkpoints=_find_checkpoints,
    read_settings=_read_settings,
    selects_on=("loss",),
    find_averages=find_averages,
)


class SidecarReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        text = decode(source.whole(limits.MAX_SETTINGS_BYTES))
        saved = load_yaml(text)
        epoch, step = (saved.get(key) if isinstance(saved, dict) else None for key in ("epoch", "step"))
        # The sibling project wekws saves `cv_loss` with no step.
        if not isinstance(epoch, int) or not (isinstance(step, int) or (step is None and "cv_loss" in saved)):
            raise BadFile("its `epoch` or `step` is missing or no whole number; repair or restore it")
        is_midway = str(saved.get("tag")).startswith("step_")
        # Only the epochs of 3.1 and later, which brought `lrs`, count the last update.
        if step is not None and (is_midway or "lrs" not in saved):
            step += 1
        track = out.track()
        track.first_epoch, track.order = 0, float(epoch if step is None else step)
        stem = saved.get("tag") or epoch
        track.saved_with = f"{stem}.pt"
        results = saved.get("loss_dict")
        time = cell_time(str(saved.get("save_time")), day_first=True)
        place = {"step": step, "epoch": epoch, "batch": step if is_midway else None, "time": time}
        results = results if isinstance(results, dict) else {"cv_loss": saved.get("cv_loss")}
        for key, value in results.items():
            name = str(key)
            at = _line_number(text, rf"^(?:  )?{re.escape(name)}:")
            line = Line(at, at, f"{name}: {value}")
            if isinstance(value, bool) or not isinstance(value, int | float):
                out.reject(line, f"{name} is not a number; correct or delete the line")
            else:
                add_result(out, line, name, value, "", **place)
        rates = saved["lrs"] if isinstance(saved.get("lrs"), list) else [saved.get("lr")]
        for index, rate in enumerate(map(number, map(str, rates))):
            if rate is not None:
                name = f"lr_{index}" if index else "lr"
                series = Series("train", name, name, grain="step" if is_midway else "epoch")
                out.add_value(series, _line_number(text, r"^lrs?:"), rate, track="", **place)


def _line_number(text: str, pattern: str) -> int:
    found = re.search(pattern, text, re.MULTILINE)
    return text.count("\n", 0, found.start()) + 1 if found else 1


def _is_sidecar(probe: Probe) -> bool:
    """Whether a result stands at the top level. `init.yaml` repeats a resumed checkpoint's, indented."""
    text = f"\n{probe.text}"
    if "\nepoch: " not in text or "\ntag: init" in text:
        return False
    return "\ncv_loss: " in text or "\nloss_dict:" in text


FORMATS = [
    Format(
        name="wenet-sidecar",
        description="The validation result that WeNet saves beside a checkpoint",
        framework="wenet",
        recognise=_is_sidecar,
        reader=SidecarReader,
        is_companion=True,
    )
]
