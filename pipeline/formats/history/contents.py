"""Takes a saved document apart into the lists of numbers and of records that may be a history."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.metrics.names import Vocabulary, snake_case
from pipeline.reading.columns import is_position, role_of
from pipeline.reading.entries import Entry
from pipeline.reading.json_numbers import check_n_values
from pipeline.reading.pairs import number
from pipeline.reading.settings import TOO_DEEP
from pipeline.reading.splits import split_name
from pipeline.regexes import Regex

SETTINGS_KEYS = ("config", "cfg", "args", "params", "hparams", "hyperparams", "hyperparameters", "settings")
_COUNTERS = {"round": "epoch", "rounds": "epoch", "episode": "step", "episodes": "step"}
_SHORT_COUNTERS = {"e": "epoch", "ep": "epoch", "it": "step", "itr": "step"}
_CONTAINER = Regex(
    r"(\w+_)?(hist(ory|ories)?|logs?|metrics|results?|stats|curves?|data|records|values|epochs?|steps|rounds"
    r"|folds|runs|models|experiments)|y"
)
_LIST_SUFFIX = Regex(r"[_ ](hist(ory)?|list|log|curve|values|arr(ay)?|(per|by|over)[_ ]epochs?)$", re.I)
_NUMBERED = Regex(r"(epoch|step|iter|round|)[-_ ]?(\d{1,15})", re.I)
_ABOUT_A_TRIAL = Regex(
    r"batch_size|dropout|weight_decay|hidden_\w+|(n|num)_(layers|estimators)|threshold|k|id|\w+_id|labels?"
    r"|targets?|class(es)?|best_epoch"
)
_BUILT_IN = Vocabulary({})


class Curve(NamedTuple):
    name: str
    label: str
    """The split that an outer key names, or nothing."""
    cells: list[Any]
    """Numbers, with None for a gap. Any other cell is a fault in the file."""
    counts: tuple[float, ...] = ()
    """The first of each pair, if it was saved as pairs of a position and a value."""


class Training(msgspec.Struct):
    curves: list[Curve] = []
    records: list[Entry] = []
    """Those that come with a step or an epoch."""
    is_called_history: bool = False


class _Place(NamedTuple):
    """What the keys around a node say of it."""

    run: str = ""
    label: str = ""
    prefix: str = ""
    is_called_history: bool = False

    def inside(self, key: str) -> "_Place":
        split, rest = split_name(key)
        is_split_alone = split is not None and rest == key
        place = self._replace(is_called_history=self.is_called_history or "hist" in key.lower())
        if direction_of(key):
            return place._replace(prefix=f"{self.prefix}{key[:200]}/")
        if is_split_alone or _CONTAINER.fullmatch(snake_case(rest)) or self.prefix:
            # `initial_history` and `fine_tune_history` are two trainings.
            owner = re.fullmatch(r"(.+)[_ ]history", key) if not split else None
            place = place.in_run(owner[1]) if owner else place
            prefix = f"{self.prefix}{key[:200]}/" if self.prefix and not split else self.prefix
            return place._replace(label=split or self.label, prefix=prefix)
        return place.in_run(key)

    def in_run(self, name: str) -> "_Place":
        return self._replace(run=f"{self.run}-{name}"[:200] if self.run else name[:200])


@lru_cache(maxsize=4096)
def singular(name: str) -> str:
    """What one value of a list is called: `acc` for `accs` and `acc_history`."""
    name = _LIST_SUFFIX.sub("", name)
    is_plural = name.endswith("s") and not _direction(name) and _direction(name[:-1])
    return name[:-1] if is_plural else name


def _direction(name: str) -> str | None:
    return _BUILT_IN.direction(_BUILT_IN.metric_name(name))


def direction_of(key: str) -> str | None:
    """None unless the key names a quality metric."""
    return _direction(singular(split_name(key[:200])[1]))


def as_number(cell: Any) -> float | None:
    """Also reads a number in quotes, and one that is alone in a list, as `tolist()` leaves it."""
    if isinstance(cell, list) and len(cell) == 1:
        (cell,) = cell
    if isinstance(cell, str):
        return number(cell)
    return float(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else None


def _first_filled(cells: list[Any]) -> Any:
    return next((cell for cell in cells if cell is not None), None)


def _is_numeric(cells: list[Any]) -> bool:
    filled = [cell for cell in cells if cell is not None][:9]
    return 2 * sum(as_number(cell) is not None for cell in filled) > len(filled)


def _with_positions(entry: Entry) -> Entry:
    """Rounds count as epochs and episodes as steps, where nothing else does."""
    counters = {key: role for key in entry if (role := _COUNTERS.get(key.lower())) and role not in entry}
    return {counters.get(key, key): value for key, value in entry.items()} if counters else entry


def _spelt_out(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A list called `e` or `it` is the position if it counts up, and no other list is one."""
    for key, cells in () if any(map(is_position, columns)) else columns.items():
        if (role := _SHORT_COUNTERS.get(key.lower())) and _count_up(cells):
            return {role if name == key else name: column for name, column in columns.items()}
    return columns


