import random
import struct

import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from pipeline.formats.tensorboard import events, tfrecords
from pipeline.formats.tensorboard.tfrecords import find_records
from tests.samples.trackers import framed

SCALARS_PLUGIN = {"plugin_data": {"plugin_name": "scalars"}}


def decoded(messages):
    data = framed(message.SerializeToString() for message in messages)
    return events.decode_events(data, find_records(data))


def assert_same_scalars(found, expected):
    assert (list(found.scalars), found.plugins) == (list(expected.scalars), expected.plugins)
    for tag, points in expected.scalars.items():
        for column, expected_column in zip(found.scalars[tag].columns(), points.columns(), strict=True):
            np.testing.assert_array_equal(column, expected_column)


def random_value(rng, tag):
    number = rng.choice([rng.random(), 0.0, -1.5, np.inf, np.nan])
    encodings = [
        {"simple_value": number},
        {"tensor": TensorProto(dtype=1, float_val=[number])},
        {"tensor": TensorProto(dtype=2, double_val=[number])},
        {"tensor": TensorProto(dtype=1, tensor_shape={}, tensor_content=struct.pack("<f", number))},
        {"tensor": TensorProto(dtype=3, tensor_shape={}, tensor_content=struct.pack("<i", 7))},
    ]
    encoding = encodings[len(tag) % 4] if rng.random() < 0.9 else rng.choice(encodings)
    return Summary.Value(tag=tag, metadata=SCALARS_PLUGIN if "tensor" in encoding else None, **encoding)


@pytest.mark.parametrize("seed", range(4))
def test_bulk_decoding_agrees_with_decoding_one_at_a_time(seed, monkeypatch):
    rng = random.Random(seed)
    tags = ["a", "b", "lr", "acc", "loss", "损失", "block.1/norm", "block.2/norm", "x" * 110, "y" * 300]
    messages = [
        Event(
            wall_time=rng.choice([0, 1.7e9, 1.7e9 + rng.random()]),
            step=rng.choice([0, -1, rng.getrandbits(rng.randint(1, 62))]),
            summary=Summary(
                value=[random_value(rng, rng.choice(tags)) for _ in range(rng.choice([1, 1, 1, 2]))]
            ),
        )
        for _ in range(1500)
    ]
    n_read_singly = []
    read_event = events._read_event
    monkeypatch.setattr(events, "_read_event", lambda *a: n_read_singly.append(1) or read_event(*a))
    in_bulk = decoded(messages)
    assert len(n_read_singly) < 0.9 * len(messages)
    monkeypatch.setattr(events, "MIN_BULK_RECORDS", len(messages) + 1)
    singly = decoded(messages)

    assert sum(map(len, singly.scalars.values())) == sum(len(m.summary.value) for m in messages)
    assert_same_scalars(in_bulk, singly)


@pytest.mark.parametrize("seed", range(6))
def test_decoding_a_cycle_agrees_with_decoding_one_at_a_time(seed, monkeypatch):
    """Records of one size can still differ in their tag, in their step's length, or in having no scalar."""
    rng = random.Random(seed)
    tensor = {"tensor": TensorProto(dtype=2, double_val=[0.1]), "metadata": SCALARS_PLUGIN}
    messages = []
    for step in range(16_000, 16_700):
        time = 1.7e9 + step / 7
        usual = [(step, "loss"), (step, "lr"), (step, "norm")]
        odd = [(step, "ssol"), (5, "loss+"), (0, "loss+++"), (step, "lr" if seed % 2 else "longer")]
        for place, (at, tag) in enumerate(usual):
            if rng.random() < 0.01 and place != 1:
                at, tag = rng.choice(odd[:3] if seed < 3 else odd)
            value = {"tag": tag, **(tensor if place == 1 else {"simple_value": rng.random()})}
            messages.append(Event(wall_time=time, step=at, summary=Summary(value=[value])))
        messages += [Event(wall_time=time, file_version="text of some length"), Event(step=1)] * (seed % 2)
    for name, value in {"FIRST_SPAN_BYTES": 3000, "MIN_ROUNDS": 5}.items():
        monkeypatch.setattr(tfrecords, name, value)
    data = framed(message.SerializeToString() for message in messages)
    records = find_records(data)
    in_cycles = events._scalars_in_cycles(data, records, events.Events())
    assert sum(len(points) for _, points in in_cycles) > 100

    found = events.decode_events(data, records)
    monkeypatch.setattr(events, "MIN_BULK_RECORDS", len(messages) + 1)
    assert_same_scalars(found, events.decode_events(data, records._replace(cycles=[])))


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (TensorProto(dtype=2, double_val=[0.1]), [0.1]),
        (TensorProto(dtype=3, int_val=[-3]), [-3]),
        (TensorProto(dtype=9, int64_val=[2**40]), [2**40]),
        (TensorProto(dtype=9, tensor_content=struct.pack("<q", -5)), [-5]),
        (TensorProto(dtype=19, half_val=[0x3E00]), [1.5]),
        (TensorProto(dtype=14, tensor_content=b"\xc0\x3f"), [1.5]),
        (TensorProto(dtype=1, tensor_shape={"dim": [{"size": 1}]}, float_val=[2]), [2]),
        (TensorProto(dtype=1, tensor_shape={"dim": [{"size": 3}]}, float_val=[2]), []),
        (TensorProto(dtype=7, string_val=[b"text"]), []),
        (TensorProto(dtype=1), []),
    ],
)
def test_a_tensor_is_a_scalar_if_it_holds_one_number(tensor, expected):
    found = decoded([Event(wall_time=1, summary=Summary(value=[{"tag": "x", "tensor": tensor}]))] * 10)
    assert [value for points in found.scalars.values() for value in points.value] == expected * 10


@pytest.mark.parametrize("last", [2**7, 2**14, 2**21, 2**28 - 1, 2**28, 2**49])
def test_steps_are_exact_where_they_gain_a_byte(last):
    steps, summary = [0, *range(last - 9, last + 1), 1], Summary(value=[{"tag": "x", "simple_value": 1}])
    found = decoded(Event(wall_time=1, step=step, summary=summary) for step in steps)
    assert found.scalars["x"].step.tolist() == steps


def test_an_intact_record_that_is_no_event_is_reported():
    data = framed([b"\x2a\x7fshort"])
    assert events.decode_events(data, find_records(data)).malformed == [0]
