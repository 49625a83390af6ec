"""One warehouse, with its mailed report and its server, for all the tests here."""

import json
import math
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.report.names import BLANKS, LONG_IDS, SCRIPT
from tests.support.cli import Epochal, write_lab, write_run

CONFIG = """
[[runs]]
match = "asr/*"
tags = ["paper"]
"""
# icefall counts batches within an epoch, so only the first validation has a step.
ONE_STEP = "".join(
    f"2020-01-01 10:0{epoch}:00,000 INFO [train.py:1] Epoch {epoch}, batch {50 * (epoch > 1)}, "
    "loss[loss=2, over 9.00 frames. ], tot_loss[loss=2, over 9.00 frames. ], batch size: 4, lr: 1.00e-03,\n"
    f"2020-01-01 10:0{epoch}:30,000 INFO [train.py:2] Epoch {epoch}, "
    f"validation: loss={9 - epoch}, over 9.00 frames.\n"
    for epoch in range(1, 5)
)


def write_logs(logs):
    write_lab(logs)
    shutil.copytree(Path(__file__).parents[2] / "examples/lab/conformer", logs / "conformer")
    losses = [{7_777: 75.0, 12_345: math.inf}.get(step, 1 + step % 2) for step in range(1, 41_680)]
    write_run(logs / "spiky", [90, 80], losses=losses, note=SCRIPT)
    write_run(logs / BLANKS, [45, 44], saved=[200])
    for run_id, rate, wer in zip(LONG_IDS, [0.1, 0.1, 0.2, 0.2], [71, 72, 77, 78], strict=True):
        write_run(logs / run_id, [85, wer], learning_rate=rate, optim="sgd", seed=wer)
    for name in ("broken", "wide", "one_step", "zz_left_out"):
        (logs / name).mkdir()
    (logs / "broken/log.jsonl").write_text(
        '{"step": 1, "loss": 2, "at_first": 1, "speed": 5}\n'
        f'{{"step": 2, {SCRIPT}\n{{"step": 3, "loss": NaN, "speed": 6}}\n'
    )
    (logs / "one_step/log-train-2020-01-01-10-00-00").write_text(ONE_STEP)
    (logs / "zz_left_out/log.jsonl").write_text(
        '{"step": 1, "epoch": 1, "loss": 5}\n{"epoch": 1, "loss": 4}\n{"epoch": 2, "loss": 3}\n'
    )
    # More scores than a file holds curves, of which `map50` comes last.
    scores = {f"val/accuracy_{number}": 0.5 for number in range(35)} | {"val/map50": 0.25, "zeta": 1}
    lines = [json.dumps({"step": step, "loss": 1 / step, **scores}) for step in (1, 2)]
    (logs / "wide/log.jsonl").write_text("\n".join(lines) + "\n")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    logs, config, report = (directory / name for name in ("logs", "epochal.toml", "report.html"))
    write_logs(logs)
    config.write_text(CONFIG)
    epochal = Epochal(directory / "experiments.duckdb")
    epochal("ingest", logs, "--config", config)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.report.answers.MAX_MAILED_RUNS", 18)
        epochal("report", "--output", report)
    with epochal.start("report", "--serve", "--port", 0, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield SimpleNamespace(
                logs=logs,
                epochal=epochal,
                refresh=lambda: epochal("ingest", logs, "--config", config),
                file=report,
                mailed=report.as_uri(),
                served=server.stdout.readline().split()[1],
            )
        finally:
            server.send_signal(signal.SIGTERM)
