"""Finds the known formats, and the one that a file is in."""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from itertools import islice

import pipeline.formats
from pipeline import limits
from pipeline.config import PatternFormat
from pipeline.errors import UsageError
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source, plain_name
from pipeline.regexes import Regex

ENTRY_POINT_GROUP = "epochal.formats"
FIRST_LOOK_BYTES = 32 * 1024
SECOND_LOOK_BYTES = 2 * limits.MIB
SAMPLE_BYTES = 128 * 1024
# Settings, a header, and rows enough to show that positions advance.
FEWEST_LINES_SEEN = 5
_LINE_SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv")
_LINE = Regex(rb"[^\r\n]+[\r\n]*")


class _Formats(dict[str, Format]):
    def __missing__(self, name: str) -> Format:
        """A stand-in for a pattern or plug-in that read stored files and has since been removed."""
        return Format(name=name, description="", recognise=lambda _: False, reader=DocumentReader)


@cache
def _installed_formats() -> tuple[tuple[Format, str], ...]:
    """Each with the module that declares it, or with its plug-in's package."""
    formats: list[tuple[Format, str]] = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
            offered = [loaded] if isinstance(loaded, Format) else list(loaded)
            if not all(isinstance(item, Format) for item in offered):
                raise TypeError("it is not a Format or a list of them")
        except Exception as error:
            raise UsageError(
                f"The reader plug-in {entry.name} ({entry.value}) does not load: {error}. "
                "Repair or uninstall its package."
            ) from None
        formats += ((found, entry.module.partition(".")[0]) for found in offered)
    for module in pkgutil.walk_packages(pipeline.formats.__path__, "pipeline.formats."):
        declared = getattr(importlib.import_module(module.name), "FORMATS", ())
        formats += ((found, module.name) for found in declared)
    return tuple(formats)


def declaring_modules() -> dict[str, str]:
    return {found.name: module for found, module in _installed_formats()}


@cache
def known_formats(patterns: tuple[PatternFormat, ...] = ()) -> dict[str, Format]:
    """By name, in the order in which they are tried."""
    formats = [found for found, _ in _installed_formats()]
    if patterns:
        from pipeline.formats.patterns import pattern_format

        taken = {log_format.name for log_format in formats}
        for pattern in patterns:
            if pattern.name in taken:
                raise UsageError(f"The format name '{pattern.name}' is taken; choose another in [[formats]].")
            taken.add(pattern.name)
            formats.append(pattern_format(pattern))
    return _Formats({f.name: f for f in sorted(formats, key=lambda f: -f.specificity)})


def first_look(source: Source) -> Probe:
    head = next(source.blocks(0, FIRST_LOOK_BYTES + 1), b"")
    is_whole = len(head) < FIRST_LOOK_BYTES // 2 or source.size == len(head)
    probe = Probe(plain_name(source.path), head, is_whole)
    is_too_narrow = not (is_whole or _has_lines_enough(head) or probe.is_binary)
    return _wider_look(source, probe) if is_too_narrow else probe


def _has_lines_enough(head: bytes, n_lines: int = FEWEST_LINES_SEEN) -> bool:
    return any(len(head.split(end, n_lines)) > n_lines for end in (b"\n", b"\r"))


def _wider_look(source: Source, first: Probe) -> Probe:
    """The first few lines whole, for a table or JSON lines with thousands of columns.

    A document on one line keeps its first look. Only a name that promises lines is worth a longer search.
    """
    has_lines = first.name.lower().endswith(_LINE_SUFFIXES)
    head = b""
    for block in source.blocks(0, SECOND_LOOK_BYTES):
        head += block
        if not has_lines or _has_lines_enough(head) or len(head) > limits.MAX_RECORD_BYTES:
            break
    if not (has_lines or _has_lines_enough(head.rstrip(), 1)):
        return first
    lines = b"".join(found[0] for found in islice(_LINE.finditer(head), FEWEST_LINES_SEEN))
    return Probe(first.path, lines, is_whole=source.size == len(lines))


def last_look(source: Source, first: Probe) -> Probe:
    """The file's end, where that can be had without reading it all."""
    if first.is_whole or not source.is_plain:
        return first
    tail = next(source.blocks(max(source.size - FIRST_LOOK_BYTES, 0), FIRST_LOOK_BYTES), b"")
    return Probe(first.path, tail, is_whole=False)


def _second_look(source: Source) -> Probe:
    head = next(source.blocks(0, SECOND_LOOK_BYTES), b"")
    if source.is_plain and source.size > len(head):
        for start in (source.size // 2, source.size - SAMPLE_BYTES):
            head += b"\n" + next(source.blocks(max(start, SECOND_LOOK_BYTES), SAMPLE_BYTES), b"")
    return Probe(plain_name(source.path), head, is_whole=source.size == len(head))


def _is_data(probe: Probe) -> bool:
    """Whether its lines all share a shape, as in a manifest or a vocabulary and never in a console."""
    lines = probe.first_lines[:-1]
    shapes = {(line[:2] == '{"', line.count("\t")) for line in lines}
    return len(lines) > 5 and (
        all(is_json for is_json, _ in shapes) or (len(shapes) == 1 and "\t" in lines[0])
    )


def recognise(source: Source, probe: Probe, formats: Sequence[Format]) -> Format | None:
    guessed = Specificity.GUESSED
    known = [f for f in formats if f.specificity > guessed]
    if found := _first_to_recognise(probe, known):
        return found
    guessing = [f for f in formats if f.specificity == guessed]
    last = [f for f in formats if f.specificity < guessed]
    if probe.is_whole or probe.is_binary:
        return _first_to_recognise(probe, guessing + last)
    configured = [f for f in known if f.specificity == Specificity.CONFIGURED]
    if _is_data(probe):
        found = _first_to_recognise(_second_look(source), configured) if configured else None
        return found or _first_to_recognise(probe, guessing)
    # Console logs can open with megabytes of model printouts and warnings.
    longer, consoles = _second_look(source), [f for f in known if f.specificity == Specificity.CONSOLE]
    return (
        _first_to_recognise(longer, configured + consoles)
        or _first_to_recognise(probe, guessing)
        or _first_to_recognise(longer, guessing + last)
    )


def _first_to_recognise(probe: Probe, formats: Sequence[Format]) -> Format | None:
    return next((f for f in formats if f.recognise(probe)), None)
