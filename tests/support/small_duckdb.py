"""Sets DuckDB up for a handful of rows on busy cores, which shortens a small refresh."""

from collections import defaultdict
from contextlib import contextmanager
from unittest.mock import patch

import duckdb

from pipeline.store import connection, migrations
from pipeline.store.models import scheduling

_FOR_MANY_ROWS = "build_side_probe_side,column_lifetime,common_subexpressions,compressed_materialization,"
_FOR_MANY_ROWS += "join_filter_pushdown,late_materialization,reorder_filter"
"""Optimizers that take a tenth of the planning, and gain nothing here."""
_SETTINGS = {"threads": 1, "default_block_size": 16_384}
_SPARES = defaultdict(list)
"""Kept apart, so that no test at full size borrows a small instance."""
_PARSED = {}
_LONG_QUERY = 400
_connect, _execute = duckdb.connect, connection.Connection.execute


def _connect_small(*path, config=(), **options):
    # Two connections to one file must have the same settings, so only those to memory are changed.
    return _connect(*path, config=dict(config) | ({} if path else _SETTINGS), **options)


def _execute_parsed_once(self, query, *parameters):
    """Every refresh runs the same models, and parsing them is a tenth of a small one."""
    if isinstance(query, str) and len(query) > _LONG_QUERY:
        if query not in _PARSED:
            statements = self.extract_statements(query)
            _PARSED[query] = statements[0] if len(statements) == 1 else query
        query = _PARSED[query]
    return _execute(self, query, *parameters)


@contextmanager
def small_duckdb():
    disabled = f"{migrations.WRITING_SETTINGS['disabled_optimizers']},{_FOR_MANY_ROWS}"
    with (
        patch.object(duckdb, "connect", _connect_small),
        patch.object(connection.Connection, "execute", _execute_parsed_once),
        patch.object(connection, "_spares", _SPARES),
        patch.dict(migrations.WRITING_SETTINGS, disabled_optimizers=disabled),
        patch.object(scheduling, "QUERIES_AT_ONCE", 1),
    ):
        yield
