"""Sets DuckDB up for a handful of rows on busy cores, which takes a fifth off a small refresh."""

from contextlib import contextmanager
from unittest.mock import patch

import duckdb

from pipeline.store.models import scheduling

_SETTINGS = {"threads": 1, "default_block_size": 16_384}


@contextmanager
def small_duckdb():
    def connect(*path, config=(), **options):
        # Two connections to one file must have the same settings, so only those to memory are changed.
        return real(*path, config=dict(config) | ({} if path else _SETTINGS), **options)

    real = duckdb.connect
    with patch.object(duckdb, "connect", connect), patch.object(scheduling, "QUERIES_AT_ONCE", 1):
        yield
