"""Univariate association of each feature with the label in the whole cohort. No model uses it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from bvkit.core.settings.base import FitSettings
from bvkit.evaluation.significance import adjust_p_values_holm
from bvkit.training.associations import compute_pearson, is_varying
from bvkit.training.dataset import Dataset

_MAX_BLOCK_ELEMENTS = 1 << 20


def compute_univariate_statistics(dataset: Dataset, settings: FitSettings) -> pd.DataFrame:
    """Return each feature's direction, effect sizes and Holm-adjusted p-value, in dataset column order.

    Overlapping training sets make the top of a ranking look stable even on noise; `p_holm` detects that.
    """
    all_rows = np.arange(dataset.y.size)
    # The CLR of a rare taxon is determined by the other taxa, so use the uncentered log instead.
    unfiltered_settings = replace(
        settings, min_prevalence=0.0, transform="shares" if settings.transform == "shares" else "log"
    )
    X = dataset.fit_preprocessing(all_rows, unfiltered_settings).apply(dataset.X)
    block_width = max(1, _MAX_BLOCK_ELEMENTS // all_rows.size)
    auc, p_values = np.hstack(
        [
            run_rank_sum_test(X[:, start : start + block_width], dataset.y, dataset.subject_ids)
            for start in range(0, X.shape[1], block_width)
        ]
    )
    varies = is_varying(X)
    return pd.DataFrame(
        {
            "feature": dataset.features,
            "name": dataset.display_names,
            "with_bv": np.select([auc > 0.5, auc < 0.5], ["higher", "lower"], ""),
            "prevalence": np.where(dataset.is_taxon, (dataset.X > 0).mean(axis=0), np.nan),
            "pearson_r": np.where(varies, compute_pearson(X, dataset.y), np.nan),
            "auc_alone": auc,
            "p_holm": adjust_p_values_holm(np.where(varies, p_values, np.nan)),
        }
    )


def run_rank_sum_test(X: np.ndarray, y: np.ndarray, subject_ids: np.ndarray) -> np.ndarray:
    """Return shape (2, columns): the AUC and the two-sided Wilcoxon rank-sum p-value of each column.

    Subjects have equal weight in the test. Its variance is the maximum of the permutation variance and the
    subject-clustered variance, so that neither repeated samples nor very rare taxa inflate significance.
    """
    sample_count, positive_count = y.size, int(y.sum())
    ranks = pd.DataFrame(X).rank().to_numpy() - (sample_count + 1) / 2
    auc = 0.5 + ranks[y == 1].sum(axis=0) / (positive_count * (sample_count - positive_count))
    weights = 1 / np.bincount(subject_ids)[subject_ids]
    contrasts = weights * (y - np.average(y, weights=weights))
    permutation_variance = (ranks**2).sum(axis=0) * (contrasts @ contrasts) / (sample_count - 1)
    centered_ranks = ranks - weights @ ranks / weights.sum()
    subject_sums = sparse.csr_array((contrasts, (subject_ids, np.arange(sample_count)))) @ centered_ranks
    variance = np.maximum(permutation_variance, (subject_sums**2).sum(axis=0))
    z = np.divide(
        subject_sums.sum(axis=0), np.sqrt(variance), out=np.zeros(variance.size), where=variance > 0
    )
    # p = 1 if the subject-weighted statistic and the sample-level AUC have opposite directions.
    return np.array([auc, 2 * special.ndtr(-np.maximum(z * np.sign(auc - 0.5), 0))])
