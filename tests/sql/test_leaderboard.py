from tests.support.sql import INF, NAN

UNKNOWN_SETS = "the evaluation sets are not known to be the same"


def test_the_best_value_ranks_with_the_last_beside_it(store):
    store.valid("A", "loss", [0.9, 0.4, 0.7])
    store.checkpoint("A", "/c200", step=200)
    store.run("B", experiment="other")
    store.valid("B", "loss", [0.8, 0.6, 0.5])
    columns = "run_id, rank, experiment_rank, value, last_value, gap_to_best, step, checkpoint_path, caveat"
    assert store.rows(f"select {columns} from leaderboard") == [
        ("A", 1, 1, 0.4, 0.7, 0, 200, "/c200", UNKNOWN_SETS),
        ("B", 2, 1, 0.5, 0.5, 0.1, 300, None, UNKNOWN_SETS),
    ]


def test_nonfinite_values_and_baselines_do_not_rank(store):
    store.valid("A", "accuracy", [0.70, 0.80, NAN], dataset="dev")
    store.valid("B", "accuracy", [NAN, NAN], dataset="dev")
    store.valid("C", "accuracy", [0.75, INF], dataset="dev")
    store.valid("D", "accuracy", [0.99], steps=[0], dataset="dev")
    assert store.rows("select run_id, rank, value, gap_to_best, caveat from leaderboard") == [
        ("A", 1, 0.8, 0, None),
        ("C", 2, 0.75, 0.05, None),
        ("B", None, None, None, "not ranked: no finite value"),
        ("D", None, None, None, "not ranked: no finite value after the baseline"),
    ]


def test_a_test_score_is_a_baseline_only_in_a_run_that_trained(store):
    for run_id in ("tested", "trained"):
        store.curve(run_id, "test", "accuracy", [0.9], steps=[0])
    store.train("trained", "loss", [2.0, 1.0])
    assert store.rows("select run_id, rank from leaderboard") == [("tested", 1), ("trained", None)]


def test_units_are_converted_before_ranking_and_equal_values_share_a_rank(store):
    store.valid("fraction", "wer", [0.62, 0.35], multiplier=100)
    store.valid("percent", "wer", [40.0, 22.0])
    store.valid("seven", "wer", [7.0])
    store.valid("seven hundredths", "wer", [0.07], multiplier=100)
    assert store.rows("select rank, value from leaderboard") == [(1, 7), (1, 7), (3, 22), (4, 35)]


def test_boards_hold_only_what_is_comparable(store):
    store.run("b", framework="wenet")
    store.run("c", task="asr")
    for run_id in "abc":
        store.valid(run_id, "ctc_loss", [1.0])
        store.valid(run_id, "wer", [1.0])
    store.curve("a", "test", "wer", [1.0], dataset="clean", variant="greedy")
    store.valid("a", "runtime", [1.0])
    store.train("a", "loss", [1.0])
    store.valid("a", "score", [1.0], direction="min")
    store.valid("b", "score", [1.0], direction="max")
    assert store.rows(
        "select board, list(run_id order by run_id) from leaderboard group by 1 order by 1"
    ) == [
        ("asr: valid ctc_loss (keras)", ["c"]),
        ("asr: valid wer", ["c"]),
        ("test wer on clean [greedy]", ["a"]),
        ("valid ctc_loss (keras)", ["a"]),
        ("valid ctc_loss (wenet)", ["b"]),
        ("valid score, max", ["b"]),
        ("valid score, min", ["a"]),
        ("valid wer", ["a", "b"]),
    ]


def test_a_test_value_is_the_selected_checkpoints_else_the_last(store):
    for run_id in ("matched", "unmatched", "variant"):
        store.valid(run_id, "loss", [0.9, 0.4, 0.7])
        store.checkpoint(run_id, "/c200", step=200)
    store.curve("matched", "test", "wer", [10.0, 30.0, 20.0])
    store.curve("unmatched", "test", "wer", [10.0, 20.0], steps=[100, 300])
    store.curve("variant", "test", "wer", [15.0], steps=[200], variant="averaged")
    assert store.rows(
        "select run_id, value, checkpoint_path from leaderboard where split = 'test' order by 1"
    ) == [
        ("matched", 30, "/c200"),
        ("unmatched", 20, None),
        ("variant", 15, None),
    ]


def test_caveats(store):
    store.valid("alone", "wer", [1.0], may_be_cer=True, is_unit_in_doubt=True)
    for run_id, size in [("big", 500.0), ("small", 50.0)]:
        store.valid(run_id, "cer", [1.0], dataset="dev")
        store.valid(run_id, "n_examples", [size], dataset="dev")
    assert store.column("select caveat from leaderboard order by run_id") == [
        "this WER may be a CER; the unit was inferred, and both percent and fraction fit",
        *["the evaluation sets differ in size, so they are not the same"] * 2,
    ]


