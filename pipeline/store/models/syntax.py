"""Takes SQL apart with DuckDB's own tokenizer and parser, whose offsets count UTF-8 bytes."""

from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import duckdb
import msgspec

from pipeline.errors import EpochalError
from pipeline.store.connection import Connection, identifier, literal, scalar

Node = dict[str, Any]
"""Part of a syntax tree, as `json_serialize_sql` gives it."""
Columns = dict[str, str]
"""Name to description, in order."""
_CLAUSES = {"from", "where", "group", "order", "limit", "union", "except", "intersect"}
_GOES_ON = {"distinct", "within", "as", "."}  # After these, such a word starts no clause.
_BEFORE_TABLES = {"from", "join", "pivot", "unpivot", "pivot_wider", "pivot_longer", "summarize", "table"}


class Token(msgspec.Struct, gc=False):
    start: int
    end: int  # Where the next token or comment starts.
    text: str  # In lower case.
    depth: int  # How many brackets are open around it.
    above: tuple[str, ...]  # The comments on the lines before it.
    beside: tuple[str, ...] = ()  # Those that follow it, or its comma, on its line.


def statements(sql: str) -> list[list[Token]]:
    data, depth, starts_line = sql.encode(), 0, True
    tokens: list[Token] = []
    above: tuple[str, ...] = ()
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(sql), (len(data), None)]):
        spaced = data[start:end].decode()
        text = spaced.rstrip()
        if kind != duckdb.token_type.comment:
            depth -= text in ")]}"
            tokens.append(Token(start, end, text.lower(), depth, above))
            depth, above = depth + (text in "([{"), ()
        elif starts_line or above:
            above += (text[2:].removesuffix("*/").strip(),)
        else:
            item = tokens[-2:][0] if tokens[-1].text in ",;" else tokens[-1]
            item.beside += (text[2:].removesuffix("*/").strip(),)
        starts_line = "\n" in spaced[len(text) :]
    return split(tokens, ";", 0)


def split(tokens: Iterable[Token], separator: str, depth: int) -> list[list[Token]]:
    parts = groupby(tokens, lambda token: token.text == separator and token.depth == depth)
    return [list(part) for is_separator, part in parts if not is_separator]


def comment_on(item: Sequence[Token]) -> str:
    return " ".join(item[0].above + item[-1].beside) if item else ""


