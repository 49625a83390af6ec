"""fairseq2's text log, `logs/rank_N.log`, or a captured console. It repeats the JSONL, rounded."""

from msgspec import field

from pipeline import filesystem
from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.fairseq2.names import UnnamedSets, is_scored, series_displayed
from pipeline.reading.endings import note_finished
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, pairs
from pipeline.reading.prefixes import clock
from pipeline.records import Split
from pipeline.regexes import Regex

_OPENING = Regex(r"(?<= - )(Train|Validation|Evaluation) Metrics(?= \(step| -|$)")
_RECORD = Regex(
    rf"{_OPENING.pattern}(?: \(step (?P<step>\d{{1,15}})\))? - (?:(?P<set>[^:|]{{1,200}}?) - )?(?P<body>.*)"
)
_CONTINUATION = Regex(r" {9,}(?!(?:INFO|WARNING|ERROR|DEBUG) )\S")
_RESUMED = Regex(r"Restoring training from .{0,40} step (\d{1,15})")
_FINISHED = Regex(r" - (?:Training complete|Task finished)")
_RANK_FILE = Regex(r"/logs/rank_(\d{1,5})\.log$")
_SPLITS: dict[str, Split] = {"Train": "train", "Validation": "valid", "Evaluation": "test"}
_MAX_RECORD_CHARACTERS = 100_000


class Fairseq2LogReader(ConsoleReader, kw_only=True):
    NEEDLES = (b" Metrics", b"Restoring training", b"Training complete", b"Task finished")
    WHOLE_TAIL = Regex(r"([\d>]s|%|B|[.!])$|(Total [\w ]+|Scale): [\d,.]+$")
    FIRST_EPOCH = 1

    held: Line | None = None
    """A record that the console may have wrapped onto the next line."""
    sets: UnnamedSets = field(default_factory=UnnamedSets)

    def read_line(self, line: Line, out: Output) -> None:
        if self.held and _CONTINUATION.match(line.text) and len(self.held.text) < _MAX_RECORD_CHARACTERS:
            self.held = self.held._replace(text=f"{self.held.text} {line.text.strip()}")
            return
        self.close(out)
        if not self.is_followed():
            return
        if named := _RANK_FILE.search(out.path):
            self.track(out).rank = int(named[1])
        if _OPENING.search(line.text):
            self.held, self.wants_every_line = line, True
        elif found := _RESUMED.search(line.text):
            self.resume(out, line, step=int(found[1]) + 1)
        elif _FINISHED.search(line.text):
            note_finished(self.track(out))

    def close(self, out: Output) -> None:
        line, self.held, self.wants_every_line = self.held, None, False
        if line is None or not (found := _RECORD.search(line.text)):
            return
        split, step = _SPLITS[found[1]], int(found["step"]) if found["step"] else None
        values = self.numbers(out, line, _cells(found["body"]))
        sizes = values.get("Number of Examples"), values.get("Number of Elements")
        dataset = found["set"] or ("" if split == "train" else self.sets.name(step, *sizes))
        record = {
            series: values[key] / 100 if key.endswith("(%)") else values[key]
            for key, series in series_displayed(tuple(values), split, dataset).items()
            if is_scored(series, values[key])
        }
        self.add(out, line, record, step=step, epoch=count(values.get("Data Epoch")), time=clock(line.text))


def _cells(body: str) -> dict[str, str]:
    """The record's cells by key. `<1` is left out, and a list gives a cell for each parameter group."""
    cells: dict[str, str] = {}
    for key, cell in pairs(body, "|", ": ").items():
        if ", " in cell:
            cells |= {f"{key}[{index}]": item for index, item in enumerate(cell.split(", "))}
        elif not cell.startswith("<"):
            cells[key] = cell
    return cells


def _run_dir(path: str) -> str:
    return path[: named.start()] if (named := _RANK_FILE.search(path)) else filesystem.parent(path)


FORMATS = [
    console_format(
        name="fairseq2-log",
        description="fairseq2 text log (logs/rank_0.log) or console output",
        framework="fairseq2",
        recognise=prints(
            Regex(r"INFO +[\w.]{1,100} - (Train|Validation|Evaluation) Metrics (\(step|-)"), b" Metrics "
        ),
        reader=Fairseq2LogReader,
        run_dir=_run_dir,
    )
]
