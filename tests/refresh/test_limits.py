"""A file past a limit is refused with the reason, and the rest is loaded."""

import gzip
from types import SimpleNamespace

import pytest
import zstandard

from pipeline import limits
from pipeline.formats.generic.layout import GENERIC_LAYOUT
from pipeline.formats.registry import known_formats
from pipeline.reading.layout import Evaluation
from pipeline.validation.run import recency
from tests.support.logs import losses, steps, train, trainer_state
from tests.support.reading import folder_of, write
from tests.support.stories import Stories

pytestmark = pytest.mark.every_model
story = Stories()


def test_each_limit_costs_only_its_file(lab, monkeypatch):
    for name, value in {"MAX_RECORD_BYTES": 1 << 20, "MAX_DOCUMENT_BYTES": 1 << 20, "MAX_SERIES": 50}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(limits, "DECOMPRESSION_ALLOWANCE_BYTES", 1 << 20)
    start = lab.write("good/log.jsonl", steps(10, 30)).read_bytes()
    state = trainer_state(losses(0.5))
    files = {
        "long/log.jsonl": (start + b"x" * (3 << 20), "line 4 is longer than"),
        "wide/log.jsonl": ([train(n, **{f"loss_{n}": 1.0}) for n in range(99)], "distinct metrics"),
        "large/trainer_state.json": (state + " " * (2 << 20), "larger than"),
        "deep/trainer_state.json": (
            state[:-1] + ', "x": ' + "[" * 100_000 + "]" * 100_000 + "}",
            "nests deeper",
        ),
        "gzip/log.jsonl.gz": (gzip.compress(start + b"\n" * (8 << 20)), "expands more than"),
        "zstd/log.jsonl.zst": (zstandard.compress(start + b"\n" * (8 << 20)), "expands more than"),
    }
    lab.write_all({name: content for name, (content, _) in files.items()})
    reasons = {problem.source_path: problem.reason for problem in lab.refresh().problems}
    for name, (_, cause) in files.items():
        assert cause in reasons[str(lab.root / name)], name
    assert lab.column("select run_id from runs") == ["good"]


@story
def test_a_small_file_of_endless_lines_is_refused_before_they_are_read(stage):
    logged = stage.write("good/log.jsonl", steps(10, 30)).read_bytes() * 20
    stage.write("json/log.jsonl.gz", gzip.compress(logged + b"{\n" * 2_000_000))
    stage.write("table/log.csv.zst", zstandard.compress(b"step,loss\r1,0.5\r2,0.4\r" + b"?\r" * 2_000_000))
    problems = [problem for problem in (yield).problems if stage.name in problem.source_path]
    assert ["1,000,000 lines" in problem.reason for problem in problems] == [True, True]
    assert stage.column("select run_id from runs") == ["good"]


@story
def test_a_log_is_recognised_however_long_its_first_lines_are(stage):
    norms = {f"grad_norm/{'block.' * 100}{n}": 0.5 for n in range(60)}
    entries = [norms | train(step) for step in (1, 2, 3)]
    table = "".join(",".join(map(str, row)) + "\n" for row in (entries[0], *map(dict.values, entries)))
    stage.write_all(
        {"json/log.txt": [norms | train(step, 9 / step) for step in (1, 2, 3)], "table/log.csv": table}
    )
    stage.write("packed/log.csv.gz", gzip.compress(table.encode()))
    stage.write("settings/log.jsonl", [{"vocabulary": "x" * (3 << 20)}, *steps(10, 30)])
    yield
    counts = dict(stage.query("select run_id, count(*) from metrics group by all"))
    assert counts == {"json": 183, "table": 183, "packed": 183, "settings": 3}


@story
def test_settings_are_never_expanded_without_bound_or_executed(stage):
    aliases = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    marker = stage.lab.directory / "made"
    configs = {
        "aliases": f"a0: &a0 [x]\n{aliases}",
        "copies": f"a: &a {'x' * 50_000}\nb: [{', '.join(['*a'] * 1000)}]",
        "deep": "x: " + "[" * 500 + "]" * 500,
        "tags": f"x: !!python/object/apply:os.mkdir ['{marker}']\nhub_token: abc\n",
    }
    for name, config in configs.items():
        stage.write_all({"log.jsonl": steps(10, 30), "config.yaml": config}, under=name)
    aliased, copied, deep = sorted(warning for warning in (yield).warnings if stage.name in warning)
    assert "YAML nodes" in aliased and "characters" in copied and "nests deeper" in deep
    assert stage.query("select run_id, name from params") == [("tags", "x")]
    assert stage.scalar("select count(*) from runs") == 4 and not marker.exists()


@story
def test_steps_past_32_bits_are_stored_exactly(stage):
    logged = [2**31 - 1, 2**31, 2**52 + 1]
    stage.write("a/log.jsonl", [train(step, 1.0) for step in logged])
    yield
    assert stage.column("select step from metrics order by seq") == logged


def test_runs_that_share_a_folder_do_not_each_look_at_all_of_it(lab, monkeypatch):
    looks = []
    for module in ("refresh.plan", "validation.run"):
        monkeypatch.setattr(f"pipeline.{module}.recency", lambda run: looks.append(run) or recency(run))
    monkeypatch.setattr(
        "pipeline.discovery.dependencies._Files.__iter__", lambda files: looks.extend(range(30)) or iter(())
    )
    for n in range(30):
        lab.write(f"trial_{n}.csv", f"step,train_loss\n1,{n}.5\n2,{n}.25\n")
    assert len(lab.refresh().new_runs) == 30
    assert len(looks) <= 3 * 30


class Evaluated(list):
    """Counts how often it is gone through."""

    n_passes = 0

    def __iter__(self):
        self.n_passes += 1
        return super().__iter__()


@pytest.mark.parametrize(
    ("framework", "name"),
    [
        ("generic", "model_{}00.pt"),
        ("keras", "weights.{:02}-0.50.h5"),
        ("lightning", "checkpoints/epoch={0}-step={0}01.ckpt"),
        ("lightning", "checkpoints/step={}01.ckpt"),
    ],
)
def test_many_checkpoints_do_not_each_look_at_every_evaluation(tmp_path, framework, name):
    layouts = {f.framework: f.layout for f in known_formats().values() if f.layout} | {
        "generic": GENERIC_LAYOUT
    }
    write(tmp_path, {name.format(n): "weights" for n in range(1, 31)})
    evaluated = Evaluated(Evaluation(100 * n, n, {"val_loss": 0.5}) for n in range(31))
    history = SimpleNamespace(evaluations=lambda: evaluated)
    found = list(filter(None, layouts[framework].find_checkpoints(folder_of(tmp_path), history)))
    assert len({(checkpoint.step, checkpoint.epoch) for checkpoint in found}) == 30
    assert evaluated.n_passes < 10


@story
def test_an_object_as_a_key_costs_no_setting(stage):
    config = "lr: 0.5\nclasses:\n  ? !!python/object/apply:numpy.scalar [i8, 3]\n  : 0\n"
    stage.write_all({"log.jsonl": steps(10, 30), "config.yaml": config}, under="a")
    yield
    assert stage.query("select name, value from params order by all") == [
        ("classes.key_0", "0"),
        ("lr", "0.5"),
    ]
