"""Connected components of samples."""

import numpy as np


def label_components(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Number the components of an undirected graph by their lowest node. `edges` has shape (2, count)."""
    if (edges[0] == edges[1]).all():
        return np.arange(node_count)
    from scipy.sparse import coo_array, csgraph  # Slow to import, and not needed by `predict`.

    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(node_count, node_count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def merge_partitions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge the groups of `first` (integers from 0) that share a value of `second`, keeping their order."""
    _, first_rows, inverse = np.unique(second, return_index=True, return_inverse=True)
    return label_components(first.max() + 1, np.array([first, first[first_rows][inverse]]))[first]
