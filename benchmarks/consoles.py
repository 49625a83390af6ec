"""How quickly each console reader gets through a log in which nearly every line is a record."""

import argparse
import io
import random
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import count

from tqdm import tqdm

from pipeline.formats.registry import first_look, known_formats, recognise
from pipeline.reading.passes import read_pass
from pipeline.reading.source import Source

LOG_BYTES = 4_000_000
FEWEST_BYTES = 5_000
RECORDS_PER_EPOCH = 200
_PLANNED = 50_000
_REPEATS = 3


class Moment:
    """A training at its `n`th record. Each value drawn is new, so numbers vary in width as real ones do."""

    def __init__(self, n: int, rng: random.Random) -> None:
        self.n, self._rng = n, rng
        self.epoch, self.nth = divmod(n - 1, RECORDS_PER_EPOCH)
        self.ends_epoch = self.nth == RECORDS_PER_EPOCH - 1
        now = datetime(2026, 3, 1) + timedelta(seconds=17 * n + rng.random())
        self.clock = now.isoformat(" ", "milliseconds").replace(".", ",")
        self.lr = 5e-4 * _PLANNED / (_PLANNED + n)

    @property
    def loss(self) -> float:
        return (0.4 + 3000 / (1000 + self.n)) * self._rng.uniform(0.7, 1.3)


def _trainer(m: Moment, between: str = "\n") -> str:
    epoch = round(m.n / RECORDS_PER_EPOCH, 2)
    entries = [{"loss": round(m.loss, 4), "grad_norm": 4 * m.loss, "learning_rate": m.lr, "epoch": epoch}]
    if m.ends_epoch:
        entries.append({"eval_loss": m.loss, "eval_runtime": round(m.loss, 4), "epoch": epoch})
    return "".join(f"{entry}{between}" for entry in entries)


def _trainer_with_bars(m: Moment) -> str:
    bars = [tqdm.format_meter(n, _PLANNED, n * 1.7) for n in range(10 * m.n - 9, 10 * m.n + 1)]
    wipe = f"\r{' ' * len(bars[-1])}\r"
    return "".join(f"\r{bar}" for bar in bars) + wipe + _trainer(m, f"\n\r{bars[-1]}{wipe}")


def _wenet(m: Moment) -> str:
    def losses() -> str:
        return f"loss {9 * m.loss:.6f} loss_att {8 * m.loss:.6f} loss_ctc {11 * m.loss:.6f}"

    messages = [
        f"DEBUG TRAIN | steps/sec {m.loss:.3f}| Batch {m.epoch}/{100 * (m.nth + 1)} {losses()} "
        f"th_accuracy {0.2 / m.loss:.6f} lr {m.lr:.4e} grad_norm {20 * m.loss:.6f} rank 0"
    ]
    if not m.nth:
        messages.insert(0, f"INFO Epoch {m.epoch} Step {100 * (m.n - 1)} TRAIN info lr {m.lr:.4e} rank 0")
    if m.ends_epoch:
        messages += (f"DEBUG CV | Batch {m.epoch}/{n}00 {losses()} rank 0" for n in range(1, 11))
        messages.append(f"INFO Epoch {m.epoch} Step {100 * m.n} CV info lr 1e-4 cv_loss {m.loss} rank 0")
    return "".join(f"{m.clock} {message}\n" for message in messages)


def _icefall(m: Moment) -> str:
    def sums() -> str:
        losses = ", ".join(f"{kind}loss={m.loss / 4:.4g}" for kind in ("", "simple_", "pruned_"))
        return f"{losses}, over {4000 * m.loss:.2f} frames. "

    start = f"{m.clock} INFO [train.py:1178] Epoch {m.epoch + 1}, "
    return (
        f"{start}batch {50 * m.nth}, loss[{sums()}], tot_loss[{sums()}], batch size: {int(50 * m.loss)}, "
        f"lr: {m.lr:.2e}, grad_scale: 16.0\n"
    ) + (f"{start}validation: {sums()}\n" if m.nth % 60 == 0 else "")