def add_seeds(store, name, values):
    for seed, value in enumerate(values):
        store.valid(f"{name}_seed{seed}", "accuracy", [0.1, value], dataset="dev", steps=[0, 100])


def test_groups_rank_by_their_mean_with_a_t_interval(store):
    add_seeds(store, "steady", [0.80, 0.82, 0.84])
    add_seeds(store, "lucky", [0.70, 0.79, 0.88])
    add_seeds(store, "poor", [0.30, 0.31, NAN])
    add_seeds(store, "single", [0.5])
    columns = "run_group, rank, n_runs, mean_value, round(ci95_high - mean_value, 4), is_within_noise, caveat"
    assert store.rows(f"select {columns} from group_leaderboard") == [
        ("steady", 1, 3, 0.82, 0.0497, True, "the lead over lucky is within noise"),
        ("lucky", 2, 3, 0.79, 0.2236, True, "the gap to steady is within noise"),
        ("single", 3, 1, 0.5, None, None, "one run, so its noise is unknown"),
        ("poor", 4, 2, 0.305, 0.0635, False, "1 of its runs left out for having no value"),
    ]


def test_a_group_carries_its_runs_caveats_once(store):
    for seed in (1, 2):
        store.valid(f"seed{seed}", "wer", [10.0 * seed], may_be_cer=True)
    assert store.column("select caveat from group_leaderboard") == ["this WER may be a CER"]


def test_t_quantiles_match_the_published_table(store):
    found = store.column("select round(t, 4) from derived.t_quantiles where df in (1, 10, 11, 30, 120)")
    assert found == [12.7062, 2.2281, 2.2010, 2.0423, 1.9799]


def test_what_forms_a_group(store):
    store.run("x", configured_group="mine")
    store.run("y_seed1", configured_group="mine")
    store.params("otter", seed=1, lr=0.1, output_dir="/otter")
    store.params("heron", seed=2, lr=0.1, output_dir="/heron")
    store.params("faster", seed=3, lr=0.2)
    store.params("no seed 1", lr=0.3)
    store.params("no seed 2", lr=0.3)
    store.params("only seed 1", seed=1)
    store.params("only seed 2", seed=2)
    store.params("tuned_seed1", seed=1, lr=0.4)
    store.params("tuned_seed2", seed=2, lr=0.5)
    for model in ("cnn", "vit"):
        for seed in (1, 2):
            store.params(f"{model}/seed={seed}", seed=seed, lr=0.6)
    for run_id in ("base-seed-7/v0", "base-seed-42/v0", "linseed1", "linseed2"):
        store.run(run_id)
    assert groups_of(store) == {
        "mine": ["x", "y_seed1"],
        "heron": ["heron", "otter"],
        "cnn": ["cnn/seed=1", "cnn/seed=2"],
        "vit": ["vit/seed=1", "vit/seed=2"],
        "base/v0": ["base-seed-42/v0", "base-seed-7/v0"],
    }


def groups_of(store):
    found = store.rows("select run_group, list(run_id order by run_id) from derived.run_groups group by 1")
    return {name: runs for name, runs in found if len(runs) > 1}


def test_folds_and_repeats_form_groups_and_other_numbers_do_not(store):
    for n in (1, 2):
        for run_id in (f"unet/fold_{n}", f"muon#muon_run{n}", f"rep{n}_big", f"ResNetFold{n}"):
            store.run(run_id)
        for run_id in (f"ctx{n}024", f"lr{n}e-4", f"jobs#slurm-77_{n}", f"run_77{n}_3", f"run-2025010{n}"):
            store.run(run_id)
        store.run(f"trial_{n}")
        store.params(f"tuned_run{n}", lr=n)
        store.params(f"count{n}", n_folds=n + 3, seed=1)
        store.params("ab"[n - 1], fold=n, seed=1, val_file=f"data/fold_{n}/val.csv")
    store.run("old", run_dir="old", label="train_seed1")
    store.run("old#train_seed2", run_dir="old", label="train_seed2")
    assert groups_of(store) == {
        "unet": ["unet/fold_1", "unet/fold_2"],
        "muon#muon": ["muon#muon_run1", "muon#muon_run2"],
        "big": ["rep1_big", "rep2_big"],
        "ResNet": ["ResNetFold1", "ResNetFold2"],
        "a": ["a", "b"],
        "old#train": ["old", "old#train_seed2"],
    }


