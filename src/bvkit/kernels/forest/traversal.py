"""Traverse stored trees with 64 rows at a time, as the bits of a word."""

import numpy as np
from numba import njit

from bvkit.kernels.forest.row_nodes import LEAF
from bvkit.kernels.forest.vectors import WORD_BITS, mask_above, unpack_bits
from bvkit.kernels.memory import allocate_aligned, as_pointer


def predict_tree_votes(
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    vote: np.ndarray,
    X: np.ndarray,
) -> np.ndarray:
    """Return 0/1 votes of shape (trees, rows of `X`). Parent nodes must precede their children."""
    splits, leaves = np.flatnonzero(feature != LEAF), np.flatnonzero((feature == LEAF) & (vote > 0))
    is_used = np.bincount(feature[splits], minlength=X.shape[1]) > 0
    used_columns = np.flatnonzero(is_used)
    tile_offsets = (np.cumsum(is_used) - 1)[feature[splits]] * WORD_BITS
    leaf_trees = np.repeat(np.arange(roots.size), np.diff(np.searchsorted(leaves, roots), append=leaves.size))
    node_masks = np.full(feature.size, -1, np.int64)
    votes = np.zeros((roots.size, -(-len(X) // WORD_BITS)), np.int64)
    split_arrays = (splits, tile_offsets, threshold[splits], left[splits])
    _traverse_trees(
        X,
        used_columns,
        allocate_aligned((used_columns.size, WORD_BITS), np.float64),
        *split_arrays,
        leaves,
        leaf_trees,
        node_masks,
        votes,
    )
    return unpack_bits(votes, len(X))


@njit(cache=True, nogil=True)
def _traverse_trees(
    X: np.ndarray,
    used_columns: np.ndarray,
    tile: np.ndarray,
    splits: np.ndarray,
    tile_offsets: np.ndarray,
    thresholds: np.ndarray,
    left_children: np.ndarray,
    leaves: np.ndarray,
    leaf_trees: np.ndarray,
    node_masks: np.ndarray,
    votes: np.ndarray,
) -> None:
    masks = as_pointer(node_masks)
    for word in range(votes.shape[1]):
        for row in range(word * WORD_BITS, min(len(X), (word + 1) * WORD_BITS)):
            for column in range(used_columns.size):
                tile[column * WORD_BITS + row % WORD_BITS] = X[row, used_columns[column]]
        for split in range(splits.size):
            above = node_mask = masks[splits[split]]
            if node_mask:
                above &= mask_above(tile, tile_offsets[split], thresholds[split])
            masks[left_children[split]], masks[left_children[split] + 1] = node_mask ^ above, above
        for leaf in range(leaves.size):
            votes[leaf_trees[leaf], word] |= masks[leaves[leaf]]
