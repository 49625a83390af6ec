"""Says how a file or directory would be read, by ingesting it into a warehouse in memory."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from pipeline.config import Config, load_roots
from pipeline.discovery.listing import Listing
from pipeline.discovery.walk import walk
from pipeline.errors import BadFile
from pipeline.formats.patterns import PatternReport, applies_to, explain_patterns
from pipeline.formats.registry import known_formats
from pipeline.queries.inspection import FILES, REJECTIONS, RUNS, SERIES
from pipeline.queries.published import Result, fetch
from pipeline.reading.source import open_source
from pipeline.refresh.update import Update
from pipeline.refresh.workspace import Workspace
from pipeline.state.spool import spool_in
from pipeline.state.tally import Refresh
from pipeline.store.migrations import writable


@dataclass
class Inspection:
    files: Result
    """source_path, status, format, run_id, n_points, and `why`: the format's description or the reason."""
    runs: Result
    series: Result
    """Each logged name, and the split, metric, direction and scale that it is given."""
    rejections: Result
    warnings: list[str]
    patterns: dict[str, list[PatternReport]]
    """By path, for each file that a configured format applies to, or for the one file that was named."""


def inspect_path(path: str, config: Config) -> Inspection:
    config = replace(config, roots=load_roots([path]))
    listing = walk(config)
    tally = Refresh(warnings=list(listing.warnings))
    formats = known_formats(config.formats)
    descriptions = [log_format.description for log_format in formats.values()]
    with tempfile.TemporaryDirectory() as scratch, writable(":memory:", scratch, ":memory:") as connection:
        with spool_in(scratch) as spool:
            work = Workspace(connection, config, listing, spool, tally)
            Update.read(work).load(work)
        files = fetch(connection, FILES, descriptions={"key": [*formats], "value": descriptions})
        runs, series, rejections = (fetch(connection, sql) for sql in (RUNS, SERIES, REJECTIONS))
    return Inspection(files, runs, series, rejections, tally.warnings, _pattern_reports(listing, config))


def _pattern_reports(listing: Listing, config: Config) -> dict[str, list[PatternReport]]:
    reports: dict[str, list[PatternReport]] = {}
    for path, (root, info) in listing.candidates.items():
        for pattern in config.formats:
            if path == root or applies_to(pattern, path):
                with suppress(BadFile, OSError), open_source(path, info.size) as source:
                    reports.setdefault(path, []).append(explain_patterns(pattern, source))
    return reports
