"""A line's regular expression, with what it needs of a line before it is worth trying."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pipeline.reading.masks import masked
from pipeline.regexes import Regex

if TYPE_CHECKING:
    import regex

PLACEHOLDERS = {
    "{number}": r"(?:[-+]?(?:(?:(?<![\d,])\d{1,3}(?:,\d{3})+(?![\d,]?\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE][-+]?\d+)?(?!\d)|[-+]?(?:nan|NaN|NAN|Nan|inf|Inf|INF)\b)",
    "{date}": r"(?:\d{2,4}(?:-\d\d?-|/\d\d?/|\.\d\d\.)\d{2,4}(?:[T_](?=\d\d:))?(?![\d.])"
    r"|(?:\d\d[-/]\d\d|[IWE]\d{4}|(?:[A-Z][a-z]{2},? +)?(?:\d\d?[- ])?"
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[- ] ?\d{1,4}(?:,? \d{4})?),?(?= +\d\d?:\d\d:))",
    "{clock}": r"(?:(?:\d+ days?, )?\d+:\d\d?:\d\d?(?:[.,:]\d+)?(?: ?[AP]M\b)?"
    r"(?:(?: [A-Z]{3,4})? \d{4}(?= \D|:|\]))?"
    r"|\d\d?:\d\d(?![\d.])(?: [AP]M\b)?"
    r"|(?<![\w.])\d+(?:\.\d+)?(?:[mu]s|[hms])(?: ?\d+(?:\.\d+)?(?:ms|[ms]))*\b)",
    "{bar}": r"(?:(?:\d+%\s*)?(?:\|[#\d ]*[\u2580-\u259f\ufffd][\u2580-\u259f\ufffd ]*\||(?<=%)\|[^|]*\|"
    # A console with another code page garbles a bar into any characters.
    r"|\[[=>.#\- ]{8,}\]|(?:[\u2500\u2501\u2578\u257a]{8,}|(?<=% )[^\t-~]{12,})(?=\s+\d+/\d)))",
    "{path}": r"(?:(?:[A-Z]:|\.{1,2}|(?<![\w)\]%]))[/\\][A-Za-z_.][\w.=+-]*[/\\][^\s,'\"]*"
    r"|[\w./\\=+-]{1,200}\.(?:py|pth|pt|ckpt|h5|hdf5|keras|pkl|tar|bin|jpg|png|wav|cpp|cc|npy)\b)",
}
"""What an expression may write in place of these common parts of a line."""

_PLACEHOLDER = Regex("|".join(map(re.escape, PLACEHOLDERS)))
_ATOM = Regex(
    r"(?P<choice>\[\^?\]?(?:\\.|[^\]\\])*\])|(?P<opens>\((?:\?(?:P<\w+>|<?[=!]|[a-zA-Z-]*:|>))?)"
    r"|(?P<repeats>[*+?]|\{\d*,?\d*\})|\\(?P<code>u[0-9a-f]{4}|\w)|(?P<other>[.^$|)])|\\?(?P<literal>.)",
    re.DOTALL,
)
_EVERY_DIGIT = frozenset((b"0",))


def expanded(expression: str) -> str:
    return _PLACEHOLDER.sub(lambda found: PLACEHOLDERS[found[0]], expression)


class Expression(NamedTuple):
    compiled: "regex.Pattern[str]"
    """By the `regex` library, because a search of Python's own cannot be stopped."""
    needle: str
    """Text that every matching line holds."""
    spelt_out: frozenset[bytes]
    """The masks, in lower case, of text in which it tells one digit from another, such as `top1`."""


@lru_cache(maxsize=4096)
def expression_of(text: str) -> Expression:
    import regex

    compiled = regex.compile(expanded(text))
    runs, depth, has_alternatives = [("", 0)], 0, False
    # A back-reference compares digits, and a verbose expression hides which characters are neighbours.
    tells_any_digit = "(?P=" in text or bool(re.search(r"\(\?[a-zA-Z]*x", text))
    for atom in _ATOM.finditer(_PLACEHOLDER.sub(".", text)):
        run = runs[-1][0]
        if atom["literal"]:
            runs[-1] = run + atom["literal"], depth
            continue
        if atom["repeats"]:
            tells_any_digit |= run[-1:].isdigit()
            runs[-1] = run[:-1], depth
        tells_any_digit |= bool(re.search(r"\d", (atom["choice"] or "").replace("0-9", "")))
        if (atom["code"] or "d") not in "dDsSwWbBAZtnr":
            return Expression(compiled, "", _EVERY_DIGIT)
        depth += bool(atom["opens"]) - (atom["other"] == ")")
        has_alternatives |= atom["other"] == "|" and depth == 0
        runs.append(("", depth))
    is_exact = not (has_alternatives or compiled.flags & (regex.IGNORECASE | regex.VERBOSE))
    needle = max((run for run, level in runs if level == 0 and is_exact), key=len, default="")
    spelt_out = frozenset(masked(run.encode()).lower() for run, _ in runs if re.search("[0-9]", run))
    return Expression(compiled, needle, _EVERY_DIGIT if tells_any_digit else spelt_out)
