"""The table of a paper, as data: runs or groups of seeds as rows, and datasets and modes as columns."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from pipeline.errors import EpochalError
from pipeline.markup import listed
from pipeline.queries.decodings import paired_tests, require_results
from pipeline.queries.lookups import suggestion
from pipeline.queries.published import Record, fetch
from pipeline.store.connection import Connection, scalar

DURING_TRAINING = "during_training"
_RESULTS = """
    select results.*, runs.experiment, runs.task, coalesce(runs.tags, []) as tags, runs.is_baseline,
        runs.is_hidden, run_groups.run_group
    from derived.results
    join ingested.runs using (run_id)
    join derived.run_groups using (run_id)
    order by run_id, curve_id
"""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What the table shows. None and empty allow any."""

    run_ids: Sequence[str] = ()
    metric: str | None = None
    """Default: the one that the most runs were decoded or scored by."""
    baseline: str | None = None
    """A run's id. Default: the run that is configured as the baseline."""
    groups: bool = False
    all_weights: bool = False
    """A row for each set of weights that was decoded, not only for the chosen ones."""
    tag: str | None = None
    experiment: str | None = None
    task: str | None = None
    datasets: Sequence[str] = ()
    """Shell patterns, like `modes`."""
    modes: Sequence[str] = ()


class Column(NamedTuple):
    dataset: str
    """The split stands in for a set with no name."""
    mode: str


