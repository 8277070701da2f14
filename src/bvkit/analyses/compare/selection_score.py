"""The score that ranks pipelines."""

from typing import NamedTuple

import numpy as np

from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.significance import compute_corrected_standard_error


class SelectionScore(NamedTuple):
    """Compared lexicographically; higher is better."""

    stable_score: float
    """Balanced accuracy minus one corrected standard error, which penalizes variance across splits."""
    auc: float


def compute_selection_score(held_out: HeldOutPredictions, penalize_variance: bool = True) -> SelectionScore:
    """Score one pipeline. Rounding makes equal accuracies tie, so that AUC decides."""
    metrics = held_out.metrics_by_split
    standard_error = compute_corrected_standard_error(
        metrics["balanced_accuracy"].to_numpy(), held_out.test_train_ratio
    )
    stable_score = round(held_out.balanced_accuracy - penalize_variance * np.nan_to_num(standard_error), 12)
    return SelectionScore(*np.nan_to_num([stable_score, metrics["auc"].mean()]).tolist())