CONSOLES: dict[str, Callable[[Moment], str]] = {
    "hf-console": _trainer,
    "hf-console, with bars": _trainer_with_bars,
    "wenet-log": _wenet,
    "icefall-log": _icefall,
    "espnet2-log": lambda m: (
        f"[node] {m.clock} (trainer:779) INFO: {m.epoch + 1}epoch:train:{50 * m.nth + 1}-{50 * m.nth + 50}"
        f"batch: iter_time={m.lr:.3e}, forward_time=0.112, loss_ctc={m.loss:.3f}, loss_att={m.loss:.3f}, "
        f"acc={0.2 / m.loss:.3f}, loss={m.loss:.3f}, optim0_lr0={m.lr:.3e}, train_time=0.410\n"
    ),
    "fairseq-log": lambda m: (
        f"{m.clock[:19]} | INFO | train_inner | epoch {m.epoch + 1:03}: {m.nth + 1:6} / {RECORDS_PER_EPOCH} "
        f"loss={m.loss:.3f}, nll_loss={m.loss:.3f}, ppl={2**m.loss:.2f}, wps={9000 * m.loss:.1f}, "
        f"num_updates={m.n}, lr={m.lr:g}, gnorm={m.loss:.3f}, wall={17 * m.n}\n"
    ),
    "fairseq2-log": lambda m: (
        f"{m.clock[:19]} INFO fairseq2 - Train Metrics (step {m.n}) - CTC Loss: {m.loss:g} | Gradient Norm: "
        f"{m.loss:g} | Learning Rate: {m.lr:g} | Data Epoch: {m.epoch + 1} | Wall Time: {17 * m.n:,}s\n"
    ),
    "megatron-console": lambda m: (
        f" [{m.clock[:19]}] iteration {m.n:8}/{_PLANNED:8} | consumed samples: {8 * m.n:12} | elapsed time "
        f"per iteration (ms): {99 * m.loss:.1f} | learning rate: {m.lr:.6E} | lm loss: {m.loss:.6E} | "
        f"loss scale: 1.0 | grad norm: {m.loss:.3f} | number of nan iterations:   0 |\n"
    ),
    "nanogpt-console": lambda m: (
        (f"step {m.n - 1}: train loss {m.loss:.4f}, val loss {m.loss:.4f}\n" if not m.nth else "")
        + f"iter {m.n - 1}: loss {m.loss:.4f}, time {99 * m.loss:.2f}ms, mfu {9 * m.loss:.2f}%\n"
    ),
    "speechbrain-train-log": lambda m: (
        f"epoch: {m.n}, lr: {m.lr:.2e} - train loss: {m.loss:.2f} - valid loss: {m.loss:.2f}, "
        f"valid WER: {9 * m.loss:.2f}\n"
    ),
    "text": lambda m: (
        f"{m.clock} INFO Epoch {m.epoch + 1} Step {m.n} | Loss: {m.loss:.4f} | Acc: {20 / m.loss:.2f}% | "
        f"LR: {m.lr:.1e}\n"
    ),
}
"""Each name starts with that of the format which must read the log."""


def console(name: str, n_bytes: float, seed: int = 0) -> bytes:
    rng, log, numbers = random.Random(seed), bytearray(), count(1)
    while len(log) < n_bytes:
        log += CONSOLES[name](Moment(next(numbers), rng)).encode()
    return bytes(log)


def _read(name: str, log: bytes) -> tuple[int, float]:
    source = Source("/run/train.log", io.BytesIO(log), len(log))
    log_format = recognise(source, first_look(source), list(known_formats().values()))
    if log_format is None or log_format.name != name.partition(",")[0]:
        raise RuntimeError(f"the log for {name} is taken for {log_format and log_format.name}")
    started, n_points, cursor = time.process_time(), 0, None
    while True:
        found = read_pass(source, log_format, cursor)
        n_points, cursor = n_points + sum(len(points) for *_, points in found.points), found.cursor
        if found.is_done:
            return n_points, time.process_time() - started


def rates(scale: float) -> Iterator[tuple[str, int, int, float]]:
    """Each reader with the bytes and points that it read, and the least CPU seconds of a few tries."""
    for name in CONSOLES:
        log = console(name, max(LOG_BYTES * scale, FEWEST_BYTES))
        yield name, len(log), *min(_read(name, log) for _ in range(_REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help=f"1 gives logs of {LOG_BYTES:,} bytes")
    print("| Reader | MB | Points | MB/s | Points/s |\n|---|---|---|---|---|")
    for name, n_bytes, n_points, seconds in rates(parser.parse_args().scale):
        megabytes = n_bytes / 1e6
        speeds = f"{megabytes / seconds:.1f} | {round(n_points / seconds, -3):,.0f}"
        print(f"| {name} | {megabytes:.1f} | {n_points:,} | {speeds} |", flush=True)


if __name__ == "__main__":
    main()
