"""Classify key taxa as shared between populations or specific to one."""

import numpy as np
import pandas as pd

from bvkit.analyses.explain.job import ExplainJob
from bvkit.analyses.rank.univariate import run_rank_sum_test
from bvkit.core.seeds import create_generator
from bvkit.evaluation.intervals import Estimate, estimate_metrics
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.training.associations import is_varying
from bvkit.training.dataset import TOTAL

_COLUMNS = ["feature", "name", "scope", "populations", "in_cluster_of", "direction", "importance"]


def build_shared_taxa_table(
    job: ExplainJob, key_taxa: pd.DataFrame, permutation_importance: pd.DataFrame
) -> pd.DataFrame:
    """Return one row per feature that is a key taxon in any population.

    Another population may lack power, so "specific" also requires `_is_population_specific`.
    """
    rows = []
    subpopulations = [name for name in key_taxa["population"].unique() if name != TOTAL]
    clustered = permutation_importance[permutation_importance["in_cluster"].astype(bool)]
    key_rows = key_taxa[key_taxa["is_key"].astype(bool)]
    for (feature, name), feature_rows in key_rows.groupby(["feature", "name"], sort=False):
        key_in = [population for population in feature_rows["population"] if population != TOTAL]
        others = [population for population in subpopulations if population not in key_in]
        scope = ("whole cohort", "found in one", "shared")[min(len(key_in), 2)]
        if scope == "found in one" and _is_population_specific(job, feature, key_in[0], others):
            scope = "specific"
        cluster_populations = clustered.loc[clustered["feature"] == feature, "population"]
        population_lists = (
            " | ".join(key_in),
            " | ".join(cluster_populations[cluster_populations.isin(others)]),
        )
        top_row = feature_rows.loc[feature_rows["importance"].idxmax()]
        rows.append((feature, name, scope, *population_lists, top_row["direction"], top_row["importance"]))
    return pd.DataFrame(sorted(rows, key=lambda row: row[-1], reverse=True), columns=_COLUMNS)


def _is_population_specific(job: ExplainJob, feature: str, population: str, others: list[str]) -> bool:
    """Test that the univariate association is significant in `population` and stronger than in `others`."""
    if not others or not _is_significant(job, feature, population):
        return False
    auc = _estimate_auc(job, feature, population)
    return all(_is_stronger(auc, _estimate_auc(job, feature, other)) for other in others)


def _find_observed_rows(job: ExplainJob, feature: str, population: str) -> tuple[np.ndarray, int]:
    """Return the population's rows in which `feature` is not missing, and its column."""
    column, rows = job.dataset.features.index(feature), job.population_rows[population]
    return rows[~np.isnan(job.dataset.X[rows, column])], column


def _is_significant(job: ExplainJob, feature: str, population: str) -> bool:
    """Apply the rank-sum test with Bonferroni correction: the model selected `feature` on the same data."""
    dataset, (rows, column) = job.dataset, _find_observed_rows(job, feature, population)
    if dataset.check_sample_size(rows):
        return False
    p_value = run_rank_sum_test(dataset.X[rows, column, None], dataset.y[rows], dataset.subject_ids[rows])[
        1, 0
    ]
    test_count = is_varying(dataset.X[job.population_rows[population]]).sum()
    return bool(p_value * test_count < SIGNIFICANCE_LEVEL)


def _estimate_auc(job: ExplainJob, feature: str, population: str) -> Estimate:
    dataset, (rows, column) = job.dataset, _find_observed_rows(job, feature, population)
    if not rows.size:
        return Estimate(np.nan, np.nan, np.nan)
    y, rng = dataset.y[rows], create_generator(job.settings.seed, "link with BV", population)
    return estimate_metrics(y, dataset.X[rows, column], y, dataset.subject_ids[rows], rng)["auc"]


def _is_stronger(auc: Estimate, other_auc: Estimate) -> bool:
    """Test whether the 95% confidence interval of the AUC difference excludes 0 in the direction of `auc`.

    The interval is Zou and Donner's method of variance estimates recovery (MOVER).
    """
    upper, lower = (other_auc, auc) if auc.value < 0.5 else (auc, other_auc)
    return bool(upper.value - lower.value > np.hypot(upper.value - upper.low, lower.high - lower.value))
