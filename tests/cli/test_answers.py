"""runs, show, leaderboard, best and compare."""

import pytest

from tests.support.cli import HOSTILE


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_runs_are_listed_and_filtered(cli):
    assert len(cli.rows("runs")) == 7
    rows = cli.rows("runs", "--experiment", "asr")
    assert pick(rows, "run_id", "best_value") == [("asr/long", 20), ("asr/short", 28)]
    assert cli.rows("runs", "--status", "crashed") == []


def test_the_primary_board_comes_first_and_ranks_best_values(cli):
    rows = cli.rows("leaderboard")
    assert {row["metric"] for row in rows} == {"wer", "loss"}
    assert pick(rows[:3], "rank", "run_id", "value", "last_value") == [
        (1, "asr/long", 20, 25),
        (2, "asr/short", 28, 28),
        (3, f"odd/{HOSTILE}", 33, "NaN"),
    ]


def test_leaderboard_filters_keep_the_boards_ranks(cli):
    rows = cli.rows("leaderboard", "--primary", "--experiment", "seeds", "--top", 2)
    assert pick(rows, "metric", "rank", "value") == [("wer", 4, 50), ("wer", 5, 52)]


def test_a_boards_caveat_is_printed_once(cli):
    assert cli("leaderboard", "--metric", "wer").stdout.count("not known to be the same") == 1


def test_groups_have_a_mean_and_an_interval(cli):
    (group,) = [row for row in cli.rows("leaderboard", "--groups", "--metric", "wer") if row["n_runs"] == 3]
    assert (group["mean_value"], group["ci95_high"]) == pytest.approx((52, 56.968), abs=1e-3)
    assert "56.968" in cli("leaderboard", "--groups", "--metric", "wer").stdout


def test_best_is_the_selected_checkpoint_of_each_run(cli):
    selected = cli.rows("sql", "from best_checkpoints where is_selected order by run_id")
    assert len(selected) == 7
    assert cli.rows("best") == selected


def test_best_says_when_a_better_one_was_deleted(cli):
    assert pick(cli.rows("best", "long"), "step", "rank") == [(400, 2)]
    assert "no checkpoint on disk" in cli("best", "long").stderr
    assert pick(cli.rows("best", "long", "--top", 2), "step", "checkpoint_status") == [
        (300, "missing"),
        (400, "on_disk"),
    ]


def test_paths_for_averaging_are_all_on_disk(cli, root):
    result = cli("best", "long", "--top", 2, "--paths")
    assert result.stdout.splitlines() == [f"{root}/asr/long/checkpoint-{step}" for step in (400, 200)]
    assert result.stderr == ""
    assert "3 of the 5" in cli("best", "long", "--top", 5, "--paths").stderr


def test_paths_fail_where_none_is_known(cli):
    assert "No checkpoint path" in cli("best", "seed1", "--paths", status=1).stderr


def test_best_can_choose_by_another_metric(cli):
    assert pick(cli.rows("best", "short", "--metric", "loss"), "metric", "value") == [("loss", 1.8)]


def test_the_longer_run_does_not_win_at_an_equal_budget(cli):
    rows = pick(cli.rows("compare", "long", "short"), "section", "name", "asr/long", "asr/short")
    assert ("result", "valid wer", 20, 28) in rows
    assert ("result by step 200", "valid wer", 30, 28) in rows
    assert [row for row in rows if row[0] == "parameter"] == [
        ("parameter", "learning_rate", "0.0001", "0.0003"),
        ("parameter", "max_steps", "400", "200"),
    ]


def test_a_budget_can_be_set(cli):
    rows = pick(
        cli.rows("compare", "long", "short", "--epoch", 1), "section", "name", "asr/long", "asr/short"
    )
    assert ("result by epoch 1", "valid wer", 40, 35) in rows
    assert "asr/short has completed only 200" in cli("compare", "long", "short", "--step", 300).stderr


def test_unknown_parameters_are_not_called_equal(fresh, tmp_path):
    for name in "ab":
        (tmp_path / "logs" / name).mkdir(parents=True)
        (tmp_path / "logs" / name / "log.csv").write_text(f"step,loss\n1,{ord(name)}\n2,0.5\n")
    fresh("ingest", tmp_path / "logs")
    assert "No parameters are known for a, b" in fresh("compare", "a", "b").stderr


def test_show_draws_curves_and_gives_the_checkpoint_and_findings(cli, root):
    text = cli("show", "long").stdout
    assert f"{root}/asr/long/checkpoint-400" in text
    assert text.count("┌") == text.count("★ selected") == 2
    assert "best_not_saved" in text
    assert pick(cli.rows("show", "long"), "best_value", "selected_value", "selected_step") == [(20, 25, 400)]


def test_show_draws_a_flat_curve_and_one_with_nan(cli):
    assert "0.0001" in cli("show", "long", "--metric", "lr").stdout
    assert "has NaN" in cli("show", "img").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["show", "shrot"], "did you mean 'asr/short'"),
        (["best", "zzz"], "`epochal runs` lists them"),
        (["show", "asr"], "asr/long, asr/short"),
        (["show", "long", "--metric", "los"], "did you mean 'loss'"),
        (["leaderboard", "--metric", "WER"], "did you mean 'wer'"),
        (["best", "--metric", "bleu"], "it has loss, wer"),
        (["runs", "--experiment", "seed"], "did you mean 'seeds'"),
    ],
)
def test_a_wrong_name_gets_advice(cli, arguments, advice):
    assert advice in cli.error(*arguments)
