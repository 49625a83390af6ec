"""Finds the convention that a tracker's scalars follow, among those that formats declare."""

from functools import cache

from pipeline.formats.registry import known_formats
from pipeline.formats.trackers.convention import Clues, Convention
from pipeline.records import Series


@cache
def conventions() -> dict[str, Convention]:
    """By framework, in the order in which they are tried. The last is for no known framework."""
    declared = [f.convention(f.framework or f.name) for f in known_formats().values() if f.convention]
    found: dict[str, Convention] = {}
    for convention in (*sorted(declared, key=lambda c: c.precedence), Convention()):
        found.setdefault(convention.framework, convention)
    return found


def convention_of(clues: Clues) -> Convention:
    return next((c for c in conventions().values() if c.is_shown_by(clues)), conventions()[""])


def declared_summary(name: str, tracker: str) -> Series | None:
    return next(filter(None, (c.summary(name, tracker) for c in conventions().values())), None)
