"""Sorts lines into shapes, which differ only in their numbers, and writes each shape's expression."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from pipeline.reading.expressions import PLACEHOLDERS
from pipeline.reading.masks import masked
from pipeline.regexes import Regex

_COCO = r"Average (?:Precision|Recall) +\(A[PR]\) @\[[^\]]{1,80}\]"
# Numbers that are part of a label, as in `accuracy (IoU=0.7):`, `3D IoU`, `2d_loss` and `R @ 20:`.
_QUALIFIER = r"\(\w+ ?[=@<>] ?[\d.]+\)(?=\s*[:=])"
_DIMENSIONS = r"\d[dD]_[^\W\d]\w*|\dD\b"
_CUT_OFF = (
    r"(?:(?:[a-z]{0,2}R|P|(?i:recall|precision|hits?|ndcg|map|mrr)) @ ?|(?i:m?ap|bleu|rouge) )\d+(?=\s*[:=])"
    r"|[Rr]\^\d|[Ff] \d(?= [Ss]core)"
)
_GLUED_COUNTER = (
    r"(?i:(?:(?:train|val|valid|test|global)_)?(?:epoch|ep|step|iter|iteration|batch|fold|seed|round))"
    r"(?=[-_]?\d)|E(?=\d+\b)"
)
# Digits belong to a word, as in `top1` or `Rank-5`, unless they start a decimal.
_WORD = (
    r"(?:[Tt]op \d(?=\W+\d|[ -][A-Za-z])|[^\W\d_])(?:[^\W\d]|(?<=[A-Za-z_])\d++(?!\.\d)"
    r"|@[\d.]*\d(?::[\d.]*\d)?|(?<=[A-Za-z0-9])-\d{1,3}+(?![.\w/:]\d|\w))*+"
)
_TOKEN = Regex(
    "|".join(f"(?P<{name}>{PLACEHOLDERS[f'{{{name}}}']})" for name in ("date", "clock", "bar"))
    + rf"|(?<![\w./\\=+-])(?P<path>{PLACEHOLDERS['{path}']})|(?P<sign>(?:(?<=[\w%)\]-])|(?<===))[-+])"
    + rf"|(?!{_DIMENSIONS})(?P<number>{PLACEHOLDERS['{number}']})"
    + rf"|(?P<word>{_COCO}|{_QUALIFIER}|{_DIMENSIONS}|{_CUT_OFF}|{_GLUED_COUNTER}|{_WORD})|(?P<mark>\S)"
)
_ROW_OF_MARKS = Regex(r"(\\\W|(?<!\\)[-=#_~<>])\1{4,}")
_MAX_TOKENS = 1000
_LITERAL = ("word", "mark", "sign")


class Token(NamedTuple):
    kind: str
    """`word`, `mark`, `sign`, or the name of a placeholder."""
    start: int
    end: int


@dataclass(eq=False)
class Shape:
    text: str
    """The first line that has it."""
    tokens: Sequence[Token]
    lines: dict[int, tuple[str, Sequence[Token]]] = field(default_factory=dict)
    """By their place in the sample."""
    _numbers: dict[int, list[float]] = field(default_factory=dict)
    _is_whole: dict[int, bool] = field(default_factory=dict)

    def spelling(self, at: int) -> str:
        return self.text[self.tokens[at].start : self.tokens[at].end] if 0 <= at < len(self.tokens) else ""

    def numbers(self, at: int) -> list[float]:
        """What each of its lines has for this token."""
        if at not in self._numbers:
            cells = (text[tokens[at].start : tokens[at].end] for text, tokens in self.lines.values())
            self._numbers[at] = [float(cell.replace(",", "")) for cell in cells]
        return self._numbers[at]

    def is_whole(self, at: int) -> bool:
        """Whether the token is always written as a count."""
        if at not in self._is_whole:
            cells = "".join([text[tokens[at].start : tokens[at].end] for text, tokens in self.lines.values()])
            self._is_whole[at] = cells.replace(",", "").isdigit()
        return self._is_whole[at]

    @cached_property
    def number_places(self) -> list[int]:
        return [at for at, token in enumerate(self.tokens) if token.kind == "number"]

    def expression(self, groups: Mapping[int, tuple[str, int]], n_tokens: int | None = None) -> str:
        """`groups` gives a name and a last token by first token. With `n_tokens`, anything may follow."""
        closing = {last for _, last in groups.values()}
        parts, before = [r"^\s*"], None
        for at, token in enumerate(self.tokens[:n_tokens]):
            if before and (before.end < token.start or {before.kind, token.kind} != {"mark"}):
                is_apart = before.end < token.start and not {before.kind, token.kind} & {
                    "mark",
                    "sign",
                    "bar",
                }
                parts.append(r"\s+" if is_apart else r"\s*")
            parts.append(f"(?P<{groups[at][0]}>" if at in groups else "")
            spelt = re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", self.spelling(at))
            parts.append(spelt if token.kind in _LITERAL else f"{{{token.kind}}}")
            parts.append(")" * (at in closing))
            before = token
        # Compiling a long literal takes far more than linear time.
        text = _ROW_OF_MARKS.sub(lambda row: f"{row[1]}{{{len(row[0]) // len(row[1])}}}", "".join(parts))
        return text + (r"\s*$" if n_tokens is None else r"(?![^\W\d])")


@lru_cache(maxsize=16384)
def _tokenised(mask: bytes) -> tuple[tuple[Token, ...], tuple[object, ...], tuple[slice, ...]]:
    """The tokens, what lines of this shape share, and where its words hold digits."""
    text = mask.decode()
    tokens = tuple(Token(found.lastgroup or "", *found.span()) for found in _TOKEN.finditer(text))
    key: list[object] = []
    for before, token in zip((None, *tokens), tokens, strict=False):
        is_glued = before is not None and before.end == token.start
        # The expression allows blanks anywhere but between marks, and needs them between words.
        matters = before is not None and len({before.kind == "mark", token.kind == "mark"}) == 1
        key.append(
            (text[token.start : token.end] if token.kind in _LITERAL else token.kind, is_glued and matters)
        )
    with_digits = (slice(t.start, t.end) for t in tokens if t.kind == "word" and "0" in text[t.start : t.end])
    return tokens, (repr(key),), tuple(with_digits)


def shapes_in(sample: Sequence[str], is_unfinished: bool) -> list[Shape]:
    """In the order in which they first appear."""
    shapes: dict[object, Shape] = {}
    for place, text in enumerate(sample):
        tokens, common, with_digits = _tokenised(masked(text.encode()))
        if len(tokens) > _MAX_TOKENS:
            continue
        key = (*common, *(text[part] for part in with_digits))
        if key not in shapes:
            if is_unfinished and place == len(sample) - 1 and _is_cut(text, list(shapes.values())):
                break
            shapes[key] = Shape(text, tokens)
        shapes[key].lines[place] = text, tokens
    return list(shapes.values())


def _is_cut(text: str, shapes: list[Shape]) -> bool:
    """Whether the line is the start of one of the shapes."""
    start = re.sub(r"[-+\d.\s]|(?<=\d)e", "", text)
    return any(re.sub(r"[-+\d.\s]|(?<=\d)e", "", shape.text).startswith(start) for shape in shapes)
