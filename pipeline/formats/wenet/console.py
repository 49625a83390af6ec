"""WeNet's console output, in every version. Each experiment in a log is a track."""

import math
import re
from collections import deque
from itertools import islice

import msgspec
import numpy as np
from msgspec.structs import replace

from pipeline.formats.wenet import bars
from pipeline.formats.wenet.convention import WenetConvention
from pipeline.formats.wenet.curves import Batch, Opening, add_result, training_curves
from pipeline.formats.wenet.directory import LAYOUT, checkpoint_named
from pipeline.formats.wenet.launches import Launch, set_output_dir
from pipeline.formats.wenet.messages import Message, candidates, messages_in, named_values
from pipeline.reading.endings import note_ending, note_finished
from pipeline.reading.format import Format, Precision, Probe, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.masks import Masks
from pipeline.reading.output import Output
from pipeline.reading.readers import LineReader
from pipeline.reading.templates import Alike, Parsed, Stretches
from pipeline.records import Floats, Points
from pipeline.regexes import Regex

_SIGNATURE = Regex(
    r"Epoch \d+ (?:Step \d+ )?(?:TRAIN|CV) info |TRAIN (?:\|[^\n]{1,40}\| )?Batch \d+/\d+ loss "
    r"|Epoch \d+ TRAIN: [^\n]{1,500}, loss="
)
_BATCH = Regex(r"(\d{1,15})/(\d{1,15})( loss .*)", re.ASCII)
_ACCUMULATION = Regex(r"([1-9]\d{0,8}) times", re.ASCII)
_ENGINE_PATH = Regex(r"(\S.{0,1000})/(init|epoch_\d+|step_\d+)/\w*model_states\.pt")
_PATH = Regex(r"\S.{0,1000}\.pt")
# Ranks move in lockstep, so one that stays silent for this many lines of another writes elsewhere.
_LINES_TO_WAIT_FOR_RANK_0 = 20


class Block(msgspec.Struct):
    """What a block holds for the current launch from `first_row` on, to become points in one go."""

    lines: Lines
    out: Output
    usual_redraws: Floats
    first_row: int = 0
    openings: list[Opening] = []
    other_redraws: list[tuple[float, ...]] = []
    batches: list[Batch] = []
    stretches: list[dict[str, Points]] = []
    """Of `TRAIN Batch` lines that were read in bulk."""
    progress: list[int] = []
    """Records that show training going on."""

    def row(self, line: Line) -> int:
        return line.record - int(self.lines.records[0])

    def reject(self, line: Line, what: str) -> None:
        if not self.lines.is_tail:
            self.out.reject(line, f"this {what} is cut or holds no numbers; correct or delete the line")

    def redraws_before(self, row: int) -> Floats:
        start, end = np.searchsorted(self.usual_redraws[bars.ROW], (self.first_row, row))
        if not self.other_redraws:
            return self.usual_redraws[:, start:end]
        redraws = np.concatenate((self.usual_redraws[:, start:end], np.array(self.other_redraws).T), axis=1)
        return redraws.take(np.argsort(redraws[bars.ROW], kind="stable"), axis=1)


def _batch_in(message: Message) -> tuple[int, int, dict[str, float]] | None:
    """The two numbers after `Batch`, and the values."""
    found = _BATCH.fullmatch(message.body)
    values = named_values(found[3]) if found else None
    # Only the sibling project wekws names no rank.
    if not found or not values or (message.rank is None and list(values) != ["loss", "acc"]):
        return None
    values.pop("rank", None)
    return int(found[1]), int(found[2]), values


def _parsed_batch(text: str) -> Parsed | None:
    message, *others = *messages_in(Line(0, 0, text)), None
    if not message or any(others) or message.kind != "batch" or message.rank is None or bars.MARKER in text:
        return None
    if not (found := _batch_in(message)):
        return None
    first, second, values = found
    # No name of a value starts with a sign.
    return Parsed(None, {"#rank": message.rank, "#first": first, "#second": second, **values}, message.time)