@dataclass(eq=False)
class Cell:
    results: list[Record]
    """Rows of `derived.results`: one for a run, and one for each seed of a group."""
    is_best: bool = False
    change: float | None = None
    """Its value less the baseline's."""
    is_significant: bool | None = None
    """Whether it differs from the baseline, or without one from the column's best. None if nothing tells."""
    p_value: float | None = None
    """Of the paired test; the highest, where seeds are each tested against one run."""

    @property
    def values(self) -> list[float]:
        return [result["value"] for result in self.results]

    @property
    def value(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if self.results[1:] else None


@dataclass
class Row:
    name: str
    run_ids: list[str]
    is_baseline: bool
    cells: dict[Column, Cell] = field(default_factory=dict)


@dataclass
class PaperTable:
    metric: str
    direction: str
    columns: list[Column]
    rows: list[Row]
    """The baseline first, and then by name."""
    notes: list[str]
    """What was chosen, and what a reader should be careful with."""


def paper_table(connection: Connection, selection: Selection) -> PaperTable:
    require_results(connection)
    everything = fetch(connection, _RESULTS).records
    selected = [result for result in everything if _is_selected(result, selection)]
    metric = _metric(selected, selection.metric)
    scored = [r for r in everything if r["metric"] == metric and (r["is_chosen"] or selection.all_weights)]
    results = [result for result in scored if _is_selected(result, selection)]
    baseline = selection.baseline or _configured_baseline(scored, results)
    own = [result for result in scored if result["run_id"] == baseline]
    if baseline and not own:
        raise EpochalError(f"The baseline {baseline} has no {metric}; give --baseline another run.")
    results += [result for result in own if not _is_selected(result, selection)]
    placed = _placed(_without_needless_curves(results), selection)
    if not placed:
        raise EpochalError(f"No {metric} is of such a dataset and mode; leave out --dataset or --mode.")
    rows = _rows(placed, baseline, selection)
    columns = _columns(rows)
    table = PaperTable(metric, results[0]["direction"], columns, rows, list(_notes(rows, columns)))
    _compare(connection, table)
    return table


def _is_selected(result: Record, selection: Selection) -> bool:
    return (
        (result["run_id"] in selection.run_ids if selection.run_ids else not result["is_hidden"])
        and selection.tag in (None, *result["tags"])
        and selection.experiment in (None, result["experiment"])
        and selection.task in (None, result["task"])
    )


def _metric(results: Sequence[Record], wanted: str | None) -> str:
    runs = Counter(metric for metric, _ in {(result["metric"], result["run_id"]) for result in results})
    if not runs:
        raise EpochalError("No such run has a validation or test score; `epochal leaderboard` lists them.")
    if wanted and wanted not in runs:
        raise EpochalError(f"No such run has a score by '{wanted}'; {suggestion(wanted, sorted(runs))}")
    final = {result["metric"] for result in results if result["mode"] != DURING_TRAINING}
    return wanted or min(
        runs, key=lambda name: ("loss" in name, name not in final, -runs[name], name != "wer", name)
    )


def _configured_baseline(scored: Sequence[Record], selected: Sequence[Record]) -> str | None:
    """One among the selected runs, else one that was scored on any of their sets."""
    sets = {(result["task"], result["dataset"]) for result in selected}
    offers = (*selected, *(result for result in scored if (result["task"], result["dataset"]) in sets))
    return next((result["run_id"] for result in offers if result["is_baseline"]), None)


def _without_needless_curves(results: Sequence[Record]) -> list[Record]:
    """Validation during training is no paper's result, unless some run has nothing else."""
    final = [r for r in results if r["mode"] != DURING_TRAINING or r["split"] == "test"]
    return final if {r["run_id"] for r in final} == {r["run_id"] for r in results} else list(results)


def _placed(results: Sequence[Record], selection: Selection) -> list[tuple[Column, Record]]:
    """Sets with the same references share a column, unless one run tells them apart, as clean and noisy."""
    names: dict[str, set[str]] = defaultdict(set)
    in_run: dict[tuple[str, str], set[str]] = defaultdict(set)
    for result in (result for result in results if result["references_digest"]):
        names[result["references_digest"]].add(name := result["dataset"] or result["split"])
        in_run[result["references_digest"], result["run_id"]].add(name)
    for digest in {digest for (digest, _), own in in_run.items() if len(own) > 1}:
        del names[digest]
    has_tasks = len({result["task"] for result in results}) > 1
    placed = []
    for result in results:
        aliases = names.get(result["references_digest"]) or {result["dataset"] or result["split"]}
        name = min(aliases, key=lambda alias: (alias in ("test", "valid"), len(alias), alias))
        is_mode_wanted = not result["mode"] or _matches({result["mode"]}, selection.modes)
        if _matches(aliases, selection.datasets) and is_mode_wanted:
            task = f"{result['task']}: " if has_tasks and result["task"] else ""
            placed.append((Column(task + name, result["mode"]), result))
    return placed


def _matches(names: set[str], patterns: Sequence[str]) -> bool:
    return not patterns or any(name == p or fnmatchcase(name, p) for name in names for p in patterns)


def _rows(placed: Sequence[tuple[Column, Record]], baseline: str | None, selection: Selection) -> list[Row]:
    rows: dict[str, Row] = {}
    for column, result in placed:
        run_id, name = result["run_id"], result["run_group" if selection.groups else "run_id"]
        name += f" ({result['weights']})" if selection.all_weights and result["weights"] else ""
        row = rows.setdefault(name, Row(name, [], False))
        row.run_ids += [run_id] if run_id not in row.run_ids else []
        if run_id == baseline and result["is_chosen"] and not any(r.is_baseline for r in rows.values()):
            row.is_baseline = True
        cell = row.cells.setdefault(column, Cell([]))
        if all(other["run_id"] != run_id for other in cell.results):
            cell.results.append(result)
    return sorted(rows.values(), key=lambda row: (not row.is_baseline, row.name))


def _columns(rows: Sequence[Row]) -> list[Column]:
    """A score with no mode, such as a zero-shot model's, moves into its dataset's other columns."""
    named = {column for row in rows for column in row.cells if column.mode}
    # Where a run has scores both with and without a mode, having none is a mode like the others.
    mixed = {c.dataset for row in rows for c in row.cells if c.mode and Column(c.dataset, "") in row.cells}
    for row in rows:
        for plain in [column for column in row.cells if not column.mode]:
            others = {column for column in named if column.dataset == plain.dataset}
            if others and plain.dataset not in mixed:
                results = row.cells.pop(plain).results
                row.cells |= {column: Cell(results) for column in others}
    is_held_out = {c: not cell.results[0]["is_development"] for row in rows for c, cell in row.cells.items()}
    return sorted(is_held_out, key=lambda column: (is_held_out[column], column))


def _compare(connection: Connection, table: PaperTable) -> None:
    """Marks each column's best, and measures its cells against the baseline, or else against that best."""
    baseline = table.rows[0] if table.rows[0].is_baseline else None
    sign = 1 if table.direction == "min" else -1
    against: dict[Cell, Cell] = {}
    for column in table.columns:
        cells = [row.cells[column] for row in table.rows if column in row.cells]
        best = min(cells, key=lambda cell: sign * cell.value)
        reference = _baseline_cell(baseline, column) if baseline else best
        for cell in cells:
            cell.is_best = math.isclose(cell.value, best.value, rel_tol=1e-12)
            if reference and not (baseline and cell in baseline.cells.values()) and cell is not reference:
                cell.change = cell.value - reference.value if baseline else None
                against[cell] = reference
    pairs = {cell: _pairs(cell, reference) for cell, reference in against.items()}
    tests = paired_tests(connection, {pair for found in pairs.values() for pair in found if None not in pair})
    for cell, reference in against.items():
        if cell.deviation is not None and reference.deviation is not None:
            cell.is_significant = _seeds_differ(connection, cell, reference)
        elif all(pair in tests for pair in pairs[cell]):
            own = [tests[pair] for pair in pairs[cell]]
            is_one_sided = len({test["difference"] > 0 for test in own}) == 1
            cell.is_significant = is_one_sided and all(test["is_significant"] for test in own)
            cell.p_value = max((test["p_value"] for test in own if test["p_value"] is not None), default=None)


def _baseline_cell(baseline: Row, column: Column) -> Cell | None:
    """In the same mode, or else in the only mode that the baseline has on that dataset."""
    cells = [cell for own, cell in baseline.cells.items() if own.dataset == column.dataset]
    return baseline.cells.get(column) or (cells[0] if len(cells) == 1 else None)


def _pairs(cell: Cell, reference: Cell) -> list[tuple[int, int]]:
    if cell.results[1:] and reference.results[1:]:
        return []
    return [(one["decoding_id"], other["decoding_id"]) for one in cell.results for other in reference.results]


def _seeds_differ(connection: Connection, *cells: Cell) -> bool:
    """Welch's test at 5%, with its degrees of freedom rounded down."""
    variances = [statistics.variance(cell.values) / len(cell.values) for cell in cells]
    gap = abs(cells[0].value - cells[1].value)
    if not (spread := sum(v**2 / (len(cell.values) - 1) for v, cell in zip(variances, cells, strict=True))):
        return gap > 0
    df = min(int(sum(variances) ** 2 / spread + 1e-9), 1000)
    t: float = scalar(connection, "select t from derived.t_quantiles where df = ?", [df])
    return gap > t * math.sqrt(sum(variances))


def _notes(rows: Sequence[Row], columns: Sequence[Column]) -> Iterator[str]:
    shown = [
        (column, result) for row in rows for column, cell in row.cells.items() for result in cell.results
    ]
    yield from dict.fromkeys(
        f"{result['run_id']} stands with {result['weights'] or 'unnamed weights'}: {result['chosen_by']}."
        for _, result in shown
        if result["chosen_by"]
    )
    if moved := dict.fromkeys(r["run_id"] for column, r in shown if column.mode != r["mode"]):
        yield f"{listed(list(moved))}: no mode is named, so one score stands in each of a dataset's columns."
    for dataset in dict.fromkeys(column.dataset for column in columns):
        if len({r["references_digest"] for column, r in shown if column.dataset == dataset} - {None}) > 1:
            yield f"The references of {dataset} differ between decodings, so its values do not compare."
    for caveat in dict.fromkeys(result["caveat"] for _, result in shown if result["caveat"]):
        datasets = dict.fromkeys(column.dataset for column, result in shown if result["caveat"] == caveat)
        yield f"{listed(list(datasets))}: {caveat}."
