"""A task small and noisy enough that a model overfits it, so that the best checkpoint is not the last."""

import torch

from tests.trainers.trainings import N_EXAMPLES

N_TOKENS, LENGTH = 16, 6


def examples(split):
    generator = torch.Generator().manual_seed(("train", "valid", "test").index(split))
    tokens = torch.randint(N_TOKENS, (N_EXAMPLES, LENGTH), generator=generator)
    is_flipped = torch.rand(N_EXAMPLES, generator=generator) < 0.1
    labels = ((tokens[:, 0] < N_TOKENS // 2) ^ is_flipped).long()
    return [{"input_ids": row, "labels": label} for row, label in zip(tokens, labels, strict=True)]
