"""Impurity-based feature importance from one unpruned decision tree."""

from typing import Literal

import numpy as np
from numba import njit
from scipy.special import xlogy

from bvkit.kernels.columns import compress_rows, prepare_training_arrays

_TIE_TOLERANCE = 1e-9


def compute_tree_importance(
    X: np.ndarray, y: np.ndarray, criterion: Literal["gini", "entropy"], rng: np.random.Generator
) -> np.ndarray:
    """Return each feature's fraction of the weighted impurity decrease in a CART tree grown to purity.

    Every node evaluates every feature; ties are broken by a feature order drawn from `rng`. This is
    `DecisionTreeClassifier(criterion).feature_importances_` (Breiman et al. 1984); in R, `rpart` with
    `cp = 0, minsplit = 2` and no surrogates.
    """
    X, labels, _ = prepare_training_arrays(X, y)
    columns = X.T.copy()
    p, n = columns.shape
    # Omit elements at a feature's minimum, which is zero for a taxon.
    starts, rows, values = compress_rows(columns, columns > columns.min(axis=1, keepdims=True))
    element_features = np.repeat(np.arange(p, dtype=np.min_scalar_type(p)), np.diff(starts).astype(np.intp))
    descending_order = np.argsort(-values)
    descending_order = descending_order[np.argsort(element_features[descending_order], kind="stable")]
    importance, counts = np.zeros(p), np.arange(n + 1.0)
    _accumulate_importance(
        *(
            columns,
            labels.astype(np.intp),
            starts,
            rows[descending_order],
            values[descending_order],
            rng.permutation(p),
        ),
        *(criterion == "gini", xlogy(counts, counts), importance),
        *(np.zeros((9, 2 * n), np.intp), np.zeros((3, 2 * n))),
    )
    return importance / (importance.sum() or 1.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate_importance(
    columns: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    feature_order: np.ndarray,
    use_gini: bool,
    x_log_x: np.ndarray,
    importance: np.ndarray,
    integer_scratch: np.ndarray,
    float_scratch: np.ndarray,
) -> None:
    """Grow breadth first: one pass over a feature's sorted values evaluates its splits in all open nodes."""
    row_nodes = integer_scratch[0]
    row_counts = integer_scratch[1]
    positive_counts = integer_scratch[2]
    feature = integer_scratch[3]
    left_child = integer_scratch[4]
    counts_above = integer_scratch[5]
    positives_above = integer_scratch[6]
    visited_nodes = integer_scratch[7]
    is_open = integer_scratch[8]
    min_impurity, threshold, previous_value = float_scratch[0], float_scratch[1], float_scratch[2]

    def compute_impurity(count: int, positive_count: int) -> float:
        if use_gini:
            return positive_count * (count - positive_count) / count
        return x_log_x[count] - x_log_x[positive_count] - x_log_x[count - positive_count]

    def evaluate_split(node: int, j: int) -> None:
        count, positive_count = counts_above[node], positives_above[node]
        split_impurity = compute_impurity(count, positive_count) + compute_impurity(
            row_counts[node] - count, positive_counts[node] - positive_count
        )
        if split_impurity < min_impurity[node] - _TIE_TOLERANCE:
            min_impurity[node], feature[node], threshold[node] = split_impurity, j, previous_value[node]

    for i in range(y.size):
        row_counts[0] += 1
        positive_counts[0] += y[i]
    level_start, level_stop = 0, 1
    while level_start < level_stop:
        for node in range(level_start, level_stop):
            is_open[node] = 0 < positive_counts[node] < row_counts[node]
            min_impurity[node] = np.inf
            feature[node] = -1
        for index in range(feature_order.size):
            j, visited_count = feature_order[index], 0
            for k in range(starts[j], starts[j + 1]):
                node = row_nodes[rows[k]]
                if is_open[node]:
                    if counts_above[node] == 0:
                        visited_nodes[visited_count] = node
                        visited_count += 1
                    elif values[k] < previous_value[node]:
                        evaluate_split(node, j)
                    counts_above[node] += 1
                    positives_above[node] += y[rows[k]]
                    previous_value[node] = values[k]
            for t in range(visited_count):
                node = visited_nodes[t]
                if counts_above[node] < row_counts[node]:
                    evaluate_split(node, j)
                counts_above[node] = positives_above[node] = 0
        next_node = level_stop
        for node in range(level_start, level_stop):
            is_open[node] = 0
            if feature[node] >= 0:
                decrease = compute_impurity(row_counts[node], positive_counts[node]) - min_impurity[node]
                importance[feature[node]] += decrease if decrease > _TIE_TOLERANCE else 0.0
                left_child[node] = next_node
                next_node += 2
        for i in range(y.size):
            node = row_nodes[i]
            if feature[node] >= 0:
                node = row_nodes[i] = left_child[node] + (columns[feature[node], i] >= threshold[node])
                row_counts[node] += 1
                positive_counts[node] += y[i]
        level_start, level_stop = level_stop, next_node
