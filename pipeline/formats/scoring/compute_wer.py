"""The total that Kaldi's `compute-wer` prints and SpeechBrain imitates, and Kaldi's names for decodings."""

import re

from pipeline.reading.decodings import Decoded
from pipeline.records import Counts
from pipeline.regexes import Regex

COUNTS = r"\[ (\d{1,9}) / (\d{1,9}), (\d{1,9}) ins, (\d{1,9}) del, (\d{1,9}) sub \]"
TOTAL = Regex(rf"^%[WC]ER (\d+\.\d+) {COUNTS}", re.MULTILINE)
_SENTENCES = Regex(r"^%SER \S+ \[ \d+ / (\d{1,9}) \]", re.MULTILINE)
_MISSING = Regex(r"^Scored \d+ sentences, ([1-9]\d*) not present in hyp", re.MULTILINE)
_SET_WORD = Regex(r"(?:dev|test|eval|valid|train)[a-z]*\d*|val|[de]t\d*")
_OPTION_WORD = Regex(
    r"[btf]g(?:small|med|large|pr)?\d*|\dg(?:ram)?|(?:rnn|no)?lm.*|rescor.*|looped|online|utt|fmllr|nosp|bd"
    r"|(?:it|iter|epoch|beam|ctc)[\d.]*|sw1|fsh|decode.*|model\..*|asr"
)
_WEIGHTS_WORD = Regex(r"(?:it|iter|epoch)\d+|model\..*")


def stated_total(text: str, found: re.Match[str]) -> tuple[float, Counts, str | None]:
    """The rate, the counts and any caveat, from a match of `TOTAL` and the lines after it."""
    n_errors, n_tokens, n_insertions, n_deletions, n_substitutions = map(int, found.groups()[1:])
    rest = "\n".join(text[found.end() : found.end() + 1000].split("\n")[:3])
    sentences, missing = _SENTENCES.search(rest), _MISSING.search(rest)
    n_utterances = int(sentences[1]) if sentences else None
    counts = Counts(n_utterances, n_tokens, n_errors, n_substitutions, n_deletions, n_insertions)
    return float(found[1]), counts, f"{missing[1]} utterances have no hypothesis" if missing else None


def decoded_in(folder_name: str) -> Decoded:
    """Takes `decode_<options>_<set>_<options>` apart. The set runs from a word like `dev` to an option."""
    name, is_first_pass = folder_name.removesuffix(".si"), folder_name.endswith(".si")
    words = [word for word in name.removeprefix("decode").lstrip("_-").split("_") if word]
    start = next((n for n, word in enumerate(words) if not _OPTION_WORD.fullmatch(word)), len(words))
    named = next((n for n, word in enumerate(words) if _SET_WORD.fullmatch(word)), start)
    start = max((n + 1 for n in range(start, named) if _OPTION_WORD.fullmatch(words[n])), default=start)
    end = next((n for n in range(named, len(words)) if _OPTION_WORD.fullmatch(words[n])), len(words))
    options = [*words[:start], *words[end:], *["first_pass"] * is_first_pass]
    weights = [word for word in options if _WEIGHTS_WORD.fullmatch(word)]
    mode = [word for word in options if word not in weights]
    return Decoded("_".join(words[start:end]), "_".join(mode), "_".join(weights))
