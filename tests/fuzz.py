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

from pipeline.refresh import refresh
from tests.samples.everything import SAMPLES
from tests.support.lab import Lab
from tests.support.logs import steps

MEMORY_CAP_BYTES = 4 << 30
ROUND_CAP_S = 180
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
            for name, sample in SAMPLES.items():
                files = sample()
                for copy in range(copies):
                    victim = next(iter(files)) if rng.random() < 0.7 else rng.choice(list(files))
                    lab.write_all(files | {victim: mutated(files[victim], rng)}, under=f"{name}/{copy}")
            refresh(lab.config(workers=1))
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
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    n_faults = 0
    for seed in range(options.seed, options.seed + options.rounds):
        faulthandler.dump_traceback_later(ROUND_CAP_S, exit=True)
        print(f"seed {seed}", flush=True)
        for fault in fuzz_round(seed, options.copies):
            print(f"  {fault}")
            n_faults += 1
    print(f"{2 * options.rounds * options.copies * len(SAMPLES)} damaged files, {n_faults} faults")
    return bool(n_faults)


if __name__ == "__main__":
    sys.exit(main())