def _count_up(cells: list[Any]) -> bool:
    counts = [count for count in map(as_number, cells) if count is not None and count.is_integer()]
    return 1 < len(counts) == len(cells) and all(0 <= a < b for a, b in pairwise(counts))


def _are_pairs(node: Any) -> bool:
    """As in `[[100, 0.9], [200, 0.7]]`."""
    is_paired = isinstance(node, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in node)
    return is_paired and _count_up([pair[0] for pair in node]) and _is_numeric([pair[1] for pair in node])


def _as_list(node: Any) -> Any:
    """A mapping by number as a list: pandas saves a column so, and scripts their records by epoch."""
    if not (isinstance(node, dict) and node and all(keys := list(map(_NUMBERED.fullmatch, node)))):
        return node
    numbered = [(key[1].lower(), int(key[2])) for key in keys if key]
    if all(word for word, _ in numbered) and all(isinstance(item, dict) for item in node.values()):
        return [{word: n} | item for (word, n), item in zip(numbered, node.values(), strict=True)]
    by_number = dict(zip((n for _, n in numbered), node.values(), strict=True))
    counted = range(min(by_number), min(by_number) + len(node))
    # Other numbers may be anything, such as the batch sizes that were tried.
    return [by_number[n] for n in counted] if counted[0] <= 1 and by_number.keys() == set(counted) else node


def _holds_curves(entry: Entry, depth: int = 2) -> bool:
    """Whether the entry is a whole training, as for one fold, and not one epoch's record."""
    if any(is_position(key) and key != "epochs" and as_number(entry[key]) is not None for key in entry):
        return False
    return any(
        (isinstance(value, list) and len(value) > 1 and (direction_of(key) or isinstance(value[0], dict)))
        or (isinstance(value, dict) and depth > 0 and _holds_curves(value, depth - 1))
        for key, value in entry.items()
    )


