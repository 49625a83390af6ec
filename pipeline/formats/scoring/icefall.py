"""The three files that icefall writes about a decoding: `wer-summary-*`, `errs-*` and `recogs-*`.

Only the summary names the decoding's setting, so it lists the other files' names, and they take on its own.
"""

import ast
import re
from collections.abc import Sequence

from msgspec.structs import replace

from pipeline import filesystem
from pipeline.reading.decodings import add_decoding, add_summed, line_groups, whole_text
from pipeline.reading.format import Format, Precision, Probe, outside
from pipeline.reading.lines import Lines
from pipeline.reading.output import Output
from pipeline.reading.pairs import number
from pipeline.reading.readers import DocumentReader, LineReader
from pipeline.reading.source import Source
from pipeline.reading.splits import split_name
from pipeline.reading.utterances import Utterance, aligned, counts_of, table_of
from pipeline.records import AFTER_TRAINING, Counts, Decoding, Series, Split
from pipeline.regexes import Regex

_HEADER = Regex(r"settings\s+([WCP]ER)", re.IGNORECASE)
_NAME = Regex(r"(?:[wcp]er-summary-|errs-|recogs-)?(?P<set>.*?)(?:-(?P<model>(?:epoch|iter)-\d.*))?")
_METHOD_FOLDER = Regex(r"(?!exp).*(search|decod|rescor|[1n]best|oracle).*|streaming")
_STREAMING_FOLDER = Regex(r"streaming(?:[-_]?decod\w*)?")
_SETTING = Regex(r"-((?:greedy_search|beam_|(?:ngram_)?lm_scale_|ctc[-_]|no_rescore|[1n]best).*)")
_WEIGHTS = Regex(r"(?:epoch|iter)-\d+(?:[-_]avg-\d+)?|use-averaged-model")
_TOTAL = Regex(
    r"%[WC]ER = (\d+\.\d+)\s+Errors: (\d{1,9}) insertions, (\d{1,9}) deletions, (\d{1,9}) substitutions, "
    r"over (\d{1,9}) reference"
)
_SIDE = r"((?:[^()]|\([^()]*\)){0,9999}?)"
_ERROR = Regex(rf"\({_SIDE}->{_SIDE}\)")
_RECOGNISED = Regex(r"(?:(.*?):\t)?(ref|hyp)=(.*)")
_COUNTER = Regex(r"-\d+$")
# sclite's weights add an error to a few utterances in a thousand.
_WEIGHTED_EXCESS = 0.01


def _described(path: str, metric: str, setting: str | None) -> tuple[Series, Decoding]:
    """Without a summary's `setting`, it is what the file's name seems to have after the set."""
    name = _NAME.fullmatch(filesystem.basename(path).removesuffix(".txt").replace("\n", " "))
    assert name
    model, folder = name["model"] or "", filesystem.parent(path)
    stem = "-".join(filter(None, (name["set"], model)))
    if is_guess := setting is None:
        setting = found[1] if (found := _SETTING.search(name["set"])) else ""
    dataset = name["set"].removesuffix(f"-{setting}")
    method = filesystem.basename(folder)
    method = method if _METHOD_FOLDER.fullmatch(method) and method not in (setting or "") else ""
    variant = " ".join(filter(None, (method, setting, model))) or AFTER_TRAINING
    split: Split = "valid" if split_name(dataset.lower())[0] == "valid" else "test"
    series = Series(split, metric, metric, dataset, variant, unit="percent")

    options = _WEIGHTS.sub("", model)
    for said in filter(None, (method, setting)):
        options = re.sub("[-_]".join(map(re.escape, re.split("[-_]", said))) + r"(?![^-_])", "", options)
    mode = " ".join(filter(None, (method, setting, options.strip("-_")))) or AFTER_TRAINING
    decoding = Decoding(0, mode, "-".join(_WEIGHTS.findall(model)))
    # Relative to the run, so that the names still agree after a move.
    within = folder.removeprefix(_run_dir(path))
    if is_guess:
        return series, replace(decoding, known_as=f"{within}/{stem}")
    keyed = "-".join(filter(None, (dataset, setting, model)))
    return series, replace(decoding, describes=(f"{within}/{keyed}", f"{within}/{stem}"))


class SummaryReader(LineReader, kw_only=True):
    """Each row scores one decoding setting. The file's name gives the set and the model."""

    metric: str = ""

    def read_lines(self, lines: Lines, out: Output) -> None:
        for line in lines:
            words = line.text.split()
            if header := _HEADER.fullmatch(line.text.strip()):
                self.metric = header[1]
            elif len(words) == 2 and self.metric and (value := number(words[1])) is not None:
                series, decoding = _described(out.path, self.metric, words[0])
                add_decoding(out, series, line.number, replace(decoding, value=value))
            elif words and self.metric and not lines.is_tail:
                out.reject(line, "the row is not a setting and a score; correct or delete it")


