"""Finds the directory that a track belongs to, which a log may name far from where it lies."""

from itertools import takewhile

from pipeline.discovery.listing import Listing, is_weights
from pipeline.filesystem import basename, is_within, join, parent
from pipeline.reading.format import Format
from pipeline.reading.source import plain_name
from pipeline.reading.wandb_folders import CONSOLE_COPY
from pipeline.records import Track
from pipeline.state.catalog import LogFile

MOST_LEVELS_UP = 4


def own_directory(file: LogFile, log_format: Format, listing: Listing, track: Track) -> str:
    """The run's directory as the format finds it from the file's path, but never above the root."""
    top, path = listing.roots[file.root], plain_name(file.source_path)
    directory = own = copy["above"] if (copy := CONSOLE_COPY.fullmatch(path)) else log_format.run_dir(path)
    for _ in range(track.levels_up):
        directory = parent(directory)
    if track.needs_log_above:
        start = "".join(takewhile(lambda letter: not letter.isdigit(), basename(path)))
        has_log = any(name.startswith(start) for name in listing.files.get(directory, ()))
        directory = log_format.run_dir(join(directory, basename(path))) if has_log else own
    return directory if is_within(directory, top) else top


def linked_directory(file: LogFile, output_dir: str, listing: Listing) -> str | None:
    """The walked directory that the log says its checkpoints go to."""
    beside = parent(file.source_path)
    # A log that lies among checkpoints stays with them: its directory was renamed or copied.
    if any(is_weights(name) for name in listing.files.get(beside, ())):
        return None
    parts = [part for part in output_dir.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    is_absolute = output_dir.startswith("/") or ":" in output_dir
    # An absolute path is the training machine's, so only its end can be expected here.
    endings = [parts[start:] for start in range(len(parts) - 1)] if is_absolute else [parts]
    bases = [beside]
    for _ in range(MOST_LEVELS_UP):
        bases.append(parent(bases[-1]))
    options = [join(base, "/".join(ending)) for ending in endings if ending for base in bases]
    for directory in [output_dir.rstrip("/"), *options]:
        if directory in listing.files and listing.covers(directory):
            has_own_copy = basename(file.source_path) in listing.files[directory]
            is_sibling = parent(directory) == parent(beside)
            return None if is_within(beside, directory) or (has_own_copy and is_sibling) else directory
    return None
