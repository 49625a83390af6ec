"""A launch that died before its first step is a run, unless it is an attempt at another."""

from tests.samples.failed_launch import DIED
from tests.support.logs import EPOCH_ZERO, train
from tests.support.stories import Stories

stories = Stories()
HOUR_LATER = EPOCH_ZERO + 3600


def console(stage):
    lines = (
        f"iter {10 * n}: loss {loss}, time 50.00ms, mfu 1.00%\n" for n, loss in enumerate(stage.values(4))
    )
    return "".join(lines)


def runs(stage):
    return stage.rows("status, last_step", "runs")


@stories
def test_it_is_listed_with_its_error_until_its_relaunch_trains(stage):
    stage.write("slurm-70411.out", DIED, EPOCH_ZERO)
    yield
    assert runs(stage) == [("crashed", None)]
    (message,) = stage.rows("message", "findings", "finding = 'crashed'")
    assert "FileNotFoundError" in message and "slurm-70411.out:5" in message
    stage.write("slurm-70502.out", console(stage), HOUR_LATER)
    yield
    assert runs(stage) == [("unknown", 30)]


@stories
def test_each_of_several_attempts_shows_its_own_error(stage):
    stage.write("slurm-70411.out", DIED, EPOCH_ZERO)
    stage.write("slurm-70502.out", DIED.replace("FileNotFound", "Permission"), HOUR_LATER)
    yield
    assert runs(stage) == [("crashed", None)]
    first, second = stage.column("select reason from source_files order by source_path")
    assert "line 5: FileNotFoundError" in first and "line 5: PermissionError" in second


@stories
def test_its_file_may_go_on_with_a_training(stage):
    stage.write("train.log", DIED)
    yield
    stage.write("train.log", DIED + "a long printout of the model\n" * 2000 + console(stage), HOUR_LATER)
    yield
    assert runs(stage) == [("unknown", 30)]


@stories
def test_another_name_is_another_training(stage):
    stage.write("small.log", console(stage), EPOCH_ZERO)
    stage.write("large.log", DIED, HOUR_LATER)
    stage.write("huge.log", DIED, HOUR_LATER)
    yield
    assert runs(stage) == [("crashed", None), ("crashed", None), ("unknown", 30)]


@stories
def test_in_an_output_directory_it_is_an_attempt(stage):
    for name, died_at in (("before", EPOCH_ZERO - 3600), ("after", HOUR_LATER)):
        stage.write(f"{name}/log.jsonl", list(map(train, (1, 2), stage.values(2))), EPOCH_ZERO)
        stage.write(f"{name}/job.out", DIED, died_at)
    yield
    assert runs(stage) == [("crashed", 2), ("unknown", 2)]


@stories
def test_the_error_stream_of_a_job_says_that_it_was_killed(stage):
    stage.write("job.out", console(stage), EPOCH_ZERO)
    stage.write("job.err", "Terminated\n" + DIED.replace("FileNotFound", "ConnectionReset"), EPOCH_ZERO)
    yield
    (message,) = stage.rows("message", "findings", "finding = 'crashed'")
    assert message.startswith("The run was killed after step 30: Terminated (")


@stories
def test_a_framework_that_is_known_by_its_preamble(stage):
    stage.write(
        "train.log", "2031-03-04 10:00:00,000 INFO Epoch 0 Step 0 TRAIN info lr 1e-05 rank 0\n" + DIED
    )
    yield
    assert stage.rows("framework, status", "runs") == [("wenet", "crashed")]


@stories
def test_other_jobs_and_ranks_and_launches_that_are_still_starting_stay_out(stage):
    stage.write("download.out", DIED.replace("train.py", "fetch_train_data.py"))
    stage.write("rank_3.log", DIED)
    stage.write("starting.out", "Training started\n")
    yield
    assert runs(stage) == []
