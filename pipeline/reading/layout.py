"""What a framework leaves beside its logs: checkpoints and settings."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from pipeline import filesystem, limits
from pipeline.filesystem import FileInfo
from pipeline.reading.averages import FindAverages, averages_by_name
from pipeline.reading.source import decode, open_source
from pipeline.records import Checkpoint, Track
from pipeline.regexes import Pattern, Regex

if TYPE_CHECKING:
    # A real import would have every file read again after a change to the catalog.
    from pipeline.state.catalog import Outline

WEIGHT_SUFFIXES = (
    *(".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".distcp", ".pth.tar"),
    *(".h5", ".hdf5", ".keras", ".nemo", ".msgpack", ".onnx"),
)


@dataclass(frozen=True)
class Folder:
    """A directory as the walk saw it. Whatever is asked of it is recorded as a dependency of the run.

    Code, media, arrays and archives are not listed. They are found by their name, or by a pattern.
    """

    path: str
    listing: Mapping[str, Mapping[str, FileInfo]]
    """Directory path to its files by name."""
    subfolders: Mapping[str, list[str]]
    """Directory path to the names of the directories in it."""
    weight_suffixes: tuple[str, ...] = ()
    """Those of the layout."""
    seek: Callable[[str, str], Iterable[str]] = lambda directory, pattern: ()
    """The names in a directory that are not listed, and match a regular expression."""

    @property
    def name(self) -> str:
        return filesystem.basename(self.path)

    @property
    def files(self) -> Mapping[str, FileInfo]:
        return self.listing.get(self.path, {})

    @property
    def exists(self) -> bool:
        return self.path in self.listing or self.path in self.subfolders

    @property
    def parent(self) -> "Folder":
        return self._at(filesystem.parent(self.path))

    def __truediv__(self, name: str) -> "Folder":
        """Empty if there is no such directory."""
        return self._at(filesystem.join(self.path, name))

    def _at(self, path: str) -> "Folder":
        return Folder(path, self.listing, self.subfolders, self.weight_suffixes, self.seek)

    def folders(self) -> list["Folder"]:
        return [self / name for name in self.subfolders.get(self.path, ())]

    def places(self, names: Iterable[str]) -> list["Folder"]:
        """The directories with these names; the empty name is this one."""
        return [self / name if name else self for name in names]

    def walk(self) -> Iterator[tuple[str, FileInfo]]:
        """Every file below, by its path from here."""
        yield from self.files.items()
        for folder in self.folders():
            yield from ((f"{folder.name}/{name}", info) for name, info in folder.walk())

    def matching(self, pattern: str) -> list[str]:
        """The files whose name matches a shell pattern."""
        regex = translate(pattern)
        return sorted({*filter(re.compile(regex).match, self.files), *self.seek(self.path, regex)})

    def search(self, pattern: Pattern) -> list[str]:
        """The listed files whose name holds a match. The walk's own listing remembers the answer."""
        search = getattr(self.files, "search", None)
        return search(pattern) if search else list(filter(pattern.search, self.files))

    def read_text(self, name: str) -> str:
        """A small text file. Never call it on weights."""
        with open_source(filesystem.join(self.path, name), self.files[name].size) as source:
            return decode(source.whole(limits.MAX_SETTINGS_BYTES))

    def checkpoint(
        self, name: str, step: int | None = None, epoch: int | None = None, is_average: bool = False
    ) -> Checkpoint | None:
        """The file or directory `name` as a checkpoint, or None if it holds no weights."""
        if name in self.files:
            contents = weights = [self.files[name]]
        else:
            below = dict((self / name).walk())
            contents = list(below.values())
            weights = [info for path, info in below.items() if _is_model_weights(path, self.weight_suffixes)]
        if not any(info.size for info in weights):
            return None
        return Checkpoint(
            filesystem.join(self.path, name),
            step,
            epoch,
            "average" if is_average else "snapshot",
            size_bytes=sum(info.size for info in contents if not info.is_link),
            modified_at=max(info.modified_at for info in weights),
        )


_TRAINER_STATE = Regex(r"(training_args|optimizer|scheduler|scaler|rng_state|random_states)[\w-]*\.")


def _is_model_weights(path: str, suffixes: tuple[str, ...]) -> bool:
    return path.endswith(WEIGHT_SUFFIXES + suffixes) and not _TRAINER_STATE.match(filesystem.basename(path))


class Evaluation(NamedTuple):
    step: int | None
    epoch: int | None
    raw_values: dict[str, float]
    """By raw name."""


def evaluations_by(
    axis: Literal["step", "epoch"], evaluations: Iterable[Evaluation]
) -> defaultdict[int | None, list[Evaluation]]:
    """An index, so that each of many checkpoints need not look at every evaluation."""
    index = defaultdict(list)
    for evaluation in evaluations:
        index[getattr(evaluation, axis)].append(evaluation)
    return index


class History(Protocol):
    """A run's surviving points, for checkpoints whose names do not say where they belong."""

    def evaluations(self) -> list[Evaluation]:
        """In training order."""


@dataclass(eq=False)
class Training:
    """Launches that are known to be one training, for a framework that opens a folder for each."""

    outlines: list["Outline"]
    """Of its files that have a training curve with steps, launch after launch."""
    folders: list[Folder]


FindCheckpoints = Callable[[Folder, History], Iterable[Checkpoint | None]]
ReadSettings = Callable[[Folder, Track], None]


def checkpoints_named(*patterns: str, within: tuple[str, ...] = ("",)) -> FindCheckpoints:
    """Finds entries whose whole name matches. Groups `step`, `epoch` and `average` describe them."""
    compiled = list(map(Regex, patterns))

    def find(run: Folder, _: History) -> Iterator[Checkpoint | None]:
        for folder in run.places(within):
            sought = (name for pattern in patterns for name in folder.seek(folder.path, pattern))
            for name in dict.fromkeys((*folder.files, *sought, *folder.subfolders.get(folder.path, ()))):
                if match := next(filter(None, (pattern.fullmatch(name) for pattern in compiled)), None):
                    found = match.groupdict()
                    step, epoch = (int(found[key]) if found.get(key) else None for key in ("step", "epoch"))
                    yield folder.checkpoint(name, step, epoch, is_average=bool(found.get("average")))

    return find


@dataclass(frozen=True, kw_only=True)
class Layout:
    find_checkpoints: FindCheckpoints | None = None
    read_settings: ReadSettings | None = None
    """Fills an empty track from the run's directory: params, and any claim, plan, label or outcome."""
    selects_on: tuple[str, ...] = ()
    """The metrics that the framework selects on by default, spelt like `Series.name`; first found wins."""
    weight_suffixes: tuple[str, ...] = ()
    """How its weights' names end, if not in one of `WEIGHT_SUFFIXES`: `(".npz",)`, for example."""
    first_step: int = 1
    """The number that the framework gives its first update."""
    loss_weight: str | None = None
    """The training metric that weighs each training loss in an epoch's mean, spelt like `Series.name`."""
    launch_number: Callable[[str], int | None] = lambda directory: None
    """Where each launch opens a numbered folder, that number for such a folder."""
    resumes: Callable[[Training, Sequence[Training]], Training | None] = lambda later, earlier: None
    """Which of the trainings in the folders beside it a launch carries on, if that is certain."""
    selects_on_all_sets: bool = False
    """The trainer selects on the mean, or the sum, of its metric over all validation sets."""
    find_averages: FindAverages = averages_by_name
    """The averages of its snapshots that were made, or that its recipe would make."""
