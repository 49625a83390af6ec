import pytest

from pipeline.reading.endings import note_ending
from pipeline.reading.lines import Lines
from pipeline.records import Track

OPENING = "Traceback (most recent call last):"
TRACEBACK = f'{OPENING}\n  File "train.py", line 9\n    raise ValueError(why)\nValueError: bad batch\n'


def ending(text, last_progress=None, outcome=None):
    """Also checks that it does not matter where blocks are cut."""
    whole, by_line = Track("", outcome=outcome), Track("", outcome=outcome)
    note_ending(whole, Lines(text.encode()), last_progress)
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        note_ending(
            by_line, Lines(line.encode(), number, number), number if number == last_progress else None
        )
    assert whole == by_line
    return whole.outcome, whole.error, whole.error_line


def test_the_first_cause_is_kept():
    launcher = f"{OPENING}\ntorch.distributed.ChildFailedError: \n"
    assert ending(TRACEBACK + launcher) == ("crashed", "ValueError: bad batch", 4)


@pytest.mark.parametrize(
    "line",
    [
        "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2031-03-04T10:00:00 DUE TO TIME LIMIT ***",
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.",
        "torch.OutOfMemoryError: CUDA out of memory.",
        "run.sh: line 4: 812 Killed                  python train.py",
        "Killed",
        "Segmentation fault (core dumped)",
        OPENING,
    ],
)
def test_lines_that_end_a_run(line):
    assert ending(f"step 1\n{line}\n", 1) == ("crashed", line, 2)


@pytest.mark.parametrize(
    "line",
    [
        "Terminated",
        "Epoch 3:  40%|####      | 4/10 [00:04<00:06,  1.00it/s]Terminated",
        "run.sh: line 4: 812 Terminated              python train.py",
        "[1]+  Terminated              python train.py",
        "srun: error: n1: tasks 0-3: Terminated",
        "Main process received SIGTERM, exiting",
        "[rank: 0] Received SIGTERM: 15",
        "W0304 10:00:00 api.py:704] Received Signals.SIGTERM death signal, shutting down workers",
        "W0304 10:00:00 api.py:704] Received 15 death signal, shutting down workers",
    ],
)
def test_a_sigterm_is_the_cause_and_not_the_broken_connection_after_it(line):
    aftermath = f"{OPENING}\nConnectionResetError: [Errno 104] Connection reset by peer\n"
    assert ending(f"step 1\n{line}\n{aftermath}", 1) == ("crashed", line, 2)


@pytest.mark.parametrize(
    "text",
    [
        "Word Error Rate: 3\n",
        "Episode 7 Terminated\n",
        "Installing a handler for SIGTERM\n",
        "hypothesis: 3 Killed in a storm\n",
        "    except torch.OutOfMemoryError:\n",
        "Exception ignored in: <function close>\n",
        f"Exception ignored in: <function close>\n{TRACEBACK}",
        f"--- Logging error ---\n{TRACEBACK}",
    ],
)
def test_lines_that_do_not(text):
    assert ending(text) == (None, None, None)


def test_a_failure_after_a_harmless_one_counts():
    assert ending(f"Exception in thread Thread-2:\n{TRACEBACK}{TRACEBACK}")[::2] == ("crashed", 9)


def test_training_after_a_failure_clears_it():
    assert ending(f"{TRACEBACK}step 2\n", 5) == (None, None, None)


def test_a_finished_run_stays_finished():
    assert ending(TRACEBACK, outcome="finished") == ("finished", None, None)
