"""TensorBoard event files, read without TensorFlow or TensorBoard."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.formats.tensorboard import tfrecords
from pipeline.formats.tensorboard.events import Events, decode_events
from pipeline.formats.tensorboard.folders import ScalarsFolder, launch_time, place_of, scalars_folder
from pipeline.formats.trackers.convention import Clues
from pipeline.formats.trackers.known import convention_of, conventions
from pipeline.formats.trackers.scalars import Scalars, last_of, steps_of
from pipeline.reading.columns import clock_seconds
from pipeline.reading.format import Format, Precision, Probe
from pipeline.reading.output import Output
from pipeline.reading.pairs import printed_value
from pipeline.reading.readers import StartOver, StreamReader
from pipeline.reading.settings import flatten, load_json
from pipeline.records import Floats, Integers, Restart, Series, Track
from pipeline.regexes import Regex

# A point's epoch, and what shows the framework, can come after it. So the end of each block is
# only looked at, and is read with the next.
LOOKAHEAD_BYTES = 64 * 1024
_CREATED_AT = Regex(r"tfevents\.(\d{1,12})(?:\..*\.\d+\.(\d{1,3})(?!\d))?")
_REMEDY = "restore the file from a copy"


def _recognise(probe: Probe) -> bool:
    if probe.name.endswith(".profile-empty"):
        return False
    if tfrecords.payload_length(probe.head) is None:
        return "tfevents" in probe.name and (b"\0" in probe.head or not probe.head)
    # Data sets are stored in the same records, but only an event opens with a time.
    return "tfevents" in probe.name or probe.head.startswith(b"\x09", tfrecords.HEADER_BYTES)


def _times(seconds: Floats | None) -> Floats | None:
    is_plausible = seconds is None or 1e9 <= seconds.min() <= seconds.max() <= 4e9
    return seconds if seconds is None or is_plausible else clock_seconds(seconds)


def _horizon(ends: Integers, first_record: int, records: Integers) -> Integers:
    return ends.searchsorted(ends[records - first_record] + LOOKAHEAD_BYTES, side="right") - 1 + first_record


class EventReader(StreamReader):
    next_record: int = 1
    convention: str | None = None
    """Chosen at the first scalar, or by one of its `late_names`."""
    last_points: dict[str, tuple[float, float, float]] = msgspec.field(default_factory=dict)
    other_tags: set[str] = msgspec.field(default_factory=set)
    """Those of plugins whose numbers are not scalars."""
    inner_folder: ScalarsFolder | None = None
    """Where only the tag shows how deep inside its run the file lies."""

    def feed(self, data: bytes, out: Output) -> int:
        if len(data) <= LOOKAHEAD_BYTES:
            return 0
        records = tfrecords.find_records(data)
        n_ready = int(records.bounds[1:].searchsorted(len(data) - LOOKAHEAD_BYTES, side="right"))
        self._read(data, records, n_ready, out)
        end = int(records.bounds[-1])
        has_header = tfrecords.payload_length(data, end) is not None
        limit = limits.MAX_DOCUMENT_BYTES if has_header else limits.MAX_RECORD_BYTES
        if len(data) - end > limit:
            raise BadFile(
                f"no whole record lies in the {limit // limits.MIB} MiB after record {self.next_record}, "
                f"which is the limit; {_REMEDY}, or add it to `exclude`"
            )
        return int(records.bounds[n_ready])

    def finish(self, rest: bytes, out: Output) -> None:
        records = tfrecords.find_records(rest)
        self._read(rest, records, len(records.bounds) - 1, out)
        if not tfrecords.is_cut_short(tail := rest[records.bounds[-1] :]):
            _reject_damage(self.next_record, len(tail), out)

    def _read(self, data: bytes, records: tfrecords.Records, n_ready: int, out: Output) -> None:
        track = _opened_track(out)
        if not n_ready:
            return
        events = decode_events(data, records)
        for index in sorted((*records.damaged, *events.malformed)):
            if index < n_ready:
                n_bytes = int(records.bounds[index + 1] - records.bounds[index])
                _reject_damage(self.next_record + index, n_bytes, out)
        track.restarts += [
            Restart(self.next_record + i, step) for i, step in events.session_starts if i < n_ready
        ]
        _note_parameters(events, n_ready, track)
        self._add_scalars(events, records.bounds[1:], n_ready, out)
        self.next_record += n_ready

    def _add_scalars(self, events: Events, ends: Integers, n_ready: int, out: Output) -> None:
        self.other_tags |= {tag for tag, plugin in events.plugins.items() if plugin not in ("", "scalars")}
        place = place_of(out.path)
        end = self.next_record + n_ready
        by_tag = {
            tag: replace(points, record=number, line=number, time=_times(points.time))
            for tag, points in events.scalars.items()
            if tag not in self.other_tags
            for number in [points.record + self.next_record]
        }
        horizon = partial(_horizon, ends, self.next_record)
        scalars = Scalars(
            by_tag, place.label, self.last_points, horizon, "tensorboard", out.path, out.track()
        )
        ready = {tag: p[: p.record.searchsorted(end)] for tag, p in by_tag.items() if p.record[0] < end}
        if not ready:
            return
        if self.convention is None:
            first = next(iter(ready.values()))
            names, step = scalars.names_by(int(first.record[0])), float(steps_of(first)[0])
            clues = Clues(names, out.track().params, out.path, place.label, step)
            self.convention = convention_of(clues).framework
            inner = scalars_folder(out.path, *names) if len(names) == 1 else None
            self.inner_folder = inner if inner and (inner.split or len(by_tag) == 1) else None
        if not self.convention:
            _look_again(Clues({*by_tag, *self.last_points}, out.track().params, out.path, place.label))
        convention = conventions()[self.convention]
        label, key, depth = self.inner_folder or (place.label, "", 0)
        scalars = replace(scalars, folder=label)
        convention.describe(out.track(), ready)
        for series, points in convention.interpret(scalars, ready):
            if place.is_hparams:
                series, points = _reported_result(series), replace(points, step=None, epoch=None)
            if key:
                series = msgspec.structs.replace(
                    series, name=f"{series.name}_{key}", raw_name=f"{series.raw_name}/{key}"
                )
            out.add(series, points)
        self.last_points |= {tag: last_of(points) for tag, points in ready.items()}
        out.track().levels_up = depth or convention.levels_up(place.run_dir)
        out.track().needs_log_above = bool(key)
        out.track().output_dir = convention.output_dir(place.run_dir)


def _look_again(clues: Clues) -> None:
    for framework, convention in conventions().items():
        if not clues.names.isdisjoint(convention.late_names) and convention.is_shown_by(clues):
            raise StartOver(EventReader(convention=framework))


def _opened_track(out: Output) -> Track:
    if not out.tracks:
        track = out.track()
        track.has_utc_clock = True
        track.identity = place_of(out.path).mlflow_run
        if created := _CREATED_AT.search(filesystem.basename(out.path)):
            # One process numbers the files that it opens within a second.
            track.order = int(created[1]) + int(created[2] or 0) / 1000
    return out.track()


def _note_parameters(events: Events, n_ready: int, track: Track) -> None:
    found = list(events.hyperparameters)
    for index, tag, text in events.texts:
        name = tag.removesuffix("/text_summary")
        if any(name in convention.setting_names for convention in conventions().values()):
            found.append((index, {name: printed_value(text)}))
        if any(tag in convention.settings_tags for convention in conventions().values()):
            with suppress(ValueError):  # Other programs put prose under this tag.
                found.append((index, load_json(text)))
    for index, settings in sorted(found, key=lambda item: item[0]):
        if index < n_ready and isinstance(settings, dict):
            track.params.update(flatten(settings))


def _reported_result(series: Series) -> Series:
    """Keeps a figure given to `add_hparams` off the curves, as it may be the run's last or its best."""
    if series.split == "train":
        return msgspec.structs.replace(series, name=f"run_{series.name}", is_summary=True)
    return msgspec.structs.replace(series, variant="hparams")


def _reject_damage(record: int, n_bytes: int, out: Output) -> None:
    out.reject(record, f"the record is damaged; {_REMEDY}", f"{n_bytes:,} bytes skipped")


FORMATS = [
    Format(
        name="tensorboard",
        description="TensorBoard event file",
        recognise=_recognise,
        reader=EventReader,
        precision=Precision.FLOAT32,
        run_dir=lambda path: place_of(path).run_dir,
        label=launch_time,
        has_file_per_launch=True,
        may_be_empty=True,
        has_any_axis=True,
    )
]
