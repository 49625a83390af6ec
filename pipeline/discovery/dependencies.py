"""Records what a layout asks about the disk, so that its run is built again when an answer changes."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, KeysView, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import msgspec

from pipeline import filesystem
from pipeline.discovery.listing import Listing, is_of_interest
from pipeline.filesystem import FileInfo
from pipeline.regexes import Pattern

if TYPE_CHECKING:
    from pipeline.reading.layout import Folder

T = TypeVar("T")


class Searches(msgspec.Struct):
    """The questions whose answers can change while every file that the walk examines stays the same."""

    listed: set[str] = set()
    """Directories whose names of files or folders were asked for."""
    sought: set[tuple[str, str]] = set()
    """A directory, and a regular expression for names among the files that the walk passes over."""


class Dependencies(Searches):
    named: dict[str, set[str]] = {}
    """By directory: the names that were looked for, whether or not they were there."""
    examined: dict[str, set[str]] = {}
    """By directory: the files whose size, time or content was used."""
    framework: str = ""
    """Whose layout asked."""
    answers: str = ""
    """Digest of the answers, and of that layout's code."""
    result: str = ""
    """Digest of what was made of them."""

    def folder(self, path: str, listing: Listing, weight_suffixes: tuple[str, ...] = ()) -> "Folder":
        """A folder that notes here every question put to it, or to any folder reached from it."""
        from pipeline.reading.layout import Folder

        seek = partial(self.seek, listing)
        files = _Directories(self, listing.files, partial(_Files, self, listing, weight_suffixes))
        subfolders = _Directories(self, listing.subfolders, partial(self._subfolders, listing))
        return Folder(path, files, subfolders, weight_suffixes, seek)

    def seek(self, listing: Listing, directory: str, pattern: str) -> dict[str, FileInfo]:
        self.sought.add((directory, pattern))
        return listing.seek(directory, pattern)

    def _subfolders(self, listing: Listing, directory: str) -> list[str]:
        self.listed.add(directory)
        return list(listing.subfolders[directory])

    def add(self, other: "Dependencies") -> None:
        self.listed |= other.listed
        self.sought |= other.sought
        for own, others in ((self.named, other.named), (self.examined, other.examined)):
            for directory, names in others.items():
                own.setdefault(directory, set()).update(names)

    def ask_again(self, listing: Listing, names_in: Callable[[str], str]) -> object:
        """Today's answers, with the number of questions. `names_in` sums up a directory's names."""
        files = listing.files
        return (
            [names_in(directory) for directory in sorted(self.listed) if directory in files],
            [
                (len(names), sorted(files.get(d, {}).keys() & names))
                for d, names in sorted(self.named.items())
            ],
            [files.get(d, {}).get(n) for d, names in sorted(self.examined.items()) for n in sorted(names)],
            [listing.seek(*search) for search in sorted(self.sought)],
            len(self.listed),
        )


def folder_for_grouping(path: str, listing: Listing) -> "Folder":
    """There is no run yet, so what is asked goes to each run that turns out to have logs for this folder."""
    asked: Dependencies = listing.asked_by_grouping.setdefault(path, Dependencies())
    return asked.folder(path, listing)


def beyond_the_walk(listing: Listing, stored: Iterable[bytes]) -> list[tuple[str, str, str]]:
    """What the stored runs depend on that `Listing.digests` lack: sought files, and bare directories."""
    listed, sought = set[str](), set[tuple[str, str]]()
    for searches in map(msgspec.msgpack.Decoder(Searches).decode, stored):
        listed |= searches.listed
        sought |= searches.sought
    bare = (directory for directory, files in listing.files.items() if not files)
    return [
        *((d, "", "") for d in bare if d in listed or filesystem.parent(d) in listed),
        *((d, name, info.fingerprint) for d, p in sought for name, info in listing.seek(d, p).items()),
    ]


@dataclass(eq=False)
class _Directories(Mapping[str, T]):
    _asked: Dependencies
    _paths: Collection[str]
    _contents: Callable[[str], T]

    def __getitem__(self, path: str) -> T:
        if path not in self._paths:
            self._asked.listed.add(path)
            raise KeyError(path)
        return self._contents(path)

    def __iter__(self) -> Iterator[str]:
        self._asked.listed.update(self._paths)
        return iter(self._paths)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Names(KeysView[str]):
    def __ge__(self, other: Set[object]) -> bool:
        """The inherited one compares lengths first, which leave out the files found only by name."""
        return all(name in self for name in other)


@dataclass(eq=False)
class _Files(Mapping[str, FileInfo]):
    """A file that the walk passes over is found by its name, and is listed only if it counts as weights."""

    _asked: Dependencies
    _listing: Listing
    _weight_suffixes: tuple[str, ...]
    _path: str

    def _holding(self, name: str) -> dict[str, FileInfo]:
        if name and not is_of_interest(name):
            is_weights = name.endswith(self._weight_suffixes)
            return self._weights() if is_weights else self._seek(re.escape(name))
        self._asked.named.setdefault(self._path, set()).add(name)
        return self._listing.files[self._path]

    def _seek(self, pattern: str) -> dict[str, FileInfo]:
        return self._asked.seek(self._listing, self._path, pattern)

    def _weights(self) -> dict[str, FileInfo]:
        suffixes = "|".join(map(re.escape, self._weight_suffixes))
        return self._seek(f"[^.].*({suffixes})") if suffixes else {}

    def keys(self) -> KeysView[str]:
        return _Names(self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._holding(name)

    def __getitem__(self, name: str) -> FileInfo:
        info = self._holding(name)[name]
        self._asked.examined.setdefault(self._path, set()).add(name)
        return info

    def search(self, pattern: Pattern) -> list[str]:
        self._asked.listed.add(self._path)
        return [*self._listing.search(self._path, pattern), *filter(pattern.search, self._weights())]

    def __iter__(self) -> Iterator[str]:
        self._asked.listed.add(self._path)
        return iter((*self._listing.files[self._path], *self._weights()))

    def __len__(self) -> int:
        return sum(1 for _ in self)
