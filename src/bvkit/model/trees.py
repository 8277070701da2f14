"""Decision tree ensembles stored as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bvkit.model.checks import MalformedModelError, require, require_finite_array, require_index_array

LEAF = -1
MAX_DEPTH = 2_000
_MAX_BATCH_TRAVERSALS = 1 << 16
_LEVELS_PER_COMPACTION = 3


@dataclass(frozen=True, eq=False)
class Trees:
    """The concatenated nodes of all trees. Node indices are global, not per tree."""

    roots: np.ndarray
    feature: np.ndarray
    """Index of the column that each node splits on, or `LEAF`."""
    threshold: np.ndarray
    left: np.ndarray
    """Index of each node's left child; ignored at leaves."""
    right: np.ndarray
    value: np.ndarray
    """Output of each leaf; ignored at internal nodes."""

    def sum_leaf_values(self, X: np.ndarray, *, ties_go_left: bool) -> np.ndarray:
        """Return, for each row of `X`, the sum over all trees of the value of the leaf that it reaches."""
        sums = [values.sum(axis=1) for values in self._iter_leaf_values(X, ties_go_left)]
        return np.concatenate(sums) if sums else np.zeros(0)

    def _iter_leaf_values(self, X: np.ndarray, ties_go_left: bool) -> Iterator[np.ndarray]:
        """Yield a (row_count, tree_count) array per batch, advancing all traversals one level at a time."""
        goes_right = np.greater if ties_go_left else np.greater_equal
        is_leaf, threshold = self.feature == LEAF, self.threshold.astype(X.dtype)
        feature = np.maximum(self.feature, 0).astype(np.intp)
        # A leaf is its own child, so that finished traversals need not be removed at every level.
        children = np.column_stack(
            [np.where(is_leaf, np.arange(is_leaf.size), child) for child in (self.left, self.right)]
        )
        children = children.astype(np.intp, copy=False).ravel()
        tree_count, value = self.roots.size, self.value.astype(np.float64)
        batch_size = max(1, _MAX_BATCH_TRAVERSALS // tree_count)
        for start in range(0, len(X), batch_size):
            batch = X[start : start + batch_size]
            flat_batch = batch.ravel()
            node = np.tile(self.roots.astype(np.intp), len(batch))
            final_nodes, active = np.empty_like(node), np.arange(node.size)
            row_offset = np.repeat(np.arange(len(batch)) * X.shape[1], tree_count)
            while active.size:
                for _ in range(_LEVELS_PER_COMPACTION):
                    is_right = goes_right(
                        flat_batch.take(row_offset + feature.take(node)), threshold.take(node)
                    )
                    node = children.take(2 * node + is_right)
                final_nodes[active] = node
                internal = np.flatnonzero(~is_leaf.take(node))
                active, node, row_offset = (
                    active.take(internal),
                    node.take(internal),
                    row_offset.take(internal),
                )
            yield value.take(final_nodes).reshape(len(batch), tree_count)

    def check(self, column_count: int) -> None:
        """Raise `MalformedModelError` unless the nodes form acyclic trees over `column_count` columns."""
        require_index_array("trees.feature", self.feature, None, LEAF, column_count)
        node_count = self.feature.size
        require_index_array("trees.roots", self.roots, None, 0, node_count)
        require(self.roots.size, "trees.roots must not be empty")
        for name in ("threshold", "left", "right", "value"):
            require_finite_array(f"trees.{name}", getattr(self, name), node_count)
        is_internal = self.feature != LEAF
        for name, children in (("trees.left", self.left), ("trees.right", self.right)):
            require_index_array(name, children[is_internal], None, 0, node_count)
        # If no node has two parents and no root has one, no cycle is reachable from a root.
        referenced_nodes = np.concatenate([self.roots, self.left[is_internal], self.right[is_internal]])
        require(np.bincount(referenced_nodes).max() == 1, "trees must not contain a cycle or a shared node")
        level = self.roots
        for _ in range(MAX_DEPTH):
            level = level[is_internal[level]]
            if not level.size:
                return
            level = np.concatenate([self.left[level], self.right[level]])
        raise MalformedModelError(f"tree depth must not exceed {MAX_DEPTH:,} levels")
