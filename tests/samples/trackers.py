"""Made-up event files, MLflow stores and W&B run folders."""

import io
import json
import sqlite3
import struct
import zlib
from contextlib import closing

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

START = 1_700_000_000
EVENT_FILE = f"events.out.tfevents.{START}.node.1.0"
MLFLOW_RUN = "mlruns/7/" + "ab" * 16
WANDB_RUN = "wandb/run-20240102_030405-abc123"
WANDB_BLOCK_BYTES = 32768


def framed(payloads):
    file = io.BytesIO()
    writer = RecordWriter(file)
    for payload in payloads:
        writer.write(payload)
    return file.getvalue()


def event_file(*calls, start=START):
    """Each call is an Event, or a step and the scalars logged at it."""
    events = [Event(file_version="brain.Event:2")]
    for call in calls:
        if isinstance(call, Event):
            events.append(call)
            continue
        step, scalars = call
        values = (Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items())
        events += [Event(step=step, summary=Summary(value=[value])) for value in values]
    for second, event in enumerate(events):
        event.wall_time = start + second
    return framed(event.SerializeToString() for event in events)


def text_event(name, value):
    """As PyTorch's `add_text` writes it."""
    return Event(
        summary={"value": [{"tag": f"{name}/text_summary", "tensor": make_tensor_proto([str(value)])}]}
    )


def _varint(number):
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7) if number > 0x7F else bytes([number])


def field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _items(values):
    """A tuple for a key is a nested one."""
    keys = (b"".join(field(2, part) for part in k) if isinstance(k, tuple) else field(1, k) for k in values)
    pairs = zip(keys, values.values(), strict=True)
    return b"".join(field(1, key + field(16, json.dumps(value))) for key, value in pairs)


def wandb_start(run_id="abc123", config=None, is_resumed=False):
    about = field(1, run_id) + field(3, "speech") + field(8, "calm-lake-3") + field(18, int(is_resumed))
    return field(17, about + field(4, _items(config or {})))


def wandb_rows(rows, start=START):
    stamped = ({"_step": i, "_timestamp": start + i, "_runtime": i} | row for i, row in enumerate(rows))
    return [field(2, _items(row)) for row in stamped]


def wandb_summary(values):
    return field(3, _items(values))


def wandb_exit(code):
    return field(18, field(1, code))


def wandb_file(*records):
    data = bytearray(b":W&B\xe1\xbe\0")
    for record in records:
        is_first = True
        while is_first or record:
            if (room := -len(data) % WANDB_BLOCK_BYTES) < 7:
                data += bytes(room)
                room = WANDB_BLOCK_BYTES
            part, record = record[: room - 7], record[room - 7 :]
            kind = (2 if is_first else 3) if record else (1 if is_first else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            is_first = False
    return bytes(data)


def _tensorboard():
    calls = [(step, {"train/loss": 40 / step, "val/acc": step / 200}) for step in range(10, 130, 10)]
    return {f"run/{EVENT_FILE}": event_file(*calls)}


def _mlflow_files():
    def metric(values):
        return "".join(
            f"{(START + i) * 1000} {value} {i * 10}\n" for i, value in enumerate(values, 1)
        ).encode()

    meta = f"lifecycle_stage: active\nrun_name: bold-owl-5\nstart_time: {START * 1000}\nstatus: 3\n"
    return {
        f"{MLFLOW_RUN}/metrics/loss": metric([2.5, 1.5, 1.25, 1.0]),
        f"{MLFLOW_RUN}/metrics/val/loss": metric([2.75, 1.75, 1.5, 1.625]),
        f"{MLFLOW_RUN}/meta.yaml": meta.encode(),
        f"{MLFLOW_RUN}/params/lr": b"0.01",
        "mlruns/7/meta.yaml": b"experiment_id: '7'\nlifecycle_stage: active\nname: birds\n",
    }


def _mlflow_description():
    files = _mlflow_files()
    return {f"{MLFLOW_RUN}/meta.yaml": files[f"{MLFLOW_RUN}/meta.yaml"]} | files


def _mlflow_sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"""
            pragma page_size = 512;
            create table experiments (experiment_id, name, lifecycle_stage);
            create table runs (run_uuid, name, status, start_time, lifecycle_stage, experiment_id);
            create table metrics (key, value, timestamp, run_uuid, step, is_nan);
            create table params (key, value, run_uuid);
            create table tags (key, value, run_uuid);
            insert into experiments values (7, 'birds', 'active');
            insert into runs values ('r1', 'bold-owl-5', 'FINISHED', {START * 1000}, 'active', 7);
            insert into params values ('lr', '0.01', 'r1');
        """)
        rows = [
            (key, 8 / step, (START + step) * 1000, step) for step in (1, 2, 4) for key in ("loss", "val_loss")
        ]
        database.executemany("insert into metrics values (?, ?, ?, 'r1', ?, 0)", rows)
        database.commit()
        return {"mlflow.db": database.serialize()}


def _wandb():
    rows = [{"iter": step, "loss": 40 / step, ("val", "acc"): step / 100} for step in (10, 20, 40, 80)]
    log = wandb_file(wandb_start(config={"lr": 0.01}), *wandb_rows(rows), wandb_exit(0))
    return {f"{WANDB_RUN}/run-abc123.wandb": log}


def _wandb_summary():
    summary = {"loss": 0.5, "val_acc": 0.75, "_step": 3, "_wandb": {"runtime": 4}}
    return {f"{WANDB_RUN}/files/wandb-summary.json": json.dumps(summary).encode()}


def _wandb_config():
    config = b"wandb_version: 1\n_wandb:\n  value:\n    email: someone\nlayers:\n  desc: null\n  value: 4\n"
    return {f"{WANDB_RUN}/files/config.yaml": config} | _wandb_summary()


SAMPLES = {
    "tensorboard": _tensorboard,
    "mlflow": _mlflow_files,
    "mlflow-description": _mlflow_description,
    "mlflow-sqlite": _mlflow_sqlite,
    "wandb": _wandb,
    "wandb-summary": _wandb_summary,
    "wandb-config": _wandb_config,
}
