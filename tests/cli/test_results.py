"""`table`, `errors`, and what `compare`, `leaderboard` and `best` say about decodings and benchmarks."""

import pytest

from tests.samples import scoring
from tests.support.cli import Epochal, write_run
from tests.support.lab import Lab

ODD = "odd/[a]_50%&$#{x}~^\\|--"


def heard(n_errors, dataset="test"):
    """100 utterances of two words, so that each error is half a point."""
    return [(f"u{n}", f"{dataset} w{n}", f"{'oops' if n < n_errors else dataset} w{n}") for n in range(100)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("results"))
    errors = {
        "ice/tuned": {"epoch-20-avg-5": {"dev": 10, "test": 20}, "epoch-30-avg-9": {"dev": 12, "test": 4}},
        "ice/untuned": {"epoch-9-avg-1": {"test": 2}, "epoch-10-avg-1": {"test": 22}},
        "ice/worse": {"epoch-20-avg-5": {"test": 50}},
        "ice/close": {"epoch-20-avg-5": {"test": 21}},
    }
    for run_id, decoded in errors.items():
        for weights, dataset in ((weights, dataset) for weights, sets in decoded.items() for dataset in sets):
            utterances = heard(decoded[weights][dataset], dataset)
            lab.write(
                f"{run_id}/greedy_search/errs-{dataset}-{weights}.txt", scoring.icefall_errs(utterances)
            )
    lab.write("zero_shot/my_test.json", scoring.manifest(heard(48)))
    for name, counts in {"a": (10, 12, 14), "b": (30, 32, 34), "c": (8, 14, 20)}.items():
        for seed, count in enumerate(counts):
            lab.write(f"seeds/{name}_seed{seed}/wer_test.txt", scoring.speechbrain_wer(heard(count)))
    for mode, count in (("attention", 10), ("ctc_greedy_search", 30)):
        lab.write(f"{ODD}/{mode}/wer", scoring.wenet_wer(heard(count)))
    lab.write("elsewhere/attention/wer", scoring.wenet_wer(heard(10, "other")))
    write_run(lab.root / "llm", [40, 30, 20], saved=[100, 300])
    for step, accuracy in ((100, 0.5), (200, 0.75), (300, 0.25)):
        weights = f"pretrained={lab.root}/llm/checkpoint-{step}"
        lab.write(f"evals/results_{step}.json", scoring.lm_eval_results(weights, accuracy))
    lab.refresh()
    return Epochal(lab.warehouse)


def test_the_development_set_chooses_the_weights_and_a_test_set_never_does(results):
    printed = results("table", "--experiment", "ice", "--baseline", "zero_shot", "--format", "markdown")
    assert printed.stdout.splitlines()[:7] == [
        "| System | dev greedy_search | my_test greedy_search |",
        "| --- | --- | --- |",
        "| zero_shot | - | 24.00 |",
        "| ice/close | - | 10.50 (-13.50) † |",
        "| ice/tuned | **5.00** | **10.00** (-14.00) † |",
        "| ice/untuned | - | 11.00 (-13.00) † |",
        "| ice/worse | - | 25.00 (+1.00) |",
    ]
    assert "ice/tuned stands with epoch-20-avg-5: the best on the development set" in printed.stderr
    assert "ice/untuned stands with epoch-10-avg-1: the last" in printed.stderr
    rows = results.rows("table", "ice/tuned", "--all-weights", "--dataset", "te*")
    assert [(row["system"][-15:-1], row["test greedy_search"]) for row in rows] == [
        ("epoch-20-avg-5", 10),
        ("epoch-30-avg-9", 2),
    ]


def test_groups_of_seeds_are_tested_by_their_spread(results):
    rows = results.rows("table", "--groups", "--experiment", "seeds", "--baseline", "a_seed0")
    facts = ("system", "test", "test deviation", "test n_runs", "test change", "test is_significant")
    assert [tuple(map(row.get, facts)) for row in rows] == [
        ("seeds/a", 6, 1, 3, None, None),
        ("seeds/b", 16, 1, 3, 10, True),
        ("seeds/c", 7, 3, 3, 1, False),
    ]


def test_latex_is_escaped_and_sets_that_differ_are_named(results):
    printed = results("table", "odd", "elsewhere", "--mode", "att*", "--format", "latex")
    assert (
        r"odd/{[}a]\_50\%\&\$\#\{x\}\textasciitilde{}\textasciicircum{}\textbackslash{}\textbar{}-{}- & "
        in printed.stdout
    )
    assert r"\multicolumn{1}{c}{test}" in printed.stdout and r"\textbf{5.00}" in printed.stdout
    assert "The references of test differ" in printed.stderr


def test_a_table_that_cannot_be_made_says_why(results):
    assert "did you mean 'wer'" in results.error("table", "--metric", "werr")
    assert "leave out --dataset" in results.error("table", "--dataset", "none")
    assert "has no accuracy" in results.error("table", "--metric", "accuracy", "--baseline", "zero_shot")


def test_the_leaderboard_says_who_cannot_be_told_from_the_best_and_whose_references_differ(results):
    rows = [
        row for row in results.rows("leaderboard", "--dataset", "test") if row["variant"].endswith("20-avg-5")
    ]
    assert [(row["run_id"], row["is_like_best"], row["caveat"]) for row in rows] == [
        ("ice/tuned", None, None),
        ("ice/close", True, "it cannot be told from the best"),
        ("ice/worse", False, None),
    ]
    caveats = [row["caveat"] for row in results.rows("leaderboard") if row["variant"] == "attention"]
    assert len(caveats) == 2 and all("different references" in caveat for caveat in caveats)


def test_compare_tests_runs_across_epochs_and_a_lone_runs_modes(results):
    rows = results.rows("compare", "ice/untuned", "ice/worse")
    found = {
        row["name"]: row["ice/worse"] for row in rows if row["section"] == "test wer on test [greedy_search]"
    }
    assert (found["difference from the first run"], found["verdict"]) == (14, "significant")
    assert (found["share of substitutions"], found["share of insertions"]) == ("100.0%", "0.0%")
    assert [row[ODD] for row in results.rows("compare", "odd") if row["name"] == "difference"] == [-10]


def test_errors_counts_confusions_and_shows_the_worst_utterances(results):
    rows = results.rows("errors", "ice/tuned", "--dataset", "test", "--top", "1")
    assert [(row["kind"], row["count"], row["reference"], row["hypothesis"]) for row in rows] == [
        ("substitution", 20, "test", "oops"),
        ("utterance", 1, "test w0", "oops w0"),
    ]
    assert "  hyp: oops w0" in results("errors", "zero_shot").stdout
    assert "it has none" in results.error("errors", "llm")


def test_a_benchmark_chooses_a_checkpoint_only_when_asked(results):
    assert results("best", "llm", "--paths").stdout.endswith("checkpoint-300\n")
    asked = ("best", "llm", "--dataset", "gsm8k", "--metric", "accuracy")
    assert results(*asked, "--paths").stdout.endswith("checkpoint-100\n")
    ranked = [(row["step"], row["checkpoint_status"]) for row in results.rows(*asked, "--top", "2")]
    assert ranked == [(200, "missing"), (100, "on_disk")]
    assert "exact_match" in results.error("best", "llm", "--dataset", "gsm8k", "--metric", "bleu")
