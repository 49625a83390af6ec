"""Writes the synthetic lab: `python examples/make_examples.py [DIRECTORY]`.

Nothing was trained. The numbers come from seeded formulas, in the shapes that the real trainers write.
"""

import json
import math
import shutil
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import yaml
from made_up_decodings import manifest, wenet_wer

Files = Iterator[tuple[str, str]]
WEIGHTS = "A stand-in for model weights.\n"
FIRST_DAY = datetime(2026, 3, 2, 9, 14, 5)


class Trainer:
    """A seeded source of noise, and a clock."""

    def __init__(self, name: str, hours_after_first: float) -> None:
        self._random = Random(name)
        self.now = FIRST_DAY + timedelta(hours=hours_after_first)

    def near(self, value: float, spread: float) -> float:
        """Rounded, so that every platform's maths library gives the same digits."""
        return float(f"{value * math.exp(self._random.gauss(0, spread)):.7g}")

    def work(self, seconds: float) -> float:
        taken = round(self.near(seconds, 0.02), 3)
        self.now += timedelta(seconds=taken)
        return taken


def falling(progress: float, start: float, floor: float, speed: float) -> float:
    """A learning curve: steep at first, then a long tail."""
    return floor + (start - floor) / (1 + speed * progress) ** 2


def overfit(progress: float, after: float, strength: float) -> float:
    return 1 + strength * math.pow(max(0, progress - after), 1.5)


def linear_rate(peak: float, step: int, n_warmup: int, n_steps: int) -> float:
    return float(f"{peak * min(step / n_warmup, (n_steps - step + 1) / (n_steps - n_warmup)):.6g}")


def fairseq2_run(lr: float, seed: int, hour: float, diverges_at: int | None = None) -> Files:
    trainer, n_steps = Trainer(f"{lr} {seed}", hour), 12_000
    floor = trainer.near({1e-5: 19.6, 5e-5: 17.1, 5e-4: 24.0}[lr], 0.015)
    speed = 14 if lr == 1e-5 else 24
    config = {
        "model": {"name": "wav2vec2_asr_300m"},
        "dataset": {"name": "fieldwork_speech", "train_split": "train", "valid_split": "dev"},
        "optimizer": {"name": "adamw", "config": {"lr": lr, "weight_decay": 0.01}},
        "regime": {"num_steps": n_steps, "score_metric": "wer", "checkpoint_every_n_steps": 1000},
        "common": {"seed": seed},
    }
    yield "config.yaml", yaml.safe_dump(config, sort_keys=False)
    started, train, valid, wers = trainer.now, [], [], {}

    def record(step: int, values: dict[str, float], seconds: float) -> str:
        lapse = trainer.work(seconds)
        times = {"Lapse Time": lapse, "Wall Time": (trainer.now - started).total_seconds()}
        return json.dumps(
            {"Time": trainer.now.isoformat("T", "microseconds"), "Step": step, **values, **times}
        )

    for step in range(200, (diverges_at + 2000 if diverges_at else n_steps) + 1, 200):
        progress, n_steps_astray = step / n_steps, max(0, step - (diverges_at or n_steps))
        blow_up = math.nan if n_steps_astray > 800 else math.exp(n_steps_astray / 220)
        values = {
            "CTC Loss": trainer.near(falling(progress, 610, floor * 1.6, speed) * blow_up, 0.035),
            "Gradient Norm": trainer.near(falling(progress, 1900, 240, speed) * blow_up**2, 0.1),
            "Data Epoch": math.ceil(step / 2000),
            "Learning Rate": linear_rate(lr, step, 1200, n_steps),
            "Number of Examples": float(round(trainer.near(6400, 0.01))),
        }
        train.append(record(step, values, 190))
        if step % 1000 == 0:
            wer = falling(progress, 240, floor, speed) * overfit(progress, 0.6, 0.2 * (lr > 1e-5))
            wers[step] = 100.0 if n_steps_astray else trainer.near(wer, 0.012)
            values = {
                "CTC Loss": trainer.near(wer * 3.1 * blow_up, 0.01),
                "Unit Error Rate (UER)": 100.0 if n_steps_astray else trainer.near(wer * 0.31, 0.015),
                "Word Error Rate (WER)": wers[step],
                "Number of Examples": 2700.0,
            }
            valid.append(record(step, values, 41))
    if (lr, seed) == (1e-5, 2):
        train[36] = train[36][:71]  # A full disk cut this record short.
    yield "metrics/train.jsonl", "\n".join(train) + "\n"
    yield "metrics/valid.jsonl", "\n".join(valid) + "\n"
    for step in {*sorted(wers, key=lambda step: wers[step])[:2], max(wers)}:
        yield f"checkpoints/step_{step}/model/pp_00/tp_00/sdp_00.pt", WEIGHTS
        yield f"checkpoints/scores/step_{step}.txt", f"{-wers[step]}\n"


