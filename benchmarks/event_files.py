"""TensorBoard event files, byte for byte as PyTorch's SummaryWriter writes scalars, but built as arrays."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint8]
TAGS = ("train/loss", "train/acc", "train/lr", "grad_norm", "val/loss")


@cache
def _crc_table() -> NDArray[np.uint32]:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (np.uint32(0x82F63B78) * (table & 1))
    return table


def _bytes_of(numbers: NDArray[Any], dtype: str) -> Rows:
    return numbers.astype(dtype).view(np.uint8).reshape(len(numbers), -1)


def _repeated(text: bytes, n_rows: int) -> Rows:
    return np.tile(np.frombuffer(text, np.uint8), (n_rows, 1))


def _checksummed(rows: Rows) -> Rows:
    crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    for column in rows.T:
        crc = _crc_table().take(crc.astype(np.uint8) ^ column) ^ (crc >> 8)
    crc = ~crc
    return np.hstack((rows, _bytes_of((crc >> 15 | crc << 17) + np.uint32(0xA282EAD8), "<u4")))


def _records(times: NDArray[Any], *fields: Rows) -> Rows:
    events = np.hstack((_repeated(b"\x09", len(times)), _bytes_of(times, "<f8"), *fields))
    header = _checksummed(_bytes_of(np.array([events.shape[1]]), "<u8"))
    return np.hstack((_repeated(header.tobytes(), len(times)), _checksummed(events)))


def _scalars(tag: str, times: NDArray[Any], steps: NDArray[Any], values: NDArray[Any]) -> Rows:
    """The steps must all take the same number of bytes."""
    varints = (steps[:, None] >> np.arange(0, int(steps[0]).bit_length(), 7) & 0x7F).astype(np.uint8)
    varints[:, :-1] |= 0x80
    summary = b"\x2a%c\x0a%c\x0a%c%s\x15" % (len(tag) + 9, len(tag) + 7, len(tag), tag.encode())
    n_rows = len(steps)
    return _records(
        times, _repeated(b"\x10", n_rows), varints, _repeated(summary, n_rows), _bytes_of(values, "<f4")
    )


def event_file(
    seed: int,
    n_steps: int,
    first_step: int = 1,
    n_norms: int = 0,
    tags: tuple[str, ...] = TAGS,
    last_every: int = 1,
) -> tuple[str, bytes]:
    """Its name and content. That many layers' norms follow the tags. All but the last come every step."""
    random = np.random.default_rng(seed)
    started, steps = 1_770_000_000 + 3600 * seed, first_step + np.arange(n_steps)
    times = started + random.uniform(0.2, 0.3, n_steps).cumsum()
    trend = random.uniform(0.3, 0.8) + 3 / (1 + steps / 500)
    noise = random.lognormal(0, 0.05, (4, n_steps))
    rates = 1e-3 * np.minimum(steps / 500, (500 / steps) ** 0.5)
    values = [trend * noise[0], np.exp(-trend * noise[1]), rates, 2 * noise[2], 1.1 * trend * noise[3]]
    values += list(random.lognormal(0, 0.05, (n_norms, n_steps)))
    tags = (*tags, *(f"grad_norm/layer{n}.weight" for n in range(n_norms)))
    parts = [_records(np.array([started]), _repeated(b"\x1a\x0dbrain.Event:2", 1))]
    for rows in filter(len, np.split(np.arange(n_steps), steps.searchsorted([2**7, 2**14, 2**21]))):
        by_tag = [
            _scalars(tag, times[rows] + 2e-5 * i, steps[rows], values[i][rows]) for i, tag in enumerate(tags)
        ]
        is_written = np.ones((rounds := np.hstack(by_tag)).shape, bool)
        is_written[steps[rows] % last_every != 0, -by_tag[-1].shape[1] :] = False
        parts.append(rounds[is_written])
    return f"events.out.tfevents.{started}.node.{1000 + seed}.0", b"".join(part.tobytes() for part in parts)
