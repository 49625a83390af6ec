import pytest

from pipeline.formats.wenet.scores import FORMATS
from tests.samples.wenet import LOG, scores
from tests.support.reading import read_text


@pytest.mark.parametrize(
    ("path", "dataset", "variant"),
    [
        ("attention_rescoring/wer", "", "attention_rescoring"),
        ("test_ctc_prefix_beam_search/wer", "", "ctc_prefix_beam_search"),
        ("test_clean_attention/wer", "test_clean", "attention"),
        ("dev_other/ctc_greedy_search/wer", "dev_other", "ctc_greedy_search"),
        ("meeting_avg_5.pt_chunk16_ctc0.3/attention/wer", "meeting", "attention avg_5.pt_chunk16_ctc0.3"),
        ("avg_5.pt_chunk_ctc0.3/attention/wer", "", "attention avg_5.pt_chunk_ctc0.3"),
        ("meeting_chunk_ctc0.3/attention/wer", "meeting", "attention chunk_ctc0.3"),
        ("test_attention_rescoring_chunk16/thchs/wer", "thchs", "attention_rescoring_chunk16"),
        ("test_ctc_greedy_search_chunk-1/test/wer", "", "ctc_greedy_search_chunk-1"),
        ("test_attention/dev_clean/wer", "dev_clean", "attention"),
        ("lm_with_runtime_dev/wer", "dev", "lm_with_runtime"),
        ("wer_attention.txt", "", "attention"),
        ("wer", "", "after_training"),
    ],
)
def test_the_path_names_the_run_the_set_and_the_mode(path, dataset, variant):
    score = read_text(scores("106.25"), f"run/{path}").series("Overall", "test")
    assert (score.value, score.dataset, score.variant) == ([106.25], dataset, variant)
    assert (score.name, score.unit, score.may_be_cer) == ("wer", "percent", True)
    assert FORMATS[0].run_dir(f"/exp/run/{path}") == "/exp/run"


def test_a_run_is_not_taken_for_a_mode_that_its_name_mentions():
    assert FORMATS[0].run_dir("/exp/relative_attention_big/wer") == "/exp/relative_attention_big"


def test_a_damaged_total_is_rejected_and_an_empty_one_is_no_score():
    assert [r.line for r in read_text(scores("6.#5")).rejections] == [9]
    assert read_text("Overall -> 0.00 % N=0 C=0 S=0 D=0 I=0\n").points == {}


def test_a_training_log_that_quotes_a_score_stays_a_log():
    assert read_text(LOG + scores()).format == "wenet-log"
