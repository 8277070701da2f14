"""An RBF support vector machine's margins after substituting some of a row's values."""

from math import factorial, log

import numpy as np
from numba import njit

from bvkit.kernels.memory import inline

_LOG_2 = log(2)
_MIN_EXPONENT = -700.0
_TAYLOR_COEFFICIENTS = tuple(1 / factorial(degree) for degree in range(11, -1, -1))
_ROUNDING_OFFSET = 2.0**52 + 1023
"""Adding this rounds a float to an integer, and leaves its biased binary exponent in the lowest bits."""


@inline
def _compute_exponential(x: float) -> float:
    """Return exp(x) for x below 700, with a relative error under 1e-13. LLVM cannot vectorise `np.exp`."""
    x = x if x > _MIN_EXPONENT else _MIN_EXPONENT
    power = np.rint(x * (1 / _LOG_2))
    remainder, series = x - power * _LOG_2, 0.0
    for coefficient in _TAYLOR_COEFFICIENTS:
        series = series * remainder + coefficient
    return series * np.int64(np.float64(power + _ROUNDING_OFFSET).view(np.int64) << 52).view(np.float64)


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy", no_cfunc_wrapper=True)
def sum_substituted_kernels(
    exponents: np.ndarray,
    slopes: np.ndarray,
    dual: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    changes: np.ndarray,
    buffer: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set `sums[i]` to `dual @ exp(exponents[rows[i]] + shifts[i] + change @ slopes)`.

    `change` is row i of the CSR matrix (`changes`, `columns`, `starts`). `buffer` has the size of `dual`.
    """
    for i in range(rows.size):
        row, shift = rows[i], shifts[i]
        for k in range(dual.size):
            buffer[k] = exponents[row, k] + shift
        for entry in range(starts[i], starts[i + 1]):
            column, change = columns[entry], changes[entry]
            for k in range(dual.size):
                buffer[k] += change * slopes[column, k]
        total = 0.0
        for k in range(dual.size):
            total += dual[k] * _compute_exponential(buffer[k])
        sums[i] = total
