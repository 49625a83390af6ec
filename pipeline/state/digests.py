"""Digests of the code and configuration, so that a change to either refreshes what it affects."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import xxhash

from pipeline.config import Config
from pipeline.filesystem import PACKAGE_DIR, SQL_DIR


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


@cache
def _source_digest(*places: Path) -> str:
    hasher = xxhash.xxh3_64()
    for place in places:
        for file in [place] if place.is_file() else sorted([*place.rglob("*.py"), *place.rglob("*.sql")]):
            hasher.update(file.name.encode() + file.read_bytes())
    return hasher.hexdigest()


@cache
def _plugin_digest() -> str:
    """Scans for the entry points itself, since importlib.metadata would double an idle refresh."""
    declared = (file for entry in sys.path for file in Path(entry).glob("*.*-info/entry_points.txt"))
    plugins = sorted({file for file in declared if b"[epochal.formats]" in file.read_bytes()})
    if not plugins:
        return ""
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    specs = (find_spec(entry.module.partition(".")[0]) for entry in entry_points(group="epochal.formats"))
    places = [Path((s.submodule_search_locations or [s.origin])[0]) for s in specs if s and s.origin]
    return digest([file.parent.name for file in plugins], _source_digest(*places))


@dataclass(frozen=True)
class Digests:
    readers: str
    """A change has every file read again."""
    rules: str
    """A change has every run validated again, from its stored points."""
    models: str
    """A change has every model rebuilt."""

    @staticmethod
    def of(config: Config) -> "Digests":
        readers = _source_digest(*(PACKAGE_DIR / n for n in ("formats", "reading", "parsing", "limits.py")))
        rules = _source_digest(*(PACKAGE_DIR / n for n in ("grouping", "metrics", "validation")))
        readers = digest(readers, _plugin_digest(), config.formats)
        return Digests(
            readers,
            digest(rules, readers, config.metrics),
            digest(_source_digest(SQL_DIR), config.findings, config.checkpoints),
        )
