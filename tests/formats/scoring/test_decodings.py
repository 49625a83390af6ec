"""Each toolkit's files give the same utterances, and their paths name the run, set, mode and weights."""

import json

import pytest

from pipeline.errors import BadFile
from pipeline.reading.passes import read_pass
from pipeline.reading.source import open_source
from pipeline.records import Counts
from tests.samples import scoring
from tests.samples.scoring import HEARD
from tests.support.reading import format_of, read, write

WITH_UTTERANCES = (
    *("wenet-wer", "kaldi-per-utt", "speechbrain-wer", "sclite"),
    *("icefall-errs", "icefall-recogs", "nemo-manifest"),
)
# As `sclite -o pra` wraps a long line.
WRAPPED = """\n\n\t\tDUMP OF SYSTEM ALIGNMENT STRUCTURE\n\nSystem name:   hyp.trn\n
Speaker sentences   0:  spk1   #utts: 2
id: (spk1-u1)
Scores: (#C #S #D #I) 5 1 1 1
REF:  the red FOX runs OVER
HYP:  the red BOX runs ****
Eval:         S        D

>> REF:  the hill ***
>> HYP:  the hill FAR
>> Eval:          I

id: (spk1-u2)
Scores: (#C #S #D #I) 0 0 0 0

"""


def scored(directory, files):
    """The first file's last series, its decoding, its utterances, and the rejections."""
    path = write(directory, files)
    with open_source(str(path), path.stat().st_size) as source:
        found = read_pass(source, format_of(path))
    if not (track := found.tracks.get("")) or not track.decodings:
        return None, None, [], found.rejections
    index, decoding = list(track.decodings.items())[-1]
    table = found.utterances.get(("", index))
    return track.series[index], decoding, table.to_pylist() if table else [], found.rejections


def texts(utterances):
    return [(utterance["reference"], utterance["hypothesis"]) for utterance in utterances]


@pytest.mark.parametrize("name", WITH_UTTERANCES)
def test_every_toolkit_gives_the_same_counts_text_and_keys(tmp_path, name):
    files = scoring.SAMPLES[name]()
    _, decoding, utterances, rejections = scored(tmp_path, files)
    _, expected, alike, _ = scored(
        tmp_path, {"m.json": scoring.manifest([(u, r.upper(), h) for u, r, h in HEARD])}
    )
    assert (decoding.value, decoding.counts, rejections) == (50, Counts(5, 14, 7, 1, 4, 2), [])
    assert texts(utterances) == [utterance[1:] for utterance in HEARD]
    assert [(u["n_deletions"], u["n_insertions"]) for u in utterances] == [
        (0, 1),
        (1, 0),
        (0, 1),
        (3, 0),
        (0, 0),
    ]
    assert [u["utterance_key"] for u in utterances] == [u["utterance_key"] for u in alike]
    assert decoding.references_digest == expected.references_digest
    lines = next(iter(files.values())).decode().split("\n")
    assert all(u["utterance_id"] in lines[u["source_line"] - 1] for u in utterances)


