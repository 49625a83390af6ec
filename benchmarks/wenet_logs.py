"""WeNet console logs with a progress bar redrawn for every batch."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from tqdm import tqdm

BATCHES_PER_SECOND = 6.1
LENGTH_SPREAD = 4
LOG_INTERVAL = 100


@cache
def _redraws(total: int | None, n_batches: int) -> tuple[list[str], list[int]]:
    """An epoch's bars up to their values, and the index of the batch that each one shows."""

    def meter(n_done: int, at_batch: int) -> str:
        seconds = at_batch / BATCHES_PER_SECOND
        shown_total = total if total and n_done <= total else None
        return str(tqdm.format_meter(n_done, shown_total, seconds, rate=BATCHES_PER_SECOND))[:-1]

    meters, shown, counter = [], [], 0
    for batch in range(1, n_batches + 1):
        meters.append(meter(counter, batch))
        shown.append(batch - 1)
        if batch % 7 in (1, 5):
            counter = batch
            meters.append(meter(counter, batch))
            shown.append(batch - 1)
    return meters, shown


def epochs(name: str, seed: int, n_epochs: int, usual_length: int = 136) -> Iterator[bytes]:
    """The log, an epoch at a time. Asking for more epochs only adds to its end."""
    random = np.random.default_rng(seed)
    opened = datetime(2026, 1, 5) + timedelta(hours=seed, milliseconds=int(random.integers(1000)))
    floor, step, total = random.uniform(150, 280), 0, None

    def message(n_batches_later: float, text: str) -> str:
        now = opened + timedelta(seconds=n_batches_later / BATCHES_PER_SECOND)
        return f"{now.isoformat(' ', 'milliseconds').replace('.', ',')} {text}\n"

    def save(n_batches_later: float, tag: str) -> str:
        return message(n_batches_later, f"INFO [Rank 0] Checkpoint: save to checkpoint exp/{name}/{tag}.pt")

    for epoch in range(n_epochs):
        length = usual_length + int(random.integers(-LENGTH_SPREAD, LENGTH_SPREAD + 1))
        steps = np.arange(step + 1, step + length + 1)
        trend = floor + 400 / (1 + steps / 300)
        losses = (trend * random.lognormal(0, 0.12, length)).tolist()
        norms = (trend / 3 * random.lognormal(0, 0.4, length)).tolist()
        rates = (0.002 * np.minimum(steps / 25_000, (25_000 / steps) ** 0.5)).tolist()
        values = [
            f", epoch={epoch}, grad_norm={norm:.3f}, loss={loss:.4f}, lr={rate:.2e}]"
            for norm, loss, rate in zip(norms, losses, rates, strict=True)
        ]
        meters, shown = _redraws(total, usual_length + LENGTH_SPREAD)
        title = f"Epoch {epoch} TRAIN: "
        bars = [f"{title}{meter}{values[i]}" for meter, i in zip(meters, shown, strict=True) if i < length]
        bars = list(map(str.ljust, bars, [0, *map(len, bars)]))  # tqdm wipes out a longer bar with spaces.
        at = 0
        for i in range(LOG_INTERVAL - 1, length, LOG_INTERVAL):
            at = shown.index(i, at)
            bars[at] += message(
                i + 1,
                f"DEBUG TRAIN | steps/sec {BATCHES_PER_SECOND:.3f}| Batch {epoch}/{i + 1} "
                f"loss {losses[i]:.6f} loss_att {losses[i] * 0.91:.6f} loss_ctc {losses[i] * 1.21:.6f} "
                f"th_accuracy {40 / losses[i]:.6f} lr {rates[i]:.4e} grad_norm {norms[i]:.6f} rank 0",
            )
        cv_loss = float(trend[-1] * random.lognormal(0.2, 0.02))
        text = (
            save(0, "init") if epoch == 0 else "",
            message(0, f"INFO Epoch {epoch} Step {step} TRAIN info lr {rates[0]:.4e} rank 0"),
            message(0, "INFO using accumulate grad, new batch size is 1 times larger than before"),
            f"\n{tqdm.format_meter(0, total, 0, prefix=title[:-2])}\n",
            "\n".join(bars),
            f"\n\n{tqdm.format_meter(0, 6, 0, prefix='CV')}/opt/wenet/wenet/utils/train_utils.py:701: "
            "FutureWarning: this spelling of autocast is deprecated and a later release will remove it; "
            "please give the device type as the first argument instead.\n"
            "  with autocast(enabled=is_mixed):\n",
            f"\n{tqdm.format_meter(1, 6, 1.2, prefix='CV')}\n{' ' * 49}\n",
            message(
                length + 8,
                f"INFO Epoch {epoch} Step {step + length} CV info lr {rates[-1]:.4e} cv_loss {cv_loss} "
                f"rank 0 acc {100 / cv_loss}",
            ),
            save(length + 8, f"epoch_{epoch}"),
        )
        yield "".join(text).encode()
        opened += timedelta(seconds=(length + 9) / BATCHES_PER_SECOND)
        step, total = step + length, length
