"""Reads a team's own models and checks from `[models] paths`. A fault is noted on its file, never raised."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import msgspec

from pipeline.errors import EpochalError
from pipeline.store.connection import in_memory
from pipeline.store.models.custom_record import sql_files
from pipeline.store.models.syntax import Columns, ParsedQuery, statements, tables_named


class CustomQuery(msgspec.Struct):
    name: str
    """`custom.NAME` for a model, and `NAME` for a check."""
    file: Path
    is_check: bool
    sql: str = ""
    fault: str | None = None
    """Why it cannot be run, if that shows without running it."""
    description: str = ""
    depends_on: list[str] = []
    guards: str | None = None
    """For a check: the last to be built of the team's models that it reads."""

    @property
    def is_named(self) -> bool:
        """Whether its name can be that of a table or an asset."""
        return bool(re.fullmatch(r"[a-z_][a-z0-9_]*", self.file.stem.lower()))

    def columns(self, known: dict[str, Columns]) -> Columns:
        """Their descriptions, where DuckDB can give the query's structure; for a PIVOT it cannot."""
        with suppress(EpochalError, LookupError), in_memory() as connection:
            return ParsedQuery(connection, self.sql, str(self.file)).columns(known)
        return {}


def load_custom(paths: Sequence[str]) -> list[CustomQuery]:
    """In the order to run them: a model after those that it reads, and then the checks that guard it."""
    queries = list(_read(paths))
    first_with_name: dict[str, CustomQuery] = {}
    for query in queries:
        if (first := first_with_name.setdefault(query.name, query)) is not query:
            query.fault = f"it has the name of {first.file}; rename one"
        elif not query.is_named:
            query.fault = query.fault or "its name must be letters, digits and underscores, from a letter on"
        for tokens in statements(query.sql)[:1]:
            query.description, query.depends_on = " ".join(tokens[0].above), tables_named(tokens)
    order = _in_order({name: query for name, query in first_with_name.items() if not query.is_check})
    place = {name: index for index, name in enumerate(order)}
    for check in (query for query in queries if query.is_check):
        check.guards = max(place.keys() & check.depends_on, key=place.__getitem__, default=None)
    return sorted(queries, key=lambda query: (place.get(query.guards or query.name, -1), query.is_check))


def _read(paths: Sequence[str]) -> Iterator[CustomQuery]:
    for root in map(Path, paths):
        if not root.is_dir():
            yield CustomQuery(str(root), root, True, fault="it is no directory; correct `[models] paths`")
        for file in sql_files(root):
            is_check = "checks" in file.relative_to(root).parts[:-1]
            query = CustomQuery(("" if is_check else "custom.") + file.stem.lower(), file, is_check)
            try:
                query.sql = file.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                query.fault = f"it cannot be read as UTF-8 text ({error})"
            yield query


def _in_order(models: dict[str, CustomQuery]) -> list[str]:
    """The models of a cycle get a fault, and lose the links that make it."""
    while True:
        needs = {name: sorted(models.keys() & model.depends_on) for name, model in models.items()}
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1]
            for model in map(models.__getitem__, cycle):
                model.fault = f"it is in a cycle ({' -> '.join(cycle)}); break it"
                model.depends_on = [name for name in model.depends_on if name not in cycle]
