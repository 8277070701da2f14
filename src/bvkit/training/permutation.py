"""Permutation importance (Breiman 2001), stored per sample so that intervals can resample subjects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bvkit.training.feature_substitution import (
    Predictor,
    Substitutions,
    SubstitutionScores,
    predict_probabilities,
    score_substitutions,
)

_BATCH_DONOR_CELL_COUNT = 1 << 21


class PermutationEffects(NamedTuple):
    """The effect of permuting each column group on one model's predictions for one set of rows."""

    accuracy_loss: sparse.csr_array
    """(groups, rows): fraction of permutations that make the call wrong; negative if they correct it."""
    absolute_change: np.ndarray
    """For each group, the mean absolute change in probability."""
    signed_change: np.ndarray
    """Like `absolute_change`, but signed: positive if probability rises with the group's first column."""

    def compute_importance(self, y: np.ndarray) -> np.ndarray:
        """Return each group's mean decrease in balanced accuracy.

        Equivalent to `sklearn.inspection.permutation_importance` with `scoring="balanced_accuracy"`, and to
        R's `vip::vi_permute`.
        """
        return self.accuracy_loss @ (0.5 / np.bincount(y)[y])


def draw_permutations(row_count: int, permutation_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a (row_count, permutation_count) array whose columns are permutations of the row indices."""
    return np.ascontiguousarray(rng.permuted(np.tile(np.arange(row_count), (permutation_count, 1)), axis=1).T)


def permute_groups(
    predictor: Predictor,
    threshold: float,
    Z: np.ndarray,
    y: np.ndarray,
    permutations: np.ndarray,
    column_groups: np.ndarray | None = None,
    uncentred: np.ndarray | None = None,
) -> PermutationEffects:
    """Apply each of `permutations` to each column group. By default each column is its own group.

    If `uncentred` is given, only that component of `Z` is permuted; `Z - uncentred` stays with its row.
    """
    column_groups = np.arange(Z.shape[1]) if column_groups is None else column_groups
    group_count, permutation_count = int(column_groups.max(initial=-1)) + 1, permutations.shape[1]
    first_columns = np.unique(column_groups, return_index=True)[1][-group_count:]
    baseline = predict_probabilities(predictor, Z)
    baseline_calls = baseline >= threshold
    loss_if_flipped = np.where(baseline_calls == (y == 1), 1.0, -1.0)
    absolute_change, signed_change = np.zeros((2, group_count))
    flips = [np.empty((2, 0), dtype=np.intp)]
    substitutions = Substitutions(Z, Z, permutations, column_groups)
    values = Z if uncentred is None else uncentred
    batches = (
        score_substitutions(predictor, substitutions)
        if uncentred is None
        else _score_uncentred_substitutions(predictor, substitutions, uncentred)
    )
    for row, group, permutation, permuted in batches:
        change, column = permuted - baseline[row], first_columns[group]
        np.add.at(absolute_change, group, np.abs(change))
        direction = np.sign(values[permutations[row, permutation], column] - values[row, column])
        np.add.at(signed_change, group, change * direction)
        flipped = np.flatnonzero((permuted >= threshold) != baseline_calls[row])
        flips.append(np.array([group[flipped], row[flipped]]))
    group, row = np.concatenate(flips, axis=1)
    accuracy_loss = sparse.csr_array((loss_if_flipped[row], (group, row)), shape=(group_count, y.size))
    return PermutationEffects(
        accuracy_loss / permutation_count,
        absolute_change / permutations.size,
        signed_change / permutations.size,
    )


def _score_uncentred_substitutions(
    predictor: Predictor, substitutions: Substitutions, uncentred: np.ndarray
) -> Iterator[SubstitutionScores]:
    """Score substitutions whose donor is the row plus the difference between the two `uncentred` rows."""
    batch_size = max(
        _BATCH_DONOR_CELL_COUNT // (substitutions.donor_indices.shape[1] * uncentred.shape[1]), 1
    )
    for start in range(0, len(uncentred), batch_size):
        rows = substitutions.rows[start : start + batch_size]
        batch_permutations = substitutions.donor_indices[start : start + batch_size]
        donors = rows[:, None] + (uncentred[batch_permutations] - uncentred[start : start + batch_size, None])
        donor_indices = np.arange(batch_permutations.size).reshape(batch_permutations.shape)
        batch = Substitutions(
            rows, donors.reshape(batch_permutations.size, -1), donor_indices, substitutions.column_groups
        )
        for scores in score_substitutions(predictor, batch):
            yield scores._replace(row=scores.row + start)
