"""Held-out AUC along each ranking: for the top N features, and for a sliding window."""

from itertools import product

import numpy as np
import pandas as pd

from bvkit.analyses.subsets.fits import LEARNERS, RANKINGS, SubsetFits
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.kernels.auc import compute_auc
from bvkit.training.dataset import Dataset

TOP_N_COLUMNS = ["ranking", "learner", "features", "auc", "sd"]
WINDOW_COLUMNS = ["ranking", "learner", "first_place", "auc", "sd"]
SUMMARY_COLUMNS = [
    *("ranking", "learner", "few", "auc", "auc_low", "auc_high"),
    *("many", "auc_many", "gain", "gain_low", "gain_high"),
]


def build_top_n_table(fits: SubsetFits, dataset: Dataset) -> pd.DataFrame:
    """Return the mean and standard deviation over folds of the AUC of each ranking's top N features."""
    labels = [dataset.y[fold.split.test] for fold in fits.folds]
    auc = {
        name: list(map(compute_auc, labels, scores, strict=True)) for name, scores in fits.top_scores.items()
    }
    return _summarize_folds(auc, TOP_N_COLUMNS)


def build_sliding_window_table(fits: SubsetFits) -> pd.DataFrame:
    """Return the mean and standard deviation over folds of each window's AUC, by its first rank."""
    return _summarize_folds(fits.window_auc, WINDOW_COLUMNS)


def build_top_n_summary_table(fits: SubsetFits, dataset: Dataset, seed: int) -> pd.DataFrame:
    """Estimate the AUC of the top `subset_size` features, and the gain from the largest N."""
    splits = dict(enumerate(fold.split for fold in fits.folds))

    def collect_predictions(name: str, learner_index: int, top_count: int) -> HeldOutPredictions:
        fold_scores = (scores[learner_index, top_count - 1] for scores in fits.top_scores[name])
        predictions = dict(enumerate((scores, scores >= 0.5) for scores in fold_scores))
        return HeldOutPredictions.from_splits(dataset.y, dataset.subject_ids, splits, predictions)

    records = []
    for name, (learner_index, learner) in product(RANKINGS, enumerate(LEARNERS)):
        max_top_count = fits.top_scores[name][0].shape[1]
        small_set = collect_predictions(name, learner_index, fits.subset_size)
        large_set = collect_predictions(name, learner_index, max_top_count)
        rng = create_generator(seed, "subset intervals", name, learner)
        auc = small_set.estimate_metrics(rng)["auc"]
        gain = large_set.estimate_differences(small_set, rng)["auc"]
        records.append((name, learner, fits.subset_size, *auc, max_top_count, auc.value + gain.value, *gain))
    return pd.DataFrame(records, columns=SUMMARY_COLUMNS)


def _summarize_folds(auc_by_ranking: dict[str, list[np.ndarray]], columns: list[str]) -> pd.DataFrame:
    rows = [
        (name, learner, step, fold_values.mean(), fold_values.std(ddof=1))
        for name, auc_by_fold in auc_by_ranking.items()
        for learner, auc_by_step in zip(LEARNERS, np.stack(auc_by_fold, axis=-1), strict=True)
        for step, fold_values in enumerate(auc_by_step, start=1)
    ]
    return pd.DataFrame(rows, columns=columns)
