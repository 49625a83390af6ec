"""Small made-up console logs, one for each console format."""

import json


def _stamp(minute):
    return f"2031-03-04 10:{minute:02d}:00"


def bar(n_done, total, rate="2.00s/it"):
    return f"\r{100 * n_done // total:3d}%|██  | {n_done}/{total} [00:{n_done % 60:02d}<00:30, {rate}]"


def trainer_entry(step, steps_per_epoch=20):
    loss, epoch = round(3 - step / 25, 4), round(step / steps_per_epoch, 2)
    return {"loss": loss, "grad_norm": 1 + step / 8, "learning_rate": 3e-05, "epoch": epoch}


def trainer_scores(step, steps_per_epoch=20):
    scores = {"eval_loss": round(2.8 - step / 50, 4), "eval_wer": 70.5 - step, "eval_runtime": 1.5}
    return {**scores, "epoch": round(step / steps_per_epoch, 2)}


TRAINER_SUMMARY = {"train_runtime": 81.5, "train_samples_per_second": 4.0, "train_loss": 2.1, "epoch": 2.0}


def trainer_console():
    text = bar(0, 40)
    for step in range(1, 41):
        text += bar(step, 40)
        if step % 10 == 0:
            text += f"\r      \r{trainer_entry(step)}\n{bar(step, 40)}"
        if step % 20 == 0:
            text += f"\n{bar(0, 3)}\x1b[A\n{bar(3, 3)}\x1b[A\r      \r{trainer_scores(step)}\n"
            text += f"{bar(step, 40)}\n{bar(3, 3)}\x1b[A\n"
            text += (
                f"[INFO|trainer.py:9] {_stamp(step)} >> Saving model checkpoint to out/checkpoint-{step}\n"
            )
    return f"{text}\r      \r{TRAINER_SUMMARY}\n{bar(40, 40)}\n"


def espnet_line(message, minute=0):
    return f"[node7] {_stamp(minute)},250 (trainer:11) INFO: {message}\n"


def espnet_epoch(epoch, acc):
    loss = 60 - 7 * epoch
    results = (
        f"{epoch}epoch results: [train] loss={loss:.3f}, optim0_lr0=2.000e-04, "
        f"time=1 hour, 2 minutes and 3.5 seconds, total_count={100 * epoch}, "
        f"[valid] loss={loss + 2:.3f}, acc={acc:.3f}, wer={1 - acc:.3f}, time=12.5 seconds, "
        f"total_count={9 * epoch}, [att_plot] time=4 seconds, total_count=0"
    )
    windows = (
        f"{epoch}epoch:train:{end - 49}-{end}batch: loss={loss - end / 100:.3f}, train_time=0.410"
        for end in (50, 100)
    )
    messages = (f"{epoch}/3epoch started", *windows, results)
    return "".join(espnet_line(message, 5 * epoch + n) for n, message in enumerate(messages))


def espnet_log():
    command = "# python3 -m espnet2.bin.asr_train --config conf/small.yaml --output_dir exp/small\n"
    epochs = "".join(espnet_epoch(epoch, acc) for epoch, acc in ((1, 0.5), (2, 0.75), (3, 0.7)))
    return command + epochs + espnet_line("The training was finished at 3 epochs ", 30)


def fairseq_line(logger, message, minute=0):
    return f"{_stamp(minute)} | INFO | {logger} | {message}\n"


def fairseq_settings(lr=0.002):
    settings = {
        "_name": None,
        "common": {"seed": 3},
        "optimization": {"max_update": 300, "lr": [lr]},
        "checkpoint": {"save_dir": "ckpt", "best_checkpoint_metric": "wer"},
    }
    return fairseq_line("fairseq_cli.train", settings)


