"""Everything that a WeNet recipe leaves behind, as each release writes it."""

import random
from datetime import UTC, datetime

import yaml

from tests.samples.trackers import event_file

START = 1_777_888_800
UPDATES = 6
"""In an epoch, each of two batches."""
_COUNTS = "6.25 % N=16 C=15 S=1 D=0 I=0"
SCORES = (
    f"\nutt: a1\nWER: {_COUNTS}\nlab: {'GO ' * 16}\nrec: {'GO ' * 15}NO\n\n=====\n\nOverall -> {_COUNTS}\n"
)


class Recipe:
    """`release` is 2 for 2.2, 3 for 3.0, or None for the current one, which prints no configuration."""

    def __init__(self, name, valid_losses, release=None, engine="torch_ddp", save_interval=None, start=START):
        self.name, self.release, self.engine, self.now = name, release, engine, start
        self.directory, self.console, self.events, self.files = f"exp/{name}", "", [], {}
        self.config = {"accum_grad": 2, "encoder_conf": {"num_blocks": 4}, "optim_conf": {"lr": 0.002}}
        self.config |= {"max_epoch": len(valid_losses), "log_interval": 4}
        self.config |= {} if release == 2 else {"model_dir": self.directory}
        self.config |= {"save_interval": save_interval} if save_interval else {}
        self.step, self.losses, self._random = 0 if release is None else -1, [], random.Random(name)
        self._results, self._interval = iter(valid_losses), save_interval

        self.files[f"{self.directory}/train.yaml"] = yaml.safe_dump(self.config)
        self.console += f"{self.config}\n" if release else ""
        self._save("init", {} if release == 2 else {"tag": "init", **self.config})
        for epoch in range(1 if save_interval else len(valid_losses)):
            self._train(epoch, save_interval * (len(valid_losses) - 1) + 1 if save_interval else UPDATES)
            self._close(epoch)
        self.files[f"tensorboard/{name}/events.out.tfevents.{start}.node"] = event_file(
            *self.events, start=start
        )
        mode = "test_attention_rescoring" if release == 2 else "attention_rescoring"
        self.files[f"{self.directory}/{mode}/wer"] = SCORES

    def _log(self, message, level="INFO"):
        self.now += 1
        self.console += f"{datetime.fromtimestamp(self.now, UTC):%Y-%m-%d %H:%M:%S},250 {level} {message}\n"

    def _emit(self, step, scalars):
        self.events.append((step, scalars))
        self.now += len(scalars) - 1

    def _train(self, epoch, n_updates):
        at = "" if self.release else f" Step {self.step}"
        self._log(f"Epoch {epoch}{at} TRAIN info lr 0.001" + ("" if self.release == 2 else " rank 0"))
        self._log("using accumulate grad, new batch size is 2 times larger than before")
        for update in range(n_updates):
            self.losses.append(loss := round(self._random.uniform(20, 90) * 64) / 64)
            scalars = {"train/train_loss": loss, "train/grad_norm": 3, "train/loss_att": loss / 2}
            if self.release == 2:
                self._emit(self.step, {"train_loss": loss / 2})
            elif self.release == 3:
                self._emit(self.step + 1, scalars)
            else:
                self._emit(self.step, scalars | {"train/lr_0": 0.001})
            batch = 2 * update + (0 if self.release == 2 else 2)
            if batch % 4 == 0:
                pace, norm = "" if self.release else "| steps/sec 2.000| ", " grad_norm 3.000000"
                values = (
                    f"loss {loss:.6f} loss_att {loss / 2:.6f} lr 0.001{'' if self.release == 2 else norm}"
                )
                self._log(f"TRAIN {pace}Batch {epoch}/{batch} {values} rank 0", "DEBUG")
            if self._interval and (self.step + 1) % self._interval == 0:
                results = {"loss": next(self._results), "acc": 0.5}
                self._save_recent(f"step_{self.step}", epoch, results)
                self._emit(self.step, {f"cv/{name}": value for name, value in results.items()})
                self._log(
                    f"Epoch 0 Step {self.step + 1} CV info lr 0.001 cv_loss {results['loss']} rank 0 acc 0.5"
                )
            self.step += 1

    def _close(self, epoch):
        loss = next(self._results)
        if self.release == 2:
            self._log(f"Epoch {epoch} CV info cv_loss {loss}")
            self._save(epoch, {"epoch": epoch, "lr": 0.001, "cv_loss": loss, "step": self.step})
            self._emit(epoch, {"epoch/cv_loss": loss, "epoch/lr": 0.001})
            return
        at, rate = ("", "epoch/lr") if self.release else (f" Step {self.step}", "epoch/lr_0")
        self._log(f"Epoch {epoch}{at} CV info lr 0.001 cv_loss {loss} rank 0 acc 0.5")
        self._emit(epoch, {rate: 0.001, "epoch/loss": loss, "epoch/acc": 0.5})
        self._save_recent(f"epoch_{epoch}", epoch, {"loss": loss, "acc": 0.5})

    def _save_recent(self, tag, epoch, results):
        rate = {"lr": 0.001} if self.release else {"lrs": [0.001]}
        time = f"{datetime.fromtimestamp(self.now, UTC):%d/%m/%Y %H:%M:%S}"
        progress = {"epoch": epoch, "step": self.step, "tag": tag, "save_time": time, "loss_dict": results}
        self._save(tag, progress | rate | self.config)

    def _save(self, stem, saved):
        path = f"{self.directory}/{stem}"
        self.files |= {f"{path}.pt": "weights", f"{path}.yaml": yaml.safe_dump(saved)}
        if self.engine == "torch_ddp":
            self._log(f"Checkpoint: save to checkpoint {path}.pt")
        elif self.engine == "deepspeed":
            self.console += f"[INFO] [Rank 0] Saving model checkpoint: {path}/mp_rank_00_model_states.pt\n"
