"""Tells what a training printed from text that only resembles it: code, prose, settings and data."""

import re
from collections.abc import Callable

from pipeline.reading.format import Probe
from pipeline.regexes import Pattern, Regex

_NEVER_LOGS = (
    *(".py", ".pyi", ".ipynb", ".sh", ".sbatch", ".slurm", ".js", ".ts", ".c", ".cc", ".cpp", ".h", ".rs"),
    *(".md", ".rst", ".html", ".tex", ".diff", ".patch", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
)
_ALWAYS_LOGS = (".log", ".out", ".err")
_CHARACTERS_SEARCHED = 500
_QUOTED_LINE = Regex(r"""\s*(f?["'`]|//|> |# )""")
_STRING_LINE = Regex(r"""\s*f?["'].*["'],?\s*""")
_QUOTING = Regex(r"""["`]|(?<!\w)'|\b(print|info|log|debug|write)\(""")
_METRIC = Regex(
    r"(?<![a-z])(loss|acc|accuracy|wer|cer|ppl|perplexity|bleu|f1|auc|miou|psnr|reward|mse|mae|rmse|trl|tel)"
    r"""(?![a-z])[\w/@)\]"']{0,20} ?[:= ] {0,8}["'(\[]?(-?\d*\.\d|\de-\d|nan\b|inf\b)""",
    re.IGNORECASE,
)
_POSITION = Regex(
    r"(?<![a-z])(epoch|ep|step|iter|iteration|it|batch|update|round|s)s?(?![a-z])\W{0,12}\d|\d ?/ ?\d|\depoch"
    r"|\d\d:\d\d:\d\d|(?<![a-z])(train|val|valid|eval)",
    re.IGNORECASE,
)
_NUMBERS = Regex(r"[-+\d.]+")
MIN_ALIKE_LINES = 3


def is_code_or_prose(probe: Probe) -> bool:
    return probe.name.lower().endswith(_NEVER_LOGS)


def _is_quoted(prefix: str) -> bool:
    """Whether what follows `prefix` on its line is an example in code or prose, not a record."""
    # Progress bars and loggers quote things too, but before a closing bracket.
    return bool(_QUOTED_LINE.match(prefix) or _QUOTING.search(prefix.rpartition("]")[2]))


def _is_fenced(text: str, at: int) -> bool:
    """Inside a Markdown example or a docstring."""
    return any(text.count(fence, 0, at) % 2 and text.find(fence, at) > 0 for fence in ("```", '"""'))


def only_quotes_a_log(probe: Probe) -> bool:
    """Whether every line with a metric is an example, as in notes or a script with no telling suffix."""
    if probe.name.endswith(_ALWAYS_LOGS):
        return False
    is_fenced, n_examples = False, 0
    for line in probe.text.split("\n"):
        is_fenced ^= bool((line.count("```") + line.count('"""')) % 2)
        if looks_like_metrics(line):
            if not (is_fenced or _STRING_LINE.fullmatch(line)):
                return False
            n_examples += 1
    return n_examples > 0 and not is_fenced


def prints(pattern: Pattern, *needles: bytes) -> Callable[[Probe], bool]:
    """Recognises a console by a record that matches `pattern`, looked for only if a needle is there."""

    def recognise(probe: Probe) -> bool:
        if not probe.holds(*needles) or is_code_or_prose(probe):
            return False
        text = probe.text
        for found in pattern.finditer(text):
            start = found.start()
            if not _is_quoted(text[max(0, start - _CHARACTERS_SEARCHED) : start].rpartition("\n")[2]):
                return probe.name.endswith(_ALWAYS_LOGS) or not _is_fenced(text, start)
        return False

    return recognise


def looks_like_metrics(text: str) -> bool:
    """Whether one line names a quality metric and gives its value."""
    return bool(_METRIC.search(text, 0, _CHARACTERS_SEARCHED))


def looks_like_log(probe: Probe) -> bool:
    """Whether a file that no format knows seems to hold a training's metrics.

    A log repeats one wording with other numbers, and says where in training it is.
    """
    if is_code_or_prose(probe) or probe.name.endswith((".json", ".jsonl")):
        return False
    seen: dict[str, set[str]] = {}
    for line in probe.text.split("\n"):
        found = _METRIC.search(line, 0, _CHARACTERS_SEARCHED)
        if found and _POSITION.search(line, 0, _CHARACTERS_SEARCHED) and not line.startswith('{"'):
            wording = _NUMBERS.sub("", line[: found.end(1)]).replace(" ", "")[-40:]
            alike = seen.setdefault(wording, set())
            alike.add(line)
            if len(alike) >= MIN_ALIKE_LINES and not _QUOTED_LINE.match(line):
                return True
    return False
