"""A history saved as one JSON document."""

import re

from pipeline.errors import BadFile
from pipeline.formats.history.contents import Contents, direction_of
from pipeline.formats.history.trainings import add_histories, histories_in
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.json_numbers import load_opening, load_with_lines
from pipeline.reading.lookalikes import is_code_or_prose
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source

_OPENING = re.compile(rb'\s*(\[\s*){0,2}\{\s*"')
_LIST_OF_LOSSES = re.compile(rb'loss(es)?"\s*:\s*\[')
_KEY = re.compile(rb'"([^"\\\n]{1,60})"\s*:')


class HistoryReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        add_histories(load_with_lines(source.whole()), out)


def _recognise(probe: Probe) -> bool:
    # A Trainer's state is left unclaimed only in a checkpoint that was never finished.
    if not _OPENING.match(probe.head) or probe.name == "trainer_state.json":
        return False
    keys = {key.decode(errors="replace") for key in _KEY.findall(probe.head)}
    if is_code_or_prose(probe) or not ("value" in keys or any(map(direction_of, keys))):
        return False
    document = load_opening(probe.head)
    if document is None:
        # It is claimed so that its reader says where it is damaged.
        return "history" in probe.name.lower() and bool(_LIST_OF_LOSSES.search(probe.head))
    try:
        if any(histories_in(document, probe.path)):
            return True
        # One list of every batch's loss can fill all that is seen of a large file.
        curves = (curve for training in Contents(document).trainings.values() for curve in training.curves)
        return not probe.is_whole and any(len(c.cells) > 100 and "loss" in c.name.lower() for c in curves)
    except BadFile:
        return False


FORMATS = [
    Format(
        name="history-json",
        description="A history in JSON: a list for each metric, or a record for each epoch",
        recognise=_recognise,
        reader=HistoryReader,
        specificity=Specificity.GENERIC,
        may_be_empty=True,
    )
]
