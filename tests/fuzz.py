"""Mutation fuzz of every reader, through a whole refresh: `python -m tests.fuzz --rounds 50 --seed 1`.

Each round ingests damaged copies of every sample beside one good run, under a memory and a time cap.
"""

import argparse
import faulthandler
import random
import re
import resource
import sys
import tempfile

from msgspec.structs import replace

from pipeline.config import LinePattern, PatternFormat
from pipeline.formats.text.learning import pattern_for
from pipeline.parsing.process_tuning import tune_for_ingestion
from pipeline.refresh import refresh
from tests.samples.everything import SAMPLES
from tests.samples.text_logs import LAYOUTS, home_made_log, printed
from tests.support.lab import Lab
from tests.support.logs import steps

MEMORY_CAP_BYTES = 4 << 30
ROUND_CAP_S = 180
N_LAYOUTS = 4
NUMBERS = (
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"NaN",
    b"9" * 30,
    b"1e-400",
    b"0.5",
    b"",
    b'"x"',
    b"null",
    b"[]",
    b"{}",
)
DEBRIS = (
    b"\0",
    b"\r",
    b"\n",
    b"\xff\xfe",
    b'"',
    b"\\ud800",
    b"[" * 3000,
    b"\x1b[",
    b",",
    b" " * 20_000,
    b"7" * 5000,
)

LOG = home_made_log().encode()
BY_HAND = (
    LinePattern(r"^(?P<time>\S+ \S+) INFO Epoch (?P<epoch>\S+)/(?P<n>\d+)"),
    LinePattern(r"batch (?P<step>\S+)/30 \| loss: (?P<loss>\S+)(?= \|)"),
    LinePattern(r"(?<=Val )Loss: (?P<loss>\S+) Acc: (?P<acc>\S+)", "valid"),
)
PATTERNS = (
    PatternFormat("by-hand", BY_HAND, "*.by-hand"),
    replace(pattern_for([LOG], len(LOG)), name="suggested", files="*.suggested"),
)


def samples(rng):
    """Each format's files, a log for each pattern, and some of the layouts that `text` reads."""
    yield from ((name, sample()) for name, sample in SAMPLES.items())
    yield from ((pattern.name, {f"log.{pattern.name}": LOG}) for pattern in PATTERNS)
    for n, layout in enumerate(rng.sample(LAYOUTS, N_LAYOUTS)):
        yield f"layout-{n}", {"log.txt": printed(layout).encode()}


def mutated(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, lines = rng.randrange(len(data) + 1), bytes(data).splitlines(keepends=True) or [b""]
        numbers = list(re.finditer(rb"\d+(\.\d+)?", bytes(data)))
        match rng.randrange(8):
            case 0:
                data[at : at + 1] = bytes([rng.randrange(256)])
            case 1:
                del data[at : at + rng.choice((1, 10, 200, len(data)))]
            case 2:
                data[at:at] = rng.choice(DEBRIS)
            case 3:
                lines.insert(rng.randrange(len(lines)), rng.choice(lines))
                data[:] = b"".join(lines)
            case 4:
                data += data[at if rng.random() < 0.5 else 0 :]
            case 5:
                del lines[rng.randrange(len(lines))]
                data[:] = b"".join(lines)
            case _ if numbers:
                start, end = rng.choice(numbers).span()
                data[start:end] = rng.choice(NUMBERS)
    return bytes(data)


def fuzz_round(seed, copies):
    """Returns the faults found. The second refresh meets files that were rewritten."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(directory)
        lab.write("good/log.jsonl", steps(10, 50, loss=123.25))
        faults = []
        for _ in range(2):
            for name, files in samples(rng):
                for copy in range(copies):
                    victim = next(iter(files)) if rng.random() < 0.7 else rng.choice(list(files))
                    lab.write_all(files | {victim: mutated(files[victim], rng)}, under=f"{name}/{copy}")
            refresh(replace(lab.config(workers=1), formats=PATTERNS))
            faults += lab.query(
                "select source_path, reason from source_files where reason like '%please report%'"
            )
            if lab.column("select value from metrics where run_id = 'good'") != [123.25] * 5:
                faults.append("the good run was harmed")
        return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--copies", type=int, default=10, help="damaged copies of each sample in a round")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tune_for_ingestion()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    n_faults, n_samples = 0, len(SAMPLES) + len(PATTERNS) + N_LAYOUTS
    for seed in range(options.seed, options.seed + options.rounds):
        faulthandler.dump_traceback_later(ROUND_CAP_S, exit=True)
        print(f"seed {seed}", flush=True)
        for fault in fuzz_round(seed, options.copies):
            print(f"  {fault}")
            n_faults += 1
    print(f"{2 * options.rounds * options.copies * n_samples} damaged files, {n_faults} faults")
    return bool(n_faults)


if __name__ == "__main__":
    sys.exit(main())
