"""NeMo's manifests with predictions: JSON lines with `text` and `pred_text`."""

import math
import re
from typing import Any

from pipeline import filesystem
from pipeline.reading.decodings import Decoded, add_summed, whole_text
from pipeline.reading.format import Format, Probe
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import load_json
from pipeline.reading.source import Source
from pipeline.reading.utterances import SPACE, Utterance, aligned
from pipeline.regexes import Regex

Entry = dict[str, Any]
# Chinese, Japanese, Thai, Lao, Khmer and Burmese.
_UNSPACED = Regex("[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1780-\u17ff\u1000-\u109f]{4}")
# Other toolkits name an utterance after its file, without this.
_AUDIO_SUFFIX = Regex(r"\.(?:wav|flac|mp3|ogg|opus|m4a|sph)$")
_RATES = ("sub_rate", "del_rate", "ins_rate")
_MOST_TOKENS = 10**7


def _entry(text: str) -> Entry | None:
    try:
        entry = load_json(text)
    except ValueError:
        return None
    is_usable = isinstance(entry, dict) and all(isinstance(entry.get(k), str) for k in ("text", "pred_text"))
    return entry if is_usable else None


def _count(rate: object, n_tokens: float) -> int | None:
    """The whole number that a fraction of the tokens stands for, if there is one."""
    if not isinstance(rate, int | float) or not 0 <= rate < _MOST_TOKENS or rate * n_tokens > _MOST_TOKENS:
        return None
    return found if math.isclose(found := round(rate * n_tokens), rate * n_tokens, abs_tol=0.02) else None


def _utterance(line: int, entry: Entry, metric: str) -> Utterance:
    """The manifest's own counts may reflect a normalisation that its text does not, so they come first."""
    texts = (entry[key] for key in ("text", "pred_text"))
    sides = [
        text.split() if metric == "wer" else [c.strip() or SPACE for c in text.strip()] for text in texts
    ]
    name = filesystem.basename(str(entry.get("audio_filepath", "")))
    name = _AUDIO_SUFFIX.sub("", name)
    name += f"@{entry['offset']}" if entry.get("offset") and isinstance(entry["offset"], int | float) else ""
    own = aligned(line, name or str(line), *sides)
    n_tokens = _count(entry.get("tokens", own.n_tokens), 1)
    if not n_tokens or (n_errors := _count(entry.get(metric), n_tokens)) is None:
        return own
    kinds = [_count(entry.get(key), n_tokens) for key in _RATES]
    if None in kinds or sum(filter(None, kinds)) != n_errors:
        kinds = list(own[-3:]) if own.n_errors == n_errors else [None] * 3
    return Utterance(*own[:4], n_tokens, n_errors, *kinds)


class ManifestReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        entries = []
        for line, text in enumerate(whole_text(source).split("\n"), 1):
            if entry := _entry(text):
                entries.append((line, entry))
            elif text.strip():
                # A rate over some of the utterances would pass for that of the set.
                out.reject(
                    line, "it is cut, or lacks `text` or `pred_text`, so the file is not scored; mend it"
                )
                return
        texts = [entry["text"] for _, entry in entries]
        is_unspaced = 2 * sum(bool(_UNSPACED.search(text)) and " " not in text for text in texts) > len(texts)
        stated = next((metric for metric in ("wer", "cer") if metric in entries[0][1]), None)
        metric = stated or ("cer" if is_unspaced else "wer")
        caveat = (
            "the text has no spaces, so a sentence is one word" if is_unspaced and metric == "wer" else None
        )
        utterances = [_utterance(line, entry, metric) for line, entry in entries]
        decoded = Decoded.in_name(re.sub(r"\.jsonl?$", "", filesystem.basename(out.path)))
        ids = None if "audio_filepath" in entries[0][1] else [""] * len(entries)
        add_summed(out, decoded.series("pred_text", metric), decoded.decoding(caveat=caveat), utterances, ids)


def _is_manifest(probe: Probe) -> bool:
    return '"pred_text"' in probe.text and any(map(_entry, probe.first_lines[:1]))


FORMATS = [
    Format(
        name="nemo-manifest",
        description="A NeMo manifest with references and predictions (text, pred_text)",
        recognise=_is_manifest,
        reader=ManifestReader,
        is_companion=True,
    )
]