def fairseq_epoch(epoch, wer, best_wer=None):
    step, loss = 100 * epoch, 9.5 - epoch
    best = f" | best_wer {best_wer}" if best_wer else ""
    scores = f"loss {loss + 0.25} | wer {wer} | num_updates {step}{best}"
    saved = f"Saved checkpoint ckpt/checkpoint{epoch}.pt (epoch {epoch} @ {step} updates, score {wer})"
    lines = [
        (
            "train_inner",
            f"epoch {epoch:03d}:     50 / 100 loss={loss + 0.5}, num_updates={step - 50}, wall=7",
        ),
        ("dev_clean", f"epoch {epoch:03d} | valid on 'dev_clean' subset | {scores}"),
        ("fairseq.checkpoint_utils", f"{saved} (writing took 1.5 seconds)"),
        ("train", f"epoch {epoch:03d} | loss {loss} | num_updates {step} | gnorm 1.5 | wall 14"),
    ]
    return "".join(fairseq_line(*line, minute=5 * epoch + n) for n, line in enumerate(lines))


def fairseq_log():
    epochs = fairseq_epoch(1, 44.5) + fairseq_epoch(2, 31.25, 31.25) + fairseq_epoch(3, 35.5, 31.25)
    return (
        fairseq_settings() + epochs + fairseq_line("fairseq_cli.train", "done training in 42.0 seconds", 30)
    )


def fairseq2_log():
    messages = [
        "Train Metrics (step 50) - CTC Loss: 91.5 | Learning Rate: 1e-05, 2e-05 | Data Epoch: 1 "
        "| Number of Examples: 1,200 | Padding Ratio (%): 12% | Data Time: <1s "
        "| Peak Active Memory: 2.00 GiB",
        "Validation Metrics (step 50) - CTC Loss: 88.25 | Word Error Rate (WER): -1 | Wall Time: 61s",
        "Train Metrics (step 100) - CTC Loss: 70.5 | Learning Rate: 1e-05, 2e-05 | Data Epoch: 2 "
        "| Wall Time: 1,120s",
        "Validation Metrics (step 100) - CTC Loss: 66.75 | Word Error Rate (WER): 41.5 | Wall Time: 1,130s",
    ]
    return "".join(f"[Rank 0] {_stamp(n)} INFO fairseq2 - {message}\n" for n, message in enumerate(messages))


def speechbrain_log(prefix=""):
    lines = [
        "epoch: 1, lr: 5.00e-01, optimizer: Adam - train loss: 3.25 - valid loss: 2.75, valid WER: 1.04e+02",
        "epoch: 2, lr: 4.00e-01, optimizer: Adam - train loss: 1.50 - valid loss: 8.50e-01, valid WER: 22.25",
        "epoch: 3, lr: 3.00e-01, optimizer: Adam - train loss: 1.25 - valid loss: 9.50e-01, valid WER: 24.75",
        "Epoch loaded: 2 - test loss: 7.50e-01, test WER: 19.50",
        "Epoch loaded: 2 - test loss: 1.75, test WER: 33.50",
    ]
    return "".join(f"{prefix.format(_stamp(n))}{line}\n" for n, line in enumerate(lines))


SPEECHBRAIN_PREFIX = "{},500 - speechbrain.utils.train_logger - INFO - "


def icefall_line(message, minute=0, rank=""):
    return f"{_stamp(minute)},125 INFO [train.py:77] {rank}{message}\n"


def icefall_launch(minute=0, **changes):
    settings = {"base_lr": 0.04, "exp_dir": "zip/exp", "num_epochs": 3, "start_epoch": 1, **changes}
    printed = json.dumps({**settings, "best_train_loss": float("inf"), "env_info": {"host": "a"}}, indent=2)
    return icefall_line("Training started", minute) + icefall_line(printed, minute)


def icefall_batch(epoch, batch, loss):
    sums = f"loss={loss}, simple_loss=0.5, over 900.00 frames. "
    return (
        f"Epoch {epoch}, batch {batch}, loss[loss=7.5, over 90.00 frames. ], tot_loss[{sums}], lr: 4.00e-02"
    )


