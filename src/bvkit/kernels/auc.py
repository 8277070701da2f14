"""Area under the ROC curve (AUC), vectorised over rows of scores."""

from typing import Any

import numpy as np
from numba import njit


def compute_auc(y: np.ndarray, scores: np.ndarray) -> Any:
    """Return P(positive score > negative score) + P(tie) / 2 over the last axis of `scores`.

    The result is a float for 1-D `scores`, else an array. It is NaN if `y` has one class or a score is NaN.
    It equals the Mann-Whitney U divided by the pair count; in R, `pROC::auc(direction = "<")`.
    """
    is_positive = np.asarray(y) == 1
    scores = np.asarray(scores, dtype=np.float64)
    if is_positive.ndim != 1 or scores.shape[-1:] != is_positive.shape:
        raise ValueError(
            f"y of shape {is_positive.shape} must be 1-D and match the last axis of scores, "
            f"of shape {scores.shape}."
        )
    aucs = np.full(scores.shape[:-1], np.nan)
    if is_positive.any() and not is_positive.all():
        rows = scores.reshape(-1, is_positive.size)
        scores_by_class = [
            np.ascontiguousarray(rows.compress(mask, axis=1)) for mask in (is_positive, ~is_positive)
        ]
        for class_scores in scores_by_class:
            class_scores.sort()
        _compute_sorted_auc(scores_by_class[0], scores_by_class[1], aucs.reshape(-1))
    return aucs if aucs.ndim else float(aucs)


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_sorted_auc(positives: np.ndarray, negatives: np.ndarray, aucs: np.ndarray) -> None:
    """Write each row's AUC to `aucs` by merging its sorted scores. Skip rows with a NaN, which sorts last."""
    positive_count, negative_count = positives.shape[1], negatives.shape[1]
    for row in range(aucs.size):
        below_count = below_or_tied_count = doubled_u = 0
        for i in range(positive_count):
            while below_count < negative_count and negatives[row, below_count] < positives[row, i]:
                below_count += 1
            while (
                below_or_tied_count < negative_count
                and negatives[row, below_or_tied_count] <= positives[row, i]
            ):
                below_or_tied_count += 1
            doubled_u += below_count + below_or_tied_count
        max_positive, max_negative = positives[row, positive_count - 1], negatives[row, negative_count - 1]
        if max_positive == max_positive and max_negative == max_negative:
            aucs[row] = doubled_u / (2.0 * positive_count * negative_count)
