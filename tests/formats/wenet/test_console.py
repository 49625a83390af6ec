import math
from datetime import UTC, datetime

import pytest

from tests.samples.wenet import CONFIG, LOG, bars, batch, load, logged, opening, result, save
from tests.support.reading import assert_streams, format_of, read

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 1\nRuntimeError: boom\n'


@pytest.fixture
def read_log(tmp_path):
    """Every log here must also read the same in small blocks, and when it grows."""

    def read_log(*parts):
        path = tmp_path / "output"
        path.write_bytes("".join(parts).encode())
        assert_streams(path, n_cuts=6)
        return read(path)

    return read_log


def old_epoch(epoch, loss):
    return opening(epoch, rank=None) + batch(epoch, 0, loss) + result(epoch, loss, rank=None)


def epoch_of(directory, epoch, step, loss):
    trained = opening(epoch, step) + batch(epoch, 100, loss, grad_norm=1)
    return trained + result(epoch, loss, step + 120) + save(f"{directory}/epoch_{epoch}.pt")


@pytest.mark.parametrize("between_bars", ["\n", "\r"])
def test_a_log_with_bars(read_log, between_bars):
    found = read_log(LOG.replace("]\nEpoch", f"]{between_bars}Epoch"))
    loss = found.series("loss")
    assert loss.value == [90, 80, 70, 60.000012, 50, 40, 30, 20, 10]
    assert (loss.step, loss.epoch) == (list(range(1, 10)), [0] * 4 + [1] * 5)
    assert loss.time[0] == datetime(2026, 5, 4, 10, 0, 7, 250_000, UTC).timestamp()
    assert loss.line[:2] == ([6, 7] if between_bars == "\n" else [5, 5])
    valid = found.series("cv_loss", "valid")
    assert (valid.name, valid.value, valid.step) == ("loss", [65.5, 45.25], [4, 9])
    assert found.series("acc").unit == "fraction"
    track = found.track
    assert [(s.path, s.step, s.epoch) for s in track.saves] == [
        ("exp/tiny/epoch_0.pt", 4, 0),
        ("exp/tiny/epoch_1.pt", 9, 1),
    ]
    assert (track.output_dir, track.label, track.outcome) == ("exp/tiny", "tiny", "finished")
    assert (track.params["optim_conf.lr"], track.planned_epochs, found.rejections) == ("0.002", 2, [])


def test_prefixes_of_schedulers_change_nothing(read_log):
    prefixed = read_log(*(f"[node-3] 0: {line}\n" for line in LOG.splitlines()))
    assert prefixed.comparable() == read_log(LOG).comparable()


def test_version_1_counts_batches_of_a_total(read_log):
    epochs = (opening(e, rank=None) + batch(0, 153, 9) + batch(100, 153, 8) for e in (0, 1))
    loss = read_log(*epochs).series("loss")
    assert (loss.epoch, loss.batch, loss.step) == ([0, 0, 1, 1], [0, 100, 0, 100], [None] * 4)


def test_version_1_without_its_start_has_no_epoch(read_log):
    loss = read_log(batch(100, 253, 8), batch(200, 253, 7)).series("loss")
    assert (loss.epoch, loss.batch) == ([None, None], [100, 200])


def test_version_2_that_lost_its_first_batch_is_not_taken_for_version_1(read_log):
    loss = read_log(opening(0, rank=None), batch(0, 100, 8), batch(0, 200, 7), batch(1, 100, 6)).series(
        "loss"
    )
    assert (loss.epoch, loss.batch[1:]) == ([0, 0, 1], [200, 100])


def test_only_rank_0_counts_however_the_others_lead_or_lag(read_log):
    found = read_log(
        opening(0, rank=None) * 2,
        batch(0, 0, 99, rank=1) + batch(0, 0, 9) + batch(0, 100, 8),
        result(0, 5.000000001, rank=None) + old_epoch(1, 4),
        batch(0, 100, 98, rank=1) + result(0, 5.000000002, rank=None) + opening(1, rank=None),
        result(1, 4.000000001, rank=None),
    )
    assert found.series("loss").value == [9, 8, 4]
    assert found.series("cv_loss").value == [5.000000001, 4]
    assert found.track.rank == 0


