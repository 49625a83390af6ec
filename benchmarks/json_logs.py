"""fairseq2 metric files and Trainer states, with the keys and the spelling of the real ones."""

import json
from datetime import datetime, timedelta
from typing import Any

import numpy as np

_STEADY = {
    "Data Time": 0.3,
    "Compute Time": 70.0,
    "Lapse Time": 71.0,
    "Elements per Second": 2e6,
    "Padding Ratio (%)": 0.05,
    "Peak Active Device Memory (%)": 0.4,
    "Peak Reserved Device Memory (%)": 0.45,
}
_COUNTS = {
    "Batch Size": 12,
    "Elements per Batch": 3e6,
    "Number of Examples": 4800,
    "Number of Elements": 1.5e9,
    "Padding": 8e7,
}


def fairseq2_metrics(seed: int, n_records: int) -> str:
    random = np.random.default_rng(seed)
    nth = np.arange(1, n_records + 1)

    def near(value: Any, spread: float = 0.03) -> Any:
        return value * random.lognormal(0, spread, n_records)

    columns = {
        "Step": nth * 50,
        "CTC Loss": near(random.uniform(30, 60) + 1200 / nth),
        "Gradient Norm": near(300 + 4000 / nth, 0.2),
        "Data Epoch": 1 + nth // 400,
        "Learning Rate": 1e-5 * np.minimum(nth / 100, (100 / nth) ** 0.5),
        **{name: near(value) for name, value in _STEADY.items()},
        **{name: near(value).round() for name, value in _COUNTS.items()},
        "Peak Active Device Memory": near(1e10).astype(int),
        "Peak Reserved Device Memory": near(1.1e10).astype(int),
    }
    columns["Total Time"] = columns["Wall Time"] = columns["Lapse Time"].cumsum()
    for counted in ("Number of Examples", "Number of Elements"):
        columns[f"Total {counted}"] = columns[counted].cumsum()
    started = datetime(2026, 2, 1) + timedelta(hours=seed)
    times = [(started + timedelta(seconds=s)).isoformat("T", "microseconds") for s in columns["Wall Time"]]
    rows = zip(times, *(column.tolist() for column in columns.values()), strict=True)
    return "".join(json.dumps(dict(zip(("Time", *columns), row, strict=True))) + "\n" for row in rows)


def trainer_state(seed: int, n_entries: int) -> str:
    """Every twentieth entry is an evaluation."""
    random = np.random.default_rng(seed)
    floor, n_steps = random.uniform(0.3, 1.2), 10 * (n_entries - n_entries // 20)
    history, step = [], 0
    for nth, (a, b, c) in enumerate(random.lognormal(0, 0.05, (n_entries, 3)).tolist(), 1):
        step += 10 if nth % 20 else 0
        loss = (floor + 2 / (1 + step / 200)) * a
        entry = {"grad_norm": 4 * b, "learning_rate": 5e-5 * (1 - step / n_steps), "loss": round(loss, 4)}
        if nth % 20 == 0:
            entry = {"eval_loss": loss, "eval_runtime": round(60 * b, 4), "eval_wer": 30 * loss * c}
        history.append({"epoch": 3 * step / n_steps, **entry, "step": step})
    state = {
        "best_metric": None,
        "best_model_checkpoint": None,
        "epoch": 3.0,
        "global_step": step,
        "log_history": history,
        "max_steps": n_steps,
        "num_train_epochs": 3,
    }
    return json.dumps(state, indent=2, sort_keys=True) + "\n"
