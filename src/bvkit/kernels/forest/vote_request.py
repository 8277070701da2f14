"""The test rows of a prediction, and the settings of the forests that vote on them."""

import numpy as np

from bvkit.kernels.forest.vectors import WORD_BITS
from bvkit.kernels.memory import allocate_aligned


class VoteRequest:
    """`test_values` is indexed by column and test row, with each column padded to whole words."""

    def __init__(
        self, X_test: np.ndarray, trees: range, candidate_count: int, seed: int, *, by_tree: bool = False
    ) -> None:
        self.trees, self.candidate_count, self.seed = trees, candidate_count, seed
        self.test_count, column_count = X_test.shape
        self.test_word_count = -(-self.test_count // WORD_BITS)
        self.test_stride = self.test_word_count * WORD_BITS
        self.test_values = allocate_aligned((column_count, self.test_stride), np.float64)
        self.test_values[:] = 0
        self.test_values.reshape(column_count, -1)[:, : self.test_count] = X_test.T
        self.vote_stride = self.test_stride if by_tree else 0

    def allocate_votes(self, subsets: np.ndarray) -> np.ndarray:
        """Return zeros of shape (subsets, trees, padded test rows). Unless `by_tree`, trees share one row."""
        return np.zeros(
            (len(subsets), len(self.trees) if self.vote_stride else 1, self.test_stride), np.int32
        )
