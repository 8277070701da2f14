"""Classification metrics and curves. BV is the positive class.

A metric that the input does not define, such as sensitivity without a positive sample, is NaN.

A NaN score is a no-call, and is scored as a guess: half an error in sensitivity and specificity, a tie in
each AUC pair that includes it, and a probability of 0.5 in the Brier score. Average precision ranks it last,
and curves exclude it. Optional `weights` are positive, and an integer weight equals that many repeated rows.
"""

import numpy as np
import pandas as pd

METRICS = (
    *("balanced_accuracy", "auc", "average_precision", "sensitivity", "specificity"),
    *("fpr", "fnr", "brier"),
)


def compute_sensitivity(y: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Compute the true positive rate. Samples are on the last axis of `calls`."""
    return _average_last_axis(np.asarray(calls, dtype=bool)[..., y == 1])


def compute_specificity(y: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Compute the true negative rate. Samples are on the last axis of `calls`."""
    return _average_last_axis(~np.asarray(calls, dtype=bool)[..., y == 0])


def compute_balanced_accuracy(y: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Compute the mean of sensitivity and specificity. Samples are on the last axis of `calls`."""
    return (compute_sensitivity(y, calls) + compute_specificity(y, calls)) / 2


def score_calls(y: np.ndarray, scores: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Return 1 for a correct call, 0 for an incorrect call and 0.5 for a no-call."""
    return np.where(np.isnan(scores), 0.5, np.asarray(calls, dtype=bool) == (y == 1))


def compute_squared_errors(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the terms of the Brier score; all NaN if any score is outside [0, 1]."""
    scores = np.where(np.isnan(scores), 0.5, scores)
    return (scores - y) ** 2 if np.all((scores >= 0) & (scores <= 1)) else np.full(y.size, np.nan)


def rank_no_calls_last(scores: np.ndarray) -> np.ndarray:
    """Replace each NaN score with negative infinity."""
    return np.where(np.isnan(scores), -np.inf, scores)


def compute_metrics(
    y: np.ndarray, scores: np.ndarray, calls: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    """Compute each of `METRICS` for one set of samples.

    AUC is the Mann-Whitney statistic, with ties counted as 1/2 (R: `pROC::auc`). Average precision is the
    mean precision at the positive samples' scores (`yardstick::average_precision`). The Brier score is the
    mean of (score - y)^2, and NaN unless all scores are in [0, 1].
    """
    weights = np.ones(y.size) if weights is None else weights
    is_case, correctness = y == 1, score_calls(y, scores, calls)
    case_weights, control_weights = weights[is_case], weights[~is_case]
    sensitivity = compute_weighted_mean(correctness[is_case], case_weights)
    specificity = compute_weighted_mean(correctness[~is_case], control_weights)
    auc = average_precision = np.nan
    if case_weights.size and control_weights.size:
        placements = compute_placements(scores[is_case], scores[~is_case], control_weights)
        auc = compute_weighted_mean(placements, case_weights)
        ranked = rank_no_calls_last(scores)
        cases = ranked[is_case]
        precision = count_at_least(cases, cases, case_weights) / count_at_least(ranked, cases, weights)
        average_precision = compute_weighted_mean(precision, case_weights)
    return {
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "auc": auc,
        "average_precision": average_precision,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "fpr": 1 - specificity,
        "fnr": 1 - sensitivity,
        "brier": compute_weighted_mean(compute_squared_errors(y, scores), weights),
    }


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """Like `np.average`, but empty `values` give NaN."""
    return float((values * weights).sum() / weights.sum()) if values.size else np.nan


def compute_placements(
    scores: np.ndarray, reference: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Compute the fraction of `reference` below each score, with ties as 1/2 (DeLong et al. 1988)."""
    reference, cumulative = _sort_with_cumulative_weights(reference, weights)
    no_call_weight = cumulative[-1] - cumulative[np.count_nonzero(~np.isnan(reference))]
    rank_sums = sum(cumulative[reference.searchsorted(scores, side)] for side in ("left", "right"))
    return np.where(np.isnan(scores), 0.5, (rank_sums + no_call_weight) / (2 * cumulative[-1]))


def count_at_least(
    scores: np.ndarray, thresholds: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Sum the weights of the `scores` that are greater than or equal to each threshold."""
    scores, cumulative = _sort_with_cumulative_weights(scores, weights)
    return cumulative[-1] - cumulative[scores.searchsorted(thresholds, "left")]


def compute_predictive_values(
    sensitivity: np.ndarray | float, specificity: np.ndarray | float, prevalence: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the positive and negative predictive values by Bayes' rule."""
    true_positive = np.multiply(sensitivity, prevalence)
    false_negative = np.multiply(1 - sensitivity, prevalence)
    true_negative, false_positive = specificity * (1 - prevalence), (1 - specificity) * (1 - prevalence)
    with np.errstate(invalid="ignore"):
        ppv = true_positive / (true_positive + false_positive)
        npv = true_negative / (true_negative + false_negative)
    return ppv, npv


def compute_curves(y: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> pd.DataFrame:
    """Compute the ROC and precision-recall curves: one row per threshold, descending from infinity."""
    weights, is_called = np.ones(y.size) if weights is None else weights, ~np.isnan(scores)
    thresholds = np.r_[np.inf, np.unique(scores[is_called])[::-1]]
    false_positives, true_positives = (
        count_at_least(scores[mask], thresholds, weights[mask])
        for mask in (is_called & (y == 0), is_called & (y == 1))
    )
    with np.errstate(invalid="ignore"):
        precision = true_positives / (true_positives + false_positives)
        precision[0] = precision[:2][-1]
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "sensitivity": true_positives / true_positives[-1],
                "fpr": false_positives / false_positives[-1],
                "precision": precision,
            }
        )


def _sort_with_cumulative_weights(
    scores: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending scores, NaN last, and the total weight of the first 0, 1, ..., n of them."""
    if weights is None:
        return np.sort(scores), np.arange(scores.size + 1)
    order = np.argsort(scores)
    return scores[order], np.concatenate([[0], weights[order].cumsum()])


def _average_last_axis(values: np.ndarray) -> np.ndarray:
    """Like `mean(axis=-1)`, but an empty axis gives NaN without a warning."""
    with np.errstate(invalid="ignore"):
        return values.sum(axis=-1) / np.float64(values.shape[-1])
