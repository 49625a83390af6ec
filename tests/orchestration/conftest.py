import pytest


@pytest.fixture
def train(lab):
    def train(name, *losses):
        records = [
            {"step": step, "train_loss": loss, "val_loss": loss} for step, loss in enumerate(losses, 1)
        ]
        lab.write(f"{name}/metrics.jsonl", records)

    return train
