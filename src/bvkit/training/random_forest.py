"""The random forest on NumPy arrays, without scikit-learn's validation and import time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Integral

import numpy as np

from bvkit.core.errors import InputError
from bvkit.core.seeds import derive_seed
from bvkit.kernels.forest.bitsets import BitsetGrower
from bvkit.kernels.forest.bounded import BoundedGrower
from bvkit.kernels.forest.columns import sort_columns
from bvkit.kernels.forest.row_nodes import LEAF
from bvkit.kernels.forest.traversal import predict_tree_votes
from bvkit.kernels.forest.trees import TreeBatch, TreeGrower
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.model.scorers import ForestScorer
from bvkit.model.trees import Trees
from bvkit.training.array_validation import validate_labels, validate_matrix
from bvkit.training.threads import map_range_in_threads

MaxFeatures = str | int

_BATCH_VOTE_COUNT = 1 << 22


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as flat arrays indexed by node. A row goes left if its value is at most the threshold."""

    column_count: int
    kernel_seed: int
    """The kernels' seed."""
    roots: np.ndarray
    feature: np.ndarray
    """-1 at a leaf."""
    threshold: np.ndarray
    left: np.ndarray
    """Index of the left child; the right child's index is one greater."""
    vote: np.ndarray
    sample_counts: np.ndarray
    """Number of bootstrap rows that reach the node."""
    positive_counts: np.ndarray
    """Number of positive bootstrap rows that reach the node."""

    @property
    def right(self) -> np.ndarray:
        return self.left + (self.feature != LEAF)

    def votes(self, X: np.ndarray) -> np.ndarray:
        """Return each tree's vote (0 or 1) on each row, with shape (trees, rows)."""
        X = _validate_test_matrix(X, self.column_count)
        return predict_tree_votes(self.roots, self.feature, self.threshold, self.left, self.vote, X)

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        """Return the fraction of trees that vote positive for each row."""
        batch_size = max(1, _BATCH_VOTE_COUNT // self.roots.size)
        vote_batches = (self.votes(X[row : row + batch_size]) for row in range(0, len(X) or 1, batch_size))
        return np.concatenate([votes.sum(axis=0, dtype=np.int32) for votes in vote_batches]) / self.roots.size

    def compute_gini_decrease(self) -> np.ndarray:
        """Return each column's decrease in weighted Gini impurity per tree: R's MeanDecreaseGini."""
        impurity = (
            2.0 * self.positive_counts * (self.sample_counts - self.positive_counts) / self.sample_counts
        )
        split_nodes = np.flatnonzero(self.feature != LEAF)
        decrease = (
            impurity[split_nodes] - impurity[self.left[split_nodes]] - impurity[self.left[split_nodes] + 1]
        )
        return (
            np.bincount(self.feature[split_nodes], np.maximum(decrease, 0), self.column_count)
            / self.roots.size
        )

    def to_scorer(self) -> ForestScorer:
        """Convert the forest to the scorer that a model file stores."""
        value = self.vote.astype(np.float64)
        return ForestScorer(
            trees=Trees(self.roots, self.feature, self.threshold, self.left, self.right, value)
        )


class ForestTrainer:
    """Training rows with binary labels, presorted once for any number of forests.

    The algorithm is Breiman's (2001), as implemented by R's randomForest. Tree i depends only on the rows,
    `max_features`, `seed` and i.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        X = validate_matrix(X)
        self.column_count = X.shape[1]
        self.y = validate_labels(y, len(X))
        self.sorted_columns = sort_columns(X)

    @cached_property
    def _grower(self) -> TreeGrower:
        return TreeGrower(self.sorted_columns, self.y)

    def grow(
        self, trees: int | range, max_features: MaxFeatures = "sqrt", seed: int = 0, jobs: int = 1
    ) -> Forest:
        """Grow a forest; `trees` is a tree count or a range of tree indices."""
        grower, key = self._grower, _derive_kernel_seed(seed)
        candidate_count = get_candidate_count(max_features, self.column_count)
        batches_by_thread = map_range_in_threads(
            lambda tree_indices: grower.grow_trees(tree_indices, candidate_count, key),
            _get_tree_indices(trees),
            jobs,
        )
        batches = chain.from_iterable(batches_by_thread)
        nodes = TreeBatch(*map(np.concatenate, zip(*batches, strict=True)))
        roots = np.cumsum(nodes.node_counts) - nodes.node_counts
        left = np.where(nodes.feature == LEAF, LEAF, nodes.left + np.repeat(roots, nodes.node_counts))
        node_arrays = (nodes.feature, nodes.threshold, left, nodes.vote, nodes.weight, nodes.positive)
        return Forest(self.column_count, key, roots, *node_arrays)

    def predict_votes(
        self, X_test: np.ndarray, trees: int | range, max_features: MaxFeatures = "sqrt", seed: int = 0
    ) -> np.ndarray:
        """Return `grow(...).votes(X_test)`, without growing the nodes that no test row reaches."""
        X_test = _validate_test_matrix(X_test, self.column_count)
        candidate_count = get_candidate_count(max_features, self.column_count)
        request = VoteRequest(
            X_test, _get_tree_indices(trees), candidate_count, _derive_kernel_seed(seed), by_tree=True
        )
        if not len(X_test):
            return np.empty((len(request.trees), 0), np.uint8)
        return self.count_votes(request, np.arange(self.column_count)[None])[0].astype(np.uint8)

    def count_votes(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return the votes of one forest per subset, each from the fastest grower that can hold it."""
        votes = request.allocate_votes(subsets)
        remaining = np.arange(len(subsets))
        for grower in self._iter_growers():
            is_suitable = grower.is_within_limits(request, subsets[remaining])
            selected, remaining = remaining[is_suitable], remaining[~is_suitable]
            if selected.size:
                votes[selected] = grower.count_votes(request, subsets[selected])
            if not remaining.size:
                break
        else:
            votes[remaining] = self._grower.count_votes(request, subsets[remaining])
        return votes[:, :, : request.test_count]

    def _iter_growers(self) -> Iterator[BitsetGrower | BoundedGrower]:
        yield BitsetGrower(self.sorted_columns, self.y)
        yield BoundedGrower(self.sorted_columns, self.y, self._grower)


def grow_forest(
    X: np.ndarray,
    y: np.ndarray,
    *,
    n_trees: int = 500,
    max_features: MaxFeatures = "sqrt",
    seed: int = 0,
    jobs: int = 1,
) -> Forest:
    """Grow one forest."""
    return ForestTrainer(X, y).grow(n_trees, max_features, seed, jobs)


def score_forest_subsets(
    X: np.ndarray,
    y: np.ndarray,
    X_test: np.ndarray,
    subsets: np.ndarray,
    n_trees: int,
    seed: int,
    jobs: int = 1,
) -> np.ndarray:
    """Return the vote fractions for `X_test` of one forest per row of `subsets`, as `grow_forest` would."""
    trainer, candidate_count = ForestTrainer(X, y), get_candidate_count("sqrt", subsets.shape[1])
    request = VoteRequest(X_test, _get_tree_indices(n_trees), candidate_count, _derive_kernel_seed(seed))
    vote_batches = map_range_in_threads(
        lambda subset_range: trainer.count_votes(request, subsets[subset_range]), range(len(subsets)), jobs
    )
    return np.concatenate(vote_batches)[:, 0] / n_trees


def get_candidate_count(max_features: MaxFeatures, column_count: int) -> int:
    """Return the number of candidate columns drawn at each node: R's `mtry`."""
    if max_features in ("sqrt", "log2"):
        return max(1, int(np.sqrt(column_count) if max_features == "sqrt" else np.log2(column_count)))
    if not isinstance(max_features, Integral) or max_features < 1:
        raise InputError(
            f"`max_features` must be 'sqrt', 'log2' or a positive integer; got {max_features!r}."
        )
    return min(int(max_features), column_count)


def _derive_kernel_seed(seed: int) -> int:
    return derive_seed(seed, "forest")


def _get_tree_indices(trees: int | range) -> range:
    tree_indices = range(trees) if isinstance(trees, Integral) else trees
    if (
        not isinstance(tree_indices, range)
        or not tree_indices
        or tree_indices.start < 0
        or tree_indices.step != 1
    ):
        raise InputError(f"`n_trees` must be a positive integer; got {trees!r}.")
    return tree_indices


def _validate_test_matrix(X: np.ndarray, column_count: int) -> np.ndarray:
    X = validate_matrix(X)
    if X.shape[1] != column_count:
        raise InputError(f"`X` must have {column_count} columns, as in training; got {X.shape[1]}.")
    return X
