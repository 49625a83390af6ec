"""Made-up decodings, as each toolkit writes them. A decoding is a list of (id, reference, hypothesis)."""

import json
from itertools import groupby

import kaldialign

HEARD = [
    ("spk-u1", "the red fox runs", "the red box runs far"),
    ("spk-u2", "hello wide world", "hello world"),
    ("spk-u3", "", "um"),
    ("spk-u4", "nothing (laugh) here", ""),
    ("spk-u5", "你 好 世 界", "你 好 世 界"),
]
"""14 tokens, with 1 substitution, 4 deletions and 2 insertions."""


def _alignment(reference, hypothesis):
    """Triples of an operation, a reference token and a hypothesis token; a gap is empty."""
    pairs = kaldialign.align(reference.split(), hypothesis.split(), "")
    return [("C" if r == h else "I" if not r else "D" if not h else "S", r, h) for r, h in pairs]


def _counts(*utterances):
    """Tokens, correct tokens, substitutions, deletions and insertions."""
    operations = [step[0] for _, *sides in utterances for step in _alignment(*sides)]
    c, s, d, i = map(operations.count, "CSDI")
    return c + s + d, c, s, d, i


def _rate(*utterances):
    n, _, *errors = _counts(*utterances)
    return f"{100 * sum(errors) / n if n else 0:.2f}"


def _padded(alignment, side, gap):
    return [(step[side] or gap).ljust(max(map(len, step[1:]))) for step in alignment]


def wenet_wer(utterances=HEARD):
    def counted(*some):
        return "{} % N={} C={} S={} D={} I={}".format(_rate(*some), *_counts(*some))

    text = ""
    for utterance in utterances:
        alignment = _alignment(*utterance[1:])
        lab, rec = (" ".join(_padded(alignment, side, "")) for side in (1, 2))
        text += f"\nutt: {utterance[0]}\nWER: {counted(utterance)}\nlab: {lab} \nrec: {rec} \n\n"
    return (
        f"{text}{'=' * 75}\n\nOverall -> {counted(*utterances)}\nEnglish -> 7.00 % N=100 C=93 S=7 D=0 I=0\n"
    )


def _bracketed(*utterances):
    n, _, s, d, i = _counts(*utterances)
    return f"%WER {_rate(*utterances)} [ {s + d + i} / {n}, {i} ins, {d} del, {s} sub ]"


def compute_wer(utterances=HEARD):
    wrong, size = sum(r != h for _, r, h in utterances), len(utterances)
    sentences = f"%SER {100 * wrong / size:.2f} [ {wrong} / {size} ]"
    return f"{_bracketed(*utterances)}\n{sentences}\nScored {size} sentences, 0 not present in hyp.\n"


def kaldi_best_wer(utterances=HEARD):
    return f"{_bracketed(*utterances)} exp/tri1/decode_dev/wer_12_0.5\n"


def kaldi_per_utt(utterances=HEARD):
    text = ""
    for utterance in utterances:
        name, alignment, (_, c, s, d, i) = utterance[0], _alignment(*utterance[1:]), _counts(utterance)
        ref, hyp, op = ("  ".join(_padded(alignment, side, "***")) for side in (1, 2, 0))
        text += f"{name} ref  {ref}\n{name} hyp  {hyp}\n{name} op   {op}\n{name} #csid {c} {s} {i} {d}\n"
    return text


def speechbrain_wer(utterances=HEARD):
    rule = "=" * 80
    text = f"{compute_wer(utterances)}{rule}\nALIGNMENTS\n\nFormat:\n<utterance-id>, WER DETAILS\n"
    text += "<eps> ; said\n  I   ;  S\n and  ; heard\n"
    for utterance in utterances:
        alignment = _alignment(*utterance[1:])
        ref, op, hyp = (" ; ".join(_padded(alignment, side, "<eps>")) for side in (1, 0, 2))
        text += f"{rule}\n{utterance[0]}, {_bracketed(utterance)}\n{ref}\n{op.replace('C', '=')}\n{hyp}\n"
    return text


def sclite_report(utterances=HEARD):
    n, c, s, d, i = _counts(*utterances)
    text = "\n\n\n      SYSTEM SUMMARY PERCENTAGES by SPEAKER      \n\n"
    text += "   | SPKR   | # Snt # Wrd | Corr    Sub    Del    Ins    Err  S.Err |\n"
    text += f"   | Sum/Avg|    {len(utterances)}    {n} | 96.0    0.7    3.3    0.7    4.7  100.0 |\n\n"
    text += f"   | Sum  |    {len(utterances)}    {n} |  {c}   {s}   {d}   {i}   {s + d + i}   4 |\n\n"
    for utterance in utterances:
        alignment = [
            (o, r, h) if o == "C" else (o, r.upper(), h.upper()) for o, r, h in _alignment(*utterance[1:])
        ]
        ref, hyp = (" ".join(_padded(alignment, side, "***")) for side in (1, 2))
        scores = " ".join(map(str, _counts(utterance)[1:]))
        text += (
            f"id: ({utterance[0]})\nScores: (#C #S #D #I) {scores}\nREF:  {ref} \nHYP:  {hyp} \nEval:  \n\n"
        )
    return text