@pytest.mark.parametrize(
    ("path", "writer", "described"),
    [
        ("dev_avg_30.pt_chunk16/attention/wer", "wenet_wer", "test|dev|attention chunk16|avg_30.pt|wer"),
        ("decode/scoring_kaldi/best_wer", "kaldi_best_wer", "test||decode||wer"),
        ("decode_tgsmall_dev_clean/scoring_kaldi/best_cer", "kaldi_best_wer", "valid|dev_clean|tgsmall||cer"),
        ("decode_eval2000_sw1_tg.si/cer_9", "compute_wer", "test|eval2000|sw1_tg_first_pass||cer"),
        ("decode_callhome_it4/wer_9_0.5", "compute_wer", "test|callhome|decode|it4|wer"),
        ("cer_dev-other.txt", "speechbrain_wer", "valid|dev-other|after_training||cer"),
        ("wer_eval", "compute_wer", "test|eval|after_training||wer"),
        ("wer_results/wer_test.txt", "speechbrain_wer", "test|test|after_training||wer"),
        (
            "decode_asr_lm_lm_x_valid.loss.ave_asr_model_valid.acc.ave/org/dev/score_ter/result.txt",
            "sclite_report",
            "valid|dev|decode_asr_lm_lm_x_valid.loss.ave|valid.acc.ave|ter",
        ),
        ("my_options/et05/score_wer/result.txt", "sclite_report", "test|et05|my_options||wer"),
        (
            "decode_test_clean_model.val5.avg.best_lm/result.wrd.txt",
            "sclite_report",
            "test|test_clean|lm|model.val5.avg.best|wer",
        ),
        ("system_a.trn.raw", "sclite_report", "test||system_a||wer"),
        (
            "greedy_search/errs-dev-clean-greedy_search-iter-80_avg-2-context-2-use-averaged-model.txt",
            "icefall_errs",
            "valid|dev-clean|greedy_search context-2|iter-80_avg-2-use-averaged-model|WER",
        ),
        ("test_other.jsonl", "manifest", "test|test_other|after_training||wer"),
        ("quartznet.json", "manifest", "test||quartznet||wer"),
    ],
)
def test_what_a_path_names(tmp_path, path, writer, described):
    series, decoding, *_ = scored(tmp_path, {f"run/{path}": getattr(scoring, writer)()})
    assert "|".join((series.split, series.dataset, decoding.mode, decoding.weights, series.name)) == described
    assert format_of(tmp_path / "run" / path).run_dir(f"/exp/run/{path}") == "/exp/run"


@pytest.mark.parametrize("name", ["wenet-wer", "speechbrain-wer", "sclite", "icefall-errs"])
def test_utterances_that_do_not_add_up_are_rejected_and_the_total_stays(tmp_path, name):
    ((path, content),) = scoring.SAMPLES[name]().items()
    lacking = b"\n".join(line for line in content.split(b"\n") if b"spk-u5" not in line)
    _, decoding, utterances, (rejection,) = scored(tmp_path, {path: lacking})
    assert (decoding.value, decoding.counts.n_errors, utterances) == (50, 7, [])
    assert "in 10 tokens" in rejection.reason and "in 14 tokens" in rejection.reason


@pytest.mark.parametrize("name", ["kaldi-per-utt", "icefall-recogs", "nemo-manifest"])
def test_a_file_with_no_total_gives_no_rate_if_it_is_cut_inside_an_utterance(tmp_path, name):
    ((path, content),) = scoring.SAMPLES[name]().items()
    _, decoding, _, rejections = scored(tmp_path, {path: content[: content.rindex(b"spk-u5") + 12]})
    assert (decoding, len(rejections)) == (None, 1)


@pytest.mark.parametrize("name", WITH_UTTERANCES)
@pytest.mark.parametrize("ending", [b"\r", b" \r\n"])
def test_line_endings_do_not_matter(tmp_path, name, ending):
    ((path, content),) = scoring.SAMPLES[name]().items()
    _, decoding, utterances, _ = scored(tmp_path, {path: content.replace(b"\n", ending)})
    assert (decoding.value, texts(utterances)) == (50, [utterance[1:] for utterance in HEARD])


def test_sclite_wraps_long_alignments_and_prints_none_for_an_empty_utterance(tmp_path):
    _, decoding, utterances, _ = scored(tmp_path, {"hyp.trn.pra": WRAPPED})
    assert decoding.counts == Counts(2, 7, 3, 1, 1, 1)
    assert texts(utterances) == [
        ("the red fox runs over the hill", "the red box runs the hill far"),
        ("", ""),
    ]


def test_sclite_keeps_capitals_where_it_was_told_to(tmp_path):
    cased = WRAPPED.replace("REF:  the", "Attributes: Case_sensitve \nREF:  The", 1)
    assert scored(tmp_path, {"hyp.trn.pra": cased})[2][0]["reference"].startswith("The red FOX")


def test_the_last_of_two_scorings_in_one_file_stands(tmp_path):
    _, decoding, utterances, _ = scored(tmp_path, {"wer": scoring.wenet_wer() + scoring.wenet_wer(HEARD[:2])})
    assert (decoding.value, len(utterances)) == (42.86, 2)


def test_a_space_and_a_semicolon_are_characters_like_others(tmp_path):
    text = scoring.speechbrain_wer([("7", "a _ ; b", "a _ ; c")]).replace("_", " ")
    assert texts(scored(tmp_path, {"cer.txt": text})[2]) == [("a <space> ; b", "a <space> ; c")]


