"""ESPnet's `RESULTS.md`, and what its folders say about a decoding."""

from collections.abc import Sequence

from pipeline.formats.scoring.compute_wer import decoded_in
from pipeline.reading.decodings import Decoded, add_decoding, whole_text
from pipeline.reading.format import Format, Precision
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, number
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.records import Counts
from pipeline.regexes import Regex

FRAMEWORK = "espnet2"
_TAG = Regex(r"(?:decode|inference)(?:_.*)?|.*_model_.*\.(?:ave|best).*")
_WEIGHTS = Regex(r"(?:^|_)(?:asr|s2t|st)_model_(.+)")
_METRIC = Regex(r"\b[WCTP]ER\b")
_COLUMNS = ["Snt", "Wrd", "Corr", "Sub", "Del", "Ins", "Err", "S.Err"]


def tag_index(folders: Sequence[str]) -> int | None:
    """Which of the last folders of a path is named after the decoding's options."""
    return next((n for n in reversed(range(len(folders))[-4:]) if _TAG.fullmatch(folders[n])), None)


def decoded_under(folders: Sequence[str]) -> Decoded:
    """Takes `TAG/SET`, `TAG/org/SET`, or the one folder in which earlier recipes name both."""
    tag, *below = folders
    weights = _WEIGHTS.search(tag)
    options = tag[: weights.start()] if weights else tag
    dataset = "/".join(below[1:] if below[:1] == ["org"] and below[1:] else below)
    decoded = Decoded(dataset, options) if below else decoded_in(options)
    return decoded._replace(weights=weights[1]) if weights else decoded


class ResultsReader(DocumentReader):
    """`##` names an experiment or a folder in it, `###` a metric, and a row the folders below that."""

    def read(self, source: Source, out: Output) -> None:
        heading, metric, is_in_table = "", None, False
        scores = []
        for line, text in enumerate(whole_text(source).split("\n"), 1):
            name, *cells = (cell.strip() for cell in text.strip().strip("|").split("|"))
            if text.startswith("#"):
                metric = _METRIC.search(text)
                heading = text[3:].strip() if text.startswith("## ") and not metric else heading
            if cells == _COLUMNS or not cells:
                is_in_table = bool(cells)
            elif is_in_table and name.strip("-: "):
                is_row = len(cells) == len(_COLUMNS) and count(cells[0]) and count(cells[1])
                if metric and is_row and (value := number(cells[6])) is not None:
                    counts = Counts(count(cells[0]), count(cells[1]))
                    scores.append((*_placed(heading, name), metric[0].lower(), line, value, counts))
                else:
                    out.reject(
                        line, "the row has no counts and rate, or no metric heads it; correct it", text
                    )

        has_several = len({experiment for experiment, *_ in scores}) > 1
        seen = set()
        for experiment, decoded, metric_name, line, value, counts in scores:
            key, series = experiment if has_several else "", decoded.series("Err", metric_name)
            if (key, series) in seen:
                out.reject(
                    line, "an earlier row has the same names; give each experiment its own `##` heading"
                )
                continue
            seen.add((key, series))
            out.track(key).label = key or None
            add_decoding(out, series, line, decoded.decoding(value, counts), track=key)


def _placed(heading: str, row_name: str) -> tuple[str, Decoded]:
    """The experiment that a row is of, and what it decoded."""
    above, below = heading.strip("/").split("/"), row_name.split("/")
    if tag_index(below) is None and (start := tag_index(above)) is not None:
        above, below = above[:start], above[start:] + below
    start = tag_index(below)
    if start is None and len(below) == 1:
        return "".join(above[-1:]), Decoded(row_name)
    return "".join(above[-1:]), decoded_under(below[start or 0 :])


FORMATS = [
    Format(
        name="espnet-results",
        description="ESPnet's tables of error rates (RESULTS.md)",
        framework=FRAMEWORK,
        recognise=lambda probe: probe.name == "RESULTS.md" and b"|Snt|Wrd|" in probe.head.replace(b" ", b""),
        reader=ResultsReader,
        precision=Precision.ROUNDED,
        is_companion=True,
    )
]
