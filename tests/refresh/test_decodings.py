"""A decoding's files become one row of one run, and its utterances share the history of its point."""

import shutil
from random import Random

from pipeline.refresh import forget
from tests.samples import scoring
from tests.samples.scoring import HEARD
from tests.support.logs import steps, valid
from tests.support.stories import Stories

story = Stories()
BETTER = [(*HEARD[0][:2], HEARD[0][1]), *HEARD[1:]]
"""It has 5 errors, where `HEARD` has 7."""


def summed(stage):
    """The errors of each decoding, as stated and in its utterances."""
    found = stage.rows("sum(n_errors)", "utterances", "true group by run_id, dataset, variant, metric")
    return stage.rows("n_errors", "decodings"), found


@story
def test_utterances_are_replaced_moved_and_outlive_a_purge(stage):
    stage.write("a/attention/wer", scoring.wenet_wer([("u", "a b c", "a"), *HEARD]))
    yield
    assert summed(stage) == ([9], [9])
    stage.write("a/attention/wer", scoring.wenet_wer([("u", "a b c", "a"), *BETTER]))
    yield
    assert summed(stage) == ([7], [7])
    assert stage.rows("value", "superseded_metrics") == [52.94]
    (stage.root / "a").rename(stage.root / "b")
    yield
    assert stage.rows("distinct source_path", "utterances") == [str(stage.root / "b/attention/wer")]
    shutil.rmtree(stage.root)
    yield
    assert (summed(stage), stage.rows("is_missing", "runs")) == (([7], [7]), [True])


@story
def test_a_growing_log_leaves_its_utterances_alone(stage):
    stage.write("log.jsonl", log := [*steps(10, 30, loss=3.125), valid(30, wer=40.0)])
    stage.write("test.json", scoring.manifest(HEARD[:4]))
    yield
    stored = "derived.decodings join (select rowid as place, * from ingested.utterances) using (decoding_id)"
    before = stage.rows("decoding_id, source_line", stored)
    stage.write("log.jsonl", [*log, *steps(40, 50)])
    yield
    assert stage.rows("last_step", "runs") == [50]
    assert stage.rows("decoding_id, source_line", stored) == before and len(before) == 4


@story
def test_icefalls_three_files_are_one_decoding(stage):
    """Only the summary names the setting, and each setting's details overwrite the last one's."""
    name = "ctc_search/{}-test-epoch-9_avg-3.txt".format
    stage.write(name("wer-summary"), scoring.icefall_summary(scale_1=BETTER, scale_2=HEARD))
    stage.write(name("errs"), scoring.icefall_errs())
    stage.write(name("recogs"), scoring.icefall_recogs())
    yield
    expected = [("ctc_search scale_1", "epoch-9_avg-3", None), ("ctc_search scale_2", "epoch-9_avg-3", 7)]
    assert stage.rows("mode, weights, n_errors", "decodings") == expected
    assert stage.rows("value", "leaderboard") == [35.71, 50]
    (stage.root / name("wer-summary")).unlink()
    (stage.root / name("errs")).unlink()
    yield
    assert stage.rows("mode, weights, n_errors", "decodings") == expected
    assert stage.rows("count(*)", "utterances") == [5]


@story
def test_only_the_winner_of_kaldis_grid_is_a_decoding(stage):
    for dataset in ("dev", "test"):
        for point, utterances in (("10_0.0", HEARD), ("11_0.0", BETTER), ("12_0.0", HEARD)):
            stage.write(f"decode_{dataset}/wer_{point}", scoring.compute_wer(utterances))
    yield
    assert stage.rows("dataset, value", "leaderboard") == [("dev", 35.71), ("test", 35.71)]
    stage.write("decode_dev/scoring_kaldi/best_wer", scoring.kaldi_best_wer(BETTER))
    stage.write("decode_dev/scoring_kaldi/wer_details/per_utt", scoring.kaldi_per_utt(BETTER))
    stage.write("decode_test/wer_11_0.0", scoring.compute_wer(HEARD))
    yield
    assert summed(stage) == ([5, 7], [5])
    assert stage.rows("dataset", "decodings", "caveat like '%tuned on this set%'") == ["test"]
    assert stage.rows("count(*)", "runs") == [1]


@story
def test_a_summary_outdates_details_that_are_gone(stage):
    folder = "decode_asr_model_valid.acc.ave/test"
    stage.write(f"{folder}/score_wer/result.txt", scoring.sclite_report(BETTER))
    stage.write("RESULTS.md", scoring.espnet_results({folder: BETTER}))
    yield
    assert stage.rows("round(value, 2), n_errors", "decodings") == [(35.71, 5)]
    shutil.rmtree(stage.root / folder)
    yield
    assert summed(stage) == ([5], [5])
    stage.write("RESULTS.md", scoring.espnet_results({folder: HEARD}))
    yield
    assert (stage.rows("value, n_errors", "decodings"), stage.rows("n_errors", "utterances")) == (
        [(50, None)],
        [],
    )


@story
def test_a_change_to_any_rank_is_seen(stage):
    for name, text in scoring.transcriptions(HEARD[3:], HEARD[:3]).items():
        stage.write(name, text)
    yield
    stage.write("transcriptions/rank_1.hyp.txt", "".join(f"{heard}\n" for *_, heard in BETTER[:3]))
    yield
    assert summed(stage) == ([5], [5])


@story
def test_benchmarks_join_their_own_models(stage):
    for step in (3000, 500):
        for model, accuracy in (("small", 0.25), ("large", 0.5)):
            arguments = f"pretrained=org/{model},revision=step{step}"
            stage.write(f"{step}_{model}.json", scoring.lm_eval_results(arguments, accuracy + step / 10_000))
    yield
    curves = stage.rows("list(value order by seq)", "metrics", "dataset = 'quiz' group by run_id")
    assert curves == [[0.3, 0.55], [0.55, 0.8]]
    assert stage.rows("value", "best_checkpoints") == []


def test_transcripts_can_be_kept_out_erased_and_forgotten(lab):
    noise = Random(0)
    spoken = [(f"u{n}", noise.randbytes(2000).hex(), noise.randbytes(2000).hex()) for n in range(500)]
    lab.write("kept/test.json", scoring.manifest())
    purged = lab.write("purged/test.json", scoring.manifest(spoken))
    lab.refresh()
    size = lab.warehouse.stat().st_size
    purged.unlink()
    lab.write("later/test.json", scoring.manifest(BETTER))
    lab.configure("[utterances]\ntext = false")
    lab.refresh()
    assert lab.query("select count(*), count(reference), count(hypothesis) from utterances") == [(510, 0, 0)]
    assert lab.column("select n_utterances from decoding_pairs") == [5, 5]
    # The noise cannot be compressed, so the file has none of it left.
    assert lab.warehouse.stat().st_size < size - 1_500_000

    lab.configure("")
    forget(lab.config(), ["purged"])
    lab.refresh()
    assert lab.query("select count(*), count(reference) from ingested.utterances") == [(10, 10)]
