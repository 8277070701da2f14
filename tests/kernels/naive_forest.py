"""A naive reference forest in exact fractions. It reproduces only the kernels' random draws."""

from fractions import Fraction

import numpy as np

from bvkit.core.seeds import derive_seed

_MASK, _GOLDEN_GAMMA = 2**64 - 1, 0x9E3779B97F4A7C15


def _hash_key(key, branch):
    z = (key + branch * _GOLDEN_GAMMA) & _MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _MASK
    return z ^ z >> 31


def _draw_integers(key, limits):
    for limit in limits:
        yield (key >> 32) * limit >> 32
        key = (key * 6364136223846793005 + 1) & _MASK


def _compute_impurity(y):
    return Fraction(2 * int(y.sum()) * int((1 - y).sum()), len(y))


def _grow_node(X, y, candidate_count, key):
    """Return a leaf's vote, or (column, threshold, impurity decrease, left subtree, right subtree)."""
    columns, best = list(range(X.shape[1])), None
    if 0 < y.sum() < len(y):
        for index, draw in enumerate(
            _draw_integers(key, range(len(columns), len(columns) - candidate_count, -1))
        ):
            columns[index], columns[index + draw] = columns[index + draw], columns[index]
            values = np.unique(X[:, columns[index]])
            for threshold in ((values[1:] + values[:-1]) / 2)[::-1]:
                left = X[:, columns[index]] <= threshold
                decrease = _compute_impurity(y) - _compute_impurity(y[left]) - _compute_impurity(y[~left])
                if best is None or decrease > best[2]:
                    best = columns[index], threshold, decrease, left
    if best is None:
        return key & 1 if 2 * y.sum() == len(y) else int(2 * y.sum() > len(y))
    *split, left = best
    children = (left, 2), (~left, 1)
    return *split, *(
        _grow_node(X[rows], y[rows], candidate_count, _hash_key(key, branch)) for rows, branch in children
    )


def grow_tree(X, y, candidate_count, seed, tree_index):
    """Return one tree and the row indices of its bootstrap sample."""
    seed = derive_seed(seed, "forest")
    for attempt in range(32):
        key = _hash_key(_hash_key(seed, -2), tree_index * 32 + attempt)
        bag = (
            next(_draw_integers(key * _GOLDEN_GAMMA & _MASK, [max(tree_index, 64)]))
            if attempt
            else tree_index
        )
        rows = list(_draw_integers(_hash_key(_hash_key(seed, -1), bag), [len(y)] * len(y)))
        tree = _grow_node(X[rows], y[rows], candidate_count, key)
        if isinstance(tree, tuple):
            break
    return tree, rows


def predict_vote(tree, row):
    while isinstance(tree, tuple):
        column, threshold, _, left, right = tree
        tree = left if row[column] <= threshold else right
    return tree


def compute_gini_decrease(tree, column_count):
    if not isinstance(tree, tuple):
        return np.zeros(column_count)
    column, _, decrease, left, right = tree
    return (
        float(decrease) * (np.arange(column_count) == column)
        + compute_gini_decrease(left, column_count)
        + compute_gini_decrease(right, column_count)
    )
