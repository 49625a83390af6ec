"""Fills the stored tables with literal rows, so that a model's test needs no log file."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

import msgspec
import pyarrow as pa

from pipeline.config import Thresholds
from pipeline.store.connection import literal, rows
from pipeline.store.inserting import insert_arrow
from pipeline.store.models.building import build_models
from pipeline.store.segments import segment_tables
from tests.support.models import MODELS, models_behind

NAN, INF = float("nan"), float("inf")
START = datetime(2025, 3, 1, 12)
DIRECTIONS = {"accuracy": "max", "f1": "max", "recall": "max", "reward": "max"} | dict.fromkeys(
    ["loss", "ctc_loss", "wer", "cer", "uer"], "min"
)
RUN = {"root": "/exp", "experiment": "lab", "task": "", "framework": "keras", "first_epoch": 1}
RUN |= {"is_missing": False, "modified_at": datetime(2025, 6, 1), "signature": ""}
SERIES = {"dataset": "", "variant": "", "grain": "step", "is_summary": False, "multiplier": 1, "divisor": 1}
SERIES |= {"is_unit_in_doubt": False, "may_be_cer": False, "file_id": 1, "track_key": "", "series_index": 0}
FILE = {"root": "/exp", "presence": "present", "status": "loaded", "size_bytes": 10}
FILE |= {"modified_at": START, "fingerprint": "", "seal": ""}
_TYPES = dict.fromkeys(["raw_value", "step", "epoch", "logged_epoch", "batch"], pa.float64()) | {
    "logged_at": pa.timestamp("us")
}


def at(seconds):
    return START + timedelta(seconds=seconds)


def ago(seconds):
    return datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=seconds)


class Store:
    """Runs come into being when first named. `rows` builds the models that it reads, for what was added."""

    def __init__(self, connection, is_new=True):
        self.connection = connection
        self._series_ids = count(1)
        self._curve_ids = {}
        self._lengths = Counter()
        self._runs = set()
        self._changed, self._outdated_runs, self._outdated_models = set(), set(), set()
        if is_new:
            settings = msgspec.structs.asdict(Thresholds()) | {"top_checkpoints": 10}
            self.insert("settings", *({"name": name, "value": value} for name, value in settings.items()))
            self.file(1, "/exp/log")

    def insert(self, table, *records):
        values = ", ".join(f"({', '.join(map(_sql, record.values()))})" for record in records)
        self.connection.execute(f"insert into ingested.{table} ({', '.join(records[0])}) values {values}")
        self._changed |= {record["run_id"] for record in records if record.get("run_id")}

    def setting(self, name, value):
        self.connection.execute("update ingested.settings set value = ? where name = ?", [value, name])
        self._changed |= self._runs

    def file(self, file_id, path, **fields):
        self.insert("files", FILE | {"file_id": file_id, "source_path": path} | fields)

    def run(self, run_id, **fields):
        if run_id not in self._runs:
            self._runs.add(run_id)
            self.insert("runs", RUN | {"run_id": run_id, "run_key": run_id, "run_dir": run_id} | fields)

    def train(self, run_id, metric, values, **fields):
        self.curve(run_id, "train", metric, values, **fields)

    def valid(self, run_id, metric, values, **fields):
        self.curve(run_id, "valid", metric, values, **fields)

    def curve(self, run_id, split, metric, values, *, fate=None, **fields):
        """Positions are `steps` (100, 200... unless given), `epochs`, `logged_epochs`, `batches`, `seconds`
        and `lines`; None stands for a column of NULLs. Other fields describe the series."""
        self.run(run_id)
        numbers = range(1, len(values) + 1)
        epochs, seconds = fields.pop("epochs", None), fields.pop("seconds", None)
        columns = {
            "raw_value": values,
            "step": fields.pop("steps", [100 * n for n in numbers]),
            "epoch": epochs,
            "logged_epoch": fields.pop("logged_epochs", epochs),
            "batch": fields.pop("batches", None),
            "logged_at": seconds and [at(second) for second in seconds],
            "source_line": fields.pop("lines", numbers),
        }
        series = SERIES | {"run_id": run_id, "split": split, "metric": metric, "raw_name": metric.upper()}
        series |= {"direction": DIRECTIONS.get(metric), "source_path": "/exp/log", "n_read": len(values)}
        series |= {"series_id": next(self._series_ids)} | fields
        key = tuple(series[name] for name in ("run_id", "split", "dataset", "variant", "metric", "grain"))
        self.insert("series", series | {"curve_id": self._curve_ids.setdefault(key, series["series_id"])})
        columns["seq"] = [self._lengths[key, fate] + n for n in numbers]
        self._lengths[key, fate] += len(values)
        columns["series_id"] = [series["series_id"]] * len(values)
        if fate:
            shared = {"fate": fate, "attempt": 1, "is_abandoned": fate == "superseded" or None}
            columns |= {name: [value] * len(values) for name, value in shared.items()}
        known = {name: pa.array(column, _TYPES.get(name)) for name, column in columns.items() if column}
        points = pa.table(known)
        insert_arrow(self.connection, f"ingested.{'displaced' if fate else 'detailed'}_points", points)
        for segments in () if fate else segment_tables(points, [0], is_plain=False):
            insert_arrow(self.connection, "ingested.segments", segments)

    def decoding(self, series_index, utterances):
        """Gives the series with this index utterances, as pairs of tokens and errors."""
        n_tokens, n_errors = map(sum, zip(*utterances, strict=True))
        own = {"decoding_id": series_index}
        place = {"file_id": 1, "track_key": "", "series_index": series_index, "mode": "greedy", "weights": ""}
        total = {"value": 100 * n_errors / n_tokens, "n_tokens": n_tokens, "n_errors": n_errors}
        facts = {"references_digest": "same", "is_summed": False, "is_weighted": False}
        self.insert("decodings", own | place | total | facts)
        for key, (tokens, errors) in enumerate(utterances):
            names = {"utterance_key": key, "utterance_id": key, "source_line": key}
            self.insert("utterances", own | names | {"n_tokens": tokens, "n_errors": errors})

    def checkpoint(self, run_id, path, **fields):
        self.run(run_id)
        defaults = {"kind": "snapshot", "size_bytes": 1000, "is_abandoned": False}
        self.insert("checkpoints", defaults | {"run_id": run_id, "checkpoint_path": path} | fields)

    def params(self, run_id, **params):
        self.run(run_id)
        self.insert("params", *({"run_id": run_id, "name": k, "value": str(v)} for k, v in params.items()))

    def restart(self, run_id, step, attempt=2):
        where = {"source_path": "/exp/log", "source_line": 1}
        self.insert("restarts", {"run_id": run_id, "attempt": attempt, "step": step} | where)

    def rows(self, sql, behind=None):
        """Floats come rounded to six places, and NaN as the text 'nan', so that rows can be compared.

        It builds the models that `behind` names, or else the query; all of them if none is named.
        """
        self._outdated_runs |= self._changed
        self._outdated_models |= {model.name for model in MODELS} if self._changed else set()
        if wanted := self._outdated_models & (models_behind(behind or sql) or self._outdated_models):
            build_models(self.connection, self._outdated_runs, only=wanted)
        self._changed, self._outdated_models = set(), self._outdated_models - wanted
        self._outdated_runs = self._outdated_runs if self._outdated_models else set()
        return [tuple(map(_comparable, row)) for row in rows(self.connection, sql)]

    def column(self, sql):
        return [value for (value,) in self.rows(sql)]


def _sql(value):
    if isinstance(value, float):
        return f"'{value}'::double"
    return "null" if value is None else literal(str(value))


def _comparable(value):
    if not isinstance(value, float):
        return value
    return round(value, 6) if value == value else "nan"


def fill_with_everything(store):
    """A few runs that between them put rows into every model."""
    for seed, losses in enumerate([[0.9, 0.4, 0.7], [0.8, 0.6, 0.5]]):
        run_id = f"it's seed{seed}"
        store.run(run_id, loss_weight="n_examples")
        positions = {"epochs": [1, 1, 2], "seconds": [10, 20, 30]}
        store.train(run_id, "loss", [3.0, 2.0, 1.0], **positions)
        store.train(run_id, "n_examples", [5.0, 5.0, 4.0], **positions)
        store.valid(run_id, "loss", losses, **positions)
        store.valid(run_id, "n_examples", [9.0] * 3, **positions)
        store.curve(run_id, "test", "wer", [20.0 + seed], steps=None, variant="greedy", series_index=seed + 1)
        store.decoding(seed + 1, [(50, 10), (50, 10 + seed)])
        store.checkpoint(run_id, f"/exp/{seed}/step_200", step=200)
        store.params(run_id, seed=seed, lr=0.1)
    store.train("lost", "loss", [1.0, NAN])
    store.train("lost", "loss", [5.0], fate="superseded")
    store.train("lost", "current_loss", [1.0, NAN, NAN])
    store.restart("lost", 100)
    store.train("agent", "reward", [1.0, 2.0])
    store.train("agent", "lr", [0.1, 0.2, 0.3])
    store.run("joint", selects_on_all_sets=True)
    store.params("joint", dev_set="books")
    store.file(2, "/exp/joint")
    track = {"file_id": 2, "track_key": "", "run_id": "joint", "home": "", "description": ""}
    store.insert("tracks", track | {"has_guessed_reading": True})
    for dataset in ("clean", "noisy"):
        store.valid("joint", "cer", [9.0, 8.0], dataset=dataset, file_id=2)
