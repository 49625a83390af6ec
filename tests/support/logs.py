"""Small logs with chosen values."""

import json
from datetime import UTC, datetime

EPOCH_ZERO = 1_750_000_000


def train(step, loss=None, **more):
    return {"step": step, "train_loss": round(5 / (step + 1), 6) if loss is None else loss, **more}


def steps(first, last, stride=10, **more):
    return [train(step, **more) for step in range(first, last + 1, stride)]


def valid(step, **metrics):
    return {"step": step, **{f"val_{name}": value for name, value in metrics.items()}}


def trainer_state(evaluations, every=100, first_loss=3.0, steps_per_epoch=1000, **fields):
    """One training entry and one evaluation for each mapping of metrics."""
    history = []
    for number, metrics in enumerate(evaluations, 1):
        place = {"step": number * every, "epoch": number * every / steps_per_epoch}
        history.append({"loss": round(first_loss / number, 4), "learning_rate": 1e-4, **place})
        history.append({**{f"eval_{name}": value for name, value in metrics.items()}, **place})
    return state_of(history, **fields)


def state_of(history, **fields):
    last = history[-1]
    state = {"best_metric": None, "epoch": last["epoch"], "global_step": last["step"], "log_history": history}
    return json.dumps(state | fields, indent=2)


def losses(*values):
    return [{"loss": value} for value in values]


def fairseq2(step, at, launched=0, loss=None, wer=None):
    """A training record, or a validation record if it has a WER. Times are seconds from an arbitrary zero."""
    time = datetime.fromtimestamp(EPOCH_ZERO + at, UTC).replace(tzinfo=None).isoformat()
    record = {"Time": time, "Step": step, "CTC Loss": loss or 900 / step, "Wall Time": at - launched}
    if wer is not None:
        return record | {"Word Error Rate (WER)": wer, "Number of Examples": 500.0}
    return record | {"Gradient Norm": 2.5, "Data Epoch": 1, "Learning Rate": 1e-5}
