"""A history saved as one JSON document, or as Python prints one."""

from itertools import pairwise

from pipeline.errors import BadFile
from pipeline.formats.history.contents import Contents, direction_of
from pipeline.formats.history.trainings import add_histories, histories_in
from pipeline.reading.columns import is_position
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.json_numbers import load_opening, load_with_lines
from pipeline.reading.lookalikes import is_code_or_prose
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.regexes import Regex

_OPENING = Regex(rb'\s*(\[\s*){0,2}\{\s*"')
_LIST_OF_LOSSES = Regex(rb'loss(es)?"\s*:\s*\[')
_KEY = Regex(rb'"([^"\\\n]{1,60})"\s*:')
_BETWEEN_RECORDS = Regex(rb"\}(\s*\n)(?=\{)")
_PRINTED_OPENING = Regex(rb"\s*\[?\{'")
_NEW_STATEMENT = Regex(rb"\n[^\s\]}']")
_WRAPPED = Regex(rb"(?:np\.float\d\d|tensor|array)\(([^(),]{1,40})(?:, [^()]{1,60})?\)")
_PRINTED_LIST = Regex(rb"(?m)^ *([A-Za-z][\w ()%-]{1,40}?) *[:=] *(\[[^\[\]{}'\n]++\])[ ,\r]*$")
_LITERALS = {b"nan": b"NaN", b"inf": b"Infinity", b"None": b"null", b"True": b"true", b"False": b"false"}
_LITERAL = Regex(rb"(?<![\w'])(?:%s)(?![\w'])" % b"|".join(_LITERALS))


def _as_array(data: bytes) -> bytes:
    """Joins records that follow each other, unless they are JSON lines that give their step or epoch."""
    if not (data.startswith(b"{") and (gap := _BETWEEN_RECORDS.search(data))):
        return data
    first = data[: gap.start()]
    if b"\n" not in first and any(is_position(key.decode(errors="replace")) for key in _KEY.findall(first)):
        return data
    is_closed = data.rstrip().endswith(b"\n}" if b"\n" in first else b"}")
    whole = data if is_closed else data[: data.rindex(b"\n{")]
    return b"[%s]" % _BETWEEN_RECORDS.sub(rb"},\1", whole)


def _as_json(data: bytes) -> bytes:
    """Rewrites a printed dictionary, or a text of mostly lines like `loss: [0.9, 0.7]`, line for line."""
    if _OPENING.match(data):
        return _as_array(data)
    if not _PRINTED_OPENING.match(data) or _NEW_STATEMENT.search(data.lstrip()):
        lists = list(_PRINTED_LIST.finditer(data)) if b"]" in data else []
        if 4 * sum(len(found[0]) for found in lists) <= 3 * len(data):
            return data
        # A name that comes again is another training's, or no history's.
        if len({found[1] for found in lists}) < len(lists):
            return data
        gaps = (data.count(b"\n", a.end() if a else 0, b.start()) for a, b in pairwise([None, *lists]) if b)
        data = b"{%s}" % b",".join(
            b"\n" * n + b"'%s':%s" % found.groups() for n, found in zip(gaps, lists, strict=True)
        )
    return _LITERAL.sub(lambda word: _LITERALS[word[0]], _WRAPPED.sub(rb"\1", data)).replace(b"'", b'"')


class HistoryReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        add_histories(load_with_lines(_as_json(source.whole())), out)


def _recognise(probe: Probe) -> bool:
    # A Trainer's state is left unclaimed only in a checkpoint that was never finished.
    head = _as_json(probe.head)
    if not _OPENING.match(head) or probe.name == "trainer_state.json":
        return False
    keys = {key.decode(errors="replace") for key in _KEY.findall(head)}
    # JSON lines may give a position only after their settings, and a console may hold other lines.
    is_joined = probe.head.startswith(b"{") and head.startswith(b"[")
    is_placed = probe.head.startswith(b'{"') and any(map(is_position, keys))
    if is_joined and (is_placed or not probe.name.endswith((".json", ".jsonl", ".ndjson"))):
        return False
    is_named = "value" in keys or ("train" in keys and "loss" in probe.name.lower())
    if is_code_or_prose(probe) or not (is_named or any(map(direction_of, keys))):
        return False
    document = load_opening(head)
    if document is None:
        # It is claimed so that its reader says where it is damaged.
        return "history" in probe.name.lower() and bool(_LIST_OF_LOSSES.search(probe.head))
    try:
        if any(histories_in(document, probe.path)):
            return True
        # One list of every batch's loss can fill all that is seen of a large file.
        curves = (curve for training in Contents(document).trainings.values() for curve in training.curves)
        is_long = any(len(c.cells) > 100 and "loss" in c.name.lower() for c in curves)
        return is_long and not (probe.is_whole or is_joined)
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
