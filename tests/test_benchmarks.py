import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from benchmarks import consoles, event_files, pandas_decodings, wenet_logs, wer_files
from benchmarks.bench import Bench
from benchmarks.contenders import Reading
from benchmarks.measure import BenchmarkFailed, Cost, run
from tests.support.reading import read, read_text, write


def test_event_files_are_byte_for_byte_what_tensorboard_writes(tmp_path):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.summary.writer.record_writer import RecordWriter

    name, content = event_files.event_file(seed=3, n_steps=130)
    (tmp_path / name).write_bytes(content)
    events = list(LegacyEventFileLoader(str(tmp_path / name)).Load())
    with open(tmp_path / "rewritten", "wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    assert [event.step for event in events[1::5]] == list(range(1, 131))
    assert (tmp_path / "rewritten").read_bytes() == content


def test_a_generated_wenet_log_has_one_point_for_each_step():
    found = read_text(b"".join(wenet_logs.epochs("run", seed=1, n_epochs=5, usual_length=250)))
    assert found.series("loss").step == list(range(1, int(found.series("cv_loss").step[-1]) + 1))


def test_epochal_and_the_pandas_script_read_the_same_utterances(tmp_path):
    path = write(tmp_path, {"wer": b"".join(wer_files.wer_file("dev", "run", 50))})
    found, frame = read(path).track.decodings[0].counts, pandas_decodings.read_wer(path)
    assert msgspec.structs.astuple(found) == (
        50,
        frame.n.sum(),
        frame[["s", "d", "i"]].sum().sum(),
        *frame[["s", "d", "i"]].sum(),
    )


def test_each_console_is_read_by_the_reader_that_it_is_timed_for():
    n_points = {name: n for name, _, n, _ in consoles.rates(scale=0)}
    assert n_points.keys() == consoles.CONSOLES.keys()
    assert min(n_points.values()) > 0
    assert n_points["text"] == 3 * consoles.console("text", consoles.FEWEST_BYTES).count(b"\n")


def test_memory_is_summed_over_processes():
    holding = "import time; held = b'x' * 80_000_000; time.sleep(0.6)"
    parent = f"import subprocess as s, sys; child = s.Popen([sys.executable, '-c', {holding!r}]); "
    cost, _ = run(sys.executable, "-c", f"{parent}held = b'x' * 80_000_000; child.wait()")
    assert cost.peak_bytes > 160_000_000


def test_a_contender_whose_count_wavers_fails_the_benchmark(tmp_path):
    counts = iter((5, 6))
    with pytest.raises(BenchmarkFailed, match=r"\[5, 6\]"):
        Bench(None, tmp_path, n_repeats=2).in_turn(lambda: Reading(Cost(1, 1, 1), next(counts)))


@pytest.mark.slow
def test_epochal_and_its_rivals_read_the_same_points(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "text", "events", "--scale=0.001", "--repeats=1"]
    done = subprocess.run(
        [*command, "--data", tmp_path], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("x faster") == 3
    assert "| 10,000 |" in done.stdout
