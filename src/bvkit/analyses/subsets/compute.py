"""The subset study of Beck and Foster 2015 (BioData Mining 8:23)."""

from dataclasses import dataclass

import pandas as pd

from bvkit.analyses.rank.compute import RankResult, find_skip_reason
from bvkit.analyses.rank.folds import rank_in_folds
from bvkit.analyses.rank.settings import FoldSettings, RankSettings
from bvkit.analyses.rank.univariate import compute_univariate_statistics
from bvkit.analyses.subsets import curves, importance
from bvkit.analyses.subsets.fits import RANKINGS, SubsetFits, find_scorable_folds, fit_subsets
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.core.settings.base import project_settings
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import Dataset

_TABLE_COLUMNS = {
    "subset_importance": importance.IMPORTANCE_COLUMNS,
    "importance_agreement": importance.AGREEMENT_COLUMNS,
    "top_n": curves.TOP_N_COLUMNS,
    "sliding_window": curves.WINDOW_COLUMNS,
    "top_n_summary": curves.SUMMARY_COLUMNS,
    "subset_folds": ["fold", "test_samples", "pool", "subsets", "auc_forest", "auc_logistic"],
}


@dataclass(frozen=True, eq=False)
class SubsetResult:
    """Feature importance measured by the held-out AUC of small feature subsets.

    This is `Result.analysis` of `bvkit.subsets`.

    Attributes
    ----------
    settings : SubsetSettings
        The settings of the analysis.
    tables : dict of str to pandas.DataFrame
        `subset_importance` (the main table), `importance_agreement`, `top_n`, `sliding_window`,
        `top_n_summary` and `subset_folds` (one row per scored fold).
    fold_count : int
        The number of cross-validation folds, including any that could not be scored.
    subset_size : int
        The number of features per subset; below `settings.subset_size` if too few features vary.
    feature_count : int
        The number of features that vary in the cohort.
    outcome : str
        What a positive label means.
    skip_reason : str or None
        The reason why the analysis was skipped, in which case the tables are empty.
    """

    settings: SubsetSettings
    tables: dict[str, pd.DataFrame]
    fold_count: int
    subset_size: int
    feature_count: int
    outcome: str
    skip_reason: str | None


def compute_subset_importance(
    dataset: Dataset, settings: SubsetSettings, runner: Runner, rank_result: RankResult | None = None
) -> SubsetResult:
    """Score the top N features, sliding windows and random subsets with a forest and a lasso in each fold.

    A compatible `rank_result` for the same `dataset` avoids recomputing the rankings and changes no value.
    """
    if rank_result and _can_reuse_rankings(rank_result, settings):
        rankings = rank_result.rankings.select_first_repeat(RANKINGS)
        statistics = rank_result.univariate_statistics
    else:
        rank_settings = project_settings(RankSettings, settings, rankings=RANKINGS, rank_repeats=1)
        rankings = rank_in_folds(dataset, rank_settings, runner, "Ranking features for subsets")
        statistics = compute_univariate_statistics(dataset, settings)
    feature_count = int(statistics["p_holm"].notna().sum())
    skip_reason = find_skip_reason(dataset, rankings)
    if not skip_reason and len(find_scorable_folds(rankings)) < 2:
        skip_reason = "at least 2 folds must have a feature that varies in their training samples; only 1 has"
    if skip_reason:
        tables = {name: pd.DataFrame(columns=columns) for name, columns in _TABLE_COLUMNS.items()}
        return SubsetResult(
            settings,
            tables,
            rankings.fold_count,
            settings.subset_size,
            feature_count,
            dataset.outcome,
            skip_reason,
        )

    fits = fit_subsets(dataset, rankings, settings, runner)
    importance_table = importance.build_importance_table(fits, rankings, statistics)
    tables = {
        "subset_importance": importance_table,
        "importance_agreement": importance.build_agreement_table(importance_table, settings.top),
        "top_n": curves.build_top_n_table(fits, dataset),
        "sliding_window": curves.build_sliding_window_table(fits),
        "top_n_summary": curves.build_top_n_summary_table(fits, dataset, settings.seed),
        "subset_folds": _build_fold_table(fits),
    }
    return SubsetResult(
        settings, tables, rankings.fold_count, fits.subset_size, feature_count, dataset.outcome, None
    )


def _can_reuse_rankings(rank_result: RankResult, settings: SubsetSettings) -> bool:
    settings_match = project_settings(FoldSettings, rank_result.settings) == project_settings(
        FoldSettings, settings
    )
    return settings_match and set(RANKINGS) <= set(rank_result.rankings.names)


def _build_fold_table(fits: SubsetFits) -> pd.DataFrame:
    rows = [
        (fold.index + 1, fold.split.test.size, len(set(fold.subsets.flat)), len(fold.subsets), *auc.mean(1))
        for fold, auc in zip(fits.folds, fits.subset_auc, strict=True)
    ]
    return pd.DataFrame(rows, columns=_TABLE_COLUMNS["subset_folds"])
