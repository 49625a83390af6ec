"""The files and directories that a walk found, and which names it leaves out."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from pipeline.filesystem import Directories, FileInfo, basename, is_within, parent
from pipeline.regexes import Pattern, Regex
from pipeline.state.digests import data_digest

_SKIPPED_DIRECTORY = Regex(
    r"\.(git|hg|svn|tox|venv|trash|Trash.*|snapshots?|zfs|ipynb_checkpoints|\w+_cache|tmp_dagster_home_.*)"
    r"|__pycache__|__MACOSX|node_modules|site-packages"
)
_NOT_LOG_SUFFIXES = """
    py pyc pyi sh bash pl c cc cpp cu h hpp rs go java js ts css html so o a md rst tex pdf toml
    wav flac mp3 ogg opus m4a sph mp4 avi mkv webm png jpg jpeg gif bmp tif tiff webp svg
    npy npz ark scp fst parquet arrow tfrecord zip tar tgz whl duckdb wal lock swp"""
_WEIGHT_SUFFIXES = "pt pth ckpt bin safetensors distcp h5 hdf5 keras nemo msgpack onnx pkl pickle tar"
_NEVER_LOGS, _NEVER_OPENED = frozenset(_NOT_LOG_SUFFIXES.split()), frozenset(_WEIGHT_SUFFIXES.split())
# Most runs have files of the same few names.
_N_NAMES_REMEMBERED = 1024


def is_skipped_directory(name: str) -> bool:
    return name[0] in "._ns" and _SKIPPED_DIRECTORY.fullmatch(name) is not None


@lru_cache(_N_NAMES_REMEMBERED)
def is_of_interest(name: str) -> bool:
    """False for files such as code and data sets, which the walk passes over without asking their size."""
    if name[0] == ".":
        return False
    is_exempt = name.endswith(".pth.tar") or "tfevents" in name or name == "RESULTS.md"
    return is_exempt or name.rpartition(".")[2].lower() not in _NEVER_LOGS


@lru_cache(_N_NAMES_REMEMBERED)
def is_weights(name: str) -> bool:
    """Such a file is never opened to see whether it is a log."""
    _, dot, suffix = name.rpartition(".")
    is_known = suffix.lower() in _NEVER_OPENED or (suffix.startswith("data-") and "-of-" in suffix)
    return bool(dot) and is_known and "tfevents" not in name


def exclusion(patterns: tuple[str, ...]) -> re.Pattern[str] | None:
    """`*` stays inside one name and `**` crosses directories. A pattern may match at any depth."""
    wildcards = {"**/": "(.*/)?", "/**": "(/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translated(part: str) -> str:
        is_class = len(part) > 2 and part[0] == "[" and part[-1] == "]"
        if is_class:
            return "[" + re.escape(part[1:-1]).replace(r"\-", "-").replace("!", "^", part[1] == "!") + "]"
        return wildcards.get(part) or re.escape(part)

    parts = (
        re.split(r"(\*\*/|/\*\*$|\*\*|\*|\?|\[[^]]+])", p.removeprefix("./").rstrip("/")) for p in patterns
    )
    either = "|".join("".join(map(translated, pattern)) for pattern in parts)
    return re.compile(f"(.*/)?({either})", re.DOTALL) if patterns else None


@dataclass
class Listing:
    roots: dict[str, str] = field(default_factory=dict)
    """Each root, with the directory that its run ids count from: itself, or the one that it is in."""
    files: Directories = field(default_factory=dict)
    candidates: dict[str, tuple[str, FileInfo]] = field(default_factory=dict)
    """Path to root and details, for each file that may be a log."""
    passed_over: dict[str, tuple[str, Callable[[str], FileInfo | None]]] = field(default_factory=dict)
    """By directory: the names of its other files, joined by `/` to save memory, and how to examine one."""
    asked_by_grouping: dict[str, Any] = field(default_factory=dict)
    """The `Dependencies` of each folder that was given to a grouping hook, by its path."""
    _sought: dict[tuple[str, str], dict[str, FileInfo]] = field(default_factory=dict)
    _found: dict[tuple[str, Pattern], list[str]] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """Nothing is concluded about what lies below these."""
    warnings: list[str] = field(default_factory=list)

    def covers(self, path: str) -> bool:
        """Whether the walk would have found the path, if it were there."""
        return any(is_within(path, root) for root in self.roots) and not any(
            is_within(path, place) for place in self.unreadable
        )

    def covers_run(self, run_dir: str, root: str) -> bool:
        """Whether the walk saw what lies around the run. A root that is one file does not hold its run."""
        return root in self.roots or self.covers(run_dir)

    @cached_property
    def subfolders(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for directory in sorted(self.files):
            if name := basename(directory):
                names.setdefault(parent(directory), []).append(name)
        return names

    def seek(self, directory: str, pattern: str) -> dict[str, FileInfo]:
        """The passed-over files whose whole name matches. One refresh always gets the same answer."""
        if directory in self.passed_over and (directory, pattern) not in self._sought:
            names, examine = self.passed_over[directory]
            matching = filter(re.compile(pattern).fullmatch, names.split("/"))
            self._sought[directory, pattern] = {name: info for name in matching if (info := examine(name))}
        return self._sought.get((directory, pattern), {})

    def search(self, directory: str, pattern: Pattern) -> list[str]:
        """The examined files whose name holds a match. Remembered, since many runs may share a folder."""
        if (directory, pattern) not in self._found:
            self._found[directory, pattern] = list(filter(pattern.search, self.files[directory]))
        return self._found[directory, pattern]

    def within(self, root: str, entries: Iterable[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
        """Those of these directories, names and fingerprints that lie under a root, in order."""
        return sorted(x for x in entries if len(self.roots) == 1 or is_within(x[0], self.roots[root]))

    @cached_property
    def digests(self) -> dict[str, str]:
        """By root: changes with the name or fingerprint of any examined file under it."""
        found = [
            (d, name, info.fingerprint) for d, files in self.files.items() for name, info in files.items()
        ]
        return {root: data_digest(self.within(root, found)) for root in self.roots}
