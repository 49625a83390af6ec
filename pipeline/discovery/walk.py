"""Lists the roots. Files are examined, never opened."""

import os
import re
import stat
from collections import deque
from contextlib import suppress
from functools import partial
from operator import attrgetter

from pipeline.config import Config
from pipeline.discovery.listing import Listing, exclusion, is_of_interest, is_skipped_directory, is_weights
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.filesystem import FileInfo, basename, fingerprint, is_url, is_within, join, parent

# Beside a root that is one file, checkpoints and settings are looked for this far down.
DEPTH_BESIDE_A_FILE = 3


def walk(config: Config) -> Listing:
    if not config.roots:
        raise UsageError("No root is given; name a directory of logs, or set `roots` in epochal.toml.")
    walker = _LocalWalk(config)
    # A root inside another adds nothing, and the outer one names its runs.
    roots = dict.fromkeys(config.roots)
    for root in [r for r in roots if not any(r != other and is_within(r, other) for other in roots)]:
        if is_url(root):
            from pipeline.discovery.walk_remote import list_remote

            list_remote(root, walker.excluded, walker.listing)
        else:
            walker.add_root(root)
    walker.follow_links()
    return walker.listing


def _is_storable(name: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in name)


def _info(details: os.stat_result, is_link: bool) -> FileInfo:
    return FileInfo(details.st_size, details.st_mtime, fingerprint(details), is_link)


class _LocalWalk:
    """Links are followed last, so that whatever they lead to keeps its own path and is seen once."""

    def __init__(self, config: Config) -> None:
        self.listing = Listing()
        self.excluded = exclusion(config.exclude)
        self._own = re.compile(
            rf"{re.escape(config.warehouse.path)}(\.wal.*)?|{re.escape(config.warehouse.dagster_home)}"
        )
        self._seen: set[tuple[int, int]] = set()
        self._links: deque[tuple[str, str, os.stat_result]] = deque()

    def add_root(self, root: str) -> None:
        try:
            details = os.stat(root)
            if stat.S_ISDIR(details.st_mode):
                self.listing.roots[root] = root
                self._descend(root, root)
            elif stat.S_ISREG(details.st_mode):
                os.close(os.open(root, os.O_RDONLY))
                self.listing.roots[root] = parent(root)
                self._list_beside(parent(root), DEPTH_BESIDE_A_FILE)
                self._add_file(root, details, root)
            else:
                raise EpochalError(f"The root {root} is neither a directory nor a file; give one of those.")
        except OSError as error:
            is_lasting = isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError)
            raise (EpochalError if is_lasting else PassingError)(
                f"Cannot read the root {root} ({error.strerror}); check the path, its mount and its "
                "permissions. The warehouse is unchanged."
            ) from None

    def follow_links(self) -> None:
        while self._links:
            path, root, details = self._links.popleft()
            if stat.S_ISREG(details.st_mode):
                is_new = (details.st_dev, details.st_ino) not in self._seen
                self._add_file(path, details, root if is_new else None, is_link=True)
            elif not is_within(root, os.path.realpath(path)):
                self._descend(path, root)

    def _descend(self, top: str, root: str) -> None:
        waiting = [top]
        while waiting:
            directory = waiting.pop()
            try:
                details = os.stat(directory)
                if (details.st_dev, details.st_ino) not in self._seen or directory == root:
                    self._seen.add((details.st_dev, details.st_ino))
                    waiting += reversed(self._list(directory, root))
            except OSError as error:
                if directory == root:
                    raise
                if not isinstance(error, FileNotFoundError):
                    self._note_unreadable(directory, error)

    def _list_beside(self, directory: str, depth: int) -> None:
        try:
            folders = self._list(directory, None)
        except OSError:
            return
        for folder in folders if depth else ():
            self._list_beside(folder, depth - 1)

    def _list(self, directory: str, root: str | None) -> list[str]:
        """Adds the directory's files, as candidates if there is a root, and returns its directories."""
        with os.scandir(directory) as scan:
            entries = sorted(scan, key=attrgetter("name"))
        self.listing.files.setdefault(directory, {})
        folders, passed_over = [], []
        for entry in entries:
            try:
                is_folder = entry.is_dir()
                if not (is_folder or is_of_interest(entry.name)):
                    passed_over.append(entry.name)
                elif (is_folder and is_skipped_directory(entry.name)) or not self._is_wanted(entry.path):
                    continue
                elif entry.is_symlink():
                    details = entry.stat()
                    if root and (is_folder or stat.S_ISREG(details.st_mode)):
                        self._links.append((entry.path, root, details))
                elif is_folder:
                    folders.append(entry.path)
                elif entry.is_file():
                    self._add_file(entry.path, entry.stat(), root)
            except OSError as error:
                is_dangling = isinstance(error, FileNotFoundError) or entry.is_symlink()
                if not is_dangling:
                    self._note_unreadable(entry.path, error)
        if passed_over:
            self.listing.passed_over[directory] = "/".join(passed_over), partial(self._examine, directory)
        return folders

    def _examine(self, directory: str, name: str) -> FileInfo | None:
        path = join(directory, name)
        with suppress(OSError):
            if self._is_wanted(path) and stat.S_ISREG((details := os.stat(path)).st_mode):
                return _info(details, os.path.islink(path))
        return None

    def _is_wanted(self, path: str) -> bool:
        if self._own.fullmatch(path):
            return False
        if self.excluded and self.excluded.fullmatch(path):
            return False
        if not (path.isascii() or _is_storable(basename(path))):
            self.listing.warnings.append(f"Skipped {path!a}: its name is not UTF-8; rename it.")
            return False
        return True

    def _add_file(self, path: str, details: os.stat_result, root: str | None, is_link: bool = False) -> None:
        directory, _, name = path.rpartition("/")
        info = self.listing.files.setdefault(directory or "/", {})[name] = _info(details, is_link)
        if root and not is_weights(name):
            self._seen.add((details.st_dev, details.st_ino))
            self.listing.candidates[path] = root, info

    def _note_unreadable(self, path: str, error: OSError) -> None:
        self.listing.unreadable.append(path)
        self.listing.warnings.append(
            f"Cannot read {path} ({error.strerror}); its runs stay as they were. Check its permissions."
        )
