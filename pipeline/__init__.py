"""Epochal: raw training logs in, a DuckDB warehouse of curves, checkpoints and leaderboards out."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas


def query(
    sql: str,
    warehouse: str | os.PathLike[str] | None = None,
    *,
    parameters: Sequence[object] | Mapping[str, object] | None = None,
) -> "pandas.DataFrame":
    """Runs one read-only query on the newest published data, and holds nothing open afterwards.

    Without `warehouse`, the file is the one that the `epochal` command would use. `parameters` is a list
    for each `?` in the query, or a dictionary for each `$name`.
    """
    from pipeline.config import load_config
    from pipeline.queries.published import published, read_only_query

    with published(load_config(warehouse=warehouse).warehouse.path) as connection:
        frame: pandas.DataFrame = read_only_query(connection, sql, parameters=parameters).df()
    return frame
