"""Subset importance, and its agreement with other importance measures."""

from itertools import combinations

import numpy as np
import pandas as pd

from bvkit.analyses.rank.folds import FoldRankings
from bvkit.analyses.subsets.fits import LEARNERS, SubsetFits

IMPORTANCE_COLUMNS = [
    *("feature", "importance", "name", "sd", "folds", "paper_importance"),
    *("importance_forest", "importance_logistic", "paper_forest", "paper_logistic"),
    *("native_forest", "native_logistic", "native_relieff"),
    *("with_bv", "prevalence", "pearson_r", "auc_alone", "p_holm"),
]
AGREEMENT_COLUMNS = ["measure", "other", "pearson", "spearman", "shared", "top", "features"]


def build_importance_table(
    fits: SubsetFits, rankings: FoldRankings, univariate_statistics: pd.DataFrame
) -> pd.DataFrame:
    """Return one row per feature that occurs in a subset, by descending importance.

    `paper_importance` is Beck and Foster's measure: the mean AUC of the subsets that contain the feature,
    over both learners. It overrates a feature that is pooled only in a high-AUC fold, so `importance` first
    subtracts each fold's mean AUC. `sd` is its standard deviation over the `folds` that pooled the feature.
    """
    fold_tables = []
    for fold, auc in zip(fits.folds, fits.subset_auc, strict=True):
        member_auc = pd.DataFrame(np.repeat(auc.T, fits.subset_size, axis=0), columns=list(LEARNERS))
        mean_auc = member_auc.groupby(fold.feature_indices[fold.subsets.ravel()]).mean()
        centered_auc = mean_auc - auc.mean(axis=1)
        fold_tables.append(mean_auc.add_prefix("paper_").join(centered_auc.add_prefix("importance_")))
    by_fold = pd.concat(fold_tables)
    for column, prefix in (("importance", "importance_"), ("paper_importance", "paper_")):
        by_fold[column] = by_fold[[prefix + learner for learner in LEARNERS]].mean(axis=1)
    by_feature = by_fold.groupby(level=0)
    table = by_feature.mean().assign(sd=by_feature["importance"].std(), folds=by_feature.size())
    native_scores = pd.DataFrame(
        rankings.scores.mean(axis=0).T, columns=[f"native_{name}" for name in rankings.names]
    )
    table = table.join(native_scores).join(univariate_statistics)[IMPORTANCE_COLUMNS]
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def build_agreement_table(importance: pd.DataFrame, top_count: int) -> pd.DataFrame:
    """Return the correlations and the overlap of the top `top_count` features for pairs of measures."""
    measures = importance.assign(abs_pearson_r=importance["pearson_r"].abs())
    measure_names = ["importance", "abs_pearson_r", "native_forest", "native_logistic", "native_relieff"]
    pairs = [("importance_forest", "importance_logistic"), *combinations(measure_names, 2)]
    top_count = min(top_count, len(measures))
    rows = []
    for pair in pairs:
        values = measures[list(pair)]
        first_top, second_top = (values[name].nlargest(top_count).index for name in pair)
        correlations = [values.corr(method, min_periods=3).iloc[0, 1] for method in ("pearson", "spearman")]
        rows.append((*pair, *correlations, first_top.intersection(second_top).size, top_count, len(measures)))
    return pd.DataFrame(rows, columns=AGREEMENT_COLUMNS)
