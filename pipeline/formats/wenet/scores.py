"""The output of WeNet's `compute-wer.py`. Only its path says what was decoded, and how."""

import re

import pyarrow as pa

from pipeline import filesystem
from pipeline.reading.blocks import Blocks
from pipeline.reading.decodings import add_decoding
from pipeline.reading.format import Format, Probe
from pipeline.reading.lines import Lines
from pipeline.reading.output import Output
from pipeline.reading.pairs import NUMBER
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.reading.utterances import table_from
from pipeline.records import AFTER_TRAINING, Counts, Decoding, Series
from pipeline.regexes import Regex

_COUNTS = r" % N=(\d{1,9}) C=\d+ S=(\d{1,9}) D=(\d{1,9}) I=(\d{1,9})"
_OVERALL = Regex(rf"Overall -> ({NUMBER}){_COUNTS}", re.ASCII)
_SIGNATURE = Regex(rf"^(?:WER: |Overall -> )\S+{_COUNTS}", re.ASCII | re.MULTILINE)
_MODE = Regex(
    r"attention(?:_rescoring)?|(?:ctc|rnnt|paraformer|hlg)_[a-z_]*(?:search|rescoring|rescore|onebest)"
    r"|lm_with_runtime"
)
_RESULTS_FOLDER = Regex(r"(?:test|dev|eval|decode)(?:[-_\d].*)?|.*_chunk(?:-?\d|_ctc).*", re.IGNORECASE)
_FOLDER_OF_SETS = Regex(rf"(?:test|dev|eval|decode)_(?P<variant>(?:{_MODE.pattern})(?:_chunk-?\d+)?)")
_DECODING_OPTIONS = Regex(r"(?:^|_)(?:avg|epoch_|step_|final|chunk(?:-?\d|_ctc)|\d+\.pt)")

_WEIGHTS = Regex(r"(?<![^ _])(?:(?:avg|epoch|step)_?\d+|final|\d+(?=\.pt))(?:_avg_?\d+)?(?:\.pt)?(?![^ _])")


def _run_dir(path: str) -> str:
    """Recipes score in `<mode>`, `<set>_<mode>`, `<set>_<options>/<mode>` or `test_<mode>/<set>`."""
    folder = filesystem.parent(path)
    name, above = filesystem.basename(folder), filesystem.basename(filesystem.parent(folder))
    mode = _MODE.search(name)
    if _MODE.fullmatch(name) and _RESULTS_FOLDER.fullmatch(above):
        return filesystem.parent(filesystem.parent(folder))
    if not mode and _FOLDER_OF_SETS.fullmatch(above):
        return filesystem.parent(filesystem.parent(folder))
    # Experiments are often named after their attention too.
    has_mode = mode and (mode[0] != "attention" or name.endswith(mode[0]))
    return filesystem.parent(folder) if has_mode or _RESULTS_FOLDER.fullmatch(name) else folder


def _dataset_and_variant(path: str) -> tuple[str, str]:
    parts = path.removeprefix(_run_dir(path)).removesuffix(".txt").strip("/").split("/")
    if len(parts) == 3 and not _MODE.search(parts[1]) and (sets := _FOLDER_OF_SETS.fullmatch(parts[0])):
        parts[:2] = parts[1], sets["variant"]
    name = re.sub(r"(?:^|[_.])[wc]er(?=$|[_.])", "", "_".join(parts))
    mode = _MODE.search(name)
    before, variant = (name[: mode.start()], name[mode.start() :]) if mode else (name, AFTER_TRAINING)
    if mode and mode[0] == "lm_with_runtime":
        before, variant = before + name[mode.end() :], mode[0]
    if options := _DECODING_OPTIONS.search(before):
        before, variant = before[: options.start()], f"{variant} {before[options.start() :].strip('_')}"
    dataset = before.strip("_.")
    return "" if dataset in ("test", "decode") else dataset, variant


def _mode_and_weights(variant: str) -> tuple[str, str]:
    found = _WEIGHTS.search(variant)
    if not found:
        return variant, ""
    options = variant[: found.start()], variant[found.end() :]
    return " ".join(filter(None, (part.strip(" _") for part in options))), found[0]


def _utterances(lines: Lines, first_row: int, end_row: int) -> pa.Table:
    blocks = Blocks(lines, "utt: ", "WER: ", _COUNTS, first_row, end_row)
    n_tokens, n_substitutions, n_deletions, n_insertions = blocks.numbers
    return table_from(
        source_line=blocks.line_numbers,
        utterance_id=blocks.headings,
        reference=blocks.text("lab:"),
        hypothesis=blocks.text("rec:"),
        n_tokens=n_tokens,
        n_errors=n_substitutions + n_deletions + n_insertions,
        n_substitutions=n_substitutions,
        n_deletions=n_deletions,
        n_insertions=n_insertions,
    )


class ScoreReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        data = source.whole()
        lines = Lines(data, is_tail=not data.endswith(b"\n"))
        dataset, variant = _dataset_and_variant(out.path)
        series = Series("test", "Overall", "wer", dataset, variant, unit="percent", may_be_cer=True)
        start = 0
        for row in lines.rows_containing(b"Overall ->").tolist():
            line = lines[row]
            if found := _OVERALL.search(line.text):
                n_tokens, *errors = map(int, found.groups()[-4:])
                counts = Counts(None, n_tokens, sum(errors), *errors)
                # With no reference words the script prints 0.00, which is no score.
                if n_tokens:
                    decoding = Decoding(float(found[1]), *_mode_and_weights(variant), counts)
                    add_decoding(out, series, line.number, decoding, _utterances(lines, start, row))
            elif not (lines.is_tail and row == len(lines) - 1):
                out.reject(line, "the overall score is cut or is no number; score the decoding again")
            start = row


def _is_score_file(probe: Probe) -> bool:
    """Whether it is the scoring script's output, and not a training log that quotes a score."""
    if " % N=" not in probe.text or b" TRAIN info " in probe.head:
        return False
    return bool(_SIGNATURE.search(probe.text))


FORMATS = [
    Format(
        name="wenet-wer",
        description="Error rates from WeNet's compute-wer.py",
        framework="wenet",
        recognise=_is_score_file,
        reader=ScoreReader,
        run_dir=_run_dir,
        is_companion=True,
    )
]
