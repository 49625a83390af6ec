"""The console of a training that died before it logged a value. It gives a run, and the error."""

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.reading.endings import FAILURE_NEEDLES, note_ending
from pipeline.reading.format import Probe, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.lookalikes import looks_like_log
from pipeline.reading.output import Output
from pipeline.records import Track
from pipeline.regexes import Regex

_LOG_NAME = Regex(r"\.(log|out|err|[oe]\d+)(\.\d+)?$|^(log|std(out|err))[\w.-]*$")
_RANK_FILE = Regex(r"rank[-_]?(\d{1,5})\.\w+$")
_SIGNS_OF_TRAINING = Regex(
    # What trainers print as they start.
    r"(?i:\b(training (is )?start(ed|s)|(start|begin)(n?ing)? (the |model )?training|running training)\b)"
    r"|Training/evaluation parameters|Beginning experiment!|fairseq_cli\.train|espnet2\.bin\.\w{1,30}_train"
    r"|> initializing torch distributed|using accumulate grad|LOCAL_RANK: \d+ - CUDA_VISIBLE_DEVICES"
    # A traceback through a training script or loop.
    r"""|File "([^"\n]{0,300}[/_])?(pre|fine_?)?(train|tune)(er|ing)?"""
    r"""(_(?!data|set|split)\w{1,60})?\.py", line \d"""
    r"|\b(trainer\.(train|fit)|loss\.backward|model\.fit)\("
)


class FailedLaunchReader(ConsoleReader, kw_only=True):
    NEEDLES = ()
    WHOLE_TAIL = Regex("")

    def read_line(self, line: Line, out: Output) -> None:
        """It gets only the lines that may show a failure, which every console reader notes by itself."""
        if named := _RANK_FILE.search(out.path):
            self.track(out).rank = int(named[1])


def _recognise(probe: Probe) -> bool:
    """All of it must be in view, since training may follow a failure."""
    if not (
        probe.is_whole and _LOG_NAME.search(probe.name) and any(n in probe.head for n in FAILURE_NEEDLES)
    ):
        return False
    if not _SIGNS_OF_TRAINING.search(probe.text) or looks_like_log(probe):
        return False
    note_ending(track := Track(""), Lines(probe.text.encode()), last_progress=None)
    return track.outcome == "crashed"


FORMATS = [
    console_format(
        name="failed-launch",
        description="Console output of a training that died before its first step",
        recognise=_recognise,
        reader=FailedLaunchReader,
        specificity=Specificity.LAST_RESORT,
    )
]
