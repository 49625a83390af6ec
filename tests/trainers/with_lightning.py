"""Trains a tiny classifier with Lightning."""

from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from torch import nn
from torch.utils.data import DataLoader

from tests.trainers.examples import LENGTH, N_TOKENS, examples
from tests.trainers.trainings import BATCH_SIZE, N_EPOCHS, reported

LOGGERS = {
    "csv": lambda directory, _: [CSVLogger(directory)],
    "tensorboard": lambda directory, _: [TensorBoardLogger(directory)],
    "together": lambda directory, _: [CSVLogger(directory), TensorBoardLogger(directory)],
    "apart": lambda directory, _: [TensorBoardLogger(directory, "board"), CSVLogger(directory, "table")],
    # A resume into the same folder deletes the table, so only the warehouse remembers its start.
    "named": lambda directory, seed: [CSVLogger(directory, version=f"seed{seed}")],
}
CHECKPOINTS = {
    "csv": {"monitor": "val_loss"},
    "tensorboard": {"monitor": "val_acc", "mode": "max", "filename": "{epoch}-{val_acc:.3f}"},
    "together": {"monitor": "val_loss", "filename": "{epoch:02d}-{val_loss:.2f}"},
    "apart": {"monitor": "val_loss"},
    "named": {"monitor": "val_loss"},
}
SCHEDULES = {"together": {"accumulate_grad_batches": 2}, "apart": {"val_check_interval": 0.5}}


class Classifier(lightning.LightningModule):
    def __init__(self, seed, learning_rate):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Embedding(N_TOKENS, 8), nn.Flatten(), nn.Linear(8 * LENGTH, 2))

    def score(self, batch, prefix, **options):
        logits = self.layers(batch["input_ids"])
        loss = nn.functional.cross_entropy(logits, batch["labels"])
        accuracy = (logits.argmax(-1) == batch["labels"]).float().mean()
        self.log_dict({f"{prefix}_loss": loss, f"{prefix}_acc": accuracy}, **options)
        return loss

    def training_step(self, batch):
        return self.score(batch, "train", on_epoch=True)

    def validation_step(self, batch):
        self.score(batch, "val")

    def test_step(self, batch):
        self.score(batch, "test")

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.learning_rate)


class Witness(Logger, lightning.Callback):
    name = version = "witness"

    def __init__(self, launch):
        super().__init__()
        self.launch = launch

    def log_hyperparams(self, params):
        """The trainings are told apart without them."""

    def log_metrics(self, metrics, step):
        self.launch.report(values={name: float(value) for name, value in metrics.items()}, step=step)

    def on_train_start(self, trainer, _):
        self.launch.report(first_step=trainer.global_step)
        self.launch.report(directory=trainer.loggers[0].log_dir)

    def on_train_batch_start(self, trainer, *_):
        saver = trainer.checkpoint_callback
        if saver.best_model_score is not None:
            self.launch.report(best=saver.best_model_path, score=float(saver.best_model_score))
        self.launch.reach(trainer.global_step)

    def on_train_end(self, trainer, _):
        self.on_train_batch_start(trainer)
        self.launch.report(has_ended=True)


def loader(split, n_parts=1):
    return DataLoader(examples(split), BATCH_SIZE // n_parts, shuffle=split == "train")


def train(launch):
    setup, seed = launch.training.setup, launch.training.seed
    resumed = None
    if launch.supervisor is None:
        resumed = Path(reported(launch.journal, "directory")[0]["directory"], "checkpoints", "last.ckpt")
    lightning.seed_everything(seed)
    witness = Witness(launch)
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=N_EPOCHS,
        log_every_n_steps=5,
        logger=[*LOGGERS[setup](launch.directory, seed), witness],
        callbacks=[
            witness,
            LearningRateMonitor(),
            ModelCheckpoint(save_top_k=2, save_last=True, **CHECKPOINTS[setup]),
        ],
        **SCHEDULES.get(setup, {}),
    )
    model = Classifier(seed, learning_rate=0.01 + 0.001 * list(LOGGERS).index(setup))
    trainer.fit(model, loader("train", trainer.accumulate_grad_batches), loader("valid"), ckpt_path=resumed)
    trainer.test(model, loader("test"), ckpt_path="best")
