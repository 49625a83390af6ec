"""A version for each table of a warehouse, which stays the same for as long as its rows do."""

from collections.abc import Iterable

from pipeline.state.digests import digest
from pipeline.store.connection import Connection, rows
from pipeline.store.models import names
from pipeline.store.models.files import Model, Table


def data_versions(connection: Connection, tables: Iterable[Table]) -> dict[str, str]:
    """A view's version comes from its query and its inputs, which must come before it in `tables`."""
    displaced = names.displaced(connection)
    present = set(map(names.usual, names.owned(connection, names.BUILT_IN, names.CUSTOM)))
    versions: dict[str, str] = {}

    def of_rows(name: str) -> str:
        sql = f"select count(*), sum(hash(whole_row)) from {displaced.get(name, name)} as whole_row"
        return digest(rows(connection, sql))

    for table in tables:
        if not isinstance(table, Model):
            versions[table.name] = of_rows(table.name)
        elif table.name in present and table.kind == "view":
            inputs = [versions.get(name) or of_rows(name) for name in table.depends_on]
            versions[table.name] = digest(table.sql, inputs)
        elif table.name in present:
            versions[table.name] = digest(table.sql, of_rows(table.name))
    return versions