def test_a_manifests_own_counts_are_kept_and_unspaced_text_is_scored_by_character(tmp_path):
    own = {
        "audio_filepath": "a.wav",
        "text": "Hello, world.",
        "pred_text": "hello word",
        "wer": 0.5,
        "tokens": 2,
    }
    _, decoding, (first, again), _ = scored(tmp_path, {"own.json": f"{json.dumps(own)}\n" * 2})
    assert decoding.counts == Counts(2, 4, 2, None, None, None)
    assert first["utterance_key"] != again["utterance_key"]
    series, decoding, *_ = scored(tmp_path, {"zh.json": scoring.manifest([("a", "你好世界", "你号世界")])})
    assert (series.name, decoding.value) == ("cer", 25)


def test_fairseq2s_ranks_are_pooled_and_a_training_gives_its_last_whole_validation(tmp_path):
    series, decoding, *_ = scored(tmp_path / "a", scoring.transcriptions(HEARD[:2], HEARD[2:]))
    assert (series.split, decoding.counts) == ("test", Counts(5, 14, 7, 1, 4, 2))
    early = [(name, reference, "") for name, reference, _ in HEARD]
    ranks = scoring.transcriptions(early[:2] + HEARD[:2] + early[:2], early[2:] + HEARD[2:] + early[2:4])
    series, decoding, *_ = scored(tmp_path / "b", ranks | {"metrics/train.jsonl": ""})
    assert (series.split, series.variant, decoding.counts.n_errors) == ("valid", "last_validation", 7)
    with pytest.raises(BadFile, match="differ in number"):
        scored(tmp_path / "c", scoring.transcriptions(HEARD) | {"transcriptions/rank_0.ref.txt": "one\n"})


def test_results_md_tells_experiments_apart_and_finds_a_tag_in_a_heading(tmp_path):
    text = scoring.espnet_results({"decode_asr_model_valid.acc.ave/test": HEARD}, "exp/a", "CER")
    text += scoring.espnet_results({"org/dev": HEARD[:2]}, "exp/b/decode_asr_model_valid.acc.ave")
    found = read(write(tmp_path, {"RESULTS.md": text}))
    one, other = found.series("Err", track="a"), found.series("Err", track="b")
    assert (one.name, one.dataset, one.value) == ("cer", "test", [50])
    assert (other.name, other.dataset, other.value, other.variant) == ("wer", "dev", [42.9], one.variant)


@pytest.mark.parametrize(
    ("path", "model_args", "step", "output_dir"),
    [
        ("results.json", "pretrained=org/tiny,revision=step500", 500, "org/tiny"),
        ("results.json", {"pretrained": "org/base", "peft": "/x/run/checkpoint-70/"}, 70, "/x/run"),
        (
            "__x__run__checkpoint-9/results_2025-01-01T10-00-00.json",
            "pretrained=/x/run/checkpoint-9",
            9,
            "/x/run",
        ),
        ("checkpoints/step_30/eval/results.json", "", 30, None),
        ("evals/tiny_step8.json", "load=/x/tiny,iteration=12", 12, "/x/tiny"),
        ("results.json", "pretrained=org/step-1b", None, "org/step-1b"),
    ],
)
def test_a_benchmarks_step_and_weights(tmp_path, path, model_args, step, output_dir):
    file = write(tmp_path, {f"run/{path}": scoring.lm_eval_results(model_args, limit=100)})
    found = read(file)
    score = found.series("exact_match,strict-match", "test", dataset="gsm8k")
    assert (score.value, score.step, score.variant) == ([0.2], [step], "5-shot strict-match limit 100")
    assert (found.track.output_dir, len(found.track.series)) == (output_dir, 3)
    assert format_of(file).run_dir(f"/exp/run/{path}") == "/exp/run"


def test_half_a_character_in_a_benchmarks_name_is_replaced(tmp_path):
    file = write(tmp_path, {"results.json": scoring.lm_eval_results().replace("quiz", r"quiz\ud800")})
    assert read(file).series("acc,none", "test", dataset="quiz\ufffd").value == [0.4]
