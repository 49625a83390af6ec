"""Digests of the code and configuration, so that a change to either refreshes what it affects."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import xxhash

from pipeline.config import Config
from pipeline.filesystem import PACKAGE_DIR, SQL_DIR
from pipeline.regexes import Regex

# These only call a refresh or read its result.
_WAYS_IN_AND_OUT = ("cli", "report", "queries", "orchestration", "definitions", "markup", "__main__")
# Parsing every module with `ast` would take longer than a small refresh.
_IMPORTED = Regex(rb"import +(\([^)]*\)|.*)")
_BEFORE_IMPORT = Regex(rb"[ \t]*(?:from +([\w.]+) +)?")
_FOR_TYPES_ONLY = Regex(rb"\nif TYPE_CHECKING:\n(?: .*\n)+")


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def data_digest(*parts: object) -> str:
    """As `digest`, but several times as quick, for plain texts and numbers in lists and dictionaries."""
    return xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(parts))


def _text_of(place: Path, pattern: str) -> bytes:
    files = [place] if place.is_file() else sorted(place.rglob(pattern))
    return b"\n".join(file.name.encode() + b"\n" + file.read_bytes() for file in files)


def _plugin_sources() -> Iterator[tuple[str, bytes]]:
    """Each plug-in's whole package, with its version. Asking importlib first would double an idle refresh."""
    declared = (file for entry in sys.path for file in Path(entry).glob("*.*-info/entry_points.txt"))
    if not any(b"[epochal.formats]" in file.read_bytes() for file in declared):
        return
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    for entry in entry_points(group="epochal.formats"):
        if spec := find_spec(entry.module.partition(".")[0]):
            places = spec.submodule_search_locations or [spec.origin or ""]
            texts = [_text_of(Path(place), "*.py") for place in places]
            yield spec.name, b"\n".join([*texts, f"{entry.dist and entry.dist.version}".encode()])


@cache
def _sources() -> dict[str, bytes]:
    """By module. They are read once, as a process goes on running the code that it started with."""
    sources = dict(_plugin_sources())
    for file in PACKAGE_DIR.rglob("*.py"):
        name = str(file)[len(str(PACKAGE_DIR)) + 1 : -len(".py")].replace("/", ".")
        if name.partition(".")[0] not in (*_WAYS_IN_AND_OUT, "__init__"):
            sources[f"pipeline.{name}".removesuffix(".__init__")] = file.read_bytes()
    return sources


@cache
def _imports(module: str) -> set[str]:
    names, text = set[str](), _FOR_TYPES_ONLY.sub(b"\n", _sources()[module])
    for found in _IMPORTED.finditer(text):
        if before := _BEFORE_IMPORT.fullmatch(text, text.rfind(b"\n", 0, found.start()) + 1, found.start()):
            package, listed = (before[1] or b"").decode(), re.findall(r"[\w.]+", found[1].decode("latin-1"))
            names.update([package, *(f"{package}.{name}" for name in listed)] if package else listed)
    return _sources().keys() & {*names, *(name.partition(".")[0] for name in names)}


def with_imports(*modules: str, apart_from: str = "") -> set[str]:
    """These modules and all that they import of Epochal and its plug-ins, however indirectly."""
    reached, waiting = set[str](), set(modules) & _sources().keys()
    while waiting:
        reached |= waiting
        waiting = {name for module in waiting for name in _imports(module)} - reached - {apart_from}
    return reached


def modules_in(package: str) -> set[str]:
    return {name for name in _sources() if f"{name}.".startswith(f"{package}.")}


@cache
def _module_digest(module: str) -> int:
    return xxhash.xxh3_64_intdigest(_sources()[module])


def code_digest(modules: set[str]) -> str:
    return digest([(module, _module_digest(module)) for module in sorted(modules)])


@cache
def models_code_digest() -> str:
    builder = code_digest(modules_in("pipeline.store.models"))
    return digest(xxhash.xxh3_64_intdigest(_text_of(SQL_DIR, "*.sql")), builder)


class Digests(msgspec.Struct, frozen=True):
    """The two that an idle refresh needs. `parsing/format_digests.py` and `refresh/` narrow `code` down."""

    code: str
    """All that shapes the ingested tables. After a change, a refresh works out what it has reached."""
    models: str
    """A change has every model rebuilt."""

    @staticmethod
    def of(config: Config) -> "Digests":
        return Digests(
            digest(
                code_digest(set(_sources())), config.formats, config.utterances, config.metrics, config.files
            ),
            digest(models_code_digest(), config.findings, config.checkpoints),
        )
