from tests.samples.text_logs import home_made_log


def test_it_explains_a_directory_and_writes_nothing(fresh, root, tmp_path):
    text = fresh("inspect", root / "asr/long").stdout
    assert "3 checkpoints on disk" in text
    assert ["eval_wer", "valid", "wer", "min"] in [line.split()[:4] for line in text.splitlines()]
    (log,) = [row for row in fresh.rows("inspect", root / "asr/long") if row["n_points"]]
    assert (log["source_path"], log["status"]) == (f"{root}/asr/long/trainer_state.json", "loaded")
    assert not list(tmp_path.iterdir())


def test_it_shows_what_a_pattern_matched_and_missed(fresh, tmp_path):
    (tmp_path / "train.log").write_text("s:1 trl:2.5\ns:2 trl:2.25\ns:2 devloss:3.125 acc:0.5\n")
    (tmp_path / "epochal.toml").write_text(
        "[[formats]]\nname = 'terse'\nlines = [{ regex = '^s:(?P<step>\\d+) trl:(?P<loss>\\S+)' }]"
    )
    text = fresh("inspect", tmp_path / "train.log", "--config", tmp_path / "epochal.toml").stdout
    assert "2 lines matched" in text
    assert "gives step = 1, loss = 2.5" in text
    assert "line 3: s:2 devloss:3.125" in text


def test_a_wrong_path(fresh, tmp_path):
    assert str(tmp_path / "absent") in fresh.error("inspect", tmp_path / "absent")


def test_it_shows_the_shapes_of_a_home_made_log_and_suggests_a_block_that_reads_it(fresh, tmp_path):
    (log := tmp_path / "out[1].txt").write_text(home_made_log())
    text = fresh("inspect", log).stdout
    assert "12 lines like line 3: batch 10/30" in text
    assert "70.00% is valid acc" in text
    (config := tmp_path / "epochal.toml").write_text(fresh("inspect", log, "--suggest").stdout)
    (guessed,), (configured,) = fresh.rows("inspect", log), fresh.rows("inspect", log, "--config", config)
    assert (configured["format"], configured["n_points"]) == ("my-log", guessed["n_points"])
    assert "name a file" in fresh.error("inspect", tmp_path, "--suggest", status=2)
    assert "nothing to suggest" in fresh.error("inspect", tmp_path / "epochal.toml", "--suggest")
