"""Small made-up runs in the formats that are JSON."""

import json
from datetime import datetime, timedelta

WEIGHTS = b"weights"


def json_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def trained(step, loss, **more):
    return {"loss": loss, "grad_norm": 1.5, "learning_rate": 5e-05, "epoch": step / 200, "step": step, **more}


def evaluated(step, prefix="eval", **scores):
    scores |= {"runtime": 2.0, "samples_per_second": 50.0}
    return {f"{prefix}_{name}": value for name, value in scores.items()} | {"epoch": step / 200, "step": step}


def summary(step):
    totals = {"train_runtime": 90.0, "train_samples_per_second": 8.0, "total_flos": 1e9, "train_loss": 1.25}
    return {**totals, "epoch": step / 200, "step": step}


def trainer_state(history, **fields):
    last = history[-1].get("step") if history else 0
    state = {"best_metric": None, "global_step": last, "log_history": history, "max_steps": 300, **fields}
    return json.dumps(state, indent=2, sort_keys=True).encode() + b"\n"


HISTORY = [
    *(trained(100, 2.0), evaluated(100, loss=1.8, wer=44.0)),
    *(trained(200, 1.0), evaluated(200, loss=1.1, wer=31.0)),
    *(trained(300, 0.75), evaluated(300, loss=0.9, wer=35.0)),
    summary(300),
]


def fairseq2_record(step, wall_time, start="2025-03-01T08:00:00", **values):
    time = datetime.fromisoformat(start) + timedelta(seconds=wall_time)
    return {
        "Time": time.isoformat(),
        **({} if step is None else {"Step": step}),
        **values,
        "Wall Time": wall_time,
    }


def fairseq2_trained(step, loss, **more):
    values = {"CTC Loss": loss, "Gradient Norm": 40.5, "Data Epoch": 1, "Learning Rate": 1e-05}
    return fairseq2_record(step, step * 1.5, **(values | {"Number of Examples": 900.0} | more))


def fairseq2_validated(step, wer, n_examples=64.0, **more):
    values = {"CTC Loss": wer * 2, "Word Error Rate (WER)": wer, "Lapse Time": 3.5}
    return fairseq2_record(
        step, (step or 0) * 1.5 + 4, **values, **{"Number of Examples": n_examples}, **more
    )


def llamafactory_row(step, **values):
    progress = {"percentage": step / 0.4, "elapsed_time": f"0:01:{step}", "remaining_time": "0:00:10"}
    return {"current_steps": step, "total_steps": 40, **values, "epoch": step / 20, **progress}


def swift_row(step, **values):
    progress = {"global_step/max_steps": f"{step}/20", "percentage": f"{step * 5}.00%"}
    return {**values, "epoch": step / 20, **progress, "elapsed_time": f"1m {step}s", "remaining_time": "5s"}


def mmengine_trained(step, epoch, loss):
    return {
        "lr": 0.01,
        "data_time": 0.02,
        "loss": loss,
        "time": 0.3,
        "epoch": epoch,
        "iter": step,
        "step": step,
    }


def mmengine_validated(step, top1):
    return {"accuracy/top1": top1, "data_time": 0.01, "time": 0.1, "step": step}


def mmcv_row(mode, epoch, count, **values):
    timings = {"data_time": 0.02, "time": 0.3} if mode == "train" else {}
    return {"mode": mode, "epoch": epoch, "iter": count, "lr": 0.02, **values, **timings}


def detr_row(epoch, loss, **values):
    return {"train_lr": 1e-4, "train_loss": loss, **values, "epoch": epoch, "n_parameters": 5000}


def _trainer_run():
    best = {"best_metric": 31.0, "best_model_checkpoint": "out/checkpoint-200"}
    return {
        "trainer_state.json": trainer_state(HISTORY, **best),
        "checkpoint-200/trainer_state.json": trainer_state(HISTORY[:4], **best),
        "checkpoint-200/model.safetensors": WEIGHTS,
        "checkpoint-200/config.json": b'{"model_type": "whisper", "dropout": 0.1}',
    }


def _trainer_results():
    results = {"epoch": 1.5, "eval_loss": 1.1, "eval_runtime": 2.5, "eval_samples_per_second": 40.0}
    results |= {"predict_wer": 33.0, "train_loss": 1.25, "train_runtime": 90.0}
    return {"all_results.json": json.dumps(results, indent=4).encode()}


