"""Says from the words of a metric's name whether less or more of it is better."""

from pipeline.records import Direction
from pipeline.regexes import Regex


def any_word(pattern: str) -> Regex[str]:
    """Matches any of the space-separated alternatives as whole words of a snake_case name."""
    return Regex(rf"(?<![^_])(?:{'|'.join(pattern.split())})(?![^_])")


# Figures about a metric, or about the machinery, whatever quality word stands beside them.
_UNRANKED = any_word(
    "best (?:std|var|variance)(?!_loss) stddev stdev stderr ci sem$ lr runtime time seconds secs? ms$ ms_per "
    "per_second count num number (?<!top_)n_[a-z]+ support threshold thresh patience memory mem baseline "
    "grad_norm gnorm grad(?:ient)?_accuracy accuracy_steps? (?:min|max|epoch|step|gap|drop)$ "
    "^(?:min|max|lowest|highest)(?!_(?:t?_?dcf|[af]de|cllr)(?![a-z])) "
    "(?:loss|reward)_(?:scale|scaler|scaling|weight|coef|coeff|factor|lambda|ratio) "
    "(?:code|prob)_(?:perplexity|ppl) (?:l1|map)_(?:norm|reg|penalty|size) mixed_precision "
    "weight_loss$ rewards_(?:chosen|rejected) (?:chosen|rejected)_rewards? cardinality_error"
)
# Scripts glue words to it, as in `segloss`. `staged.curves.is_loss` says the same in SQL.
_LOSS = any_word(r"(?![fg]loss)[a-z0-9]*loss(?:es)?\d* nll")
_ERROR = any_word("error err")
_LOWER_IS_BETTER = any_word(
    r"wer cer uer ter mer ser ler der jer eer per$ (?:t?cp|(?:tc)?orc|dicp|mimo|sa|ml|[bu])wer wil error err "
    r"ce bce xent cross_?ent(?:ropy)? perplexity ppl bpc bpb bpd bits_per_(?:byte|char|character|dim) "
    r"r?mse r?msle nr?mse mae [sw]?mape mase l1 fid kid fvd fad lpips niqe brisque ece brier crps mcd epe "
    r"(?:min)?[af]de mpjpe nme hd95 hausdorff assd chamfer edit_distance (?:min|act)?t?dcf\d* (?:min)?cllr "
    r"(?:abs|sq)_rel silog fpr\d* fnr false_(?:positive|negative|alarm)_rate (?:mean|median)_rank"
)
# These say what is measured even after a word of the other kind, which is then a task, a model or a data set.
_SCORES = (
    r"accuracy\d* [mav]acc f1 f2 f0_5 m?fscore f_?beta f_score f_?measure precision recall sensitivity "
    r"specificity auc auroc auprc aupr aucpr prauc [a-z]?iou jaccard m?dice (?:sacre)?bleu\d* "
    r"rouge[\dl]?(?:sum)? exact_match success_rate win_rate pass_at_\d+ ndcg\d* mrr\d* psnr ssim"
)
_SCORE = any_word(_SCORES)
_HIGHER_IS_BETTER = any_word(
    rf"{_SCORES} top\d+ prec prc m?ap\d* m?ap[sml] m?ar\d* pq nds pckh? dsc hota mota idf1 uar uas las "
    r"meteor chrf cider spice comet bleurt sari (?:bert|clip|inception|combined|rising)_?score em rewards? "
    r"ep_rew_mean (?:episode|episodic|mean|avg|average)_return msssim snr sdr si_?snri? si_?sdri? pesq "
    r"e?stoi mos r2 mcc matthews kappa qwk pearsonr? spearmanr? kendall corr corrcoef correlation ccc "
    r"sro?cc plcc c_index concordance nmi (?:hits?|hr|[pr])_at_\d+ hit_rate tpr fitness log_?likelihood"
)
# Beside any other word, such as `neg_f1` or `neg_loss`, "negative" names a class or a kind of sample.
_TURNED_ROUND = any_word(
    r"(?:one|1)_minus ^minus neg(?:ative|ated)?_(?:(?:root_)?(?:mean|median|max)_[a-z_]*error|r?mse|r?msle"
    r"|mae|mape|log_?loss|brier|[wc]er|perplexity|ppl|fid|log_?likelihood|(?:si_?)?s[nd]ri?|psnr|ssim)"
)
_OPPOSITE: dict[Direction | None, Direction | None] = {"min": "max", "max": "min", None: None}


def is_loss(metric: str) -> bool:
    return bool(_LOSS.search(metric))


def built_in_direction(metric: str) -> Direction | None:
    """None for anything but a quality metric, and where its words contradict each other."""
    if _UNRANKED.search(metric):
        return None
    direction = _direction_of_words(metric)
    return _OPPOSITE[direction] if _TURNED_ROUND.search(metric) else direction


def _direction_of_words(metric: str) -> Direction | None:
    if is_loss(metric):
        return "min"
    lower, scores = (list(words.finditer(metric)) for words in (_LOWER_IS_BETTER, _SCORE))
    if lower and scores:
        if scores[-1].start() > lower[-1].start():
            return "max"
        return "min" if _ERROR.fullmatch(lower[-1][0]) else None
    return "min" if lower else "max" if _HIGHER_IS_BETTER.search(metric) else None