@pytest.mark.parametrize("n_batches", [2, 30])
def test_a_file_from_another_node_follows_its_lowest_rank(read_log, n_batches):
    found = read_log(*(batch(0, 100 * i, rank, rank=rank) for i in range(n_batches) for rank in (9, 8)))
    assert (found.track.rank, found.series("loss").value) == (8, [8] * n_batches)


def test_bars_that_every_rank_draws_are_left_out(read_log):
    ours, theirs = bars(0, [9, 8, 7]).splitlines(True), bars(0, [19, 18, 17]).splitlines(True)
    mixed = (line for pair in zip(ours, theirs, strict=True) for line in pair)
    starts = opening(0, 0, rank=1) + opening(0, 0)
    assert read_log(starts, *mixed, batch(0, 3, 7, grad_norm=1)).series("loss").value == [7]
    assert read_log(starts, *ours).series("loss").value == [9, 8, 7]


def test_accumulated_batches_make_one_step(read_log):
    found = read_log(
        opening(3, 900, accumulation=8), batch(3, 100, 9, grad_norm=0), batch(3, 200, 8, grad_norm=2.5)
    )
    assert found.series("loss").step == [913, 925]
    assert found.series("grad_norm").value == [2.5]


def test_save_interval_counts_on_through_a_resume(read_log):
    found = read_log(
        save("exp/a/init.pt") + opening(0, 0, accumulation=2) + batch(0, 2000, 9, grad_norm=1),
        save("exp/a/step_999.pt") + result(0, 8, step=1000) + batch(0, 2200, 7, grad_norm=1),
        load("exp/a/step_999.pt") + save("exp/a/init.pt") + opening(0, 1000, accumulation=2),
        batch(0, 2200, 6, grad_norm=1),
    )
    assert found.series("loss").step == [1000, 1100, 1100]
    assert found.series("cv_loss").batch == [1000]
    assert [saved.step for saved in found.track.saves] == [1000]
    assert [restart.step for restart in found.track.restarts] == [1001]


def test_a_resume_redoes_all_after_its_checkpoint(read_log):
    found = read_log(
        save("exp/a/init.pt") + epoch_of("exp/a", 0, 0, 9) + epoch_of("exp/a", 1, 120, 8) + TRACEBACK,
        load("exp/a/epoch_0.pt") + save("exp/a/init.pt") + epoch_of("exp/a", 1, 121, 7),
    )
    assert ([restart.step for restart in found.track.restarts], found.track.outcome) == ([121], None)


def test_an_old_resume_stays_in_its_experiment_unless_the_recipe_names_another(read_log):
    first = save("exp/a/init.pt") + old_epoch(0, 9) + save("exp/a/0.pt")
    resumed = load("exp/a/0.pt") + old_epoch(1, 8)
    same = read_log(first, "run.sh: init method is file:///home/x/exp/a/ddp_init\n", resumed)
    assert [restart.epoch for restart in same.track.restarts] == [1]
    assert read_log(first, resumed).series("loss").value == [9, 8]
    other = read_log(
        first, "run.sh: init method is file:///home/x/exp/b/ddp_init\n", resumed, save("exp/b/1.pt")
    )
    assert [track.output_dir for track in other.tracks.values()] == ["exp/a", "exp/b"]


def test_experiments_in_one_file_keep_their_own_points_and_endings(read_log):
    found = read_log(
        save("exp/a/init.pt") + old_epoch(0, 9) + TRACEBACK,
        opening(0, rank=None) + save("exp/b/init.pt") + old_epoch(0, 8),
        save("exp/c/init.pt") + TRACEBACK,
    )
    assert [(t.label, t.error) for t in found.tracks.values()] == [("a", "RuntimeError: boom"), ("b", None)]
    assert [found.series("loss", track=key).value for key in found.tracks] == [[9], [8]]


