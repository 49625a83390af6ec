from tests.samples.console import megatron_iteration, megatron_log, megatron_validation
from tests.support.reading import read_text


def test_a_whole_run():
    read = read_text(megatron_log())
    assert read.series("lm loss", name="loss").step == [20, 30, 40]
    assert read.series("elapsed time per iteration", name="step_time").value == [0.25] * 4
    assert read.series("lm loss value", "valid", variant="").value == [8.25, 6.75]
    assert read.series("lm loss value", "valid", variant="after_training").value == [6.875]
    assert read.series("lm loss value", "test").value == [6.625]
    track = read.track
    assert [(save.path, save.step) for save in track.saves] == [("/scratch/gpt/iter_0000020", 20)]
    assert (track.output_dir, track.planned_steps, track.outcome) == ("/scratch/gpt", 40, "finished")


def test_a_closing_validation_of_new_weights_joins_the_curve():
    read = read_text(megatron_iteration(30, 7.5) + megatron_validation(30, 7.25, " on validation set"))
    assert read.series("lm loss value", variant="").step == [30]


def test_a_resume_on_another_last_rank():
    loaded = "0:   successfully loaded checkpoint from /scratch/gpt at iteration 10\n"
    read = read_text(f"3: {megatron_iteration(20, 8.5)}{loaded}7: {megatron_iteration(20, 8.25)}")
    assert read.series("lm loss").value == [8.5, 8.25]
    assert [restart.step for restart in read.track.restarts] == [11]


def test_a_fork_and_a_damaged_line():
    forked = megatron_iteration(10, 9.5).replace("lm loss", "lm-loss")
    read = read_text(forked + megatron_iteration(20, 8.5).replace("8.500", "8.5?0"))
    assert read.series("lm-loss", name="loss").value == [9.5]
    assert [rejection.line for rejection in read.rejections] == [2]


def test_a_relaunch_with_nothing_left_to_train_replaces_no_validation():
    launch = "------ arguments ------\n  seed .......... 1\n------ end of arguments ------\n"
    trained = " iteration  8/  8 | elapsed time per iteration (ms): 1.0 | lm loss: 7.0E+00 |\n"

    def scored(index, ending, loss):
        return f" validation-{index} loss at iteration 8{ending} | lm loss value: {loss} |\n"

    closing = " on validation set"
    found = read_text(
        launch + trained + scored(0, "", 4) + scored(1, closing, 5) + launch + scored(0, closing, 3)
    )
    assert found.series("lm loss value", dataset="validation-0", variant="").value == [4]
    assert found.series("lm loss value", dataset="validation-0", variant="after_training").value == [3]
    assert found.series("lm loss value", dataset="validation-1", variant="").value == [5]
