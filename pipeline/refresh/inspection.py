"""Says how a file or directory would be read, by ingesting it into a warehouse in memory."""

import glob
import tempfile
from contextlib import closing, suppress

import msgspec
from msgspec.structs import replace

from pipeline.config import Config, PatternFormat, load_roots
from pipeline.discovery.listing import Listing
from pipeline.discovery.walk import walk
from pipeline.errors import BadFile, EpochalError, UsageError
from pipeline.filesystem import basename
from pipeline.formats.patterns import PatternReport, applies_to, explain_patterns
from pipeline.formats.registry import known_formats
from pipeline.formats.text.reader import learnt_pattern
from pipeline.queries.inspection import FILES, REJECTIONS, RUNS, SERIES
from pipeline.queries.published import Record, Result, fetch
from pipeline.reading.source import open_source
from pipeline.refresh.update import Update
from pipeline.refresh.workspace import Workspace
from pipeline.state.spool import Spool
from pipeline.state.tally import LOOKS_LIKE_LOG, Refresh
from pipeline.store.migrations import writable


class Inspection(msgspec.Struct):
    files: Result
    """source_path, status, format, run_id, n_points, and `why`: the format's description or the reason."""
    runs: Result
    series: Result
    """Each logged name, and the split, metric, direction and scale that it is given."""
    rejections: Result
    warnings: list[str]
    patterns: dict[str, list[PatternReport]]
    """By path, for each file that a configured format applies to, or for the one file that was named."""
    shapes: PatternReport | None = None
    """Where one file was named, and the format `text` reads it or has tried to."""


def inspect_path(path: str, config: Config) -> Inspection:
    config = replace(config, roots=load_roots([path]))
    listing = walk(config)
    tally = Refresh(warnings=list(listing.warnings))
    formats = known_formats(config.formats)
    descriptions = [log_format.description for log_format in formats.values()]
    with tempfile.TemporaryDirectory() as scratch, writable(":memory:", scratch, ":memory:") as connection:
        with closing(Spool(scratch)) as spool:
            work = Workspace(connection, config, listing, spool, tally)
            Update.read(work).load(work)
        files = fetch(connection, FILES, descriptions={"key": [*formats], "value": descriptions})
        runs, series, rejections = (fetch(connection, sql) for sql in (RUNS, SERIES, REJECTIONS))
    found = Inspection(files, runs, series, rejections, tally.warnings, _pattern_reports(listing, config))
    (root,) = config.roots
    if root in listing.candidates and _is_for_text(files.records[0]):
        with open_source(root, listing.candidates[root][1].size) as source:
            found.shapes = explain_patterns(learnt_pattern(source), source)
    return found


def _is_for_text(file: Record) -> bool:
    return bool(file["format"] == "text" or file["why"] == LOOKS_LIKE_LOG)


def suggested_pattern(path: str, config: Config) -> PatternFormat:
    """The block that reads the file as the format `text` does."""
    (root,) = load_roots([path])
    candidates = walk(replace(config, roots=(root,))).candidates
    if root not in candidates:
        raise UsageError(f"--suggest works on one log, and {path} is not one; name a file.")
    try:
        with open_source(root, candidates[root][1].size) as source:
            pattern = learnt_pattern(source)
    except (BadFile, OSError) as error:
        raise EpochalError(f"{path} cannot be read: {error}.") from None
    if not pattern.lines:
        raise EpochalError(
            f"No line of {path} repeats a labelled metric, so there is nothing to suggest; "
            "write a [[formats]] block by hand, as docs/formats/patterns.md shows."
        )
    return replace(pattern, name="my-log", files=glob.escape(basename(root)))


def _pattern_reports(listing: Listing, config: Config) -> dict[str, list[PatternReport]]:
    reports: dict[str, list[PatternReport]] = {}
    for path, (root, info) in listing.candidates.items():
        for pattern in config.formats:
            if path == root or applies_to(pattern, path):
                with suppress(BadFile, OSError), open_source(path, info.size) as source:
                    reports.setdefault(path, []).append(explain_patterns(pattern, source))
    return reports
