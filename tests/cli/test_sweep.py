def test_sweep_says_which_values_were_best_and_how_little_two_runs_show(cli):
    found = [(row["board"], row["name"], row["mean_value"], row["is_best"]) for row in cli.rows("sweep")]
    assert found[:2] == [("valid wer", "learning_rate", 20, True), ("valid wer", "learning_rate", 28, False)]
    assert "cannot be told apart: learning_rate, max_steps" in cli("sweep").stdout
    assert "cannot be told from chance: learning_rate" in cli("sweep", "asr").stdout
    assert {row["metric"] for row in cli.rows("sweep", "--metric", "loss")} == {"loss"}
    assert "No parameter varies" in cli("sweep", "seeds").stderr
    assert "did you mean 'asr'" in cli.error("sweep", "asrr")


def test_sweep_gives_the_caveats_of_the_scores_that_it_compares(cli):
    caveat = "Caveats of these runs' scores: the evaluation sets are not known to be the same"
    assert caveat in cli("sweep", "asr", "--metric", "loss").stdout
