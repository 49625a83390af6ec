"""Consoles that a home-made training loop prints, one line for each step."""

import random
from datetime import datetime, timedelta

N_EPOCHS = 40


def console(seed: int, n_lines: int) -> bytes:
    rng, start = random.Random(seed), datetime(2026, 3, 1, 10) + timedelta(days=seed)
    lines = []
    for n in range(n_lines):
        done = n / n_lines
        lines.append(
            f"{start + timedelta(seconds=n)} INFO Epoch [{n * N_EPOCHS // n_lines + 1}/{N_EPOCHS}]"
            f" Step {n + 1} | Train Loss: {0.2 + 2 / (1 + 9 * done) + rng.random() / 10:.2f}"
            f" | Train Acc: {50 + 45 * done + rng.random():.2f}% | LR: {1e-3 * (1 - done / 2):.1e}\n"
        )
    return "".join(lines).encode()
