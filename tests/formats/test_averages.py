"""What each framework's averages need is never prunable, and `best` offers every checkpoint on disk."""

import pytest

from tests.samples.console import espnet_epoch, fairseq_epoch, icefall_epoch, icefall_launch, speechbrain_log
from tests.samples.wenet import scores, sidecar
from tests.support.cli import Epochal
from tests.support.lab import Lab

pytestmark = pytest.mark.every_model
LONG_AGO = 1_600_000_000


def wenet(name, *others):
    """Epoch N is the N-th best."""
    files = {f"epoch_{n}.yaml": sidecar(n, 10 * n + 10, len(name) + n + 0.5) for n in range(40)}
    files |= dict.fromkeys([*(f"epoch_{n}.pt" for n in range(40)), *others], "weights")
    return {f"{name}/exp/a/{path}": content for path, content in files.items()}


def icefall(name, *others):
    """The first epoch is best."""
    epochs = (icefall_epoch(n, len(name) + n / 100, minute=1) for n in range(1, 25))
    files = {"log/log-train-2024-01-02-03-04-05": icefall_launch(exp_dir=name) + "".join(epochs)}
    files |= dict.fromkeys([f"epoch-{n}.pt" for n in range(1, 25)], "weights")
    files |= dict.fromkeys([f"checkpoint-{n}000.pt" for n in range(1, 9)], "weights")
    files |= dict.fromkeys(others, "settings\tWER\ngreedy_search\t6.25\n")
    return {f"{name}/{path}": content for path, content in files.items()}


def espnet(name, criterion):
    """Accuracy is best at the start, and the loss at the end."""
    files = {"train.log": "".join(espnet_epoch(n, 0.9 - n / 100) for n in range(1, 9))}
    files["config.yaml"] = f"best_model_criterion: [{criterion}]\nkeep_nbest_models: [2, 3]\n"
    files |= dict.fromkeys([f"{n}epoch.pth" for n in range(1, 9)], "weights")
    return {f"{name}/{path}": content for path, content in files.items()}


def fairseq(name, *others):
    files = {"train.log": "".join(fairseq_epoch(n, 20 + n, 21) for n in range(1, 9))}
    files |= dict.fromkeys([*(f"checkpoint{n}.pt" for n in range(1, 9)), *others], "weights")
    return {f"{name}/{path}": content for path, content in files.items()}


def speechbrain(name, settings):
    files = {"train_log.txt": speechbrain_log(), "hyperparams.yaml": settings}
    for n in (1, 2, 3):
        files |= {f"save/CKPT+{n}/CKPT.yaml": f"epoch: {n}\n", f"save/CKPT+{n}/model.ckpt": "weights"}
    return {f"{name}/{path}": content for path, content in files.items()}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("averages"))
    lab.configure("[checkpoints]\ntop = 1\n")
    files = {
        **wenet("usual"),
        **wenet("averaged", "avg_5.pt"),
        **wenet("by_recipe"),
        "by_recipe/run.sh": "dir=exp/a\naverage_num=35\n",
        **wenet("scored"),
        "scored/exp/a/dev_avg_20_maxepoch_30.pt_chunk16_ctc0.5/attention/wer": scores(),
        "scored/exp/a/dev_epoch_33.pt_chunk16_ctc0.5/attention/wer": scores(),
        **wenet("oddly_named", "avg_mine.pt"),
        **{
            path: text
            for path, text in wenet("gone", "avg_5.pt").items()
            if "epoch" not in path or "yaml" in path
        },
        **icefall("undecoded"),
        **icefall("running_mean", "greedy_search/wer-summary-test-epoch-18_avg-15_use-averaged-model.txt"),
        **icefall("plain", "greedy_search/wer-summary-test-greedy_search-epoch-20-avg-3.txt"),
        **icefall("by_iter", "greedy_search/wer-summary-test-iter-6500-avg-2.txt"),
        **espnet("by_accuracy", "[valid, acc, max]"),
        **espnet("by_both", "[valid, acc, max], [valid, loss, min]"),
        **espnet("by_training", "[valid, acc, max], [train, loss, min]"),
        **fairseq("last_3", "avg_last_3_checkpoint.pt"),
        **fairseq("unaveraged"),
        **speechbrain("transformer", "avg_checkpoints: 10\n"),
        **speechbrain("ctc", "lr: 1.0\n"),
    }
    for path, content in files.items():
        lab.write(path, content, LONG_AGO)
    lab.refresh()
    return lab


@pytest.mark.parametrize(
    ("run", "prunable"),
    [
        ("usual", range(30, 39)),
        ("averaged", range(5, 39)),
        ("by_recipe", range(35, 39)),
        ("scored", [*range(20, 33), *range(34, 39)]),
        ("oddly_named", []),
        ("undecoded", range(2, 9)),
        ("running_mean", [2, *range(19, 24)]),
        ("plain", [*range(2, 17), 21, 22, 23]),
        ("by_accuracy", [4, 5, 6, 7]),
        ("by_both", [4, 5]),
        ("by_training", []),
        ("last_3", [4, 5]),
        ("unaveraged", []),
        ("transformer", []),
        ("ctc", [1]),
    ],
)
def test_prunable_epochs(lab, run, prunable):
    assert lab.column("select is_selected from best_checkpoints where is_selected and run_id ^@ ?", run) == [
        True
    ]
    found = lab.column(
        "select epoch from prunable_checkpoints where run_id ^@ ? and epoch >= 0 order by 1", run
    )
    assert found == list(prunable)


def test_icefall_averages_by_iteration(lab):
    found = lab.column(
        "select step from prunable_checkpoints where run_id = 'by_iter' and step > 0 order by 1"
    )
    assert found == [1000, 2000, 3000, 7000]


def test_best_gives_any_number_of_paths(lab):
    result = Epochal(lab.warehouse)("best", "usual", "--top", 30, "--paths")
    assert result.stdout.splitlines() == [f"{lab.root}/usual/exp/a/epoch_{n}.pt" for n in range(30)]
    assert result.stderr == ""


def test_best_names_an_average(lab):
    epochal = Epochal(lab.warehouse)
    assert f"also has an average: {lab.root}/averaged/exp/a/avg_5.pt" in epochal("best", "averaged/").stdout
    assert epochal("best", "averaged/", "--paths").stdout == f"{lab.root}/averaged/exp/a/epoch_0.pt\n"
    assert f"but has an average: {lab.root}/gone/exp/a/avg_5.pt" in epochal("best", "gone").stdout
    assert epochal("best", "gone", "--paths").stdout == f"{lab.root}/gone/exp/a/avg_5.pt\n"


def test_teacher_forced_error_rates_have_their_own_board(lab):
    boards = lab.query(
        "select distinct framework, board, contains(coalesce(caveat, ''), 'true ones') from leaderboard "
        "where metric = 'wer' and split = 'valid' and dataset = '' and variant = '' order by 1"
    )
    assert boards == [("espnet2", "valid wer (teacher-forced)", True), ("speechbrain", "valid wer", False)]
