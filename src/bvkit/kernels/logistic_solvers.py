"""Proximal Newton solvers for penalised logistic regression. `kernels.logistic` prepares their arrays.

Each Newton step minimises the penalised quadratic model by coordinate descent, with the intercept
eliminated, followed by a backtracking line search. `solve_path` uses residuals and sparse columns, so
its memory is linear. `solve_subsets` uses the Gram matrix, which is much faster for few columns.
Both share this file with their helpers, because Numba's cache ignores changes to helpers in other files.
"""

import math

import numpy as np
from numba import njit

_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "nnan", "ninf", "arcp"}
_kernel = njit(cache=True, nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy")
# Without forced inlining, a helper is compiled twice with different summation orders: a fresh
# compilation would call one version and the cached kernel the other.
_inline = njit(
    forceinline=True,
    fastmath=_FASTMATH_FLAGS,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

_MAX_NEWTON_STEPS = 100
_MAX_HALVINGS = 30
_MAX_SWEEPS = 1000
_FORCING_RATIO = 1e-3  # Coordinate descent stops at this fraction of the first sweep's gain.
_CONVERGENCE_FACTOR = 100  # Convergence is quadratic, so the last step may exceed the tolerance by this.
_MIN_CURVATURE = 1e-12  # Keeps curvature positive when all of a column's rows are fitted perfectly.
_OBJECTIVE_TOLERANCE = 1e-12  # Allows for rounding error.
_MAX_DEVIANCE_RATIO = 0.999
_MIN_DEVIANCE_GAIN = 1e-5
_MIN_PATH_LENGTH = 5


@_inline
def _evaluate_loss(eta: np.ndarray, y: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> float:
    """Write y - p to `residual` and p (1 - p) to `weight`; return the mean log loss.

    The loop vectorises because it calls no library function: exp(-t) is a Taylor series of exp(-t / 64)
    squared six times (relative error under 1e-9), and one logarithm is taken of each block's product.
    """
    loss = 0.0
    for start in range(0, eta.size, 512):
        product = 1.0
        for i in range(np.uint64(start), np.uint64(min(start + 512, eta.size))):
            t = min(abs(eta[i]), 32.0) * (-1 / 64)
            e = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800))))
            e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * e)))))
            for _ in range(6):
                e *= e
            max_probability = 1 / (1 + e)
            residual[i] = y[i] - (max_probability if eta[i] > 0 else e * max_probability)
            weight[i] = e * max_probability * max_probability
            product *= 1 + e
            loss += max(eta[i], 0.0) - y[i] * eta[i]
        loss += math.log(product)
    return loss / eta.size


@_inline
def _run_line_search(
    row_scratch: np.ndarray,
    y: np.ndarray,
    beta: np.ndarray,
    target: np.ndarray,
    active_indices: np.ndarray,
    intercept_step: float,
    l1: float,
    l2: float,
    old_loss: float,
) -> tuple[float, float]:
    """Step `beta` towards `target`, halving the step size until the objective does not increase.

    Return the new loss and the full step's squared norm in the Hessian metric.
    """
    eta, residual, weight, eta_step = row_scratch[0], row_scratch[1], row_scratch[2], row_scratch[3]
    squared_norm, loss, applied_step_size, step_size = 0.0, old_loss, 0.0, 1.0
    for i in range(y.size):
        squared_norm += weight[i] * eta_step[i] * eta_step[i]
    for _ in range(_MAX_HALVINGS):
        for i in range(y.size):
            eta[i] += (step_size - applied_step_size) * eta_step[i]
        applied_step_size, loss = step_size, _evaluate_loss(eta, y, residual, weight)
        objective_change = loss - old_loss
        for j in active_indices:
            coefficient = beta[j] + step_size * (target[j] - beta[j])
            objective_change += l1 * (abs(coefficient) - abs(beta[j])) + l2 / 2 * (
                coefficient * coefficient - beta[j] * beta[j]
            )
        if objective_change <= _OBJECTIVE_TOLERANCE:
            break
        step_size /= 2
    beta[-1] += applied_step_size * intercept_step
    for j in active_indices:
        beta[j] += applied_step_size * (target[j] - beta[j])
    return loss, squared_norm / y.size