class Contents:
    """A document's trainings by name. The name of one at the top is empty."""

    def __init__(self, document: Any) -> None:
        self.trainings: dict[str, Training] = {}
        self._n_cells = 0
        self._visit(document, _Place(), 0)

    def _training(self, place: _Place) -> Training:
        training = self.trainings.setdefault(place.run, Training())
        training.is_called_history |= place.is_called_history
        return training

    def _visit(self, node: Any, place: _Place, depth: int) -> None:
        if depth > limits.MAX_NESTING:
            raise BadFile(TOO_DEEP)
        node = _as_list(node)
        if isinstance(node, dict):
            self._visit_mapping(node, place, depth)
        elif isinstance(node, list):
            if isinstance(first := _first_filled(node), dict) and not _holds_curves(_with_positions(first)):
                # A gap keeps its place, or the later epochs would be renumbered.
                entries = [_with_positions(item) if isinstance(item, dict) else {} for item in node]
                self._visit_records(entries, place, depth)
                return
            for index, item in enumerate(node, 1):
                if isinstance(item, dict) or (isinstance(item, list) and item and isinstance(item[0], dict)):
                    self._visit(item, place.in_run(_run_name(item) or str(index)), depth + 1)

    def _visit_mapping(self, node: Entry, place: _Place, depth: int) -> None:
        columns = {}
        for key, value in _with_positions(node).items():
            value = _as_list(value)
            is_flat = isinstance(value, list) and not isinstance(_first_filled(value), dict | list | None)
            if is_flat or (isinstance(value, list) and _is_numeric(value)):
                columns[key] = value
            elif _are_pairs(value):
                counts = tuple(as_number(count) or 0.0 for count, _ in value)
                curve = _curve(key, [cell for _, cell in value], place)
                self._training(place).curves.append(curve._replace(counts=counts))
            elif isinstance(value, dict | list) and key.lower() not in SETTINGS_KEYS:
                self._visit(value, place.inside(key), depth + 1)
        columns = _spelt_out(columns)
        lengths = {len(cells) for key, cells in columns.items() if direction_of(key)}
        alike = {key: cells for key, cells in columns.items() if len(cells) in lengths}
        if len(lengths) == 1 and any(_tells_rows_apart(key, cells) for key, cells in alike.items()):
            rows = [dict(zip(alike, row, strict=True)) for row in zip(*alike.values(), strict=True)]
            self._visit_records(rows, place, depth)
            return
        for key, cells in columns.items():
            if _is_numeric(cells):
                self._training(place).curves.append(_curve(key, cells, place))

    def _visit_records(self, entries: list[Entry], place: _Place, depth: int) -> None:
        # `epochs` is how long a training took, in a summary of several.
        if any(is_position(key) and key != "epochs" for entry in entries[:50] for key in entry):
            renamed = {"value": place.prefix[:-1]} if place.prefix else {}
            label = {"split": place.label} if place.label else {}
            self._training(place).records += (
                label | {renamed.get(key, key): value for key, value in entry.items()}
                for entry in entries
                if entry
            )
            return
        by_label: dict[str, list[Entry]] = {}
        for entry in entries:
            label_key = next((key for key in entry if role_of(key) == "split"), None)
            split = split_name(str(entry[label_key]))[0] if label_key else None
            by_label.setdefault(split or place.label, []).append(entry)
        for own_label, rows in by_label.items():
            keys = dict.fromkeys(key for row in rows for key in row if role_of(key) != "split")
            self._n_cells += len(keys) * len(rows)
            check_n_values(self._n_cells)
            columns = {key: [row.get(key) for row in rows] for key in keys}
            if not any(key == "epochs" or _tells_rows_apart(key, cells) for key, cells in columns.items()):
                self._visit_mapping(columns, place._replace(label=own_label), depth + 1)


def _curve(key: str, cells: list[Any], place: _Place) -> Curve:
    if is_position(split_name(key)[1]):
        # The steps under one metric's key are that metric's own.
        return Curve(key, split_name(key)[0] or split_name(place.prefix)[0] or place.label, cells)
    is_unnamed = place.prefix and (key == "value" or _CONTAINER.fullmatch(key))
    return Curve(place.prefix[:-1] if is_unnamed else place.prefix + key, place.label, cells)


def _tells_rows_apart(key: str, cells: list[Any]) -> bool:
    """Whether a column shows that rows are of different things, such as models, examples or splits."""
    first = _first_filled(cells)
    if role_of(key) == "time" or all(cell in (first, None) for cell in cells):
        return role_of(key) == "split"
    is_text = isinstance(first, str) and not _is_numeric(cells) and not re.search("time|saved|best", key)
    is_setting = (
        role_of(key) == "run" or key.lower() in SETTINGS_KEYS or _ABOUT_A_TRIAL.fullmatch(key.lower())
    )
    return is_text or bool(is_setting)


def _run_name(item: Any) -> str:
    for key, value in item.items() if isinstance(item, dict) else ():
        if (role_of(key) == "run" or key == "name") and isinstance(value, str | int):
            return value if isinstance(value, str) else f"{key}{value}"
    return ""
