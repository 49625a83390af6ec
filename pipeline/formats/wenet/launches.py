"""One start of WeNet's `train.py`, and the experiment that it belongs to. A log may hold many of both."""

import msgspec

from pipeline import filesystem
from pipeline.formats.wenet.curves import Bar, Batch, Opening
from pipeline.formats.wenet.directory import apply_config
from pipeline.reading.endings import note_progress
from pipeline.reading.output import Output
from pipeline.reading.pairs import printed_settings
from pipeline.records import Restart, Track


class Launch(msgspec.Struct):
    config: str = ""
    """As printed, until there is a track to keep it."""
    directory: str | None = None
    loaded_from: str | None = None
    first_opening: Opening | None = None
    track_key: str | None = None
    """Set at the first point, as launches fail early and decoding loads checkpoints too."""
    is_complete: bool = False
    has_other_ranks: bool = False
    opening: Opening = Opening()
    bar: Bar = msgspec.field(default_factory=Bar)
    n_opening_bars: int = 0
    last_batch: tuple[int, int, int] | None = None
    """Record, epoch and batch."""
    last_result: tuple[int, int | None] | None = None
    """Epoch and step."""
    n_batches_per_epoch: int | None = None
    """Known in 1.x only, whose lines read `Batch number/total` and not `Batch epoch/number`."""
    waiting: list[Batch] = []
    """Lines of a rank other than 0, held back in case a lower one follows."""
    failure: Track = msgspec.field(default_factory=lambda: Track(""))
    """Holds the error of a launch that has no track yet."""

    def key(self, out: Output) -> str:
        if self.track_key is None:
            self.track_key = self._join_experiment(out)
        return self.track_key

    def track(self, out: Output) -> Track:
        return out.track(self.key(out))

    def batch_position(self, first: int, second: int, is_recent: bool) -> tuple[int | None, int]:
        """The epoch and batch that `Batch first/second` stands for."""
        if self.last_batch is None and not is_recent:
            # A log that starts mid-epoch gives one hint: logging intervals are round, and totals seldom are.
            starts_midway = self.opening.epoch is None and first % 10 == 0 and second % 10 != 0
            self.n_batches_per_epoch = second if first < second and (first == 0 or starts_midway) else None
        if second == self.n_batches_per_epoch:
            return self.opening.epoch, first
        self.n_batches_per_epoch = None
        return first, second

    def _restart(self) -> Restart | None:
        start = self.first_opening
        if not (self.loaded_from and start and (start.epoch or start.step)):
            return None
        if start.step is None:
            return Restart(start.record, epoch=start.epoch)
        # After a resume from an epoch's checkpoint, `Step` is already one past it.
        return Restart(start.record, step=start.step + (start.epoch == 0))

    def _join_experiment(self, out: Output) -> str:
        config, printed, restart = printed_settings(self.config) or {}, Track(""), self._restart()
        apply_config(config, printed)
        resumed_in = filesystem.parent(self.loaded_from or "") if restart else None
        directory = self.directory or printed.params.get("model_dir") or resumed_in
        starts_afresh = bool(self.first_opening and not (self.first_opening.epoch or self.first_opening.step))
        is_nameless = starts_afresh and not (config or directory)

        def continues(track: Track) -> bool:
            # With nothing to know its experiment by, a fresh start replaces only a launch that failed.
            if is_nameless and track.outcome != "crashed" and any(s.split == "valid" for s in track.series):
                return False
            has_other_settings = track.contradicts(printed.settings)
            return _may_be_same(track.output_dir, directory) and bool(restart or not has_other_settings)

        earlier = (key for key in reversed(out.tracks) if continues(out.tracks[key]))
        key = next(earlier, str(len(out.tracks) or ""))
        track = out.track(key)
        track.first_epoch = 0
        note_progress(track)
        if config:
            apply_config(config, track)
        if self.first_opening and self.first_opening.time:
            track.launches.append(self.first_opening.time)
        if restart:
            track.restarts.append(restart)
        if directory and not track.output_dir:
            set_output_dir(track, directory)
        self.config = ""
        return key


def set_output_dir(track: Track, directory: str) -> None:
    track.output_dir = directory.rstrip("/")
    track.label = filesystem.basename(track.output_dir)


def _may_be_same(known: str | None, announced: str | None) -> bool:
    """Whether the directory that a launch announces can be a track's."""
    if known is None or announced is None:
        return known is None  # A launch that names none must not supersede an experiment that has one.
    return filesystem.may_be_same(known, announced)