def whisper_run(size: str, width: int, floor: float, overfits: float, hour: float) -> Files:
    trainer, n_steps, steps_per_epoch = Trainer(size, hour), 4000, 800
    history: list[dict[str, float]] = []
    states, best = {}, (math.inf, 0)
    for step in range(50, n_steps + 1, 50):
        progress, position = step / n_steps, {"epoch": step / steps_per_epoch, "step": step}
        # The training loss steps down whenever the data comes round again.
        loss = falling(progress, 2.4, floor / 45, 18) * (1 - 0.3 * overfits) ** (
            (step - 1) // steps_per_epoch
        )
        rate, norm = linear_rate(1e-5, step, 400, n_steps), trainer.near(falling(progress, 21, 4, 20), 0.15)
        history.append(
            {"grad_norm": norm, "learning_rate": rate, "loss": round(trainer.near(loss, 0.04), 4)} | position
        )
        if step % 400 == 0:
            wer = trainer.near(
                falling(progress, 95, floor, 16) * overfit(progress, 0.4, 0.3 * overfits), 0.008
            )
            loss = falling(progress, 1.6, floor / 50, 16) * overfit(progress, 0.35, 0.7 * overfits)
            seconds = round(trainer.near(width / 9, 0.02), 4)
            scores = {"loss": trainer.near(loss, 0.005), "wer": wer, "runtime": seconds}
            scores["samples_per_second"] = round(2700 / seconds, 3)
            history.append({f"eval_{name}": value for name, value in scores.items()} | position)
            best = min(best, (wer, step))
            states[step] = {
                "best_global_step": best[1],
                "best_metric": best[0],
                "best_model_checkpoint": f"whisper/{size}/checkpoint-{best[1]}",
                "epoch": position["epoch"],
                "global_step": step,
                "log_history": list(history),
                "max_steps": n_steps,
                "num_train_epochs": n_steps // steps_per_epoch,
                "train_batch_size": 16,
            }
    losses = [entry["loss"] for entry in history if "loss" in entry]
    summary = {"train_loss": round(sum(losses) / len(losses), 6), "train_runtime": trainer.work(width * 14)}
    final = states[n_steps] | {"log_history": [*history, summary | position]}
    documents: dict[str, Any] = {
        "trainer_state.json": final,
        "config.json": {"_name_or_path": f"whisper-{size}", "d_model": width, "model_type": "whisper"},
    }
    for step in {best[1], n_steps}:
        documents[f"checkpoint-{step}/trainer_state.json"] = states[step]
        yield f"checkpoint-{step}/model.safetensors", WEIGHTS
    for name, document in documents.items():
        yield name, json.dumps(document, indent=2, sort_keys=True) + "\n"


