"""The configuration file, and how flags and environment variables override it."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import fields, replace

from pipeline.errors import UsageError
from pipeline.filesystem import basename, is_url

DEFAULT_CONFIG = "epochal.toml"
DEFAULT_WAREHOUSE = "warehouse/experiments.duckdb"
POSITION_GROUPS = ("step", "epoch", "time")
LINE_GROUPS = frozenset(
    (*POSITION_GROUPS, "batch_in_epoch", "planned_epochs", "last_epoch", "planned_steps")
) | {"run_number", "bar_length"}
"""The groups of a pattern that are no metric."""
# The groups of a `[[runs]]` pattern that set the key of their name. Any other is a parameter.
SETTING_GROUPS = ("task", "experiment", "group", "dataset")
Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Of findings, the mildest first."""
SplitName = Literal["train", "valid", "test"]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Warehouse(Table, frozen=True):
    path: str = DEFAULT_WAREHOUSE
    read_only: bool = False
    lock_timeout: Annotated[float, msgspec.Meta(ge=0)] = 60.0

    @property
    def dagster_home(self) -> str:
        return f"{os.path.splitext(self.path)[0]}-dagster"


class Schedule(Table, frozen=True):
    cron: str = "*/15 * * * *"
    poll_seconds: Annotated[int, msgspec.Meta(ge=1)] = 30


class Ingest(Table, frozen=True):
    workers: Annotated[int, msgspec.Meta(ge=1)] | None = None
    scheduler: str | None = None


class Models(Table, frozen=True):
    paths: tuple[str, ...] = ()


class Checkpoints(Table, frozen=True):
    top: Annotated[int, msgspec.Meta(ge=1)] = 10


class Utterances(Table, frozen=True):
    text: bool = True


Amount = Annotated[float, msgspec.Meta(ge=0)]
Factor = Annotated[float, msgspec.Meta(gt=1)]
"""How many times higher one value is than another."""
Share = Annotated[float, msgspec.Meta(ge=0)]
"""A relative difference or a part of a whole: 0.02 is 2%."""


class Thresholds(Table, frozen=True):
    """The `[findings]` table, which models read from `ingested.settings`. See docs/findings.md."""

    diverged_factor: Factor = 2.0
    spike_factor: Factor = 2.0
    noise_factor: Amount = 5.0
    regressed_share: Share = 0.02
    improving_share: Share = 0.01
    learning_share: Share = 0.01
    disagree_share: Share = 0.05
    small_eval_examples: Annotated[int, msgspec.Meta(ge=0)] = 100
    slowdown_share: Share = 0.2
    evaluation_share: Share = 0.25
    stalled_minutes: Amount = 30.0
    stalled_intervals: Amount = 10.0
    stalled_hours_without_clock: Amount = 6.0
    stalled_recent_days: Amount = 3.0


class RunSettings(Table, frozen=True):
    match: str
    task: str | None = None
    dataset: str | None = None
    experiment: str | None = None
    group: str | None = None
    primary_metric: str | None = None
    primary_dataset: str | None = None
    units: dict[str, Literal["fraction", "percent"]] = {}
    pattern: str | None = None
    splits: dict[SplitName, SplitName] = {}
    tags: tuple[str, ...] = ()
    note: str | None = None
    baseline: bool | None = None
    hidden: bool | None = None

    def __post_init__(self) -> None:
        try:
            if self.pattern is not None and not re.compile(self.pattern).groupindex:
                raise ValueError(f"pattern {self.pattern!r} captures nothing; add a group like (?P<lr>[^_]+)")
        except re.error as error:
            raise ValueError(f"pattern {self.pattern!r} is not a valid regex: {error}") from None

    def applies_to(self, run_id: str) -> bool:
        return fnmatchcase(run_id, self.match) or run_id == self.match

    def captured(self, run_id: str) -> dict[str, str]:
        """What the named groups of `pattern` find in the id."""
        found = re.search(self.pattern, run_id) if self.pattern else None
        return {name: text for name, text in found.groupdict().items() if text} if found else {}


class MergedRunSettings(RunSettings, frozen=True):
    """All that the `[[runs]]` blocks say about one run."""

    params: dict[str, str] = {}


