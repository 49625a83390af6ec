"""Names as scripts and libraries spell them, by the direction in which they should be ranked."""

import pytest

from pipeline.metrics.directions import is_loss
from pipeline.metrics.names import Vocabulary
from pipeline.metrics.units import has_unit

NAMES = Vocabulary({})
LOWER = """
    loss segloss regloss logloss mlogloss avgloss L1Loss l1loss loss2 dice_loss iou_loss reward_loss
    gloss_loss loss_sem_seg var_loss std_loss neg_loss loss_neg negative_loss nll NegativeLogLikelihood
    neg_log_likelihood neg_si_snr negative_psnr 1-accuracy one_minus_ssim cross_entropy binary_crossentropy
    bce ce ppl word_perplexity bits_per_byte bpc WER gloss_wer cpWER cpwer tcpwer wer_ar wer_top1 CER PER
    phone_per DER JER EER minDCF min_dcf mindcf min_tdcf actDCF minDCF08 min_cllr minADE minFDE min_ade_6
    ade fde top1_error top5_err err_top5 error classification_error recall_error mean_squared_error
    mean_squared_logarithmic_error RMSE rmse_log MAE sMAPE wmape reward_mse abs_rel sq_rel silog FID
    fid50k_fid KID FVD LPIPS NIQE ECE brier_score CRPS MCD EPE MPJPE pa_mpjpe NME hd95 hausdorff_distance
    ASSD chamfer_distance edit_distance FPR95 false_negative_rate mean_rank
"""
HIGHER = """
    accuracy gloss_accuracy gloss_bleu floss_f1 lossless_accuracy balanced_accuracy acc_norm top_k_accuracy
    top_n_accuracy top_k_categorical_accuracy Acc@5 aAcc mAcc answer_f1 answer_accuracy answer_em
    power_accuracy flower_accuracy lower_accuracy tower_recall viewer_auc ser_accuracy mae_accuracy
    error_detection_f1 error_correction_precision ade_miou ade20k_miou l1_accuracy ce_accuracy negative_f1
    neg_recall neg_acc f1_negative negative_mse neg_mean_squared_error neg_root_mean_squared_error
    neg_mean_absolute_error neg_log_loss neg_brier_score negative_wer 1-WER one_minus_cer mean_io_u
    binary_io_u one_hot_mean_io_u io_u MeanIoU mIoU fwIoU sem_seg_miou Dice DSC jaccard_index PQ NDS PCKh
    HOTA MOTA IDF1 mAP MAP@5 MAP@50 mAP@.5 AP75 APs AR@100 bbox_mAP_50 nDCG@10 MRR@10 ms_marco_mrr Hits@10
    HR@10 P@1 R@5 Recall@20 pass@1 EM exact_match drop_f1 F0.5 fbeta_score rougeL rouge1_fmeasure BLEU-4
    sacrebleu chrF chrF++ METEOR CIDEr SPICE COMET BLEURT BERTScore CLIPScore SARI UAS LAS UAR PSNR SSIM
    ms_ssim MS-SSIM SI-SNR si_sdri PESQ STOI MOS r2_score cohen_kappa MCC pearson_cosine spearman_cosine
    kendall_tau CCC SROCC PLCC c_index NMI AUROC auc_pr average_precision sensitivity specificity TPR
    log_likelihood reward episode_return success_rate win_rate
"""
NEITHER = """
    gloss glosses glossary_size floss lossless lossy blossom answer answer_length power gpu_power tower
    lower fewer flower viewer newer mixed_precision feature_map_norm l1_norm l1_penalty loss_scale
    loss_weight loss_std loss_var accuracy_std accuracy_sem accuracy_gap accuracy_drop accuracy_l1
    best_accuracy max_accuracy min_loss min_delta min_fdemo loss_min reward_max error_count n_errors
    num_correct gradient_acc acc_steps latency_ms ms_per_batch loss_time runtime samples_per_second
    tokens_per_step lr grad_norm weight_decay entropy kl elbo temperature epsilon momentum mapping remap
    heatmap apple party center certainty iteration memory_mb f1_threshold recall_support negative negatives
    neg_samples 1-shot
"""


@pytest.mark.parametrize(
    ("names", "direction"), [(LOWER, "min"), (HIGHER, "max"), (NEITHER, None)], ids=["min", "max", "none"]
)
def test_names_are_matched_as_words(names, direction):
    assert [name for name in names.split() if NAMES.direction(NAMES.metric_name(name)) != direction] == []


@pytest.mark.parametrize(
    "names", ["MAP@5 MAP@50 MAP@500", "mAP@.5 mAP@5", "R@.5 R@5", "chrF chrF+ chrF++", "WER 1-WER neg_wer"]
)
def test_different_quantities_keep_different_names(names):
    assert len({NAMES.metric_name(name) for name in names.split()}) == len(names.split())


@pytest.mark.parametrize("names", ["mAP@.5 mAP@0.5 mAP50", "mAP@.5:.95 mAP50-95", "mean_io_u MeanIoU mIoU"])
def test_one_quantity_gets_one_name(names):
    assert len({NAMES.metric_name(name) for name in names.split()}) == 1


def test_a_word_that_holds_loss_does_not_hide_a_unit():
    assert has_unit("gloss_accuracy") and has_unit("gloss_wer") and not has_unit("dice_loss")


def test_the_models_know_the_same_losses(lab):
    names = sorted({NAMES.metric_name(name) for name in (LOWER + HIGHER + NEITHER).split()} - {"iteration"})
    lab.write("a/log.jsonl", [{"step": 1} | {f"val_{name}": 0.5 for name in names}])
    lab.refresh()
    found = dict(lab.query("select metric, is_loss from staged.curves"))
    assert (
        found == {metric: is_loss(metric) for metric in found} and found["segloss"] > found["gloss_accuracy"]
    )
    boards = dict(lab.query("select metric, board from leaderboard"))
    assert boards["gloss_accuracy"] == "valid gloss_accuracy"
    assert boards["segloss"].startswith("valid segloss (")
