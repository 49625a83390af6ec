from tests.samples.tables import SAMPLES
from tests.support.stories import Stories

story = Stories()


@story
def test_each_table_format_names_the_checkpoint_to_ship(stage):
    for name, files in SAMPLES.items():
        stage.write_all(files(), under=name)
    yield
    assert stage.query(
        """
        select metric, value, step, epoch, parse_filename(checkpoint_path)
        from best_checkpoints where is_selected and checkpoint_status = 'on_disk' order by run_id
        """
    ) == [
        ("loss", 0.64, None, 1, "weights.02-0.64.h5"),
        ("loss", 0.5, 199, 1, "epoch=1-step=200.ckpt"),
        ("wer", 35.0, 2000, 2, "step_2000.pt"),
        ("accuracy", 0.405, None, 1, "checkpoint-1.pth.tar"),
        ("fitness", 0.41, None, 3, "best.pt"),
    ]
    assert stage.scalar("select count(*) from rejected_records") == 0


@story
def test_no_value_is_lost_to_steps_that_restart_or_rows_that_share_an_epoch_or_a_table(stage):
    batches = [(epoch, batch) for epoch in (1, 2, 3) for batch in (1, 2, 3)]
    rows = "".join(f"{e},{b},{e + b / 8},{e / 4 if b == 3 else ''}\n" for e, b in batches)
    stage.write("restarting/log.csv", "epoch,step,loss,val_loss\n" + rows)
    stage.write("stepless/log.csv", "epoch,loss\n" + "".join(f"{e},{e + b / 8}\n" for e, b in batches))
    stage.write("folds/log.csv", "fold,epoch,train_loss\n" + "".join(f"{e},{b},0.{b}\n" for e, b in batches))
    yield
    assert stage.query("select n_epochs, n_attempts from runs") == [(3, 1)] * 5
    assert stage.scalar("select count(*) from metrics") == 30
    assert stage.query("select run_id, epoch from best_checkpoints where is_selected") == [("restarting", 1)]


@story
def test_a_runs_training_and_validation_tables_are_one_run(stage):
    stage.write("run/train.csv", "step,loss\n10,0.9\n20,0.8\n")
    stage.write("run/valid.csv", "step,loss\n10,1.0\n20,1.5\n")
    yield
    assert stage.query("select run_id, best_value from runs") == [("run", 1.0)]


@story
def test_keras_appending_from_epoch_zero_supersedes_the_first_fit(stage):
    stage.write("run/log.csv", "epoch,loss,val_loss\n0,0.9,0.5\n1,0.8,0.4\n2,0.7,0.3\n0,1.9,1.5\n1,1.8,1.4\n")
    yield
    assert stage.query("select n_attempts, best_value from runs") == [(2, 1.4)]
