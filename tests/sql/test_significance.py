"""The closed forms for an error rate's interval and for a pair, against resampling."""

import json

import kaldialign
import numpy as np
import pytest

from pipeline.queries.decodings import paired_tests
from pipeline.queries.published import fetch, published
from tests.samples.scoring import manifest
from tests.support.lab import Lab

SIZE, N_RESAMPLES = 600, 4000


def heard(name, error_rate):
    """Utterances differ in length and in how hard they are, alike for every system."""
    shared, own = np.random.default_rng(0), np.random.default_rng(list(name.encode()))
    utterances = []
    for number in range(SIZE):
        words = [f"w{n}" for n in shared.integers(0, 500, shared.integers(1, 25))]
        luck = np.where(own.random(len(words)) < 0.3, own.random(len(words)), shared.random(len(words)))
        wrong = luck < error_rate * shared.exponential()
        utterances.append((f"u{number}", " ".join(words), " ".join(np.where(wrong, "x", words))))
    return utterances


A, B = heard("a", 0.1), heard("b", 0.103)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("significance"))
    other_words = [(name, f"so {reference}", hypothesis) for name, reference, hypothesis in B[:100]]
    decodings = {
        "a/test": A,
        "b/test": B[::-1],
        "same/test": A,
        "few/test": B[:12],
        "part/test": other_words + B[100:],
    }
    decodings |= {
        "renamed/my_test": B,
        "two/test": A,
        "two/noisy_test": B,
        "nearly/test": [(*A[0][:2], ""), *A[1:]],
    }
    lab.write_all({f"{name}.json": manifest(utterances) for name, utterances in decodings.items()})
    lab.refresh()
    return lab


def pair(lab, columns, one, other):
    (found,) = lab.query(
        f"select {columns} from decoding_pairs where run_id = ? and other_run_id = ?", one, other
    )
    return found


def test_a_pair_agrees_with_a_paired_bootstrap(lab):
    sql = "select n_errors, n_tokens from utterances where run_id = ? order by utterance_id"
    (ours, tokens), (theirs, _) = (np.array(lab.query(sql, run_id)).T for run_id in "ab")
    picks = np.random.default_rng(1).integers(0, SIZE, (N_RESAMPLES, SIZE))
    gaps = 100 * (ours - theirs)[picks].sum(1) / tokens[picks].sum(1)
    difference, low, high, p_value = pair(lab, "difference, ci95_low, ci95_high, p_value", "a", "b")
    assert difference == pytest.approx(100 * (ours - theirs).sum() / tokens.sum())
    assert [low, high] == pytest.approx(np.percentile(gaps, [2.5, 97.5]), abs=0.03 * (high - low))
    assert p_value == pytest.approx(2 * min((gaps > 0).mean(), (gaps < 0).mean()), abs=0.025)
    assert 0.02 < p_value < 0.8
    assert pair(lab, "-difference, -ci95_high, -ci95_low, p_value", "b", "a") == (
        difference,
        low,
        high,
        p_value,
    )


def test_the_interval_and_the_pair_agree_with_kaldialign(lab):
    references, ours, theirs = ([u[side].split() for u in found] for found, side in ((A, 1), (A, 2), (B, 2)))
    expected = kaldialign.bootstrap_wer_ci(references, theirs, ours, replications=N_RESAMPLES, seed=0)
    ((value, margin),) = lab.query("select value, ci95_high - value from decodings where run_id = 'a'")
    assert value == pytest.approx(100 * expected["system2"]["wer"], abs=0.05)
    assert margin == pytest.approx(100 * expected["system2"]["ci95"], rel=0.05)
    difference, p_value = pair(lab, "difference, p_value", "a", "b")
    assert (1 - p_value / 2 if difference < 0 else p_value / 2) == pytest.approx(
        expected["p_s2_improv_over_s1"], abs=0.025
    )


def test_only_utterances_with_one_id_and_reference_are_shared(lab):
    assert pair(lab, "n_utterances", "a", "part") == (SIZE - 100,)
    assert pair(lab, "other_dataset, difference", "a", "renamed") == (
        "my_test",
        *pair(lab, "difference", "a", "b"),
    )
    assert pair(lab, "other_dataset", "a", "two") == ("test",)


def test_too_few_utterances_are_said_to_be_so_and_equal_decodings_do_not_differ(lab):
    assert pair(lab, "caveat, is_significant", "a", "few") == ("too few shared utterances to tell", False)
    assert pair(lab, "caveat, is_significant", "a", "nearly") == ("too few utterances differ to tell", False)
    assert pair(lab, "difference, ci95_low, ci95_high, p_value, caveat", "a", "same") == (0, 0, 0, 1, None)
    assert lab.column("select run_id from decodings where caveat like 'too few%'") == ["few"]


def test_a_query_joins_the_utterances_of_its_own_pairs_alone(lab):
    def most_joined(node):
        own = node["intermediate_rows"] if "JOIN" in node["type"] else 0
        return max([own, *map(most_joined, node.get("children", ()))])

    sql = "explain (analyze, format json) from decoding_pairs where run_id = 'a' and other_run_id = 'b'"
    ((_, plan),) = lab.query(sql)
    assert most_joined(json.loads(plan)["operator"][0]) == SIZE


def test_a_lookup_gives_the_pairs_that_it_is_asked_for_and_no_others(lab):
    with published(str(lab.warehouse)) as connection:
        everything = fetch(connection, "from derived.decoding_pairs order by all").records
        asked = {(test["decoding_id"], test["other_decoding_id"]): test for test in everything[::3]}
        assert len({other for _, other in asked}) > 2
        assert paired_tests(connection, asked) == asked
        assert paired_tests(connection, []) == {}
