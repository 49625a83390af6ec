"""What `[[runs]]` and `[metrics.NAME] split` do, to runs on disk and to one that was purged."""

import shutil

import pytest

from pipeline.config import load_config
from pipeline.errors import UsageError
from tests.support.cli import Epochal
from tests.support.lab import Lab

CONFIGURATION = r"""
[[runs]]
match = "asr/*"
pattern = '(?P<group>(?P<task>[a-z]+)/.+_lr(?P<lr>[\d.e-]+))_s\d+'
splits = { test = "valid" }
tags = ["paper"]

[[runs]]
match = "asr/*_s1"
tags = ["it's first", "paper"]
note = "Ship this."
baseline = true

[[runs]]
match = "asr/*lr1e-2*"
hidden = true

[[runs]]
match = "both"
splits = { test = "valid" }
pattern = '(?P<lr>\d+)'

[[runs]]
match = "typo/*"
task = "none"

[metrics.spider]
split = "valid"
direction = "max"
"""


def curves(**values):
    length = len(next(iter(values.values())))
    return [
        {"step": n + 1, "train_loss": 3 / (n + 1), **{name: curve[n] for name, curve in values.items()}}
        for n in range(length)
    ]


@pytest.fixture(scope="module")
def curated(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("curated"))
    for name, best in [("lr1e-3_s1", 0.25), ("lr1e-3_s2", 0.75), ("lr1e-2_s3", 0.1)]:
        lab.write(f"asr/m_{name}/log.jsonl", curves(test_loss=[0.9, best, 0.8]))
    lab.write("both/log.jsonl", curves(val_loss=[0.7, 0.6], test_loss=[0.5, 0.4]))
    lab.write("captions/log.jsonl", curves(spider=[0.1, 0.3, 0.2], train_spider=[0.5, 0.6, 0.7]))
    lab.write("rl/log.jsonl", curves(train_reward=[1.0, 5.0, 4.0]))
    lab.refresh()
    lab.epochal = Epochal(lab.warehouse)
    lab.refusal = lab.epochal.error("best", "lr1e-3_s1")
    shutil.rmtree(lab.root / "asr/m_lr1e-3_s1")
    lab.refresh()
    lab.configure(CONFIGURATION)
    lab.tally = lab.refresh()
    return lab


def test_blocks_add_up_and_reach_a_purged_run(curated):
    columns = "is_missing, task, label, tags, note, is_baseline, is_hidden, best_value"
    assert curated.query(f"select {columns} from runs where run_id like 'asr/%' order by run_id") == [
        (False, "asr", "log", ["paper"], None, False, True, 0.1),
        (True, "asr", "log", ["paper", "it's first"], "Ship this.", True, False, 0.25),
        (False, "asr", "log", ["paper"], None, False, False, 0.75),
    ]
    assert curated.column("select numeric_value from params where name = 'lr' order by 1") == [
        1e-3,
        1e-3,
        1e-2,
    ]


def test_a_hidden_run_keeps_its_data_and_stands_on_no_board(curated):
    assert curated.scalar("select count(*) from metrics where run_id like '%s3'") == 6
    assert curated.query("select rank, value from leaderboard where task = 'asr'") == [(1, 0.25), (2, 0.75)]
    groups = curated.query("select run_group, mean_value from group_leaderboard where task = 'asr'")
    assert groups == [("asr/m_lr1e-3", 0.5)]


def test_a_renamed_split_never_merges_with_one_that_is_there(curated):
    found = curated.query("select board, value from leaderboard where run_id = 'both' order by 1")
    assert found == [("valid loss (jsonl)", 0.6), ("valid loss on test (jsonl)", 0.4)]


def test_a_metrics_split_moves_only_the_name_that_does_not_say(curated):
    found = curated.query(
        "select split, max(value) from metrics where metric = 'spider' group by 1 order by 1"
    )
    assert found == [("train", 0.7), ("valid", 0.3)]


def test_the_reward_of_a_run_with_no_validation_is_ranked(curated):
    found = curated.query(
        "select board, value, last_value, is_primary from leaderboard where split = 'train'"
    )
    assert found == [("train reward", 5, 4, True)]


def test_blocks_that_match_nothing_are_warned_of_even_when_nothing_changed(curated):
    idle = curated.refresh()
    assert not idle.is_published
    assert idle.warnings == curated.tally.warnings
    unfit, unmatched = idle.warnings
    assert "'both' has a `pattern` that fits none" in unfit
    assert "'typo/*' matches no run" in unmatched


def test_a_tag_narrows_runs_and_boards_and_changes_no_rank(curated):
    epochal = curated.epochal
    assert len(epochal.rows("runs", "--tag", "paper")) == 3
    assert "paper, it's first" in epochal("runs").stdout
    assert [row["value"] for row in epochal.rows("leaderboard", "--tag", "it's first")] == [0.25]
    assert [row["n_runs"] for row in epochal.rows("leaderboard", "--groups", "--tag", "it's first")] == [2]
    assert "did you mean 'paper'?" in epochal.error("runs", "--tag", "papr")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("pattern = '(?P<lr'", "not a valid regex"),
        ("pattern = 'lr'", "captures nothing"),
        ("splits = { dev = 'valid' }", "'dev'"),
    ],
)
def test_a_bad_block_is_refused(tmp_path, line, complaint):
    (tmp_path / "epochal.toml").write_text(f"[[runs]]\nmatch = '*'\n{line}")
    with pytest.raises(UsageError, match=complaint):
        load_config(tmp_path / "epochal.toml")


def test_best_names_the_setting_for_a_run_that_was_only_tested(curated):
    assert 'splits = { test = "valid" }' in curated.refusal
    assert curated.epochal.rows("best", "lr1e-3_s1")[0]["value"] == 0.25


def test_a_terminal_shows_the_primary_boards_and_a_pipe_all(curated):
    shown = curated.epochal.on_terminal("leaderboard", columns=100)
    assert "train reward" in shown
    assert "valid loss on test" not in shown
    assert "1 more board: add --all" in shown
    assert "valid loss on test" in curated.epochal.on_terminal("leaderboard", "--all", columns=100)
    assert "valid loss on test" in curated.epochal("leaderboard").stdout
