"""Trains a tiny BERT with the Hugging Face Trainer."""

import os
import sys

import transformers
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from tests.trainers.examples import LENGTH, N_TOKENS, examples
from tests.trainers.trainings import BATCH_SIZE, N_EPOCHS

BY_EPOCH = {"eval_strategy": "epoch", "save_strategy": "epoch"}
BY_STEP = {"eval_strategy": "steps", "eval_steps": 10, "save_steps": 10}
ARGUMENTS = {
    "plain": {**BY_STEP, "metric_for_best_model": "loss"},
    "best": {
        **BY_EPOCH,
        "load_best_model_at_end": True,
        "metric_for_best_model": "accuracy",
        "report_to": "tensorboard",
    },
    "console": {**BY_EPOCH, "metric_for_best_model": "loss", "report_to": "tensorboard"},
    "verbose": {**BY_STEP, "load_best_model_at_end": True, "report_to": "tensorboard", "log_level": "info"},
    "sets": {
        **BY_STEP,
        "metric_for_best_model": "eval_second_loss",
        "eval_on_start": True,
        "logging_first_step": True,
        "gradient_accumulation_steps": 2,
        "report_to": "tensorboard",
    },
}


class Witness(TrainerCallback):
    def __init__(self, launch):
        self.launch = launch

    def on_train_begin(self, args, state, control, **_):
        self.launch.report(first_step=state.global_step + 1)

    def on_step_end(self, args, state, control, **_):
        self.launch.reach(state.global_step)

    def on_log(self, args, state, control, logs, **_):
        self.launch.report(values=logs, step=state.global_step)

    def on_train_end(self, args, state, control, **_):
        self.launch.report(best=state.best_model_checkpoint, score=state.best_metric)
        self.launch.report(has_ended=True)


def accuracy(prediction):
    return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids).mean())}


def capture_console(path):
    with path.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())


def train(launch):
    setup, seed = launch.training.setup, launch.training.seed
    output = launch.directory / f"seed{seed}"
    output.mkdir(parents=True, exist_ok=True)
    launch.report(directory=str(output))
    if setup in ("console", "sets"):
        capture_console(output / "train.log")
    elif setup == "verbose":
        capture_console(launch.directory / f"slurm-{os.getpid()}.out")

    transformers.set_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=N_TOKENS, max_position_embeddings=LENGTH, **sizes)
    arguments = TrainingArguments(
        output_dir=str(output),
        seed=seed,
        use_cpu=True,
        learning_rate=0.01 + 0.001 * list(ARGUMENTS).index(setup),
        num_train_epochs=N_EPOCHS,
        per_device_train_batch_size=BATCH_SIZE // ARGUMENTS[setup].get("gradient_accumulation_steps", 1),
        per_device_eval_batch_size=4 * BATCH_SIZE,
        logging_steps=4,
        save_total_limit=2,
        **ARGUMENTS[setup],
    )
    valid = examples("valid")
    trainer = Trainer(
        BertForSequenceClassification(config),
        arguments,
        train_dataset=examples("train"),
        eval_dataset={"first": examples("test"), "second": valid} if setup == "sets" else valid,
        compute_metrics=accuracy,
        callbacks=[Witness(launch)],
    )
    result = trainer.train(resume_from_checkpoint=launch.supervisor is None)
    if setup != "plain":
        trainer.save_model()
        trainer.save_state()
        trainer.save_metrics("train", result.metrics)
        trainer.save_metrics("eval", trainer.evaluate())