class FileSettings(Table, frozen=True):
    match: str
    run: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    one_run_per: Literal["file", "launch", "directory"] | None = None

    def __post_init__(self) -> None:
        if (self.run is None) == (self.one_run_per is None):
            raise ValueError(f"give the [[files]] block for '{self.match}' either `run` or `one_run_per`")

    def applies_to(self, path: str, root: str) -> bool:
        under_root = self.matched_text(path, root)
        return under_root == self.match or fnmatchcase(under_root, self.match)

    @staticmethod
    def matched_text(path: str, root: str) -> str:
        """What `match` is a pattern on: the path under the root, or a file's name if it is the root."""
        return basename(path) if path == root else path.removeprefix(root).lstrip("/")


class Alerts(Table, frozen=True):
    severity: Severity = "error"
    match: str = "*"
    urls: tuple[str, ...] = ()
    command: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.urls or self.command):
            raise ValueError("give the [[alerts]] block `urls` or a `command`")

    def applies_to(self, run_id: str) -> bool:
        return fnmatchcase(run_id, self.match) or run_id == self.match


class LocatedAlerts(Alerts, frozen=True):
    directory: str = "."
    """Where its command runs: beside the configuration file."""


class MetricSettings(Table, frozen=True):
    aliases: tuple[str, ...] = ()
    direction: Literal["min", "max", "none"] | None = None
    split: SplitName | None = None


class LineValue(Table, frozen=True):
    """What one group of a pattern means, where its name does not say. See docs/text-logs.md."""

    group: str
    logged_as: str = ""
    metric: str = ""
    split: SplitName | None = None
    dataset: str = ""
    per: Literal["epoch", "run"] | None = None
    keep: Literal["all", "first", "last", "changed"] = "all"
    doubt: str = ""


class LinePattern(Table, frozen=True):
    regex: str
    split: SplitName = "train"
    dataset: str = ""
    values: tuple[LineValue, ...] = ()
    takes: tuple[Literal["epoch", "next epoch", "step", "batch"], ...] | None = None
    opens: str = ""
    within: str = ""
    ends: bool = False
    starts: bool = False


class PatternFormat(Table, frozen=True):
    name: str
    lines: tuple[LinePattern, ...]
    files: str = "*"
    is_exclusive: bool = False
    run_name: str = "run"


class Config(Table, frozen=True):
    """The whole configuration. Once loaded, every local path in it is absolute."""

    roots: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    warehouse: Warehouse = Warehouse()
    schedule: Schedule = Schedule()
    ingest: Ingest = Ingest()
    checkpoints: Checkpoints = Checkpoints()
    findings: Thresholds = Thresholds()
    runs: tuple[RunSettings, ...] = ()
    metrics: dict[str, MetricSettings] = {}
    formats: tuple[PatternFormat, ...] = ()
    utterances: Utterances = Utterances()
    models: Models = Models()
    files: tuple[FileSettings, ...] = ()
    alerts: tuple[Alerts, ...] = ()

    def file_settings(self, path: str, root: str) -> FileSettings | None:
        """The last `[[files]]` block that matches."""
        return next((block for block in reversed(self.files) if block.applies_to(path, root)), None)

    def with_ingest(self, workers: int | None, scheduler: str | None) -> "Config":
        """A copy in which whichever of these is given overrides `[ingest]`."""
        ingest = Ingest(workers or self.ingest.workers, scheduler or self.ingest.scheduler)
        return replace(self, ingest=ingest)

    def settings_for(self, run_id: str) -> MergedRunSettings:
        """The `[[runs]]` blocks that match, merged so that later ones win. Tags add up."""
        merged = MergedRunSettings(match="")
        for block in (block for block in self.runs if block.applies_to(run_id)):
            given = {k: v for k, v in msgspec.structs.asdict(block).items() if v is not None}
            params = block.captured(run_id)
            given |= {name: params.pop(name) for name in SETTING_GROUPS if name in params}
            given |= {
                "match": "",
                "pattern": None,
                "units": merged.units | block.units,
                "splits": merged.splits | block.splits,
                "params": merged.params | params,
                "tags": tuple(dict.fromkeys(merged.tags + block.tags)),
            }
            merged = replace(merged, **given)
        return merged


