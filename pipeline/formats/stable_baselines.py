"""Stable-Baselines3's `progress.csv` and `progress.json`, and what it and the RL Zoo save beside them."""

from collections.abc import Iterator

from pipeline.formats.generic.jsonl import JsonlReader
from pipeline.formats.generic.layout import GENERIC_LAYOUT, PLACES
from pipeline.formats.generic.table import AnyTable
from pipeline.formats.trackers.convention import Clues, Convention
from pipeline.reading.format import Format
from pipeline.reading.json_lines import entries_if
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.placing import best_by
from pipeline.reading.settings import settings_files
from pipeline.reading.table_shape import column_names
from pipeline.records import Checkpoint, Track

_STEP, _SCORE = "time/total_timesteps", "eval/mean_reward"
_PLACES = (*PLACES, "best_model", "best", "eval", "logs")

_periodic_checkpoints = checkpoints_named(r".+_(?P<step>\d{1,15})_steps\.zip", within=_PLACES)
_read_zoo_settings = settings_files("args.yml", "config.yml")


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    yield from _periodic_checkpoints(run, history)
    # `EvalCallback` saves only on a higher reward, so ties go to the earlier evaluation.
    best = best_by(_SCORE, "max", history.evaluations())
    saved = [folder for folder in run.places(_PLACES) if "best_model.zip" in folder.files]
    for folder in saved:
        yield folder.checkpoint("best_model.zip", best.step if best and len(saved) == 1 else None)


def _read_settings(run: Folder, track: Track) -> None:
    # The RL Zoo keeps them in a folder named after the environment.
    _read_zoo_settings(run / run.name.rpartition("_")[0], track)
    assert GENERIC_LAYOUT.read_settings
    GENERIC_LAYOUT.read_settings(run, track)


class StableBaselinesConvention(Convention):
    precedence = 15

    def is_shown_by(self, clues: Clues) -> bool:
        return not clues.names.isdisjoint(("rollout/ep_rew_mean", "eval/mean_ep_length"))


FORMATS = [
    Format(
        name="sb3-csv",
        description="Stable-Baselines3's progress.csv",
        framework="stable-baselines3",
        recognise=lambda probe: _STEP in column_names(probe),
        reader=AnyTable,
        convention=StableBaselinesConvention,
        layout=Layout(
            find_checkpoints=_find_checkpoints, read_settings=_read_settings, selects_on=("mean_reward",)
        ),
    ),
    Format(
        name="sb3-jsonl",
        description="Stable-Baselines3's progress.json",
        framework="stable-baselines3",
        recognise=lambda probe: any(_STEP in entry for entry in entries_if(probe, _STEP.encode())),
        reader=JsonlReader,
    ),
]
