"""Validate feature matrices and labels, and convert them to the kernels' types."""

import numpy as np
from numpy.typing import ArrayLike

from bvkit.core.errors import InputError


def validate_matrix(X: ArrayLike, name: str = "X", columns: np.ndarray | None = None) -> np.ndarray:
    """Return `X`, or its `columns`, as a finite, writable, C-contiguous float64 matrix."""
    try:
        matrix = np.require(
            X if columns is None else np.take(X, columns, axis=1), np.float64, ("C", "W", "E")
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a dense numeric matrix: {error}.") from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"`{name}` must be a samples-by-features matrix; got shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        location = f"row {row}, column {column if columns is None else columns[column]}"
        raise InputError(
            f"`{name}` must be finite; got {matrix[row, column]} in {location}. "
            "Impute the value or drop the row."
        )
    return matrix


def validate_labels(y: ArrayLike, row_count: int) -> np.ndarray:
    """Return `y` as uint8, after checking that it has `row_count` labels of 0 or 1."""
    y = np.asarray(y)
    if not row_count or y.shape != (row_count,):
        raise InputError(
            f"Training requires at least one row and one label per row; got {row_count} rows and labels of "
            f"shape {y.shape}."
        )
    if (is_invalid := (y != 0) & (y != 1)).any():
        raise InputError(
            f"Labels must be 0 or 1; got {y[is_invalid].tolist()[0]!r} in row {is_invalid.argmax()}."
        )
    return y.astype(np.uint8)


def has_both_classes(y: np.ndarray) -> bool:
    """Return whether the binary labels `y` contain both 0 and 1."""
    return bool(0 < y.sum() < y.size)
