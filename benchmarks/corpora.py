"""The benchmarks' data, generated once for each scale and then kept."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks import event_files, home_made_logs, json_logs, wenet_logs, wer_files

Files = Iterable[tuple[str, Iterable[bytes]]]
"""Paths, each with its content in pieces."""
EPOCHS_PER_WENET_LOG = 100


@dataclass(frozen=True)
class Corpora:
    directory: Path
    scale: float

    def text(self) -> Path:
        return self.kept("text", self._text_files)

    def home_made(self) -> Path:
        """Consoles of 40,000 lines. Where runs would be too few, they get shorter instead."""
        n_runs = self.scaled(100)
        n_lines = max(400, round(4_000_000 * self.scale / n_runs))
        files = ((f"run_{n:04}/train.log", [home_made_logs.console(n, n_lines)]) for n in range(n_runs))
        return self.kept("home-made", lambda: files)

    def growing_log(self) -> tuple[Path, int, bytes]:
        """A log in the text corpus, its size as generated, and the epoch that comes next."""
        *written, following = wenet_logs.epochs("run_0000", 0, EPOCHS_PER_WENET_LOG + 1)
        return self.text() / "wenet/run_0000/train.log", sum(map(len, written)), following

    def events(self, n_runs: int, validate_every: int = 1) -> Path:
        """20,000 steps a run at full scale. Where runs would be too few, they get shorter instead."""
        n_scaled = max(n_runs // 10, 1) if self.scale < 0.1 else self.scaled(n_runs)
        n_steps = max(1, round(20_000 * self.scale * n_runs / n_scaled))

        def files() -> Files:
            for seed in range(n_scaled):
                name, content = event_files.event_file(seed, n_steps, last_every=validate_every)
                yield f"run_{seed:04}/{name}", [content]

        return self.kept(f"events-{n_runs}" + f"-every-{validate_every}" * (validate_every > 1), files)

    def many_runs(self) -> Path:
        """1,000 runs of 10,000 scalars each."""

        def files() -> Files:
            for seed in range(self.scaled(1000)):
                name, content = event_files.event_file(seed, 2000)
                yield f"run_{seed:04}/{name}", [content]

        return self.kept("many-runs", files)

    def small_runs(self) -> Path:
        def files() -> Files:
            for seed in range(self.scaled(10_000)):
                run = f"sweep_{seed // 100:03}/run_{seed:05}"
                yield f"{run}/trainer_state.json", [json_logs.trainer_state(seed, 60).encode()]
                yield f"{run}/config.json", [b'{"model_type": "whisper", "d_model": %d}\n' % (64 << seed % 4)]

        return self.kept("small-runs", files)

    def growing_state(self) -> tuple[Path, bytes]:
        """One small run's state, and what it holds some steps later."""
        path = self.small_runs() / "sweep_000/run_00000/trainer_state.json"
        state = json.loads(path.read_text())
        state["global_step"] += 10
        state["log_history"].append({"epoch": 3.05, "loss": 0.5, "step": state["global_step"]})
        return path, json.dumps(state, indent=2).encode()

    def decodings(self) -> Path:
        """50 runs, each with two sets decoded in two modes."""
        size = self.scaled(10_000)

        def files() -> Files:
            modes = ("attention_rescoring", "ctc_greedy_search")
            for seed, dataset, mode in product(range(50), ("dev", "test"), modes):
                yield (
                    f"run_{seed:04}/{dataset}/{mode}/wer",
                    wer_files.wer_file(dataset, f"{seed} {mode}", size),
                )

        return self.kept("decodings", files)

    def console_log(self, megabytes: int) -> Path:
        """One log of about that size."""
        n_batches = self.scaled(megabytes * 5850)
        length = min(13_600, max(136, n_batches // 20))
        pieces = wenet_logs.epochs("long", 1, max(1, round(n_batches / length)), length)
        return self.kept(f"console-{megabytes}", lambda: [("long/train.log", pieces)])

    def _text_files(self) -> Files:
        for seed in range(self.scaled(200)):
            name = f"run_{seed:04}"
            yield f"wenet/{name}/train.log", wenet_logs.epochs(name, seed, EPOCHS_PER_WENET_LOG)
        for seed in range(self.scaled(100)):
            yield (
                f"fairseq2/run_{seed:04}/metrics/train.jsonl",
                [json_logs.fairseq2_metrics(seed, 2000).encode()],
            )
        for seed in range(self.scaled(1000)):
            yield f"trainer/run_{seed:04}/trainer_state.json", [json_logs.trainer_state(seed, 500).encode()]

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def kept(self, name: str, files: Callable[[], Files]) -> Path:
        root = self.directory / f"{name}-x{self.scale:g}"
        if not root.exists():
            print(f"Generating {root}", file=sys.stderr)
            partial = root.with_name(f"{root.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            for path, pieces in files():
                (partial / path).parent.mkdir(parents=True, exist_ok=True)
                with open(partial / path, "wb") as file:
                    file.writelines(pieces)
            partial.rename(root)
        return root