class WenetReader(LineReader):
    launch: Launch = msgspec.field(default_factory=Launch)
    rank: int | None = None
    """The lowest that has logged, which is the one followed."""
    is_rank_settled: bool = False

    def read_lines(self, lines: Lines, out: Output) -> None:
        masks = Masks(lines)
        redraws, n_read = bars.usual_redraws(lines, masks)
        block = Block(lines, out, redraws, openings=[self.launch.opening])
        rests = candidates(lines, masks, n_read)
        stretches = Stretches(rests, b"Batch ", _parsed_batch)
        remaining = iter(rests)
        for line in remaining:
            if (alike := stretches.starting_at(line.record)) and self._read_batches(alike, block):
                deque(islice(remaining, len(alike) - 1), maxlen=0)
                continue
            if bars.MARKER in line.text:
                self._read_bars(line, block)
            for message in messages_in(line):
                if message.rank is None or self._follows(message.rank):
                    getattr(self, f"_read_{message.kind}")(message, block)
        self._add_points(block, len(lines))

    def close(self, out: Output) -> None:
        launch = self.launch
        for series, points in training_curves({}, launch.waiting):
            out.add(series, points, launch.key(out))
        launch.waiting = []
        if launch.failure.outcome and not out.tracks:
            track, failure = launch.track(out), launch.failure
            track.outcome, track.error, track.error_line = failure.outcome, failure.error, failure.error_line
        if launch.is_complete and launch.track(out).outcome is None:
            note_finished(launch.track(out))

    def _read_bars(self, line: Line, block: Block) -> None:
        launch = self.launch
        for redraw in bars.redraws_in(line.text, block.row(line)):
            if redraw.fields:
                block.other_redraws.append(redraw.fields)
            elif launch.has_other_ranks:
                launch.n_opening_bars += 1
                # Bars name no rank, so where every rank draws one they cannot be told apart.
                is_alone = launch.n_opening_bars == 1
                self._open(replace(launch.opening, record=line.record, has_usable_bars=is_alone), block)
            if redraw.is_damaged:
                block.reject(line, "progress bar")

    def _read_opening(self, message: Message, block: Block) -> None:
        epoch, step = message.epoch_and_step
        before, has_rank = self.launch.opening, message.rank is not None
        if has_rank and before.epoch is not None and epoch <= before.epoch:
            self._end_launch(message.line, block)
        self.is_rank_settled |= has_rank
        launch = self.launch
        launch.n_opening_bars = 0
        self._open(Opening(message.line.record, epoch, step, message.time, before.accumulation), block)
        launch.first_opening = launch.first_opening or launch.opening

    def _read_accumulation(self, message: Message, block: Block) -> None:
        found, opening = _ACCUMULATION.match(message.body), self.launch.opening
        if found and int(found[1]) != opening.accumulation:
            self._open(replace(opening, record=message.line.record, accumulation=int(found[1])), block)

    def _read_batch(self, message: Message, block: Block) -> None:
        line = message.line
        if not (found := _batch_in(message)):
            block.reject(line, "training line")
            return
        first, second, values = found
        epoch, batch = self.launch.batch_position(first, second, "grad_norm" in values)
        opening, last = self.launch.opening, self.launch.last_batch
        if last and last[0] < opening.record and (epoch or 0, batch) < last[1:]:
            n_batches = self.launch.n_batches_per_epoch
            self._end_launch(line, block)
            self.launch.n_batches_per_epoch = n_batches
            self._open(opening, block)
        launch = self.launch
        params = launch.track(block.out).params
        launch.last_batch = (line.record, epoch or 0, batch)
        if opening.accumulation > 1 and values.get("grad_norm") == 0:
            del values["grad_norm"]
        start = opening.start_of(epoch, params)
        step = None if start is None else start + math.ceil(batch / opening.accumulation)
        in_epoch = batch if step is None else None
        launch.waiting.append(Batch(line.record, line.number, step, epoch, in_epoch, message.time, values))
        block.progress.append(line.record)
        self.is_rank_settled |= not self.rank or len(launch.waiting) >= _LINES_TO_WAIT_FOR_RANK_0
        if self.is_rank_settled:
            block.batches += launch.waiting
            launch.waiting = []

    def _read_batches(self, alike: Alike, block: Block) -> bool:
        """Does what `_read_batch` would do with each line, once the epoch is under way."""
        launch, ranks = self.launch, alike.columns["#rank"]
        opening, last = launch.opening, launch.last_batch
        if not (last and last[0] >= opening.record and self.is_rank_settled) or launch.waiting:
            return False
        if ranks.min() != self.rank:
            return False
        own = alike[ranks == self.rank]
        _, firsts, seconds = (own.columns.pop(name) for name in ("#rank", "#first", "#second"))
        epoch: int | None
        if launch.n_batches_per_epoch is None and (firsts == firsts[0]).all():
            epoch, batches = int(firsts[0]), seconds
        elif (seconds == launch.n_batches_per_epoch).all():
            epoch, batches = opening.epoch, firsts
        else:
            return False
        launch.has_other_ranks |= len(own) < len(alike)
        launch.last_batch = (int(own.records[-1]), epoch or 0, int(batches[-1]))
        start = opening.start_of(epoch, launch.track(block.out).params)
        steps = None if start is None else start + np.ceil(batches / opening.accumulation)
        epochs = None if epoch is None else np.full(len(own), float(epoch))
        place = steps, epochs, batches if start is None else None, own.times
        found = {name: Points(own.records, own.lines, value, *place) for name, value in own.columns.items()}
        if opening.accumulation > 1 and (norms := found.get("grad_norm")):
            found["grad_norm"] = norms[norms.value != 0]
        block.stretches.append(found)
        block.progress.append(launch.last_batch[0])
        return True

    def _read_result(self, message: Message, block: Block) -> None:
        launch, has_rank = self.launch, message.rank is not None
        values = named_values(message.body)
        if not values or not values.keys() & {"cv_loss", "loss"} or ("lr" in values and not has_rank):
            block.reject(message.line, "validation result")
            return
        epoch, step = position = message.epoch_and_step
        last = launch.last_result
        if last and not has_rank and (position == last or (launch.has_other_ranks and epoch < last[0])):
            return
        launch.last_result = position
        track = launch.track(block.out)
        is_midway = "save_interval" in track.params or (step and track.saves and track.saves[-1].step == step)
        place = {"step": step, "epoch": epoch, "batch": step if is_midway else None, "time": message.time}
        key = launch.key(block.out)
        for name, value in values.items():
            if name != "rank" and name.partition("_")[0] != "lr":
                add_result(block.out, message.line, name, value, key, **place)
        launch.is_complete = epoch + 1 == track.planned_epochs
        block.progress.append(message.line.record)

    def _read_save(self, message: Message, block: Block) -> None:
        if not (path := _PATH.match(message.body)):
            return
        directory, _, name = path[0].rpartition("/")
        if name == "init.pt":
            self._end_launch(message.line, block)
            self.launch.directory = directory
        elif saved := checkpoint_named(path[0]):
            track = self.launch.track(block.out)
            if directory and not track.saves:
                set_output_dir(track, directory)
            epoch, step = self.launch.last_result or (None, None)
            step = step if saved.step is None and saved.epoch == epoch else saved.step
            track.saves.append(replace(saved, step=step, record=message.line.record))

    def _read_engine_save(self, message: Message, block: Block) -> None:
        """Takes the directory from DeepSpeed's own line, since WeNet prints none for these saves."""
        if not (path := _ENGINE_PATH.match(message.body)):
            return
        if path[2] == "init":
            self._end_launch(message.line, block)
            self.launch.directory = path[1]
        elif not (track := self.launch.track(block.out)).output_dir:
            set_output_dir(track, path[1])

    def _read_rendezvous(self, message: Message, block: Block) -> None:
        """Takes the directory from `ddp_init`. Up to 2.x, a resume names it nowhere else until it saves."""
        directory, _, name = message.body.strip().rpartition("/")
        if name == "ddp_init":
            self._end_launch(message.line, block)
            self.launch.directory = directory

    def _read_load(self, message: Message, block: Block) -> None:
        if path := _PATH.match(message.body):
            self._end_launch(message.line, block)
            self.launch.loaded_from = path[0] if "/" in path[0] else f"./{path[0]}"

    def _read_config(self, message: Message, block: Block) -> None:
        text = message.line.text[message.start :]
        if "'encoder_conf'" in text and "'optim" in text:
            self._end_launch(message.line, block)
            self.launch.config = text

    def _read_averaging(self, message: Message, block: Block) -> None:
        """Ends the launch where averaging begins, so that later failures are not the training's."""
        launch = self.launch
        if launch.last_result:
            launch.is_complete |= launch.track(block.out).planned_epochs is None
            self._end_launch(message.line, block)

    def _follows(self, rank: int) -> bool:
        if self.rank is not None and rank != self.rank:
            self.launch.has_other_ranks = True
        if self.rank is None or rank < self.rank:
            self.rank, self.launch.waiting, self.launch.last_batch = rank, [], None
        return rank == self.rank

    def _open(self, opening: Opening, block: Block) -> None:
        self.launch.opening = opening
        block.openings.append(opening)

    def _end_launch(self, line: Line, block: Block) -> None:
        """Ends the launch at `line` and begins another, unless this one has yet to train."""
        self._add_points(block, block.row(line))
        self.launch.first_opening = None
        if self.launch.track_key is not None:
            self.close(block.out)
            self.launch = Launch()
            block.openings = [self.launch.opening]

    def _add_points(self, block: Block, end_row: int) -> None:
        launch, out = self.launch, block.out
        from_bars = launch.bar.advance(block.redraws_before(end_row), block.openings, block.lines)
        for series, points in training_curves(from_bars, block.batches, block.stretches):
            out.add(series, points, launch.key(out))
            block.progress.append(int(points.record[-1]))
        if launch.track_key is not None:
            launch.track(out).rank = self.rank or 0
            if block.first_row < end_row:
                last_progress = max(block.progress, default=None)
                note_ending(launch.track(out), block.lines, last_progress, block.first_row, end_row)
        elif block.first_row < end_row:
            note_ending(launch.failure, block.lines, None, block.first_row, end_row)
        block.first_row, block.openings = end_row, [launch.opening]
        block.other_redraws, block.batches, block.stretches, block.progress = [], [], [], []


def _is_wenet_log(probe: Probe) -> bool:
    return probe.holds(b"TRAIN", b"CV info") and bool(_SIGNATURE.search(probe.text))


FORMATS = [
    Format(
        name="wenet-log",
        description="WeNet's console output",
        framework="wenet",
        recognise=_is_wenet_log,
        reader=WenetReader,
        specificity=Specificity.CONSOLE,
        precision=Precision.ROUNDED,
        layout=LAYOUT,
        convention=WenetConvention,
        has_file_per_launch=True,
    )
]
