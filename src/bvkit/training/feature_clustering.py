"""Cluster correlated features, which mask each other's importance when permuted separately."""

import numpy as np

MAX_CLUSTERED_COLUMNS = 500
"""Clustering is quadratic, so only this many of the most important columns take part."""
_MIN_PRESENCE_COUNT = 5  # Two taxa present in the same single sample would correlate perfectly.


def cluster_correlated_columns(Z: np.ndarray, importance: np.ndarray, min_correlation: float) -> np.ndarray:
    """Return each column's zero-based cluster index, or -1 for a singleton.

    Average linkage on 1 - |Spearman's rho|, stopped where the mean |rho| between clusters is below
    `min_correlation`. In R: `cutree(hclust(as.dist(1 - abs(cor(Z, method = "spearman"))), "average"), h = 1 -
    min_correlation)`.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.stats import rankdata

    column_clusters = np.full(Z.shape[1], -1)
    eligible_columns = np.flatnonzero((Z.min(axis=0) < Z).sum(axis=0) >= _MIN_PRESENCE_COUNT)
    columns = np.sort(
        eligible_columns[np.argsort(-importance[eligible_columns], kind="stable")[:MAX_CLUSTERED_COLUMNS]]
    )
    if columns.size < 2:
        return column_clusters
    rho = np.corrcoef(rankdata(Z[:, columns], axis=0), rowvar=False)[np.triu_indices(columns.size, 1)]
    labels = fcluster(linkage(np.maximum(1 - np.abs(rho), 0), "average"), 1 - min_correlation, "distance")
    is_clustered = np.bincount(labels)[labels] > 1
    column_clusters[columns[is_clustered]] = np.unique(labels[is_clustered], return_inverse=True)[1]
    return column_clusters
