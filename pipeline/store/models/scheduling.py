"""Runs models and checks side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from graphlib import TopologicalSorter
from typing import Any, TypeVar

from pipeline.store.connection import CATALOG, Connection
from pipeline.store.models.files import Model, Table

QUERIES_AT_ONCE = 3
T = TypeVar("T")


def in_dependency_order(
    connection: Connection, tables: Sequence[Table], build: Callable[[Connection, Any], T]
) -> dict[str, T]:
    """Builds several at once: most are too small to keep two cores busy. Each comes after those it reads."""
    by_name = {table.name: table for table in tables}
    needs = {t.name: by_name.keys() & (t.depends_on if isinstance(t, Model) else ()) for t in tables}
    order = TopologicalSorter(needs)
    order.prepare()
    ready: list[str] = []
    running: dict[Future[T], str] = {}
    results: dict[str, T] = {}
    # A table of all runs is the slowest to build, and would otherwise be left running alone at the end.
    urgent = {t.name for t in tables if isinstance(t, Model) and t.kind == "table"}
    for table in reversed(tables):
        urgent |= needs[table.name] if table.name in urgent else set()
    cursors = [connection.cursor().execute(f"use {CATALOG}") for _ in range(QUERIES_AT_ONCE)]
    free = list(cursors)

    def build_alone(table: Table) -> T:
        cursor = free.pop()
        try:
            return build(cursor, table)
        finally:
            free.append(cursor)

    with ExitStack() as stack:
        for cursor in cursors:
            stack.callback(cursor.close)
        threads = stack.enter_context(ThreadPoolExecutor(QUERIES_AT_ONCE))
        try:
            while order.is_active():
                ready = sorted([*ready, *order.get_ready()], key=urgent.__contains__)
                while ready and len(running) < QUERIES_AT_ONCE:
                    name = ready.pop()
                    running[threads.submit(build_alone, by_name[name])] = name
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    results[running[future]] = future.result()
                    order.done(running.pop(future))
        finally:
            for cursor in cursors:
                cursor.interrupt()
    return results