def espnet_results(rows, heading="exp/asr_train", metric="WER"):
    """`rows` gives a decoding for each name in the first column."""
    text = f"## {heading}\n### {metric}\n\n|dataset|Snt|Wrd|Corr|Sub|Del|Ins|Err|S.Err|\n{'|---' * 9}|\n"
    for name, utterances in rows.items():
        n, *counts = _counts(*utterances)
        shares = "|".join(f"{100 * count / n:.1f}" for count in (*counts, sum(counts[1:])))
        text += f"|{name}|{len(utterances)}|{n}|{shares}|80.0|\n"
    return f"{text}\n"


def icefall_errs(utterances=HEARD, first_counter=0):
    n, c, s, d, i = _counts(*utterances)
    text = f"%WER = {_rate(*utterances)}\nErrors: {i} insertions, {d} deletions, {s} substitutions, over {n} "
    text += f"reference words ({c} correct)\nSee PER-UTT DETAILS: below\n"
    text += "\nPER-UTT DETAILS: corr or (ref->hyp)  \n"
    for counter, (name, *sides) in enumerate(utterances, first_counter):
        words = []
        for is_correct, span in groupby(_alignment(*sides), lambda step: step[0] == "C"):
            _, said, heard = (" ".join(filter(None, side)) or "*" for side in zip(*span, strict=True))
            words.append(said if is_correct else f"({said}->{heard})")
        text += f"{name}-{counter}:\t{' '.join(words)}\n"
    return f"{text}\nSUBSTITUTIONS: count ref -> hyp\n1   fox -> box\n"


def icefall_recogs(utterances=HEARD):
    return "".join(
        f"{u}-{n}:\tref={r.split()}\n{u}-{n}:\thyp={h.split()}\n" for n, (u, r, h) in enumerate(utterances)
    )


def icefall_summary(**settings):
    return "settings\tWER\n" + "".join(
        f"{name}\t{float(_rate(*found))}\n" for name, found in settings.items()
    )


def manifest(utterances=HEARD):
    entries = ({"audio_filepath": f"/audio/{u}", "text": r, "pred_text": h} for u, r, h in utterances)
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


def transcriptions(*ranks):
    return {
        f"transcriptions/rank_{rank}.{name}.txt": "".join(f"{utterance[side]}\n" for utterance in utterances)
        for rank, utterances in enumerate(ranks)
        for name, side in (("hyp", 2), ("ref", 1))
    }


def lm_eval_results(model_args="pretrained=org/tiny,revision=step500", accuracy=0.4, **config):
    scores = {"alias": "quiz", "acc,none": accuracy, "acc_stderr,none": "N/A"}
    sums = {"exact_match,strict-match": accuracy / 2, "exact_match,flexible-extract": 1 - accuracy}
    results = {"results": {"quiz": scores, "gsm8k": sums}, "n-shot": {"quiz": 0, "gsm8k": 5}}
    return json.dumps(results | {"config": {"model_args": model_args, "limit": None} | config}, indent=2)


def _file(name, write):
    return lambda: {name: write().encode()}


SAMPLES = {
    "wenet-wer": _file("attention_rescoring/wer", wenet_wer),
    "kaldi-wer": _file("decode_dev/wer_12_0.5", compute_wer),
    "kaldi-best-wer": _file("decode_dev/scoring_kaldi/best_wer", kaldi_best_wer),
    "kaldi-per-utt": _file("decode_dev/scoring_kaldi/wer_details/per_utt", kaldi_per_utt),
    "speechbrain-wer": _file("wer_test.txt", speechbrain_wer),
    "sclite": _file("decode_asr_model_valid.acc.ave/test/score_wer/result.txt", sclite_report),
    "espnet-results": _file(
        "RESULTS.md", lambda: espnet_results({"decode_asr_model_valid.acc.ave/test": HEARD})
    ),
    "icefall-errs": _file("greedy_search/errs-test-epoch-3-avg-2.txt", icefall_errs),
    "icefall-recogs": _file("greedy_search/recogs-test-epoch-3-avg-2.txt", icefall_recogs),
    "nemo-manifest": _file("test.json", manifest),
    "fairseq2-transcriptions": lambda: {
        n: text.encode() for n, text in transcriptions(HEARD, HEARD[:2]).items()
    },
    "lm-eval": _file("results.json", lm_eval_results),
}
