"""Finds the blocks of the configuration that apply to nothing, which is most often a slip in a pattern."""

import re
from collections.abc import Iterator

from pipeline.config import Config
from pipeline.store.connection import Connection, rows


def unmatched_blocks(connection: Connection, config: Config) -> list[str]:
    """A warning for each."""
    return [*_file_blocks(connection, config), *_run_blocks(connection, config)]


def _file_blocks(connection: Connection, config: Config) -> Iterator[str]:
    query = "select source_path, root from ingested.files where status = 'loaded' order by 1"
    logs = rows(connection, query) if config.files else []
    for block in config.files if logs else ():
        if not any(block.applies_to(path, root) for path, root in logs):
            yield (
                f"The [[files]] block with match = '{block.match}' matches no log; it is a pattern on a "
                f"whole path under the root, such as '{block.matched_text(*logs[0])}'."
            )


def _run_blocks(connection: Connection, config: Config) -> Iterator[str]:
    run_ids = rows(connection, "select run_id from ingested.runs order by 1") if config.runs else []
    for block in config.runs if run_ids else ():
        matched = [run_id for (run_id,) in run_ids if block.applies_to(run_id)]
        name = f"The [[runs]] block with match = '{block.match}'"
        if not matched:
            yield f"{name} matches no run; it is a pattern on a whole run id, such as '{run_ids[0][0]}'."
        elif block.pattern and not any(re.search(block.pattern, run_id) for run_id in matched):
            yield f"{name} has a `pattern` that fits none of its runs, such as '{matched[0]}'."
