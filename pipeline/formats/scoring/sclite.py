"""The reports of NIST's sclite, as `-o all stdout` prints them for ESPnet, or its `.raw` and `.pra` files."""

import pyarrow as pa

from pipeline import filesystem
from pipeline.formats.scoring import espnet
from pipeline.reading import compute as pc
from pipeline.reading.blocks import Blocks
from pipeline.reading.decodings import Decoded, add_decoding, rate
from pipeline.reading.format import Format, Probe
from pipeline.reading.lines import Lines
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.reading.utterances import counts_of, table_from
from pipeline.records import Counts
from pipeline.regexes import Regex

_SUM = Regex(r"\| *Sum *\| *(\d{1,9}) +(\d{1,9}) *\| *\d+ +(\d{1,9}) +(\d{1,9}) +(\d{1,9}) +(\d{1,9}) ")
_SCORES = r"\(#C #S #D #I\) (\d{1,8}) (\d{1,8}) (\d{1,8}) (\d{1,8})"
_TITLES = ("SYSTEM SUMMARY PERCENTAGES by SPEAKER", "DUMP OF SYSTEM ALIGNMENT STRUCTURE")
_SCORE_FOLDER = Regex(r"score_([wctp]er)")
# Kaldi's recipes score each point of their grid in such a folder, and none of them is a result by itself.
_IN_A_GRID = Regex(r"/score_\d+(?:_-?[\d.]+)?/[^/]+$")
_REPORT_SUFFIX = Regex(r"(?:\.(?:trn|txt|raw|pra|sys))+$")
_ESPNET1_METRICS = {"result.txt": "cer", "result.wrd.txt": "wer"}


def _described(path: str) -> tuple[str, Decoded, str | None]:
    """The run's directory, what was decoded, and the metric if the path is one of ESPnet's."""
    *folders, name = path.split("/")
    if scored := _SCORE_FOLDER.fullmatch(folders[-1]):
        start = espnet.tag_index(folders[:-1])
        start = max(len(folders) - (4 if folders[-3:-2] == ["org"] else 3), 0) if start is None else start
        return "/".join(folders[:start]), espnet.decoded_under(folders[start:-1]), scored[1]
    if name in _ESPNET1_METRICS and folders[-1].startswith("decode_"):
        return "/".join(folders[:-1]), espnet.decoded_under(folders[-1:]), _ESPNET1_METRICS[name]
    stem = _REPORT_SUFFIX.sub("", name)
    return filesystem.parent(path), Decoded() if stem in ("result", "hyp") else Decoded.in_name(stem), None


def _utterances(lines: Lines) -> pa.Table:
    is_folded = b"\nAttributes: Case_sens" not in lines.data  # It misspells the rest.
    blocks = Blocks(lines, "id: ", "Scores: ", _SCORES)
    n_correct, n_substitutions, n_deletions, n_insertions = blocks.numbers

    def text(label: str) -> pa.Array:
        """Capitals mark errors, and stars gaps."""
        tokens = blocks.text(label, f">> {label}")
        tokens = pc.ascii_lower(tokens) if is_folded else tokens
        return pc.replace_substring_regex(tokens, r"(?:^| +)\*+(?: +\*+)*(?: |$)", " ")

    return table_from(
        source_line=blocks.line_numbers,
        utterance_id=pc.utf8_slice_codeunits(blocks.headings, 1, -1),
        reference=text("REF:"),
        hypothesis=text("HYP:"),
        n_tokens=n_correct + n_substitutions + n_deletions,
        n_errors=n_substitutions + n_deletions + n_insertions,
        n_substitutions=n_substitutions,
        n_deletions=n_deletions,
        n_insertions=n_insertions,
    )


class ReportReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        lines = Lines(source.whole() + b"\n")
        _, decoded, metric = _described(out.path)
        out.track().framework = espnet.FRAMEWORK if metric else ""
        metric = metric or ("cer" if b"# Chr" in lines.data[:2000] else "wer")
        utterances = _utterances(lines)
        sums = (
            (line.number, found) for line in lines.containing(b"Sum") if (found := _SUM.search(line.text))
        )
        if stated := next(sums, None):
            n_utterances, n_tokens, *errors, n_errors = map(int, stated[1].groups())
            line, counts = stated[0], Counts(n_utterances, n_tokens, n_errors, *errors)
        else:
            line, counts = 1, counts_of(utterances)
        if (value := rate(counts)) is not None:
            add_decoding(
                out, decoded.series("Err", metric), line, decoded.decoding(value, counts), utterances
            )


def _is_report(probe: Probe) -> bool:
    if "SYSTEM " not in probe.text or _IN_A_GRID.search(probe.path) or probe.name.endswith(".sys"):
        return False
    return any(line.strip() in _TITLES for line in probe.first_lines[:3])


FORMATS = [
    Format(
        name="sclite",
        description="sclite's counts and alignments, such as ESPnet's score_wer/result.txt",
        recognise=_is_report,
        reader=ReportReader,
        run_dir=lambda path: _described(path)[0],
        is_companion=True,
    )
]
