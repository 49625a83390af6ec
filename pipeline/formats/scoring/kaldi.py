"""Kaldi's scoring: a grid of language model weights, its winner, and the winner's utterances."""

import re

from msgspec.structs import replace

from pipeline import filesystem
from pipeline.formats.scoring.compute_wer import TOTAL, decoded_in, stated_total
from pipeline.reading.decodings import Decoded, add_decoding, add_summed, line_at, line_groups, whole_text
from pipeline.reading.format import Format, Precision, Probe
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.reading.utterances import Utterance
from pipeline.regexes import Pattern, Regex

_FOLDER = r"(?P<folder>.*?)(?:/scoring(?:_kaldi)?)?"
GRID_POINT = Regex(rf"{_FOLDER}/(?P<metric>[wc]er)_(?P<point>\d+(?:_-?[\d.]+)?)", re.DOTALL)
_WINNER = Regex(rf"{_FOLDER}/best_(?P<metric>[wc]er)", re.DOTALL)
_DETAILS = Regex(rf"{_FOLDER}(?:/(?P<metric>[wc]er)_details)?/per_utt", re.DOTALL)
_COUNTS = Regex(r"(\S+) +#csid (\d{1,8}) (\d{1,8}) (\d{1,8}) (\d{1,8}) *")
_GAP = Regex(r"(?<!\S)\*\*\*(?!\S)")
_TUNED = "the language model's weight was tuned on this set"


def _place(path: str) -> re.Match[str] | None:
    return _WINNER.fullmatch(path) or GRID_POINT.fullmatch(path) or _DETAILS.fullmatch(path)


def _is_decoding_folder(folder: str) -> bool:
    return filesystem.basename(folder).startswith("decode")


def _run_dir(path: str) -> str:
    place = _place(path)
    folder = place["folder"] if place else filesystem.parent(path)
    return filesystem.parent(folder) if _is_decoding_folder(folder) else folder


def _described(path: str) -> tuple[Decoded, str, str | None]:
    """What was decoded, the metric, and a caveat."""
    place = _place(path)
    assert place
    folder = place["folder"]
    decoded = decoded_in(filesystem.basename(folder)) if _is_decoding_folder(folder) else Decoded()
    decoded = decoded._replace(mode=decoded.mode or "decode")
    return decoded, place["metric"] or "wer", _TUNED if decoded.split == "test" else None


class TotalReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        text = whole_text(source)
        found = TOTAL.search(text)
        assert found
        decoded, metric, tuned = _described(out.path)
        value, counts, missing = stated_total(text, found)
        series = decoded.series("%WER", metric)
        decoding = decoded.decoding(value, counts, "; ".join(filter(None, (tuned, missing))) or None)
        if grid := GRID_POINT.fullmatch(out.path):
            decoding = replace(decoding, competes_for=series)
            series = replace(series, variant=f"{series.variant} lmwt_{grid['point']}", is_summary=True)
        add_decoding(out, series, line_at(text, found.start()), decoding)


def _utterance(line: int, texts: list[str]) -> Utterance | None:
    """Reads the four lines of an utterance: `ref`, `hyp`, `op` and `#csid`."""
    found, sides = _COUNTS.fullmatch(texts[-1]), [text.split(None, 2) for text in texts[:2]]
    if not found or [side[:2] for side in sides] != [[found[1], "ref"], [found[1], "hyp"]]:
        return None
    n_correct, n_substitutions, n_insertions, n_deletions = map(int, found.groups()[1:])
    reference, hypothesis = (_without_gaps("".join(side[2:])) for side in sides)
    errors, n_tokens = (n_substitutions, n_deletions, n_insertions), n_correct + n_substitutions + n_deletions
    return Utterance(line, found[1], reference, hypothesis, n_tokens, sum(errors), *errors)


class DetailsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        utterances = []
        for line, texts in line_groups(whole_text(source), 4):
            if not (utterance := _utterance(line, texts)):
                out.reject(line, "an utterance is cut or damaged; score the decoding again", "#csid")
                return
            utterances.append(utterance)
        decoded, metric, tuned = _described(out.path)
        add_summed(out, decoded.series("#csid", metric), decoded.decoding(caveat=tuned), utterances, digits=2)


def _without_gaps(text: str) -> str:
    return _GAP.sub("", text) if "***" in text else text


def _has_total(name: Pattern, probe: Probe) -> bool:
    if "er" not in probe.name or "ER " not in probe.text or b"\nALIGNMENTS" in probe.head:
        return False
    return bool(name.fullmatch(probe.path) and TOTAL.search(probe.text))


FORMATS = [
    Format(
        name="kaldi-best-wer",
        description="The winner of Kaldi's scoring grid (scoring_kaldi/best_wer)",
        framework="kaldi",
        recognise=lambda probe: _has_total(_WINNER, probe),
        reader=TotalReader,
        precision=Precision.AUTHORITATIVE,
        run_dir=_run_dir,
        is_companion=True,
    ),
    Format(
        name="kaldi-wer",
        description="One point of Kaldi's scoring grid (wer_LMWT_PENALTY)",
        framework="kaldi",
        recognise=lambda probe: _has_total(GRID_POINT, probe),
        reader=TotalReader,
        run_dir=_run_dir,
        is_companion=True,
    ),
    Format(
        name="kaldi-per-utt",
        description="The utterances of Kaldi's best decoding (wer_details/per_utt)",
        framework="kaldi",
        recognise=lambda probe: probe.name == "per_utt" and b" #csid " in probe.head,
        reader=DetailsReader,
        precision=Precision.ROUNDED,
        run_dir=_run_dir,
        is_companion=True,
    ),
]