class ParsedQuery:
    def __init__(self, connection: Connection, text: str, source: str) -> None:
        serialize = f"select json_serialize_sql({literal(text)}, skip_null := true, skip_empty := true)"
        self._data, parsed = text.encode(), msgspec.json.decode(scalar(connection, serialize))
        if len(parsed.get("statements", ())) != 1:
            line = self._data[: int(parsed.get("position", 0))].count(b"\n") + 1
            cause = parsed.get("error_message", "it holds none, or several")
            raise EpochalError(f"{source}:{line}: make this file one SELECT query ({cause}).")
        self._tree, (self._tokens,) = parsed["statements"][0]["node"], statements(text)
        self.header = self._tokens[0].above
        self._tables = sorted(_tables_read(self._tree), key=lambda table: table["query_location"])
        self.depends_on = tuple(dict.fromkeys(map(_full_name, self._tables)))

    def cut_at_filters(self, names: Sequence[str]) -> tuple[str, ...]:
        """The query in pieces which, joined by a condition, read only these tables' rows that meet it."""
        data, done, pieces = self._data, self._tokens[0].start, [""]
        for table in (table for table in self._tables if _full_name(table) in names):
            start, n_dots = table["query_location"], len(table["qualified_name"]["path"]) - 1
            end = self._tokens[self._index(start) + 2 * n_dots].end
            pieces[-1] += f"{data[done:start].decode()}(from {data[start:end].decode()} where "
            pieces.append(") " if "alias" in table else f") as {identifier(table['table_name'])} ")
            done = end
        return (*pieces[:-1], pieces[-1] + data[done : self._tokens[-1].end].decode())

    def columns(self, known: Mapping[str, Columns]) -> Columns:
        """Each is described by the comment above or beside it, else as in a table that the query reads.

        Left out are those that the text does not name: `count(*)`, `columns(...)`, `*` of a subquery.
        """
        inherited = {c: d for name in reversed(self.depends_on) for c, d in known.get(name, {}).items() if d}
        return {c: d or inherited.get(c, "") for c, d in self._columns(self._tree, known, {}).items()}

    def _columns(self, select: Node, known: Mapping[str, Columns], ctes: dict[str, Columns]) -> Columns:
        for name, cte in _ctes(select):
            ctes = ctes | {name: self._columns(cte, known, ctes)}
        if "select_list" not in select:  # A union, whose first query names the columns.
            return self._columns(select.get("left") or select["children"][0], known, ctes)
        sources: dict[str, Columns] = {}
        for table in _joined(select["from_table"]):
            name = table.get("table_name", "").lower()
            found = ctes[name] if _is_cte(table, ctes) else known.get(_full_name(table), {})
            sources[table.get("alias", name).lower()] = {} if "column_name_alias" in table else found
        columns: Columns = {}
        for column, item in zip(select["select_list"], self._items(select["select_list"]), strict=False):
            path = column.get("column_names") or [column.get("relation_name", ""), ""]
            *_, qualifier, name = ["", *map(str.lower, path)]
            offered = {c: d for key in sources if qualifier in ("", key) for c, d in sources[key].items()}
            if column["class"] == "STAR" and "expr" not in column and "rename_list" not in column:
                qualified = [excluded["column"] for excluded in column.get("qualified_exclude_list", ())]
                left_out = set(map(str.lower, column.get("exclude_list", []) + qualified))
                columns |= {c: d for c, d in offered.items() if c not in left_out}
            elif alias := column.get("alias", name).lower():
                columns[alias] = comment_on(item) or offered.get(alias, "")
        return columns

    def _items(self, expressions: list[Node]) -> list[list[Token]]:
        """The tokens of each item of a select list; none where the list is implied, as in `from runs`."""
        tokens, end = self._tokens, self._index(expressions[0].get("query_location", len(self._data)))
        if end == len(tokens):
            return [[]]
        selects = (n for n in range(end, 0, -1) if tokens[n - 1].text == "select")
        start = next((n for n in selects if min(t.depth for t in tokens[n : end + 1]) == tokens[n].depth), 0)
        depth = tokens[start].depth
        while end < len(tokens) and tokens[end].depth >= depth:
            is_clause = tokens[end].text in _CLAUSES and tokens[end - 1].text not in _GOES_ON
            if is_clause and tokens[end].depth == depth:
                break
            end += 1
        return split(tokens[start:end], ",", depth)

    def _index(self, offset: int) -> int:
        return bisect_left(self._tokens, offset, key=lambda token: token.start)


def _tables_read(tree: Node) -> Iterator[Node]:
    """Each mention of a table or view. A CTE hides a table of its name from all that follows it."""
    pending: list[tuple[Any, set[str]]] = [(tree, set())]
    for node, ctes in pending:
        if isinstance(node, dict):
            for name, cte in _ctes(node):
                pending.append((cte, ctes | {name} if cte["type"] == "RECURSIVE_CTE_NODE" else ctes))
                ctes = ctes | {name}
            if node.get("type") == "BASE_TABLE" and not _is_cte(node, ctes):
                yield node
            node = (node | {"cte_map": None} if "cte_map" in node else node).values()
        pending += [(child, ctes) for child in node if isinstance(child, (dict, list))]


def _ctes(select: Node) -> list[tuple[str, Node]]:
    ctes = select["cte_map"].get("map", ()) if "cte_map" in select else ()
    return [(cte["key"].lower(), cte["value"]["query_node"]) for cte in ctes]


def _joined(table: Node) -> list[Node]:
    return _joined(table["left"]) + _joined(table["right"]) if table["type"] == "JOIN" else [table]


def _is_cte(table: Node, ctes: Container[str]) -> bool:
    return "schema_name" not in table and table.get("table_name", "").lower() in ctes


def _full_name(table: Node) -> str:
    return f"{table.get('schema_name', 'main')}.{table.get('table_name')}".lower()


def tables_named(tokens: Sequence[Token]) -> list[str]:
    """What may be the tables that a query reads, from its words alone, since a PIVOT has no syntax tree."""
    words = ["", "", *(token.text.strip('"') for token in tokens), "", ""]
    ctes = {
        name
        for name, link, body in zip(words, words[1:], words[2:], strict=False)
        if link == "as" and body == "("
    }
    clause: dict[int, str] = {}
    found = []
    for index, token in enumerate(tokens, 2):
        before, word, after = words[index - 1 : index + 2]
        starts_table = before in _BEFORE_TABLES or (before == "," and clause.get(token.depth) == "from")
        if starts_table and after == ".":
            found.append(f"{word}.{words[index + 2]}")
        elif starts_table and word not in ctes:
            found.append(f"main.{word}")
        if word in _CLAUSES or word == "select":
            clause[token.depth] = word
    return list(dict.fromkeys(found))
