"""The dual problem of C-classification, by sequential minimal optimisation on a kernel matrix.

Working-set selection and the stopping rule are libsvm's (Fan, Chen and Lin 2005, JMLR 6:1889).
"""

from typing import NamedTuple

import numpy as np
from numba import njit

_TOLERANCE = 1e-3
_MIN_CURVATURE = 1e-12  # Identical rows have a curvature of 0, and a sigmoid kernel can have less.
_EXCLUDED = 1e300  # Offsets the residual of a row whose coefficient is at its bound.
_INDEX_MASK = (1 << 16) - 1
_MAX_KEY = (1 << 63) - 1
_MAX_ACTIVE_FRACTION = 0.3
_ACTIVE_ITERATIONS_PER_ROW = 4
_FULL_ITERATIONS_PER_ROW = 1 / 8
"""Once shrinking starts, iterations on the active rows alternate with iterations on all rows."""
_UPDATE_BATCH_SIZE = 64


class _State(NamedTuple):
    """The solver's arrays, with one element per row."""

    diagonal: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    dual: np.ndarray
    residuals: np.ndarray
    increase_offsets: np.ndarray
    decrease_offsets: np.ndarray


def solve_dual(
    matrix: np.ndarray, y: np.ndarray, costs: np.ndarray, max_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's signed dual coefficient, and its margin without the intercept.

    `matrix` is the float32 kernel matrix, and `costs` is each row's C. A row with a cost of 0 is held out, so
    that folds share one matrix.
    """
    if y.size > _INDEX_MASK or matrix.shape != (y.size, y.size) or costs.shape != y.shape:
        raise ValueError(
            f"matrix must be square with at most {_INDEX_MASK} rows, and y and costs must have one element "
            f"per row; got shapes {matrix.shape}, {y.shape} and {costs.shape}."
        )
    # Class 0 has the label +1, as in libsvm, so that a sigmoid kernel leads to the same local optimum.
    labels = np.where(y == 0, 1.0, -1.0)
    lower, upper = np.minimum(labels * costs, 0.0), np.maximum(labels * costs, 0.0)
    dual, residuals = np.zeros(y.size), labels.copy()
    offsets = np.where(upper > 0, 0.0, -_EXCLUDED), np.where(lower < 0, 0.0, _EXCLUDED)
    state = _State(matrix.diagonal().astype(np.float64), lower, upper, dual, residuals, *offsets)
    remaining, batch_size = max_iterations, y.size
    while _run_smo(matrix, min(batch_size, remaining), *state) == batch_size < remaining:
        remaining -= batch_size
        if (active := _find_active_rows(state)).size <= _MAX_ACTIVE_FRACTION * y.size:
            remaining -= _solve_active_rows(
                matrix, min(_ACTIVE_ITERATIONS_PER_ROW * y.size, remaining), state, active
            )
            batch_size = int(_FULL_ITERATIONS_PER_ROW * y.size) + 1
    return -dual, residuals - labels


def _find_active_rows(state: _State) -> np.ndarray:
    """Return the rows of all pairs that violate the optimality conditions, as libsvm's shrinking does."""
    increasing, decreasing = (
        state.residuals + state.increase_offsets,
        state.residuals + state.decrease_offsets,
    )
    return np.flatnonzero((increasing >= decreasing.min()) | (decreasing <= increasing.max()))


def _solve_active_rows(matrix: np.ndarray, max_iterations: int, state: _State, active: np.ndarray) -> int:
    """Optimise only the `active` coefficients, update all of `state`, and return the iteration count."""
    if not active.size:
        return 0
    active_state = _State(*(array[active] for array in state))
    iteration_count = _run_smo(matrix[np.ix_(active, active)], max_iterations, *active_state)
    changes = active_state.dual - state.dual[active]
    changed = np.flatnonzero(changes)
    for start in range(0, changed.size, _UPDATE_BATCH_SIZE):
        batch = changed[start : start + _UPDATE_BATCH_SIZE]
        state.residuals[:] -= changes[batch] @ matrix[active[batch]]
    for array, values in zip(state, active_state, strict=True):
        array[active] = values
    return iteration_count


@njit(inline="always")
def _pack_key(value: float, index: int) -> int:
    """Return an integer that sorts like `value`, with `index` in its lowest bits.

    LLVM vectorises the maximum of integers, but not an argmax of floats.
    """
    bits = np.float64(value).view(np.int64)
    return ((bits ^ _MAX_KEY if bits < 0 else bits) & ~_INDEX_MASK) | index  # type: ignore[return-value]


@njit(cache=True, nogil=True, error_model="numpy")
def _run_smo(
    matrix: np.ndarray,
    max_iterations: int,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    dual: np.ndarray,
    residuals: np.ndarray,
    increase_offsets: np.ndarray,
    decrease_offsets: np.ndarray,
) -> int:
    """Update `dual` and `residuals` (label - margin), and return the iteration count.

    A step raises `dual[i]` and lowers `dual[j]`.
    """
    i = j = 0
    step = 0.0
    for iteration in range(max_iterations + 1):
        max_key = -_MAX_KEY
        for k in range(dual.size):
            residuals[k] -= step * (np.float64(matrix[i, k]) - np.float64(matrix[j, k]))
            max_key = max(max_key, _pack_key(residuals[k] + increase_offsets[k], k))
        i = max_key & _INDEX_MASK
        max_residual = residuals[i] + increase_offsets[i]
        max_key = violation_count = 0
        for k in range(dual.size):
            violation = max(max_residual - (residuals[k] + decrease_offsets[k]), 0.0)
            violation_count += violation >= _TOLERANCE
            curvature = max(diagonal[i] + diagonal[k] - 2 * matrix[i, k], _MIN_CURVATURE)
            max_key = max(max_key, _pack_key(violation * violation / curvature, k))
        if not violation_count or iteration == max_iterations:
            break
        j = max_key & _INDEX_MASK
        curvature = max(diagonal[i] + diagonal[j] - 2 * matrix[i, j], _MIN_CURVATURE)
        max_increase, max_decrease = upper[i] - dual[i], dual[j] - lower[j]
        step = min((max_residual - residuals[j]) / curvature, max_increase, max_decrease)
        dual[i] = upper[i] if step == max_increase else dual[i] + step
        dual[j] = lower[j] if step == max_decrease else dual[j] - step
        for k in (i, j):
            increase_offsets[k] = 0.0 if dual[k] < upper[k] else -_EXCLUDED
            decrease_offsets[k] = 0.0 if dual[k] > lower[k] else _EXCLUDED
    return iteration