def _marked_up(line: int, text: str) -> Utterance:
    """Reads `ID:<tab>THE (SUNSET->SUN SET) WAS RED`, where `*` is an empty side."""
    utterance_id, _, text = text.rpartition(":\t")
    pieces = _ERROR.split(text) if "->" in text else [text]
    reference, hypothesis = pieces[0].split(), pieces[0].split()
    n_substitutions = n_deletions = n_insertions = 0
    for at in range(1, len(pieces), 3):
        said, heard = ([] if side == "*" else side.split() for side in pieces[at : at + 2])
        n_substitutions += min(len(said), len(heard))
        n_deletions += max(len(said) - len(heard), 0)
        n_insertions += max(len(heard) - len(said), 0)
        reference += said + (correct := pieces[at + 2].split())
        hypothesis += heard + correct
    errors = n_substitutions, n_deletions, n_insertions
    texts = " ".join(reference), " ".join(hypothesis)
    return Utterance(line, utterance_id or str(line), *texts, len(reference), sum(errors), *errors)


def _pairing_ids(utterances: Sequence[Utterance]) -> list[str]:
    """Ids may end in a counter that depends on how the data was prepared, and early files have none."""
    return [_COUNTER.sub("", u.utterance_id) if not u.utterance_id.isdecimal() else "" for u in utterances]


class ErrorsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        text = whole_text(source)
        total = _TOTAL.match(text)
        assert total
        n_insertions, n_deletions, n_substitutions, n_tokens = map(int, total.groups()[1:])
        errors = n_substitutions, n_deletions, n_insertions
        before, _, details = text.partition("\nPER-UTT DETAILS:")
        rows = enumerate(details.partition("\nSUBSTITUTIONS:")[0].split("\n")[1:], before.count("\n") + 3)
        utterances = [_marked_up(line, row) for line, row in rows if row.strip()]
        table = table_of(utterances)
        excess = sum(errors) - (counts_of(table).n_errors or 0)
        series, decoding = _described(out.path, "WER", None)
        decoding = replace(
            decoding,
            value=float(total[1]),
            counts=Counts(None, n_tokens, sum(errors), *errors),
            is_weighted=0 < excess <= _WEIGHTED_EXCESS * sum(errors),
        )
        add_decoding(out, series, 1, decoding, table, pairing_ids=_pairing_ids(utterances))


def _tokens(printed: str) -> list[str]:
    """Reads a list as Python prints it. Some recipes print the text itself."""
    if not printed.startswith("["):
        return printed.split()
    if printed.startswith("['") and printed.endswith("']") and '"' not in printed and "\\" not in printed:
        return printed[2:-2].split("', '")
    return [str(token).encode(errors="replace").decode() for token in ast.literal_eval(printed)]


def _recognised(line: int, texts: Sequence[str]) -> Utterance | None:
    """Reads the two lines of an utterance."""
    sides = [found for text in texts if (found := _RECOGNISED.fullmatch(text))]
    if [side[2] for side in sides] != ["ref", "hyp"] or sides[0][1] != sides[1][1]:
        return None
    try:
        return aligned(line, sides[0][1] or str(line), *(_tokens(side[3].strip()) for side in sides))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


class TranscriptsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        utterances = []
        for line, texts in line_groups(whole_text(source), 2):
            if not (utterance := _recognised(line, texts)):
                out.reject(line, "a reference or its hypothesis is cut or damaged; decode again", "ref=")
                return
            utterances.append(utterance)
        add_summed(out, *_described(out.path, "WER", None), utterances, _pairing_ids(utterances), digits=2)


def _is_summary(probe: Probe) -> bool:
    return b"ER" in probe.head[:200].upper() and any(
        _HEADER.fullmatch(line.strip()) for line in probe.first_lines[:2]
    )


def _is_transcripts(probe: Probe) -> bool:
    return probe.name.startswith("recogs-") and any(map(_RECOGNISED.fullmatch, probe.first_lines[:1]))


def _run_dir(path: str) -> str:
    """A method's folder may itself lie in `streaming`."""
    return outside(outside(filesystem.parent(path), _METHOD_FOLDER), _STREAMING_FOLDER)


FORMATS = [
    Format(
        name="icefall-wer-summary",
        description="Scores from icefall's decoding (wer-summary-*.txt)",
        framework="icefall",
        recognise=_is_summary,
        reader=SummaryReader,
        run_dir=_run_dir,
        is_companion=True,
    ),
    Format(
        name="icefall-errs",
        description="Counts and alignments from icefall's decoding (errs-*.txt)",
        framework="icefall",
        recognise=lambda probe: probe.head.startswith(b"%") and bool(_TOTAL.match(probe.text)),
        reader=ErrorsReader,
        precision=Precision.FLOAT32,
        run_dir=_run_dir,
        is_companion=True,
    ),
    Format(
        name="icefall-recogs",
        description="References and hypotheses from icefall's decoding (recogs-*.txt)",
        framework="icefall",
        recognise=_is_transcripts,
        reader=TranscriptsReader,
        precision=Precision.ROUNDED,
        run_dir=_run_dir,
        is_companion=True,
    ),
]
