"""What the `[[files]]` blocks say about tracks, which beats every rule."""

from pipeline.config import Config
from pipeline.filesystem import parent
from pipeline.state.catalog import TrackEntry


def configured_run(entry: TrackEntry, config: Config) -> tuple[object, ...] | None:
    """Equal for the tracks that are configured to be one run; None for a track that no block matches."""
    path = entry.file.source_path
    if (block := config.file_settings(path, entry.file.root)) is None:
        return None
    if block.one_run_per == "launch":
        # A file's later version holds the same launch if it starts as the earlier one did.
        return "launch", path, entry.key, entry.first_loss
    return block.one_run_per, block.run or (parent(path) if block.one_run_per == "directory" else path)
