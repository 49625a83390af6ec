"""A warehouse that is never published."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.store.connection import CATALOG, Connection, in_memory, literal
from pipeline.store.migrations import migrate
from pipeline.store.publishing import MEMORY_LIMIT


@contextmanager
def warehouse_in_memory(spill_directory: str) -> Iterator[Connection]:
    with in_memory() as connection:
        connection.execute(
            f"set memory_limit = '{MEMORY_LIMIT}'; set temp_directory = {literal(spill_directory)}"
        )
        connection.execute(f"attach ':memory:' as {CATALOG}; use {CATALOG}")
        migrate(connection, ":memory:")
        yield connection