def icefall_epoch(epoch, valid_loss, minute=None):
    messages = [
        icefall_batch(epoch, 0, 9.5 - epoch),
        f"Epoch {epoch}, validation: loss={valid_loss}, over 5000.00 frames. ",
        icefall_batch(epoch, 50, 9.25 - epoch),
        f"Saving checkpoint to zip/exp/epoch-{epoch}.pt",
    ]
    return "".join(icefall_line(text, (minute or 5 * epoch) + n) for n, text in enumerate(messages))


def icefall_log():
    epochs = icefall_epoch(1, 0.125) + icefall_epoch(2, 0.75) + icefall_epoch(3, 0.875)
    return icefall_launch() + epochs + icefall_line("Done!", 20)


def megatron_iteration(step, loss):
    loss_cell = f" lm loss: {loss:.6E} |" if loss else ""
    return (
        f" [{_stamp(step // 10)}] iteration {step:8d}/      40 | consumed samples: {8 * step} | "
        f"elapsed time per iteration (ms): 250.0 | learning rate: 2.0E-04 |{loss_cell} loss scale: 4.0 | "
        "number of nan iterations:   0 |\n"
    )


def megatron_validation(step, loss, closing=""):
    cells = f"lm loss value: {loss:.6E} | lm loss PPL: 9.000000E+01 | "
    return f" validation loss at iteration {step}{closing} | {cells}\n"


def megatron_arguments(lr=0.0002):
    return (
        f"-------- arguments --------\n  lr .......... {lr}\n  save ........ /scratch/gpt\n"
        "-------- end of arguments --------\n"
    )


def megatron_log():
    return "".join(
        [
            megatron_arguments(),
            megatron_iteration(10, None),
            megatron_iteration(20, 8.5),
            megatron_validation(20, 8.25),
            "  successfully saved checkpoint from iteration      20 to /scratch/gpt [ t 1/1, p 1/1 ]\n",
            megatron_iteration(30, 7.5),
            megatron_iteration(40, 6.5),
            megatron_validation(40, 6.75),
            f"[after training is done] datetime: {_stamp(9)} \n",
            megatron_validation(40, 6.875, " on validation set"),
            megatron_validation(40, 6.625, " on test set"),
        ]
    )


def nanogpt_log():
    return (
        "Overriding config with config/tiny.py:\n# a small model\nn_layer = 2 # few\nmax_iters = 20\n"
        "Overriding: out_dir = out\ntokens per iteration will be: 4,096\n"
        "step 0: train loss 4.2500, val loss 4.1250\niter 0: loss 4.5000, time 900.00ms, mfu -100.00%\n"
        "step 10: train loss 2.2500, val loss 2.1250\nsaving checkpoint to out\n"
        "iter 10: loss 2.5000, time 250.00ms, mfu 12.50%\n"
        "step 20: train loss 1.2500, val loss 2.3750\nsaving checkpoint to out\n"
        "iter 20: loss 1.5000, time 250.00ms, mfu 12.75%\n"
    )


def _files(name, make_text):
    return lambda: {name: make_text().encode()}


SAMPLES = {
    "hf-console": _files("slurm-12.out", trainer_console),
    "espnet2-log": _files("train.log", espnet_log),
    "fairseq-log": _files("train.log", fairseq_log),
    "fairseq2-log": _files("logs/rank_0.log", fairseq2_log),
    "speechbrain-train-log": _files("train_log.txt", speechbrain_log),
    "speechbrain-console": _files("log.txt", lambda: speechbrain_log(SPEECHBRAIN_PREFIX)),
    "icefall-log": _files("log/log-train-2031-03-04-10-00-00", icefall_log),
    "icefall-wer-summary": _files(
        "modified_beam_search/wer-summary-test-clean-epoch-3_avg-2.txt",
        lambda: "settings\tWER\nbeam_size_4\t6.25\n",
    ),
    "megatron-console": _files("gpt-44.out", megatron_log),
    "nanogpt-console": _files("train.log", nanogpt_log),
}
