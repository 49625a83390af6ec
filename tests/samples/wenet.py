"""Made-up WeNet runs, and the lines that they are built from."""

import yaml

CONFIG = {"encoder_conf": {"num_blocks": 4}, "optim_conf": {"lr": 0.002}, "accum_grad": 1, "max_epoch": 2}


def logged(message, second=0, level="INFO"):
    return f"2026-05-04 10:{second // 60:02}:{second % 60:02},250 {level} {message}\n"


def opening(epoch, step=None, rank=0, accumulation=1, second=0):
    """With no step it is 3.0's; with no rank either, 2.x's."""
    at, by = "" if step is None else f" Step {step}", "" if rank is None else f" rank {rank}"
    return logged(f"Epoch {epoch}{at} TRAIN info lr 1.0000e-03{by}", second) + logged(
        f"using accumulate grad, new batch size is {accumulation} times larger than before", second
    )


def batch(first, second, loss, rank=0, grad_norm=None, at=0):
    """With a gradient norm it is 3.1's; without, 2.x's."""
    if grad_norm is None:
        message = f"TRAIN Batch {first}/{second} loss {loss:.6f} loss_att 1.500000 lr 0.00100000 rank {rank}"
    else:
        message = (
            f"TRAIN | steps/sec 4.000| Batch {first}/{second} loss {loss:.6f} th_accuracy 0.500000 "
            f"lr 1.0000e-03 grad_norm {grad_norm:.6f} rank {rank}"
        )
    return logged(message, at, "DEBUG")


def result(epoch, loss, step=None, rank=0, acc=0.75, second=0):
    if rank is None:
        return logged(f"Epoch {epoch} CV info cv_loss {loss}", second)
    at = "" if step is None else f" Step {step}"
    return logged(f"Epoch {epoch}{at} CV info lr 1.0000e-03 cv_loss {loss} rank {rank} acc {acc}", second)


def save(path):
    return logged(f"[Rank 0] Checkpoint: save to checkpoint {path}")


def load(path):
    return logged(f"[Rank 0] Checkpoint: loading from checkpoint {path}")


def bar(epoch, counter, loss, total=None, elapsed="00:07"):
    meter = f"{counter}it [{elapsed}" if total is None else f" 50%|██▌  | {counter}/{total} [{elapsed}<00:09"
    values = "" if loss is None else f", epoch={epoch}, grad_norm=12.500, loss={loss:.4f}, lr=1.00e-03"
    return f"Epoch {epoch} TRAIN: {meter},  4.00it/s{values}]"


def bars(epoch, losses, total=None):
    """As tqdm draws them: each batch under the old counter, which catches up after every third."""
    drawn = [bar(epoch, 0, None, total)]
    for n_done, loss in enumerate(losses):
        drawn.append(bar(epoch, n_done - n_done % 3, loss, total))
        if n_done % 3 == 2:
            drawn.append(bar(epoch, n_done + 1, loss, total))
    return "".join(f"{text}\n" for text in drawn)


def sidecar(epoch, step, loss, tag=None, **more):
    saved = {"epoch": epoch, "step": step, "tag": tag or f"epoch_{epoch}", "save_time": "04/05/2026 10:30:00"}
    return yaml.safe_dump(
        CONFIG | saved | {"loss_dict": {"acc": 0.75, "loss": loss}} | (more or {"lrs": [0.001]})
    )


def scores(rate="6.25"):
    return (
        "\nutt: a1\nWER: 50.00 % N=2 C=1 S=1 D=0 I=0\nlab: GOOD DAY\nrec: GOOD PAY\n\n=====\n\n"
        f"Overall -> {rate} % N=160 C=151 S=8 D=1 I=1\nEnglish -> 7.00 % N=100 C=93 S=7 D=0 I=0\n"
    )


LOG = (
    f"{CONFIG}\n"
    + save("exp/tiny/init.pt")
    + opening(0, 0)
    + bars(0, [90, 80, 70, 60])[:-1]
    + batch(0, 4, 60.000012, grad_norm=12.5, at=8)
    + result(0, 65.5, step=4, second=10)
    + save("exp/tiny/epoch_0.pt")
    + opening(1, 4, second=11)
    + bars(1, [50, 40, 30, 20, 10], total=4)
    + result(1, 45.25, step=9, acc=0.875, second=20)
    + save("exp/tiny/epoch_1.pt")
)

SAMPLES = {
    "wenet-log": lambda: {"train.log": LOG.encode()},
    "wenet-sidecar": lambda: {"epoch_0.yaml": sidecar(0, 4, 65.5).encode(), "epoch_0.pt": b"weights"},
}