def config_path(flag: str | os.PathLike[str] | None = None) -> Path | None:
    """The configuration file in force, if any."""
    named = flag or os.environ.get("EPOCHAL_CONFIG")
    if named:
        return Path(named).expanduser().absolute()
    return Path(DEFAULT_CONFIG).absolute() if os.path.isfile(DEFAULT_CONFIG) else None


def load_config(
    config: str | os.PathLike[str] | None = None,
    *,
    warehouse: str | os.PathLike[str] | None = None,
    roots: Sequence[str | os.PathLike[str]] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    lock_timeout: float | None = None,
) -> Config:
    """Reads the configuration. Arguments beat environment variables, which beat the file."""
    path = config_path(config)
    loaded = _read(path) if path else Config()
    here = Path.cwd()
    base = path.parent if path else here
    named = warehouse or os.environ.get("EPOCHAL_WAREHOUSE")
    warehouse_path = _absolute(named, here) if named else _absolute(loaded.warehouse.path, base)
    if is_url(warehouse_path):
        raise UsageError("The warehouse must be a local file, not a URL; give --warehouse a path.")
    timeout = loaded.warehouse.lock_timeout if lock_timeout is None else lock_timeout
    return replace(
        loaded.with_ingest(workers, scheduler),
        roots=load_roots(roots) if roots else load_roots(loaded.roots, base),
        warehouse=replace(loaded.warehouse, path=warehouse_path, lock_timeout=timeout),
        models=Models(load_roots(loaded.models.paths, base)),
        alerts=tuple(LocatedAlerts(**msgspec.structs.asdict(a), directory=str(base)) for a in loaded.alerts),
    )


def load_roots(roots: Iterable[str | os.PathLike[str]], base: Path | None = None) -> tuple[str, ...]:
    return tuple(_absolute(root, base or Path.cwd()) for root in roots)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(choices), n=1)), None)


def _absolute(path: str | os.PathLike[str], base: Path) -> str:
    text = os.fspath(path).removeprefix("file://")
    if not is_url(text):
        return os.path.realpath(base / os.path.expanduser(text))
    if re.match(r"\w+://[^/]*@|\w+://[^/]*:[^@]*@|[^?]*\?", text):
        raise UsageError(
            "A URL holds credentials or a query, which would be stored in the warehouse; "
            "give credentials in the environment instead."
        )
    return text.rstrip("/")


def _read(path: Path) -> Config:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(document, Config, "")
        config = msgspec.convert(document, Config)
        for pattern in config.formats:
            _check_pattern(pattern)
    except OSError as error:
        raise UsageError(f"Cannot read the configuration {path}: {error.strerror}; check --config.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {str(error).replace('`$.', '`')}.") from None
    return config


def _check_keys(value: Any, expected: Any, prefix: str) -> None:
    if get_origin(expected) is tuple and isinstance(value, list):
        for item in value:
            _check_keys(item, get_args(expected)[0], prefix)
    elif get_origin(expected) is dict and isinstance(value, dict):
        for key, item in value.items():
            _check_keys(item, get_args(expected)[1], f"{prefix}{key}.")
    elif isinstance(expected, type) and issubclass(expected, msgspec.Struct) and isinstance(value, dict):
        known = {field.name: field.type for field in fields(expected)}
        for key, item in value.items():
            if key not in known:
                close = nearest(key, known)
                advice = f"change it to '{prefix}{close}'" if close else f"use one of {', '.join(known)}"
                raise ValueError(f"unknown key '{prefix}{key}'; {advice}")
            _check_keys(item, known[key], f"{prefix}{key}.")


def _check_pattern(pattern: PatternFormat) -> None:
    for line in pattern.lines:
        try:
            groups = re.compile(line.regex).groupindex
        except re.error as error:
            raise ValueError(
                f"format '{pattern.name}': {line.regex!r} is not a valid regex: {error}"
            ) from None
        if unknown := [value.group for value in line.values if value.group not in groups]:
            raise ValueError(f"format '{pattern.name}': {line.regex!r} has no group '{unknown[0]}'")
        is_heading = line.opens or (groups and any(other.takes for other in pattern.lines))
        if not (groups.keys() - set(POSITION_GROUPS) or is_heading):
            raise ValueError(
                f"format '{pattern.name}': {line.regex!r} captures no metric; add a group like (?P<loss>\\S+)"
            )
