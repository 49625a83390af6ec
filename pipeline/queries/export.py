"""Saves a query's whole result as CSV or Parquet."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import EpochalError, UsageError
from pipeline.queries.published import Relation
from pipeline.store.connection import identifier, literal

# A spreadsheet runs a cell that starts so, unless it is a plain number. A leading quote mark stops it.
FORMULA = r"(?s)(?:[\t\r]|\s*[=+@-]).*"
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|-inf"


def spreadsheet_text(text: str) -> str:
    return f"'{text}" if re.fullmatch(FORMULA, text) and not re.fullmatch(NUMBER, text) else text


def export(relation: Relation, output: Path, warehouse: str) -> None:
    suffix = output.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"Cannot tell the format of {output}; end its name with .csv or .parquet.")
    with replacing(output, warehouse) as draft:
        if suffix == ".csv":
            _without_formulas(relation).write_csv(str(draft), header=True, use_tmp_file=False)
        else:
            relation.write_parquet(str(draft), compression="zstd", use_tmp_file=False)


def draft_of(output: Path) -> Path:
    return output.absolute().with_name(f".epochal-{os.getpid()}.tmp")


@contextmanager
def replacing(output: Path, warehouse: str) -> Iterator[Path]:
    """A file to write, which takes the place of `output` only once it is whole."""
    if os.path.realpath(output) == os.path.realpath(warehouse):
        raise UsageError(f"{output} is the warehouse itself; choose another --output.")
    draft = draft_of(output)
    try:
        draft.touch()
        try:
            yield draft
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EpochalError(f"Cannot write {output}: {error.strerror}; choose another --output.") from None


def _without_formulas(relation: Relation) -> Relation:
    items = []
    for position, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1):
        item = f"#{position}"
        if kind.id in ("varchar", "enum"):
            is_formula = f"regexp_full_match({item}, {literal(FORMULA)})"
            is_number = f"regexp_full_match({item}, {literal(NUMBER)})"
            item = f"if({is_formula} and not {is_number}, '''' || {item}, {item})"
        items.append(f"{item} as {identifier(spreadsheet_text(name))}")
    return relation.project(", ".join(items))
