"""SpeechBrain's `wer_SET.txt` and `cer_SET.txt`: Kaldi's total, then an alignment for each utterance."""

import re

from pipeline import filesystem
from pipeline.formats.scoring.compute_wer import COUNTS, TOTAL, stated_total
from pipeline.formats.scoring.kaldi import GRID_POINT
from pipeline.reading.decodings import Decoded, add_decoding, line_at, whole_text
from pipeline.reading.format import Format, Probe, outside
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.reading.utterances import SPACE, Utterance, table_of
from pipeline.regexes import Regex

_UTTERANCE = Regex(rf"(.*), %WER \S+ {COUNTS}")
_METRIC = Regex(r"(?<![a-z])[wcp]er(?![a-z])", re.IGNORECASE)
_STATS = Regex(r"^([WCP]ER) stats:\s*\Z", re.MULTILINE)
_RESULTS_FOLDER = Regex(r"[wc]er(?:_results|_files)?|results_[wc]er", re.IGNORECASE)


def _tokens(row: str, operations: list[str], gap: str) -> str:
    """A row's cells, apart from the gaps. A space or a semicolon may be a token."""
    cells = (cell.strip() or SPACE for cell in row.split(" ; ")) if operations else ()
    return " ".join([cell for cell, operation in zip(cells, operations, strict=False) if operation != gap])


def _utterances(lines: list[str]) -> list[Utterance]:
    utterances = []
    for row, line in enumerate(lines[:-3]):
        if ", %WER " in line and (found := _UTTERANCE.match(line)):
            n_errors, n_tokens, n_insertions, n_deletions, n_substitutions = map(int, found.groups()[1:])
            operations = lines[row + 2].replace(";", " ").split() if n_tokens or n_errors else []
            texts = _tokens(lines[row + 1], operations, "I"), _tokens(lines[row + 3], operations, "D")
            errors = n_substitutions, n_deletions, n_insertions
            utterances.append(Utterance(row + 1, found[1], *texts, n_tokens, n_errors, *errors))
    return utterances


class AlignmentsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        text = whole_text(source)
        found = TOTAL.search(text)
        assert found
        out.track().framework = "speechbrain" if "\nALIGNMENTS" in text else ""
        name = filesystem.basename(out.path).removesuffix(".txt")
        # Characters and phones are also headed `%WER`.
        named = _STATS.search(text, 0, found.start()) or _METRIC.search(name)
        metric = named[0][:3].lower() if named else "wer"
        decoded = Decoded(_METRIC.sub("", name, count=1).replace("__", "_").strip("_-."))
        series, decoding = decoded.series("%WER", metric), decoded.decoding(*stated_total(text, found))
        utterances = _utterances(text.split("\n"))
        are_row_numbers = all(utterance.utterance_id.isdecimal() for utterance in utterances)
        ids = [""] * len(utterances) if are_row_numbers else None
        add_decoding(
            out, series, line_at(text, found.start()), decoding, table_of(utterances), pairing_ids=ids
        )


def _is_scoring(probe: Probe) -> bool:
    """The total may also stand alone, outside a grid of Kaldi's."""
    if "%SER " not in probe.text:
        return False
    if "\nALIGNMENTS" in probe.text:
        return bool(TOTAL.search(probe.text))
    is_alone = probe.is_whole and len(probe.first_lines) <= 4 and not GRID_POINT.fullmatch(probe.path)
    return is_alone and bool(TOTAL.search(probe.text))


FORMATS = [
    Format(
        name="speechbrain-wer",
        description="SpeechBrain's error rates and alignments (wer_*.txt, cer_*.txt)",
        recognise=_is_scoring,
        reader=AlignmentsReader,
        run_dir=lambda path: outside(filesystem.parent(path), _RESULTS_FOLDER),
        is_companion=True,
    )
]
