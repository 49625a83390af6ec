"""Made-up Trainer runs, and ways to run `epochal` on them as a user does."""

import json
import os
import pty
import subprocess
import sys

from click.testing import CliRunner

from pipeline.cli import epochal

HOSTILE = "<img src=x onerror=alert(1)>"
COMMAND = [sys.executable, "-m", "pipeline"]


def write_run(directory, wers, *, saved=(), losses=None, **params):
    """An evaluation every 100 steps, which is an epoch. `losses` has one value for each step from 1."""
    losses = losses or [3 / (1 + step / 100) for step in range(1, 100 * len(wers) + 1)]
    history = []
    for step, loss in enumerate(losses, 1):
        history.append({"step": step, "epoch": step / 100, "loss": loss, "learning_rate": 1e-4})
        if step % 100 == 0 and step <= 100 * len(wers):
            scores = {"eval_wer": wers[step // 100 - 1], "eval_loss": 2 - step / 1000}
            history.append({"step": step, "epoch": step / 100, **scores})
    directory.mkdir(parents=True)
    state = {"global_step": len(losses), "max_steps": len(losses), "log_history": history}
    (directory / "trainer_state.json").write_text(json.dumps(state, indent=2))
    if params:
        (directory / "args.json").write_text(json.dumps(params))
    for step in saved:
        (directory / f"checkpoint-{step}").mkdir()
        (directory / f"checkpoint-{step}" / "model.safetensors").write_bytes(b"\0" * 64)


def write_lab(root):
    write_run(root / "asr/long", [40, 30, 20, 25], saved=[100, 200, 400], learning_rate=1e-4, optim="adamw")
    write_run(root / "asr/short", [35, 28], saved=[100, 200], learning_rate=3e-4, optim="adamw")
    for seed, best in enumerate([50, 52, 54], 1):
        write_run(root / f"seeds/base_seed{seed}", [60, best])
    write_run(root / f"odd/{HOSTILE}", [33, float("nan")])
    write_run(root / "odd/=cmd|[bold]\x1b[31m", [70, 65])


class Epochal:
    def __init__(self, warehouse):
        self.warehouse = warehouse

    def __call__(self, *arguments, status=0, **options):
        result = CliRunner().invoke(epochal, self._arguments(arguments), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    def rows(self, *arguments):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self(*arguments, "--format", "json").stdout, parse_constant=refuse)

    def error(self, *arguments, status=1):
        result = self(*arguments, status=status)
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        return line

    def start(self, *arguments, **options):
        return subprocess.Popen([*COMMAND, *self._arguments(arguments)], **options)

    def on_terminal(self, *arguments, columns):
        """What a terminal of that width receives."""
        ours, theirs = pty.openpty()
        environment = os.environ | {"COLUMNS": str(columns), "TERM": "xterm"}
        with self.start(*arguments, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            received = b""
            try:
                while chunk := os.read(ours, 65536):
                    received += chunk
            except OSError:  # How Linux says that the other end has closed.
                pass
        os.close(ours)
        return received.decode()

    def _arguments(self, arguments):
        return [*map(str, arguments), "--warehouse", str(self.warehouse)]