@_inline
def _apply_soft_threshold(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@_inline
def _is_log_spaced(first: float, second: float, third: float) -> bool:
    """Return whether three lambdas decrease in small, equal log steps, so that fits can be extrapolated."""
    return 0.8 * second < third < second and abs(first * third - second * second) < 1e-6 * second * second


@_inline
def _sum_values(values: np.ndarray) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@_inline
def _compute_column_dot(
    starts: np.ndarray, rows: np.ndarray, values: np.ndarray, j: int, vector: np.ndarray
) -> float:
    start, stop = starts[j], starts[j + 1]
    total = 0.0
    if stop - start == np.uint64(vector.size):
        for k in range(start, stop):
            total += values[k] * vector[k - start]
    else:
        for k in range(start, stop):
            total += values[k] * vector[rows[k]]
    return total


@_inline
def _add_column(
    starts: np.ndarray, rows: np.ndarray, values: np.ndarray, j: int, factor: float, vector: np.ndarray
) -> None:
    start, stop = starts[j], starts[j + 1]
    if stop - start == np.uint64(vector.size):
        for k in range(start, stop):
            vector[k - start] += factor * values[k]
    else:
        for k in range(start, stop):
            vector[rows[k]] += factor * values[k]


@_inline
def _subtract_weighted_column(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    j: int,
    factor: float,
    weight: np.ndarray,
    vector: np.ndarray,
) -> None:
    start, stop = starts[j], starts[j + 1]
    if stop - start == np.uint64(vector.size):
        for k in range(start, stop):
            vector[k - start] -= factor * values[k] * weight[k - start]
    else:
        for k in range(start, stop):
            vector[rows[k]] -= factor * values[k] * weight[rows[k]]


@_inline
def _compute_weighted_sums(
    starts: np.ndarray, rows: np.ndarray, values: np.ndarray, j: int, weight: np.ndarray
) -> tuple[float, float]:
    start, stop = starts[j], starts[j + 1]
    weighted_sum = weighted_squares = 0.0
    if stop - start == np.uint64(weight.size):
        for k in range(start, stop):
            weighted_sum += weight[k - start] * values[k]
            weighted_squares += weight[k - start] * values[k] * values[k]
    else:
        for k in range(start, stop):
            weighted_sum += weight[rows[k]] * values[k]
            weighted_squares += weight[rows[k]] * values[k] * values[k]
    return weighted_sum, weighted_squares


@_kernel
def solve_path(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    lambdas: np.ndarray,
    alpha: float,
    tolerance: float,
    stop_early: bool,
    null_loss: float,
    beta: np.ndarray,
    fits: np.ndarray,
    norms: np.ndarray,
    row_scratch: np.ndarray,
    column_scratch: np.ndarray,
    active_indices: np.ndarray,
) -> int:
    """Fit each lambda, warm-started from the previous solutions; return the number of lambdas fitted.

    `starts`, `rows` and `values` are the CSC columns. `beta` is the initial coefficients, then the intercept.
    Each row of `fits` receives the same, then the deviance ratio. The last three arrays are zeroed scratch.
    """
    n, p = y.size, starts.size - 1
    eta = row_scratch[0]
    residual = row_scratch[1]
    weight = row_scratch[2]
    eta_step = row_scratch[3]
    dual = row_scratch[4]
    weighted_mean, curvature, target = column_scratch[0], column_scratch[1], column_scratch[2]
    is_active, bound = column_scratch[3], column_scratch[4]
    active_count = 0
    for j in range(p):
        if beta[j] != 0:
            active_indices[active_count], is_active[j] = j, 1.0
            active_count += 1
    for index in range(lambdas.size):
        l1, l2 = lambdas[index] * alpha, lambdas[index] * (1 - alpha)
        if index > 1 and _is_log_spaced(lambdas[index - 2], lambdas[index - 1], lambdas[index]):
            beta[p] += beta[p] - fits[index - 2, p]
            for a in range(active_count):
                j = active_indices[a]
                extrapolated = 2 * beta[j] - fits[index - 2, j]
                beta[j] = extrapolated if extrapolated * beta[j] > 0 else 0.0
        for i in range(n):
            eta[i] = beta[p]
        for a in range(active_count):
            if beta[active_indices[a]] != 0:
                _add_column(starts, rows, values, active_indices[a], beta[active_indices[a]], eta)
        loss = _evaluate_loss(eta, y, residual, weight)
        has_converged = False
        for step in range(_MAX_NEWTON_STEPS):
            total_weight, total_residual = _sum_values(weight), _sum_values(residual)
            if has_converged or step == 0:
                # KKT screening: a column becomes active if |x . dual| > 1. That product grows by at most
                # |x| times the dual's drift, so most columns need not recompute it.
                previous_count, drift, dual_scale = active_count, 0.0, 1 / max(l1 * n, 1e-100)
                for i in range(n):
                    drift += (residual[i] * dual_scale - dual[i]) ** 2
                    dual[i] = residual[i] * dual_scale
                drift = math.sqrt(drift)
                for j in range(p):
                    bound[j] += norms[j] * drift
                    if bound[j] > 1 and not is_active[j]:
                        bound[j] = abs(_compute_column_dot(starts, rows, values, j, dual))
                        if bound[j] > 1:
                            active_indices[active_count], is_active[j] = j, 1.0
                            active_count += 1
                if has_converged and active_count == previous_count:
                    break
            for a in range(active_count):
                j = active_indices[a]
                weighted_sum, weighted_squares = _compute_weighted_sums(starts, rows, values, j, weight)
                weighted_mean[j] = weighted_sum / total_weight
                curvature[j] = max((weighted_squares - weighted_sum * weighted_mean[j]) / n, _MIN_CURVATURE)
                target[j] = beta[j]
            sweep_tolerance = tolerance
            for sweep in range(_MAX_SWEEPS):
                gain = 0.0
                for a in range(active_count):
                    j = active_indices[a]
                    negative_gradient = (
                        _compute_column_dot(starts, rows, values, j, residual)
                        - weighted_mean[j] * total_residual
                    ) / n
                    delta = (
                        _apply_soft_threshold(negative_gradient + curvature[j] * target[j], l1)
                        / (curvature[j] + l2)
                        - target[j]
                    )
                    if delta != 0:
                        target[j] += delta
                        _subtract_weighted_column(starts, rows, values, j, delta, weight, residual)
                        total_residual -= delta * weighted_mean[j] * total_weight
                        gain = max(gain, (curvature[j] + l2) * delta * delta)
                if sweep == 0:
                    sweep_tolerance = max(tolerance, _FORCING_RATIO * gain)
                if gain < sweep_tolerance:
                    break
            intercept_step = total_residual / total_weight
            for i in range(n):
                eta_step[i] = intercept_step
            for a in range(active_count):
                j = active_indices[a]
                if target[j] != beta[j]:
                    _add_column(starts, rows, values, j, target[j] - beta[j], eta_step)
            loss, gain = _run_line_search(
                row_scratch, y, beta, target, active_indices[:active_count], intercept_step, l1, l2, loss
            )
            # Without a penalty, separable classes have no finite optimum.
            has_converged = gain < _CONVERGENCE_FACTOR * tolerance or (
                lambdas[index] == 0 and loss < (1 - _MAX_DEVIANCE_RATIO) * null_loss
            )
        for j in range(p + 1):
            fits[index, j] = beta[j]
        deviance_ratio = fits[index, p + 1] = 1 - loss / null_loss
        has_stalled = index > 0 and deviance_ratio - fits[index - 1, p + 1] < _MIN_DEVIANCE_GAIN
        if (
            stop_early
            and index + 1 >= _MIN_PATH_LENGTH
            and (deviance_ratio > _MAX_DEVIANCE_RATIO or has_stalled)
        ):
            return index + 1
    return lambdas.size


@_kernel
def solve_subsets(
    columns: np.ndarray,
    y: np.ndarray,
    subsets: np.ndarray,
    lambdas: np.ndarray,
    tolerance: float,
    fits: np.ndarray,
    row_scratch: np.ndarray,
    column_scratch: np.ndarray,
    gram: np.ndarray,
    coefficient_indices: np.ndarray,
) -> None:
    """Fit a lasso to each subset of the standardised `columns` (features in rows) at the subset's lambda.

    Each row of `fits` holds the null model on entry, and receives the coefficients, then the intercept.
    `coefficient_indices` is `arange(subset_size)`; the three arrays before it are scratch.
    """
    n, subset_size = y.size, subsets.shape[1]
    eta, residual, weight, eta_step = row_scratch[0], row_scratch[1], row_scratch[2], row_scratch[3]
    weighted_mean = column_scratch[0]
    negative_gradient = column_scratch[1]
    target = column_scratch[2]
    inverse_curvature = column_scratch[3]
    for subset in range(subsets.shape[0]):
        l1 = lambdas[subset] * n
        for i in range(n):
            eta[i] = fits[subset, subset_size]
        loss = _evaluate_loss(eta, y, residual, weight)
        for _ in range(_MAX_NEWTON_STEPS):
            total_weight, total_residual = _sum_values(weight), _sum_values(residual)
            for a in range(subset_size):
                j = subsets[subset, a]
                weighted_sum = residual_dot = 0.0
                for i in range(n):
                    eta_step[i] = weight[i] * columns[j, i]
                    weighted_sum += eta_step[i]
                    residual_dot += residual[i] * columns[j, i]
                weighted_mean[a] = weighted_sum / total_weight
                negative_gradient[a] = residual_dot - weighted_mean[a] * total_residual
                target[a] = fits[subset, a]
                for b in range(a + 1):
                    other_column = subsets[subset, b]
                    cross_product = 0.0
                    for i in range(n):
                        cross_product += eta_step[i] * columns[other_column, i]
                    gram[a, b] = gram[b, a] = cross_product - weighted_sum * weighted_mean[b]
                inverse_curvature[a] = 1 / max(gram[a, a], _MIN_CURVATURE)
            sweep_tolerance = tolerance * n
            for sweep in range(_MAX_SWEEPS):
                gain = 0.0
                for a in range(subset_size):
                    delta = (
                        _apply_soft_threshold(negative_gradient[a] + gram[a, a] * target[a], l1)
                        * inverse_curvature[a]
                        - target[a]
                    )
                    target[a] += delta
                    for b in range(subset_size):
                        negative_gradient[b] -= delta * gram[a, b]
                    gain = max(gain, gram[a, a] * delta * delta)
                if sweep == 0:
                    sweep_tolerance = max(sweep_tolerance, _FORCING_RATIO * gain)
                if gain < sweep_tolerance:
                    break
            intercept_step = total_residual / total_weight
            for a in range(subset_size):
                intercept_step -= weighted_mean[a] * (target[a] - fits[subset, a])
            for i in range(n):
                eta_step[i] = intercept_step
            for a in range(subset_size):
                j, delta = subsets[subset, a], target[a] - fits[subset, a]
                for i in range(n):
                    eta_step[i] += delta * columns[j, i]
            loss, gain = _run_line_search(
                row_scratch,
                y,
                fits[subset],
                target,
                coefficient_indices,
                intercept_step,
                lambdas[subset],
                0.0,
                loss,
            )
            if gain < _CONVERGENCE_FACTOR * tolerance:
                break
