"""Input validation and sparse layouts for the lasso, Relief and tree kernels, which validate nothing."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Moments(NamedTuple):
    """Per-column moments, with divisor n. Identical columns get bit-identical values."""

    mean: np.ndarray
    sd: np.ndarray
    """Exactly 0 for a constant column."""
    covariance: np.ndarray
    """The covariance with `y`."""
    nonzero_counts: np.ndarray


def prepare_training_arrays(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, Moments]:
    """Validate the inputs; return `X` as C-contiguous float64 (not always a copy), float `y` and moments."""
    X, y = np.require(X, np.float64, ["C", "W", "E"]), np.array(y, dtype=np.float64)
    if X.ndim != 2 or X.shape[:1] != y.shape or not y.size:
        raise ValueError(
            f"X must be 2-D with at least one row and one label per row; got X of shape {X.shape} "
            f"and y of shape {y.shape}."
        )
    if (invalid_labels := y[(y != 0) & (y != 1)]).size:
        raise ValueError(f"Labels in y must be 0 or 1; got {invalid_labels[0]:g}.")
    sums = np.zeros((4, X.shape[1]))
    _accumulate_column_sums(X, y - y.mean(), sums)
    if not np.isfinite(sums).all():
        raise ValueError("X must be finite; it contains NaN, infinity or values whose squares overflow.")
    mean_offset, mean_squares, covariance = sums[:3] / y.size
    sd = np.sqrt(np.maximum(mean_squares - mean_offset**2, 0.0))
    return X, y, Moments(X[0] + mean_offset, sd, covariance, sums[3])


@njit(cache=True, nogil=True)
def _accumulate_column_sums(X: np.ndarray, centred_y: np.ndarray, sums: np.ndarray) -> None:
    """Accumulate `sums` of deviations from the first row, which avoids cancellation at a large mean."""
    first_row, totals, squares, products, nonzero_counts = X[0], sums[0], sums[1], sums[2], sums[3]
    for i in range(X.shape[0]):
        row, weight = X[i], centred_y[i]
        for j in range(row.size):
            deviation = row[j] - first_row[j]
            totals[j] += deviation
            squares[j] += deviation * deviation
        for j in range(row.size):
            products[j] += (row[j] - first_row[j]) * weight
            nonzero_counts[j] += row[j] != 0


def compress_rows(matrix: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the elements selected by `mask` in CSR form: row starts, column indices and values.

    Indices are unsigned, so Numba omits its negative-index check.
    """
    flat_indices = np.flatnonzero(mask)
    row_offsets = np.arange(matrix.shape[0] + 1) * matrix.shape[1]
    row_starts = np.searchsorted(flat_indices, row_offsets)
    column_indices = flat_indices - np.repeat(row_offsets[:-1], np.diff(row_starts))
    return row_starts.astype(np.uint64), column_indices.astype(np.uint32), matrix.take(flat_indices)


@njit(cache=True, nogil=True)
def pack_columns(
    X: np.ndarray,
    offset: np.ndarray,
    inverse_scale: np.ndarray,
    column_starts: np.ndarray,
    row_indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the scaled columns of `X` in CSC form: dense if allotted one element per row, else sparse.

    `row_indices` and `values` need one element of padding after the last column.
    """
    for j in range(X.shape[1]):
        k = column_starts[j]
        if column_starts[j + 1] > k:
            is_dense = column_starts[j + 1] - k == np.uint64(X.shape[0])
            for i in range(X.shape[0]):
                row_indices[k], values[k] = i, (X[i, j] - offset[j]) * inverse_scale[j]
                k += np.uint64(is_dense | (X[i, j] != 0))
