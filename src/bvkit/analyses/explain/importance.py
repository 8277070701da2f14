"""Permutation importance tables, by feature and by cluster of correlated features."""

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.analyses.explain.population import PopulationRecords

_ESTIMATE_COLUMNS = ["importance", "importance_low", "importance_high"]
IMPORTANCE_COLUMNS = [
    *("population", "feature", "name", *_ESTIMATE_COLUMNS, "above_zero", "direction"),
    *("probability_shift", "probability_trend", "selected", "in_cluster"),
]
CLUSTER_COLUMNS = [
    *("population", "feature", "name", "size", *_ESTIMATE_COLUMNS),
    *("sum_of_members", "hides_members", "recurs", "members", "member_names"),
]
_MIN_DIRECTION_RATIO = 0.5  # |signed change| / absolute change: 75% of the change has one sign.
_MIN_JACCARD_INDEX = 0.5
_BATCH_ROW_COUNT = 200


def build_importance_table(population: PopulationRecords) -> pd.DataFrame:
    """Return one row per feature by descending importance, indexed by its column in `Dataset.X`."""
    dataset = population.job.dataset
    changes_by_split = population.stack_feature_values("absolute_change", np.nan)
    absolute_change = np.nan_to_num(changes_by_split).mean(axis=0)
    signed_change = population.stack_feature_values("signed_change").mean(axis=0)
    table = pd.DataFrame(
        {"population": population.name, "feature": dataset.features, "name": dataset.display_names}
    )
    table[_ESTIMATE_COLUMNS] = _estimate_in_batches(
        population, population.stack_accuracy_loss(clustered=False)
    )
    table = table.assign(
        above_zero=table["importance_low"] > 0,
        direction=classify_directions(absolute_change, signed_change),
        probability_shift=absolute_change,
        probability_trend=signed_change,
        selected=np.isfinite(changes_by_split).mean(axis=0),
    )
    return table.sort_values(["importance", "probability_shift"], ascending=False, kind="stable")


def classify_directions(absolute_change: np.ndarray, signed_change: np.ndarray) -> np.ndarray:
    """Return each feature's effect on the probability: "raises", "lowers", "mixed" or "none"."""
    min_signed_change = _MIN_DIRECTION_RATIO * absolute_change
    return np.select(
        [absolute_change == 0, signed_change >= min_signed_change, signed_change <= -min_signed_change],
        ["none", "raises", "lowers"],
        "mixed",
    )


def build_cluster_table(
    population: PopulationRecords, importance: pd.DataFrame
) -> tuple[pd.DataFrame, list[int]]:
    """Return one row per consensus cluster, and the columns whose importance is masked by their cluster.

    Membership varies between splits. A consensus cluster holds the features that cluster with its
    representative (the member with the largest probability shift) in at least half of the splits. Its
    importance averages the splits whose cluster has a Jaccard index of at least `_MIN_JACCARD_INDEX` with it.
    It masks its members if its lower confidence limit exceeds the sum of their importances.
    """
    dataset, split_ids = population.job.dataset, population.predictions.split_ids
    cluster_ids = population.stack_feature_values("cluster_ids", -1).astype(int)
    absolute_change = importance["probability_shift"].sort_index().to_numpy()
    order = np.argsort(-absolute_change, kind="stable")
    order = order[(cluster_ids[:, order] >= 0).any(axis=0)]
    cluster_ids, accuracy_loss = cluster_ids[:, order], population.stack_accuracy_loss(clustered=True)
    is_unassigned = np.ones(order.size, dtype=bool)
    rows = []
    masked_columns: list[int] = []
    for representative in np.flatnonzero(absolute_change[order] > 0):
        in_same_cluster = (cluster_ids == cluster_ids[:, [representative]]) & (cluster_ids >= 0)
        is_member = is_unassigned & (in_same_cluster.mean(axis=0) >= 0.5)
        if not is_unassigned[representative] or is_member.sum() < 2:
            continue
        intersection_sizes = (in_same_cluster & is_member).sum(axis=1)
        split_matches = intersection_sizes >= _MIN_JACCARD_INDEX * (in_same_cluster | is_member).sum(axis=1)
        if not split_matches.any():
            continue
        is_unassigned &= ~is_member
        is_included = np.isin(split_ids, np.unique(split_ids)[split_matches])
        cluster_loss = accuracy_loss[[order[representative]]].toarray()
        (estimate,) = population.estimate_importance(np.where(is_included, cluster_loss, np.nan))
        members = order[is_member]
        features = [dataset.features[column] for column in members]
        names = [dataset.display_names[column] for column in members]
        member_sum = importance.loc[members, "importance"].sum()
        masks_members = estimate.low > max(member_sum, 0)
        masked_columns += members.tolist() if masks_members else []
        rows.append(
            (
                *(population.name, features[0], names[0], members.size, *estimate),
                *(member_sum, masks_members, split_matches.mean(), " | ".join(features), " | ".join(names)),
            )
        )
    table = pd.DataFrame(rows, columns=CLUSTER_COLUMNS)
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True), masked_columns


def _estimate_in_batches(population: PopulationRecords, accuracy_loss: sparse.csr_array) -> np.ndarray:
    """Return (value, low, high) for each row of `accuracy_loss`. All empty rows share one estimate."""
    is_nonempty = np.diff(accuracy_loss.indptr) > 0
    rows = np.flatnonzero(is_nonempty)
    estimates = population.estimate_importance(np.zeros((1, accuracy_loss.shape[1])))
    for start in range(0, rows.size, _BATCH_ROW_COUNT):
        batch = accuracy_loss[rows[start : start + _BATCH_ROW_COUNT]]
        estimates += population.estimate_importance(batch.toarray())
    return np.array(estimates)[np.cumsum(is_nonempty) * is_nonempty]
