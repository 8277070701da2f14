"""Test whether study, population or sequencing depth alone predicts the label."""

import numpy as np
import pandas as pd

from bvkit.analyses.compare.populations import count_subjects
from bvkit.core.seeds import create_generator
from bvkit.evaluation.intervals import Estimate, estimate_metrics
from bvkit.evaluation.splits import split_k_fold
from bvkit.training.dataset import Dataset

_MIN_AUC = 0.58
"""A weaker association gets no warning, even if it is statistically significant."""
_FOLD_COUNT = 5


def build_confounder_table(dataset: Dataset, seed: int) -> pd.DataFrame:
    """Tabulate the AUC and a description for each variable that is known and not constant."""
    associations = {
        "study": _evaluate_grouping(dataset, dataset.study, seed),
        "population": _evaluate_grouping(dataset, dataset.population, seed),
        "depth": _evaluate_depth(dataset, seed),
    }
    records = []
    for variable, association in associations.items():
        if association:
            auc, evidence = association
            records.append((variable, *auc, auc.low > 0.5 and auc.value >= _MIN_AUC, evidence))
    columns = ["variable", "auc", "auc_low", "auc_high", "predicts_label", "evidence"]
    return pd.DataFrame(records, columns=columns).astype({"predicts_label": bool})


def build_composition_table(dataset: Dataset) -> pd.DataFrame:
    """Count samples and subjects by population and study. An unknown value is the empty string."""
    groups = pd.DataFrame({"population": dataset.population, "study": dataset.study})
    return pd.DataFrame(
        {"population": population, "study": study, "samples": rows.size, **count_subjects(dataset, rows)}
        for (population, study), rows in sorted(groups.groupby(["population", "study"]).indices.items())
    )


def _evaluate_grouping(dataset: Dataset, groups: np.ndarray, seed: int) -> tuple[Estimate, str] | None:
    """Cross-validate a predictor that scores each sample by its group's positive rate in training."""
    rows = np.flatnonzero(groups != "")
    names, codes = np.unique(groups[rows], return_inverse=True)
    if names.size < 2 or dataset.check_sample_size(rows):
        return None
    y, subject_ids = dataset.y[rows], dataset.subject_ids[rows]
    rng = create_generator(seed, "compare", "confounder")
    scores, fold_ids = np.empty(y.size), np.empty(y.size, dtype=np.intp)
    for fold_id, (train, test) in enumerate(split_k_fold(y, subject_ids, _FOLD_COUNT, rng)):
        # One pseudo-sample at the overall rate defines the score of a group that is absent from training.
        positive_counts = np.bincount(codes[train], y[train], names.size) + y[train].mean()
        scores[test] = (positive_counts / (np.bincount(codes[train], minlength=names.size) + 1))[codes[test]]
        fold_ids[test] = fold_id
    auc = estimate_metrics(y, scores, scores > y.mean(), subject_ids, rng, splits=fold_ids)["auc"]
    sizes, positive_counts = np.bincount(codes), np.bincount(codes, y).astype(int)
    # Describe the groups with the largest positive and negative standardized residuals.
    residuals = (positive_counts - sizes * y.mean()) / np.sqrt(sizes)
    highest, lowest = (
        f"{positive_counts[index] / sizes[index]:.0%} of {sizes[index]:,} samples in {names[index]}"
        for index in (residuals.argmax(), residuals.argmin())
    )
    return auc, f"the label is positive in {highest} and {lowest}"


def _evaluate_depth(dataset: Dataset, seed: int) -> tuple[Estimate, str] | None:
    """Estimate the AUC of sequencing depth, in the direction that makes it at least 0.5."""
    depth = dataset.cohort.table.depth
    rows = np.flatnonzero(~np.isnan(depth))
    if dataset.check_sample_size(rows) or not np.ptp(depth[rows]):
        return None
    y, depth, rng = dataset.y[rows], depth[rows], create_generator(seed, "compare", "confounder")
    auc = estimate_metrics(y, depth, depth > np.median(depth), dataset.subject_ids[rows], rng)["auc"]
    if auc.value < 0.5:
        auc = Estimate(1 - auc.value, 1 - auc.high, 1 - auc.low)
    positive_median, negative_median = (np.median(depth[y == label]) for label in (1, 0))
    return (
        auc,
        f"the median sample has {positive_median:,.0f} reads with {dataset.cohort.outcome} and "
        f"{negative_median:,.0f} without",
    )
