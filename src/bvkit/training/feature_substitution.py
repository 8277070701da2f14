"""Predict probabilities after substituting a group of a row's columns with a donor row's values.

Permutation importance and effect curves need many thousands of substitutions, so only the change is computed.
Unused columns, unchanged rows and trees that do not split on the column are skipped, and a leading matrix
product is updated incrementally.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bvkit.kernels.rbf_substitution import sum_substituted_kernels
from bvkit.kernels.tree_substitution import accumulate_leaf_changes
from bvkit.model.scorers import BoostedScorer, ForestScorer, LinearScorer, MlpScorer, Scorer, SvmScorer

Predictor = Scorer | Callable[[np.ndarray], np.ndarray]
"""A `Scorer`, or any function from rows to probabilities."""

_BATCH_SUBSTITUTION_COUNT = 1 << 19
_BATCH_CELL_COUNT = 1 << 17  # Fits in the CPU cache.


class Substitutions(NamedTuple):
    """In substitution `s`, row `r` takes each column group in turn from `donors[donor_indices[r, s]]`."""

    rows: np.ndarray
    donors: np.ndarray
    donor_indices: np.ndarray
    column_groups: np.ndarray
    """Zero-based group index of each column; -1 for a column that is never substituted."""

    def with_columns(self, column_mask: np.ndarray | np.bool_) -> Substitutions:
        """Restrict the substitutions to the columns in `column_mask`."""
        return self._replace(column_groups=np.where(column_mask, self.column_groups, -1))

    def iter_batches(self, cost_per_substitution: int) -> Iterator[slice]:
        """Return row slices of about `_BATCH_SUBSTITUTION_COUNT` substitutions times their cost."""
        batch_size = max(
            _BATCH_SUBSTITUTION_COUNT // max(cost_per_substitution * self.donor_indices.shape[1], 1), 1
        )
        return (slice(start, start + batch_size) for start in range(0, len(self.rows), batch_size))


class SubstitutionScores(NamedTuple):
    """A batch of substitutions with their probabilities. Omitted ones leave the probability unchanged."""

    row: np.ndarray
    group: np.ndarray
    substitution: np.ndarray
    probability: np.ndarray


def predict_probabilities(predictor: Predictor, rows: np.ndarray) -> np.ndarray:
    """Return the probabilities of `rows` without substitution."""
    return predictor.predict_probability(rows) if isinstance(predictor, Scorer) else predictor(rows)


def score_substitutions(predictor: Predictor, substitutions: Substitutions) -> Iterator[SubstitutionScores]:
    """Score every substitution that can change a probability, in batches of bounded size."""
    if not isinstance(predictor, ForestScorer | BoostedScorer | LinearScorer | SvmScorer | MlpScorer):
        return _score_callable(predictor, substitutions)
    substitutions = substitutions._replace(
        rows=predictor.standardize(substitutions.rows), donors=predictor.standardize(substitutions.donors)
    )
    if isinstance(predictor, ForestScorer | BoostedScorer):
        return _score_trees(predictor, substitutions)
    if isinstance(predictor, SvmScorer) and predictor.kernel == "rbf":
        return _score_rbf(predictor, substitutions)
    return (
        _score_network(predictor, substitutions)
        if isinstance(predictor, MlpScorer)
        else _score_matrix_product(predictor, substitutions)
    )


def _score_trees(
    scorer: ForestScorer | BoostedScorer, substitutions: Substitutions
) -> Iterator[SubstitutionScores]:
    trees, rows, donors = scorer.trees, substitutions.rows, substitutions.donors
    threshold = trees.threshold
    if isinstance(scorer, BoostedScorer):
        # In float32, `x < t` is equivalent to `x <= nextafter(t, -inf)`.
        threshold = np.nextafter(threshold.astype(np.float32), np.float32(-np.inf))
        rows, donors = rows.astype(np.float32), donors.astype(np.float32)
    is_used = np.zeros(substitutions.column_groups.size, dtype=bool)
    is_used[trees.feature[trees.feature >= 0]] = True
    is_used &= substitutions.column_groups >= 0
    column_slots = np.full(is_used.size, -1, dtype=np.int64)
    groups, column_slots[is_used] = np.unique(substitutions.column_groups[is_used], return_inverse=True)
    roots, feature, children, donor_indices = (
        np.require(array, np.int64, ["C", "W"])
        for array in (
            trees.roots,
            trees.feature,
            np.column_stack([trees.left, trees.right]),
            substitutions.donor_indices,
        )
    )
    threshold, value, rows, donors = (
        np.require(array, np.float64, ["C", "W"]) for array in (threshold, trees.value, rows, donors)
    )
    nodes = (roots, feature, threshold, children, value)
    for batch in substitutions.iter_batches(groups.size):
        totals = np.zeros(len(rows[batch]))
        changes = np.zeros((totals.size, groups.size, donor_indices.shape[1]))
        accumulate_leaf_changes(
            *nodes, rows[batch], donors, donor_indices[batch], column_slots, totals, changes
        )
        row, slot, substitution = changed_indices = np.nonzero(changes)
        total = totals[row] + changes[changed_indices]
        decision = scorer.intercept + total if isinstance(scorer, BoostedScorer) else total / roots.size
        yield SubstitutionScores(
            row + batch.start, groups[slot], substitution, scorer.to_probability(decision)
        )


def _score_matrix_product(
    scorer: LinearScorer | SvmScorer, substitutions: Substitutions
) -> Iterator[SubstitutionScores]:
    matrix = (
        scorer.coef[:, None] if isinstance(scorer, LinearScorer) else np.ascontiguousarray(scorer.support.T)
    )
    products = substitutions.rows @ matrix
    for cells in _iter_changed_cells(substitutions.with_columns(matrix.any(axis=1)), matrix.shape[1]):
        product = cells.update_products(products, matrix)
        if isinstance(scorer, SvmScorer):
            # Only the RBF kernel reads the squared norms.
            decision = scorer.compute_decision_from_products(product, np.empty(0))
        else:
            decision = product[:, 0] + scorer.intercept
        yield SubstitutionScores(*cells[:3], scorer.to_probability(decision))


def _score_rbf(scorer: SvmScorer, substitutions: Substitutions) -> Iterator[SubstitutionScores]:
    """Update the kernel's exponents, -gamma |row - support vector|^2, by the changed columns only."""
    rows, slopes = substitutions.rows, np.ascontiguousarray(2 * scorer.gamma * scorer.support.T, np.float64)
    exponents = rows @ slopes
    exponents -= scorer.gamma * np.vecdot(rows, rows)[:, None]
    exponents -= scorer.gamma * np.vecdot(scorer.support, scorer.support)
    dual, buffer = scorer.dual.astype(np.float64), np.empty(scorer.dual.size)
    for cells in _iter_changed_cells(substitutions, 1):
        shifts = scorer.gamma * np.add.reduceat(cells.old_values**2 - cells.new_values**2, cells.starts[:-1])
        changes, sums = cells.new_values - cells.old_values, np.empty(cells.row.size)
        sum_substituted_kernels(
            exponents, slopes, dual, cells.row, shifts, cells.starts, cells.column, changes, buffer, sums
        )
        yield SubstitutionScores(*cells[:3], scorer.to_probability(sums + scorer.intercept))