@pytest.mark.parametrize(("rate", "n_tracks"), [(0.002, 1), (0.5, 2)])
def test_a_fresh_start_in_one_directory_is_another_experiment_if_its_settings_differ(
    read_log, rate, n_tracks
):
    launch = save("exp/a/init.pt") + epoch_of("exp/a", 0, 0, 9)
    other = CONFIG | {"optim_conf": {"lr": rate}, "max_epoch": 50}
    assert len(read_log(f"{CONFIG}\n", launch, f"{other}\n", launch).tracks) == n_tracks


def test_a_fork_that_saves_no_init_starts_another_experiment_by_going_back(read_log):
    found = read_log(*(old_epoch(e, 9) + save(f"exp/{name}/{e}.pt") for name in "ab" for e in (0, 1)))
    assert [(track.label, len(track.saves)) for track in found.tracks.values()] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        (TRACEBACK, "crashed"),
        ("do model average and final checkpoint is exp/tiny/avg_2.pt\n" + TRACEBACK, "finished"),
        (load("exp/tiny/avg_2.pt") + TRACEBACK, "finished"),
    ],
)
def test_failures_of_later_stages_are_not_the_trainings(read_log, ending, outcome):
    assert read_log(LOG, ending).track.outcome == outcome


def test_non_finite_values_are_kept_and_placeholders_are_not(read_log):
    found = read_log(
        opening(0) + batch(0, 100, math.nan, grad_norm=math.inf),
        result(0, "nan", acc=0.0) + result(1, 0.0, acc=0.25),
    )
    assert repr((found.series("loss").value, found.series("grad_norm").value)) == "([nan], [inf])"
    assert (repr(found.series("cv_loss").value), found.series("acc").value) == ("[nan]", [0.25])
    assert [rejection.reason[:12] for rejection in found.rejections] == ["cv_loss is 0"]


def test_a_run_starts_when_its_first_epoch_opens(read_log):
    assert read_log(LOG).track.launches == [datetime(2026, 5, 4, 10, 0, 0, 250_000, UTC).timestamp()]


def test_any_loss_and_several_rates_are_read(read_log):
    found = read_log(
        logged("TRAIN Batch 1/100 loss 3.0 loss_acc 2.0 lr 1.0e-03 5.0e-04 grad_norm 1.0 rank 0")
    )
    assert [found.series(name).value for name in ("loss_acc", "lr", "lr_1")] == [[2], [1e-3], [5e-4]]


def test_two_messages_on_one_line_are_both_read(read_log):
    found = read_log(batch(0, 0, 99, rank=1)[:-1], batch(0, 0, 9)[:-1], batch(0, 0, 98, rank=2), "\n\n")
    assert (found.series("loss").value, found.rejections) == ([9], [])


def test_wekws_leaves_the_unit_of_its_accuracy_open(read_log):
    found = read_log(
        logged("TRAIN Batch 0/0 loss 0.5 acc 91.5"), logged("Epoch 0 CV info cv_loss 0.4 cv_acc 93.0")
    )
    assert [(found.series(name).name, found.series(name).unit) for name in ("acc", "cv_acc")] == [
        ("acc", None)
    ] * 2


@pytest.mark.parametrize(
    "damaged",
    [
        "TRAIN Batch 0/200 loss 2",
        "TRAIN Batch 0/200 loss 2.x lr 0.1 rank 0",
        "TRAIN Batch 0/2#0 loss 2.0 lr 0.1 rank 0",
        "Epoch 0 Step 9 CV info lr 0.1 cv_loss 4",
        "Epoch 0 CV info cv_loss oops",
    ],
)
def test_a_damaged_line_costs_only_itself_and_waits_at_the_end(read_log, damaged):
    found = read_log(batch(0, 0, 9), logged(damaged), batch(0, 300, 7), damaged)
    assert (found.series("loss").value, [r.line for r in found.rejections]) == ([9, 7], [2])


def test_the_source_that_writes_the_lines_is_no_log(tmp_path):
    (tmp_path / "notes").write_text("logging.info('Epoch {} TRAIN info lr {}'.format(epoch, lr))\n")
    assert format_of(tmp_path / "notes") is None