def _fairseq2_run():
    return {
        "metrics/train.jsonl": json_lines(*(fairseq2_trained(100 * n, 90.0 / n) for n in range(1, 5))),
        "metrics/valid.jsonl": json_lines(fairseq2_validated(200, 41.5), fairseq2_validated(400, 43.0)),
        "config.yaml": b"optimizer: {config: {lr: 1e-05}}\nregime: {num_steps: 400, score_metric: wer}\n",
        "checkpoints/step_200/model/pp_00/tp_00/sdp_00.pt": WEIGHTS,
        "checkpoints/scores/step_200.txt": b"-41.5\n",
    }


def _llamafactory_run():
    rows = [llamafactory_row(step, loss=20 / step, lr=1e-4) for step in (10, 20, 30, 40)]
    return {"trainer_log.jsonl": json_lines(*rows, llamafactory_row(40, eval_loss=0.7), llamafactory_row(40))}


def _swift_run():
    rows = [swift_row(step, loss=10 / step, token_acc=step / 25) for step in (5, 10, 20)]
    rows += [swift_row(20, eval_loss=0.61234568, eval_runtime=1.5)]
    rows += [swift_row(20, train_runtime=80.0, total_flos=1e9, train_loss=1.1)]
    closing = {
        "last_model_checkpoint": "/out/v0/checkpoint-20",
        "best_model_checkpoint": "/out/v0/checkpoint-20",
        "best_metric": 0.612345678,
        "global_step": 20,
        "log_history": [{"loss": 2.0, "step": 5}, {"eval_loss": 0.612345678, "step": 20}],
    }
    return {"logging.jsonl": json_lines(*rows, closing), "args.json": b'{"learning_rate": 0.0001, "seed": 7}'}


def _mmengine_run():
    rows = [mmengine_trained(50, 1, 2.0), mmengine_trained(100, 1, 1.5), mmengine_validated(1, 71.0)]
    rows += [mmengine_trained(170, 2, 1.2), mmengine_trained(220, 2, 1.1), mmengine_validated(2, 69.5)]
    return {
        "20250301_080000/vis_data/scalars.json": json_lines(*rows),
        "20250301_080000/vis_data/config.py": b"train_cfg = dict(by_epoch=True, max_epochs=2)\n",
        "best_accuracy_top1_epoch_1.pth": WEIGHTS,
        "epoch_2.pth": WEIGHTS,
    }


def _mmcv_run():
    rows = [{"env_info": "made up", "config": "runner = dict(type='EpochBasedRunner')", "seed": 1}]
    for epoch, score in ((1, 0.25), (2, 0.5)):
        rows += [mmcv_row("train", epoch, count, loss=100 / count / epoch) for count in (50, 100)]
        rows += [mmcv_row("val", epoch, 30, bbox_mAP=score)]
    return {"20250301_080000.log.json": json_lines(*rows)}


def _detr_run():
    rows = (
        detr_row(n, 3.0 / (n + 1), test_loss=2.0 - n / 4, test_acc1=a)
        for n, a in enumerate((50.5, 70.5, 65.5))
    )
    return {"log.txt": json_lines(*rows), "best_checkpoint.pth": WEIGHTS, "checkpoint.pth": WEIGHTS}


def _home_made_run():
    rows = [{"config": {"lr": 0.01, "seed": 3}}]
    for step in (10, 20, 30):
        rows += [{"step": step, "split": "train", "loss": 15 / step, "time": f"2025-03-01 08:00:{step}"}]
        rows += [{"step": step, "split": "val", "loss": 18 / step, "acc": step / 40}]
    return {"metrics.jsonl": json_lines(*rows)}


SAMPLES = {
    "hf-trainer-state": _trainer_run,
    "hf-results": _trainer_results,
    "hf-jsonl": lambda: {"log.jsonl": json_lines(*HISTORY)},
    "fairseq2-jsonl": _fairseq2_run,
    "llamafactory": _llamafactory_run,
    "ms-swift": _swift_run,
    "mmengine": _mmengine_run,
    "mmcv": _mmcv_run,
    "detr-jsonl": _detr_run,
    "jsonl": _home_made_run,
}
