"""Decides which files must be read, and records each new or changed file in the catalog."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import msgspec

from pipeline import limits
from pipeline.discovery.listing import Listing
from pipeline.filesystem import is_within, join, parent
from pipeline.parsing.dispatch import Parsed
from pipeline.parsing.format_digests import FormatDigests
from pipeline.parsing.read_file import Earlier, Job
from pipeline.parsing.run_directories import linked_directory, own_directory
from pipeline.reading.format import Format
from pipeline.reading.passes import Cursor
from pipeline.reading.source import plain_name
from pipeline.records import Track
from pipeline.state.catalog import Catalog, Description, LogFile, Outline, TrackEntry

CURSOR_FROM_BYTES = limits.MIB // 4
_NO_POINTS = "it is in the {} format but holds no points so far; it is read again when it changes"


class Changes(msgspec.Struct):
    homes: set[str] = set()
    """Directories whose runs must be grouped again."""
    fresh: list[TrackEntry] = []
    """Tracks that were read in this refresh."""
    replaced: list[TrackEntry] = []
    """What was stored of the fresh tracks whose files only grew."""
    resumed: dict[int, Cursor] = {}
    """By file id: how much of what is stored comes before the fresh points."""
    vanished: set[int] = set()
    """File versions that left the disk since the last refresh."""
    n_files_parsed: int = 0
    n_bytes_parsed: int = 0
    is_visible: bool = False
    """False if only files that are no logs changed, or only timestamps did."""
    should_retry: bool = False
    has_new_code: bool = False
    """The code or its configuration is not what the last refresh ran with."""


class Ledger:
    """Compares the catalog's files with those on disk, and brings the catalog up to date."""

    def __init__(
        self, catalog: Catalog, listing: Listing, formats: Mapping[str, Format], code: FormatDigests
    ) -> None:
        self.changes = Changes()
        self._catalog, self._listing, self._formats, self._code = catalog, listing, formats, code
        self._latest = {f.source_path: f for f in catalog.files.values() if f.presence != "overwritten"}
        # Those of every version, since an emptied log's run is known only to the version before.
        self._homes: dict[str, set[str]] = defaultdict(set)
        for entry in catalog.entries():
            self._homes[entry.file.source_path].add(entry.home)
        self._file_ids = count(max(catalog.files, default=0) + 1)

    def jobs(self, full_refresh: bool) -> list[Job]:
        jobs, restored = [], self._maybe_restored() | self._maybe_written_again()
        for path, (root, info) in self._listing.candidates.items():
            known = self._latest.get(path)
            if known is None:
                jobs.append(Job(path, info.size))
                continue
            is_reusable = (
                not full_refresh
                and known.file_id not in restored
                and known.presence == "present"
                and known.fingerprint.startswith(self._code.reader(known.format))
                and is_within(root, known.root)
            )
            if not is_reusable or known.fingerprint != self._fingerprint(path, known.format):
                is_untouched = is_reusable and self._is_same_on_disk(known)
                earlier = Earlier(
                    known.format, known.size_bytes, known.seal, known.cursor, is_reusable, is_untouched
                )
                jobs.append(Job(path, info.size, earlier))
        return jobs

    def enter(self, results: Mapping[str, Parsed]) -> None:
        self._note_new_sets(results)
        for path in sorted(results):
            self._enter(path, results[path])
        for path, file in self._latest.items():
            if (
                file.presence == "present"
                and path not in self._listing.candidates
                and self._listing.covers(path)
            ):
                self._retire(file, is_overwritten=False)
        self._relink()

    def _maybe_restored(self) -> set[int]:
        """A run deleted in its tracker has no stored points, so a change to one file re-reads them all."""
        left_out = [entry for entry in self._catalog.entries() if entry.identity and entry.run_id is None]
        homes = {
            entry.home
            for entry in left_out
            if not self._is_same_on_disk(entry.file)
            or not entry.file.fingerprint.startswith(self._code.reader(entry.file.format))
        }
        return {entry.file.file_id for entry in left_out if entry.home in homes}

    def _set_of(self, file: LogFile | None) -> tuple[str, str] | None:
        """Equal for the files that one training writes, where each metric has its own."""
        log_format = self._formats.get(file.format or "") if file else None
        if file and log_format and log_format.has_file_per_metric:
            return log_format.name, log_format.run_dir(plain_name(file.source_path))
        return None

    def _maybe_written_again(self) -> set[int]:
        """A change to one metric's file has all of them read, in case a new training wrote it."""
        sets = {file: found for file in self._latest.values() if (found := self._set_of(file))}
        listed = (file for file in sets if file.source_path in self._listing.candidates)
        changed = {sets[file] for file in listed if not self._is_same_on_disk(file)}
        return {file.file_id for file in sets if sets[file] in changed}

    def _note_new_sets(self, results: Mapping[str, Parsed]) -> None:
        """Where one metric's file starts a new version, so do the others, even those with the same bytes."""
        read = [
            (found, parsed.reading)
            for path, parsed in results.items()
            if parsed.reading.status == "loaded" and (found := self._set_of(self._latest.get(path)))
        ]
        written_again = {found for found, reading in read if not reading.has_grown}
        for found, reading in read:
            reading.has_grown &= found not in written_again

    def _is_same_on_disk(self, file: LogFile) -> bool:
        now = self._fingerprint(file.source_path, file.format)
        return file.fingerprint.partition(" ")[2] == now.partition(" ")[2]

    def _fingerprint(self, path: str, format_name: str | None) -> str:
        """One word for the code, then one for the file and for each sibling that its format reads."""
        log_format, candidates = self._formats.get(format_name or ""), self._listing.candidates
        paths = [path + suffix for suffix in ("", *(log_format.also_reads if log_format else ()))]
        if log_format and log_format.read_with:
            names = filter(log_format.read_with.fullmatch, self._listing.files.get(parent(path), ()))
            paths += [join(parent(path), name) for name in sorted(names)]
        found = [candidates[each][1].fingerprint for each in paths if each in candidates]
        return " ".join((self._code.reader(format_name) + self._code.recognisers(path), *found))

    def _retire(self, file: LogFile, is_overwritten: bool) -> None:
        """Marks a version as no longer on disk. One that gave no tracks is forgotten."""
        entries = self._catalog.tracks.get(file.file_id, [])
        self.changes.homes |= self._homes[file.source_path]
        self.changes.is_visible |= file.status != "ignored"
        if file.status != "loaded" or not entries:
            self._catalog.remove_file(file)
            return
        if file.presence == "present":
            self.changes.vanished.add(file.file_id)
        file.presence, file.cursor = "overwritten" if is_overwritten else "gone", None
        self._catalog.edited.add(file.file_id)
        if is_overwritten:
            self._catalog.rejections[file.file_id] = []

    def _enter(self, path: str, parsed: Parsed) -> None:
        reading, known = parsed.reading, self._latest.get(path)
        root, info = self._listing.candidates[path]
        fingerprint = "" if reading.should_retry else self._fingerprint(path, reading.format)
        self.changes.should_retry |= reading.should_retry
        is_same_failure = known and reading.status != "loaded" and known.reason == reading.reason
        if known and (reading.is_unchanged or (is_same_failure and known.status == reading.status)):
            known.fingerprint, known.size_bytes = fingerprint, info.size
            self._catalog.edited.add(known.file_id)
            return
        if known and not reading.has_grown:
            self._retire(known, is_overwritten=known.presence == "present")
        grown = known if reading.has_grown else None
        file = LogFile(
            grown.file_id if grown else next(self._file_ids),
            path,
            root,
            "present",
            reading.format,
            reading.status,
            reading.reason,
            info.size,
            info.modified_at,
            fingerprint,
            reading.seal,
            reading.cursor if info.size >= CURSOR_FROM_BYTES else None,
        )
        if grown and reading.is_resumed and grown.cursor:
            self.changes.resumed[file.file_id] = msgspec.msgpack.decode(grown.cursor, type=Cursor)
        self._catalog.files[file.file_id] = file
        self._catalog.rejections[file.file_id] = reading.rejections
        self._catalog.edited.add(file.file_id)
        self.changes.is_visible |= reading.status != "ignored"
        if reading.status == "loaded":
            self._enter_tracks(file, parsed)
        if grown and is_within(root, grown.root):
            file.root = grown.root

    def _enter_tracks(self, file: LogFile, parsed: Parsed) -> None:
        log_format = self._formats[file.format or ""]
        before = {entry.key: entry for entry in self._catalog.tracks.get(file.file_id, ())}
        entries = []
        for key, track in msgspec.msgpack.decode(parsed.reading.tracks, type=dict[str, Track]).items():
            old = before.get(key)
            home = own_directory(file, log_format, self._listing, track)
            if old and (self._is_linked(old) or old.home not in self._listing.files):
                home = old.home
            entry = TrackEntry(
                file, key, old.run_id if old else None, home, track.output_dir, track.identity, None
            )
            entry.description, entry.chunks = Description(track, Outline()), parsed.chunks.get(key, {})
            entries.append(entry)
        self._catalog.tracks[file.file_id] = entries
        self.changes.homes.update(entry.home for entry in (*entries, *before.values()))
        self.changes.fresh += entries
        self.changes.replaced += before.values()
        self.changes.n_files_parsed += 1
        self.changes.n_bytes_parsed += parsed.reading.n_bytes
        resumed = self.changes.resumed.get(file.file_id)
        if not (parsed.chunks or (resumed and resumed.n_points) or log_format.is_companion):
            if rejections := parsed.reading.rejections:
                first = rejections[0]
                file.status, file.reason = "failed", f"no record is usable; line {first.line}: {first.reason}"
            elif not (log_format.may_be_empty or any(e.track.outcome == "crashed" for e in entries)):
                file.status, file.reason = "unrecognised", _NO_POINTS.format(log_format.name)
            elif dead := next((e.track for e in entries if e.track.error and not e.track.rank), None):
                # A run shows only its last error, and may have many such launches.
                line = f"; line {dead.error_line}" if dead.error_line else ""
                file.reason = f"it died before its first step{line}: {dead.error}"

    def _is_linked(self, entry: TrackEntry) -> bool:
        """Whether it belongs to a directory that it does not lie in. It then follows that one's moves."""
        return entry.home in self._listing.files and not is_within(entry.file.source_path, entry.home)

    def _relink(self) -> None:
        """Gives logs the directory that they name, which may appear after they were read."""
        for entry in self._catalog.entries():
            is_seen = entry.is_present and entry.file.source_path in self._listing.candidates
            if entry.output_dir and is_seen and not self._is_linked(entry):
                link = linked_directory(entry.file, entry.output_dir, self._listing)
                if link and link != entry.home:
                    self.changes.homes |= {entry.home, link}
                    entry.home = link
                    self._catalog.edited.add(entry.file.file_id)
