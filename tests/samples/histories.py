"""Small made-up histories, a Sacred run and a notebook."""

import json

TRAIN_LOSS, VALID_LOSS, VALID_ACCURACY = [0.9, 0.6, 0.45, 0.4], [0.8, 0.5, 0.55, 0.65], [0.6, 0.75, 0.8, 0.78]
LISTS = {"loss": TRAIN_LOSS, "val_loss": VALID_LOSS, "val_accuracy": VALID_ACCURACY}
TABLE = "loss,val_loss,val_accuracy\n" + "".join(
    f"{a},{b},{c}\n" for a, b, c in zip(*LISTS.values(), strict=True)
)
SACRED_RUN = {
    "command": "main",
    "experiment": {"base_dir": "/code", "dependencies": ["sacred==0.8.7"], "name": "digits"},
    "status": "COMPLETED",
}


def as_json(document):
    return json.dumps(document, indent=1).encode()


def sacred_metrics():
    """Training is logged four times an epoch, and both series count their own points from 0."""

    def metric(values, seconds):
        timestamps = [f"2025-03-01T10:00:{second:02d}.250000" for second in seconds]
        return {"steps": list(range(len(values))), "timestamps": timestamps, "values": values}

    return {
        "train.loss": metric([2 - n / 16 for n in range(16)], [n + n // 4 for n in range(16)]),
        "val.accuracy": metric(VALID_ACCURACY, [4, 9, 14, 19]),
    }


def printed(text, stream="stdout"):
    return {"name": stream, "output_type": "stream", "text": text.splitlines(keepends=True)}


def shown_table(headings, rows, bar=""):
    lines = [bar, '<table border="1" class="dataframe">', "<thead>", '<tr style="text-align: left;">']
    lines += [*(f"  <th>{heading}</th>" for heading in headings), "</tr>", "</thead>", "<tbody>"]
    for row in rows:
        lines += ["<tr>", *(f"  <td>{cell}</td>" for cell in row), "</tr>"]
    html = "\n".join([*lines, "</tbody>", "</table><p>"]).splitlines(keepends=True)
    return {
        "data": {"text/html": html, "text/plain": ["<HTML>"]},
        "metadata": {},
        "output_type": "display_data",
    }


def notebook(*cells, source="train()"):
    """Each cell is a list of outputs."""
    code = [
        {"cell_type": "code", "metadata": {}, "outputs": outputs, "source": [source]} for outputs in cells
    ]
    return {"cells": code, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


TRAINER_TABLE = shown_table(
    ["Epoch", "Training Loss", "Validation Loss", "Accuracy"],
    [(1, "No log", 0.8, 0.6), (2, 0.6, 0.5, 0.75), (3, 0.45, 0.55, "{'accuracy': 0.8}")],
    "<progress value='750' max='750' style='width:300px;'></progress> [750/750 01:02, Epoch 3/3]",
)
OWN_LOOP = "".join(
    f"Epoch {epoch}/4, train loss: {a}, val loss: {b}\n"
    for epoch, (a, b) in enumerate(zip(TRAIN_LOSS, VALID_LOSS, strict=True), 1)
)

SAMPLES = {
    "history-json": lambda: {
        "history.json": as_json({"config": {"lr": 0.01, "seed": 3}, "history": LISTS}),
        "checkpoints/epoch_3.pt": b"weights",
    },
    "history-records": lambda: {
        "log.json": as_json([{"epoch": n + 1, "val": {"loss": v}} for n, v in enumerate(VALID_LOSS)])
    },
    "history-table": lambda: {"history.csv": TABLE.encode()},
    "sacred": lambda: {
        "metrics.json": as_json(sacred_metrics()),
        "config.json": as_json({"lr": 0.01, "seed": 7}),
        "run.json": as_json(SACRED_RUN),
    },
    "sacred-run": lambda: {"run.json": as_json(SACRED_RUN), "metrics.json": as_json(sacred_metrics())},
    "notebook": lambda: {"tuning.ipynb": as_json(notebook([TRAINER_TABLE], [printed(OWN_LOOP)]))},
}