def test_trainings_of_one_file_are_repeats_unless_a_label_or_a_parameter_differs(store):
    labels = {"d#out": "out", "d#out-2": "out", "d#out-3": "out", "d#net-18": "net-18", "d#net-50": "net-50"}
    for run_id, label in labels.items():
        store.run(run_id, run_dir="d", label=label)
        track = {"file_id": 1, "track_key": run_id, "run_id": run_id, "home": "d", "description": ""}
        store.insert("tracks", track)
    store.params("d#out-3", lr=0.5)
    assert list(groups_of(store).values()) == [["d#out", "d#out-2"]]


def test_trainings_of_one_file_are_no_repeats_if_their_sets_differ_in_size(store):
    for label, sizes in (("folds", (40, 41)), ("tasks", (872, 1000))):
        for run_id, size in zip((f"d#{label}", f"d#{label}-2"), sizes, strict=True):
            store.run(run_id, run_dir="d", label=label)
            store.valid(run_id, "n_examples", [size])
            store.valid(run_id, "accuracy", [0.5])
            track = {"file_id": 1, "track_key": run_id, "run_id": run_id, "home": "d", "description": ""}
            store.insert("tracks", track)
    guessed = "select run_ids from group_leaderboard where caveat like '%only because they share a log%'"
    assert list(groups_of(store).values()) == store.column(guessed) == [["d#folds", "d#folds-2"]]


def test_settings_show_whether_evaluation_sets_are_the_same(store):
    cases = {
        "same": [{"data": "./coco/"}, {"data": "coco", "train_data": "more"}, {}],
        "envs": [{"env_id": "Hopper", "data_dir": "/d"}, {"env_id": "Ant", "data_dir": "/d"}],
        "own": [{"dataset": name, "eval_dataset": "mmlu", "test_file": name} for name in ("alpaca", "dolly")],
        "parts": [{"data": "wiki", "valid_subset": name} for name in ("valid", "test")],
        "only parts": [{"valid_subset": "valid", "lang": name} for name in ("hi", "ta")],
        "models": [{"cell_type": name, "sizes": f"[{len(name)}, 8]"} for name in ("GRU", "LSTM")],
        "odd leader": [{}, {"lr": 0.1}, {"lr": 0.2}],
        "cached": [{"data_folder": "/d", "cached_data_folder": name} for name in ("/a", "/b")],
        "people": [{"data": "eeg", "target_subject_idx": n, "n_subjects": n + 5} for n in (1, 2)],
        "annotated": [{"valid_annotation": name} for name in ("a.json", "b.json")],
        "prepared": [{"output_folder": f"out/{n}", "valid_csv": f"out/{n}/dev.csv"} for n in (7, 8)],
        "sweep": [{"lr": lr, "model": "cnn"} for lr in (0.1, 0.2)],
        "named": [{"data": "/here/coco"}, {"data": "/there/coco"}],
    }
    for task, runs in cases.items():
        for n, params in enumerate(runs):
            dataset = "coco" if task == "named" else ""
            store.run(f"{task}{n}", task=task, named_dataset=dataset or None)
            store.valid(f"{task}{n}", "wer", [10.0 + n], dataset=dataset)
            if params:
                store.params(f"{task}{n}", **params)
    differ = "the settings name different data, here "
    assert dict(store.rows("select run_id, caveat from leaderboard where caveat is not null")) == {
        "same2": UNKNOWN_SETS,
        "envs0": differ + "env_id = Hopper",
        "envs1": differ + "env_id = Ant",
        "parts0": differ + "valid_subset = valid",
        "parts1": differ + "valid_subset = test",
        "odd leader0": UNKNOWN_SETS,
        "people0": differ + "target_subject_idx = 1",
        "people1": differ + "target_subject_idx = 2",
        "annotated0": differ + "valid_annotation = a.json",
        "annotated1": differ + "valid_annotation = b.json",
        "only parts0": UNKNOWN_SETS,
        "only parts1": UNKNOWN_SETS,
    }


def test_a_training_metric_is_ranked_only_if_configured_or_a_lone_reward(store):
    store.run("configured", configured_metric="accuracy")
    store.run("validated", configured_metric="loss")
    for run_id in ("configured", "validated", "rl"):
        store.train(run_id, "loss", [2.0, 1.0])
        store.train(run_id, "accuracy", [0.5, 0.75, NAN])
        store.train(run_id, "reward", [1.0, 3.0, 2.0])
    store.valid("validated", "loss", [1.0])
    found = store.rows("select run_id, board, value from leaderboard where split = 'train' order by 1")
    assert found == [("configured", "train accuracy", 0.75), ("rl", "train reward", 3)]


def test_seeds_are_one_group_though_their_settings_hold_paths_in_their_own_folders(store):
    for seed in (1986, 2602):
        store.valid(f"r/{seed}", "wer", [seed / 100])
        store.params(f"r/{seed}", seed=seed, output_folder=f"r/{seed}", train_log=f"r/{seed}/log.txt")
    assert store.rows("select n_runs from group_leaderboard") == [(2,)]
