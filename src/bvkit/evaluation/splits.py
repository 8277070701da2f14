"""Train-test splits, grouped by subject and stratified by each subject's positive rate."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    """Row indices of the training and test sets, each in ascending order."""

    train: np.ndarray
    test: np.ndarray


def split_k_fold(
    y: np.ndarray, subject_ids: np.ndarray, fold_count: int, rng: np.random.Generator
) -> list[Split]:
    """Split by `subject_ids` into `fold_count` stratified folds, or one per subject if that is fewer."""
    order, subject_indices = _sort_subjects(y, subject_ids, rng)
    fold_count = min(fold_count, order.size)
    # Round-robin assignment puts a class with at least `fold_count` subjects in every fold. Subjects with
    # samples of both classes are then shuffled within blocks of similar positive rate.
    positive_rates = _compute_positive_rates(y, subject_indices)[order]
    assignments = np.arange(order.size) % fold_count
    mixed_indices = np.flatnonzero((positive_rates > 0) & (positive_rates < 1))
    for start in range(0, mixed_indices.size, fold_count):
        block = mixed_indices[start : start + fold_count]
        assignments[block] = rng.permutation(assignments[block])
    subject_folds = np.empty(order.size, dtype=np.intp)
    subject_folds[order] = assignments
    return [_split_by_mask(subject_folds[subject_indices] == fold) for fold in range(fold_count)]


def split_holdout(
    y: np.ndarray, subject_ids: np.ndarray, test_fraction: float, rng: np.random.Generator
) -> Split:
    """Hold out about `test_fraction` of the subjects: one from each block of similar positive rate."""
    order, subject_indices = _sort_subjects(y, subject_ids, rng)
    test_count = int(np.clip(round(test_fraction * order.size), 1, max(order.size - 1, 1)))
    edges = np.arange(test_count + 1) * order.size // test_count
    return _split_by_mask(np.isin(subject_indices, order[rng.integers(edges[:-1], edges[1:])]))


def split_leave_one_group_out(groups: np.ndarray) -> dict[str, Split]:
    """Return one split per distinct value of `groups`, with that group as the test set."""
    return {str(group): _split_by_mask(groups == group) for group in np.unique(groups)}


def _split_by_mask(is_test: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _compute_positive_rates(y: np.ndarray, subject_indices: np.ndarray) -> np.ndarray:
    return np.bincount(subject_indices, y) / np.bincount(subject_indices)


def _sort_subjects(
    y: np.ndarray, subject_ids: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the subject indices by ascending positive rate (random ties), and each row's subject index."""
    subject_indices = np.unique(subject_ids, return_inverse=True)[1]
    positive_rates = _compute_positive_rates(y, subject_indices)
    return np.lexsort((rng.random(positive_rates.size), positive_rates)), subject_indices
