"""Finds where a logger's prefix ends and a line's own words start."""

from pipeline.formats.text.shapes import Shape
from pipeline.regexes import Regex

_LOGGER = Regex(
    r".{0,120}?\b(?:INFO|DEBUG|WARNING|WARN|CRITICAL)\b"
    r"(?:: copypaste:|:[\w.]+:(?=\S)|\] ?\[[\w.]+\]| +(?:[-|] )?\w+[.:][\w.:<>]+ (?=\D))?"
    r"|\[[^\]]*\d:\d\d:\d\d[\d,.]* [\w.]+\]|[IWE]\d{4} \S+ +\d+ \S+\]"
)
# What stands where a module's name would, but is the script's own: a split, a position or a value.
# `train`, `test` and `dev` in lower case are as likely to name the logger.
_OWN = Regex(
    r"(?<![\w./\\-])(?:(?i:val|valid|validation|validating|eval)(?![\w/]|\.\w)"
    r"|(?:Train|Test|Dev|TRAIN|TEST|DEV)(?i:ing)?(?=\]|:|\.\.)"
    r"|(?i:\w*epoch|ep|it|iter\w*|\w*step|batch|fold|round|episode)[ :_]?\d+\b|E\d+\]"
    r"|\w+:\d+\.\d+ |[\w ]{0,30}(?i:loss|acc)\w*[ :=]+\d+\.\d)"
)


def body_start(shape: Shape) -> int:
    """After a logger's clock, name and level."""
    if not (prefix := _LOGGER.match(shape.text)):
        return 0
    own = _OWN.search(prefix[0])
    return own.start() if own else prefix.end()