def _score_network(scorer: MlpScorer, substitutions: Substitutions) -> Iterator[SubstitutionScores]:
    # The later layers need a full forward pass, so compute their change in float32.
    weights, biases = (
        tuple(array.astype(np.float32, order="C") for array in arrays)
        for arrays in (scorer.weights, scorer.biases)
    )
    float32_scorer = replace(scorer, weights=weights, biases=biases)
    exact_first_layer = substitutions.rows @ scorer.weights[0] + scorer.biases[0]
    first_layer = exact_first_layer.astype(np.float32)
    rounding_error = scorer.propagate_from_first_layer(
        exact_first_layer
    ) - float32_scorer.propagate_from_first_layer(first_layer)
    for cells in _iter_changed_cells(
        substitutions.with_columns(weights[0].any(axis=1)), first_layer.shape[1]
    ):
        decision = (
            float32_scorer.propagate_from_first_layer(cells.update_products(first_layer, weights[0]))
            + rounding_error[cells.row]
        )
        yield SubstitutionScores(*cells[:3], scorer.to_probability(decision))


def _score_callable(predictor: Predictor, substitutions: Substitutions) -> Iterator[SubstitutionScores]:
    # Use large batches to amortise the per-call overhead of third-party models.
    for cells in _iter_changed_cells(substitutions, substitutions.column_groups.size // 32):
        substituted_rows = substitutions.rows[cells.row]
        substituted_rows[np.repeat(np.arange(len(substituted_rows)), np.diff(cells.starts)), cells.column] = (
            cells.new_values
        )
        yield SubstitutionScores(*cells[:3], predict_probabilities(predictor, substituted_rows))


class _ChangedCells(NamedTuple):
    """The cells that a batch of substitutions changes, in CSR layout with one row per substitution."""

    row: np.ndarray
    group: np.ndarray
    substitution: np.ndarray
    starts: np.ndarray
    column: np.ndarray
    new_values: np.ndarray
    old_values: np.ndarray

    def update_products(self, products: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """Return each substituted row times `matrix`, given the `products` of the original rows."""
        csr_components = ((self.new_values - self.old_values).astype(matrix.dtype), self.column, self.starts)
        product = sparse.csr_array(csr_components, shape=(self.row.size, len(matrix))) @ matrix
        product += np.take(products, self.row, axis=0)
        return product


def _iter_changed_cells(substitutions: Substitutions, cells_per_substitution: int) -> Iterator[_ChangedCells]:
    columns = np.flatnonzero(substitutions.column_groups >= 0)
    columns = columns[np.argsort(substitutions.column_groups[columns], kind="stable")]
    rows, donors = (np.take(array, columns, axis=1) for array in (substitutions.rows, substitutions.donors))
    batch_size = max(_BATCH_CELL_COUNT // max(cells_per_substitution, 1), 1)
    for batch in substitutions.iter_batches(columns.size):
        donor_values = donors[substitutions.donor_indices[batch]]
        row, substitution, column_position = changed = np.nonzero(donor_values != rows[batch, None])
        row = row + batch.start
        new_values = donor_values[changed]
        old_values = rows[row, column_position]
        column = columns[column_position]
        group = substitutions.column_groups[column]
        is_boundary = np.ones(row.size + 1, dtype=bool)
        is_boundary[1:-1] = (np.diff(row) != 0) | (np.diff(substitution) != 0) | (np.diff(group) != 0)
        edges = np.flatnonzero(is_boundary)
        for first_edge in range(0, edges.size - 1, batch_size):
            starts = edges[first_edge : first_edge + batch_size + 1]
            first_cells, cells = starts[:-1], slice(starts[0], starts[-1])
            changes = (column[cells], new_values[cells], old_values[cells])
            yield _ChangedCells(
                row[first_cells], group[first_cells], substitution[first_cells], starts - starts[0], *changes
            )
