"""The detectors of abandoned work, and the one function that supersedes what they find."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from pipeline.metrics.positions import at_or_past, distance
from pipeline.state.catalog import Mark
from pipeline.validation.attempts.across_formats import echoes
from pipeline.validation.attempts.leading_curve import Attempt, Moment, OneFormat
from pipeline.validation.attempts.timeline import Abandoned, Timeline
from pipeline.validation.run_series import Curve, Fate, RunSeries, by_curve, by_format


class Detection(NamedTuple):
    abandoned: Iterable[Abandoned]
    attempts: Sequence[Attempt] = ()
    """The run's attempts after the first, if the detector can tell them."""


def restart_in_unclocked_file(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    for file in (OneFormat(file) for own in formats for file in own.unclocked_files()):
        if file.attempts:
            yield Detection(Timeline(file.attempts).abandoned(file.all_series, file.leads))


def past_end_of_training(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    for own in (own for own in formats if own.attempts):
        end = Moment.at(own.leads[-1].chunks[-1], -1).mark
        if any((distance(end, attempt.last.mark) or 0) > 0 for attempt in own.attempts):
            start = Mark(*(None if at is None else math.nextafter(at, math.inf) for at in astuple(end)))
            for file in own.unclocked_files():
                yield from (Detection(_from(start, series)) for series in file if not series.curve.variant)


def rewritten_file(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    """A file's new version replaces the old curve from where it starts; wholly, if it has no positions."""
    for own in (own for own in formats if not own.all_series[0].log_format.is_copy):
        latest: dict[tuple[str, Curve], RunSeries] = {}
        for series in sorted(own.all_series, key=lambda series: (-series.entry.file.file_id, -series.order)):
            key = (series.entry.file.source_path, series.curve)
            if successor := latest.get(key):
                start = Moment.at(successor.chunks[0], 0).mark
                whole = (Abandoned(chunk, np.ones(chunk.size, bool)) for chunk in series.chunks)
                yield Detection(whole if start == Mark() else _from(start, series))
            latest[key] = series


def decoded_again(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    """Of several files about one decoding, those that are gone give way to a different rate on disk."""
    scored = [s for own in formats for s in own.all_series if s.index in s.entry.track.decodings]
    for same in by_curve(scored):
        rates = {series: series.entry.track.decodings[series.index].value for series in same}
        current = [rate for series, rate in rates.items() if series.entry.is_present]
        for series in (series for series in same if current and not series.entry.is_present):
            # Toolkits round to one decimal or to two.
            if all(abs(rates[series] - r) > (0.0501 if r == round(r, 1) else 0.00501) for r in current):
                yield Detection([Abandoned(chunk, np.ones(chunk.size, bool)) for chunk in series.chunks])


def restart_in_leading_curve(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    for own in (own for own in formats if own.attempts):
        yield Detection(Timeline(own.attempts).abandoned(own.all_series, own.leads), own.attempts)


def resume_after_checkpoints(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    """The earlier attempt may have left no log but the copies that were saved with its checkpoints."""
    saved = [series for own in formats for series in own.all_series if series.entry.track.saved_with]
    for own in formats if saved and len(formats) > 1 else ():
        if lead := next((lead for lead in own.leads if lead.entry.track.restarts), None):
            first, restart = Moment.at(lead.chunks[0], 0), lead.entry.track.restarts[0]
            older = [
                series
                for series in saved
                if series.entry.track.has_utc_clock == lead.entry.track.has_utc_clock
                and (series.entry.outline.last_time or math.inf) < (first.time or -math.inf)
            ]
            if older and restart.record <= first.record:
                last = Moment.at(max(older, key=lambda series: series.order).chunks[-1], -1)
                attempts = [Attempt(last, first, first.start(restart), restart)]
                yield Detection(Timeline(attempts).abandoned(older, leads=()), attempts)


def abandoned_in_another_format(formats: Sequence[OneFormat]) -> Iterator[Detection]:
    if len(formats) > 1:
        yield from map(Detection, map(echoes, by_curve([s for own in formats for s in own.all_series])))


DETECTORS: dict[str, Callable[[Sequence[OneFormat]], Iterator[Detection]]] = {
    "a file with no clock goes back in its own positions": restart_in_unclocked_file,
    "it lies past the present end of training": past_end_of_training,
    "its file was overwritten": rewritten_file,
    "another file gives a later score for its decoding": decoded_again,
    "the training position goes back": restart_in_leading_curve,
    "the log opens with a resume, after the checkpoints were saved": resume_after_checkpoints,
    "another format shows that it was abandoned": abandoned_in_another_format,
}
"""By their reasons. Each sees what those before it superseded, and the first to find a point decides."""


def supersede(all_series: Sequence[RunSeries]) -> list[Attempt]:
    """Applies the detectors. Returns the attempts after the first, from the detection that has the most."""
    formats, attempts = [OneFormat(same) for same in by_format(all_series)], list[Attempt]()
    for reason, detector in DETECTORS.items():
        for found in detector(formats):
            for chunk, rows, numbers in found.abandoned:
                chunk.condemn(rows, Fate.SUPERSEDED, f"its attempt was abandoned: {reason}")
                chunk.attempts = np.maximum(chunk.attempts, numbers)
            if len(found.attempts) > len(attempts):
                attempts = [_settled(attempt, reason) for attempt in found.attempts]
    return attempts


def _from(start: Mark, series: RunSeries) -> Iterator[Abandoned]:
    step, epoch = (math.nan if place is None else place for place in (start.step, start.epoch))
    for chunk in series.chunks:
        points = chunk.load()
        rows = at_or_past(points.step, chunk.epochs(points), step, epoch)
        yield Abandoned(chunk, np.broadcast_to(rows, chunk.size))


def _settled(attempt: Attempt, reason: str) -> Attempt:
    """Where a new file repeats the old one's history, the attempt starts at the first point that differs."""
    old, new, start = attempt.last.series, attempt.first.series, attempt.start
    is_next_file = old is not new and old.entry.format == new.entry.format
    redone = [chunk for chunk in old.chunks if is_next_file and chunk.has(Fate.SUPERSEDED)]
    if redone and any(chunk.has(Fate.REPEATED) for chunk in old.chunks):
        start = Moment.at(redone[0], int(redone[0].having(Fate.SUPERSEDED).argmax())).mark
    return replace(attempt, start=start, reason=attempt.reason or reason)