def wenet_run(name: str, n_blocks: int, floor: float, hour: float, is_cut_in: int | None = None) -> Files:
    trainer, n_epochs, n_batches, directory = Trainer(name, hour), 20, 1200, f"conformer/{name}"
    config = {
        "accum_grad": 1,
        "encoder": "conformer",
        "encoder_conf": {"num_blocks": n_blocks, "output_size": 256},
        "log_interval": 100,
        "max_epoch": n_epochs,
        "model_dir": directory,
        "optim": "adam",
        "optim_conf": {"lr": 0.002},
        "scheduler": "warmuplr",
        "scheduler_conf": {"warmup_steps": 2500},
    }
    yield "train.yaml", yaml.safe_dump(config)
    lines: list[str] = []

    def log(message: str, seconds: float = 0.3) -> None:
        trainer.work(seconds)
        lines.append(f"{trainer.now.isoformat(' ', 'milliseconds').replace('.', ',')} {message}\n")

    def rate(step: int) -> float:
        return float(f"{0.002 * min((step + 1) / 2500, (2500 / (step + 1)) ** 0.5):.6g}")

    def launch(checkpoint: str | None = None) -> None:
        log("INFO training on multiple gpus, this gpu 0, rank 0, world_size 1")
        lines.append(f"{config}\n")
        if checkpoint:
            log(f"INFO [Rank 0] Checkpoint: loading from checkpoint {directory}/{checkpoint}")
        log(f"INFO [Rank 0] Checkpoint: save to checkpoint {directory}/init.pt")

    def train(epoch: int, step: int, last_batch: int) -> None:
        log(f"INFO Epoch {epoch} Step {step} TRAIN info lr {rate(step):.4e} rank 0")
        log("INFO using accumulate grad, new batch size is 1 times larger than before")
        for batch in range(100, last_batch + 1, 100):
            progress = (step + batch) / (n_epochs * n_batches)
            attention = trainer.near(falling(progress, 150, floor * 0.45, 11), 0.09)
            ctc, seconds = trainer.near(attention * 1.3, 0.04), trainer.near(n_blocks * 4.5, 0.02)
            log(
                f"DEBUG TRAIN | steps/sec {100 / seconds:.3f}| Batch {epoch}/{batch} "
                f"loss {0.7 * attention + 0.3 * ctc:.6f} loss_att {attention:.6f} loss_ctc {ctc:.6f} "
                f"th_accuracy {math.exp(-attention / 85):.6f} lr {rate(step + batch):.4e} "
                f"grad_norm {trainer.near(falling(progress, 130, 32, 20), 0.15):.6f} rank 0",
                seconds,
            )

    launch()
    step, job = 0, 4100 + n_blocks
    for epoch in range(n_epochs):
        if epoch == is_cut_in:
            train(epoch, step, 700)
            lines.append(
                f"slurmstepd: error: *** JOB {job} ON gpu-07 CANCELLED AT {trainer.now:%Y-%m-%dT%H:%M:%S} "
                "DUE TO TIME LIMIT ***\n"
            )
            yield f"slurm-{job}.out", "".join(lines)
            lines.clear()
            trainer.work(1500)
            launch(f"epoch_{epoch - 1}.pt")
            step, job = step + 1, job + 57  # WeNet skips a step when it resumes.
        train(epoch, step, n_batches)
        step, progress = step + n_batches, (epoch + 1) / n_epochs
        loss = trainer.near(falling(progress, 140, floor, 13) * overfit(progress, 0.6, n_blocks / 45), 0.008)
        accuracy = trainer.near(math.exp(-loss / 110), 0.001)
        log(
            f"INFO Epoch {epoch} Step {step} CV info lr {rate(step):.4e} "
            f"cv_loss {loss} rank 0 acc {accuracy}",
            35,
        )
        log(f"INFO [Rank 0] Checkpoint: save to checkpoint {directory}/epoch_{epoch}.pt")
        saved = {"epoch": epoch, "step": step, "tag": f"epoch_{epoch}", "lrs": [rate(step)]}
        saved |= {
            "loss_dict": {"acc": accuracy, "loss": loss},
            "save_time": f"{trainer.now:%d/%m/%Y %H:%M:%S}",
        }
        yield f"epoch_{epoch}.yaml", yaml.safe_dump(config | saved)
        yield f"epoch_{epoch}.pt", WEIGHTS
    yield f"slurm-{job}.out", "".join(lines)
    yield "avg_5.pt", WEIGHTS
    for mode, handicap in (("ctc_greedy_search", 1.09), ("attention_rescoring", 1.0)):
        for dataset, folder in (("dev", f"dev/{mode}"), ("test", mode)):
            yield f"{folder}/wer", wenet_wer(dataset, name, floor * handicap * 1.13)


def zero_shot_run() -> Files:
    """A model that was only evaluated."""
    for dataset in ("dev", "test"):
        yield f"{dataset}.json", manifest(dataset, "zero-shot", 25.0)


def lab() -> dict[str, str]:
    runs = {
        "conformer/base": wenet_run("base", 12, 19.5, hour=0),
        "conformer/large": wenet_run("large", 18, 17.0, hour=5, is_cut_in=13),
        "whisper/zero_shot": zero_shot_run(),
        "whisper/base": whisper_run("base", 512, 24.0, overfits=0.15, hour=20),
        "whisper/small": whisper_run("small", 768, 17.6, overfits=1.0, hour=24),
        "wav2vec2/lr5e-04_seed1": fairseq2_run(5e-4, 1, hour=70, diverges_at=4200),
    }
    for i, (lr, seed) in enumerate((lr, seed) for lr in (1e-5, 5e-5) for seed in (1, 2, 3)):
        runs[f"wav2vec2/lr{lr:.0e}_seed{seed}"] = fairseq2_run(lr, seed, hour=48 + 3.5 * i)
    return {f"{run}/{name}": text for run, files in runs.items() for name, text in files}


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("lab")
    if len(sys.argv) == 1:
        shutil.rmtree(root, ignore_errors=True)
    for name, text in lab().items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


if __name__ == "__main__":
    main()
