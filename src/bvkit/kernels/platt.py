"""Logistic regression on one predictor, which Platt scaling fits in every SVM trial."""

import numpy as np
from numba import njit

_MAX_NEWTON_STEPS = 100
_RIDGE = 1e-12  # Keeps the Hessian invertible when probabilities round to 0 or 1.
_TOLERANCE = 1e-12
"""Newton's method stops when it predicts a smaller decrease in the loss per row."""


@njit(cache=True, nogil=True, error_model="numpy")
def minimize_log_loss(x: np.ndarray, targets: np.ndarray, intercept: float) -> tuple[float, float]:
    """Return the slope and intercept, by Newton's method with step halving from a slope of 0."""
    slope = slope_step = intercept_step = 0.0
    loss = np.inf
    for _ in range(_MAX_NEWTON_STEPS):
        next_loss = slope_descent = intercept_descent = weighted_sum = 0.0
        total_weight = weighted_squares = _RIDGE
        for i in range(x.size):
            log_odds = (slope + slope_step) * x[i] + intercept + intercept_step
            odds = np.exp(-abs(log_odds))
            next_loss += np.log(1 + odds) + max(log_odds, 0.0) - targets[i] * log_odds
            residual = targets[i] - (1.0 if log_odds > 0 else odds) / (1 + odds)
            weight = odds / (1 + odds) ** 2
            slope_descent += residual * x[i]
            intercept_descent += residual
            total_weight += weight
            weighted_sum += weight * x[i]
            weighted_squares += weight * x[i] * x[i]
        if not next_loss <= loss:
            slope_step, intercept_step = slope_step / 2, intercept_step / 2
            continue
        slope, intercept, loss = slope + slope_step, intercept + intercept_step, next_loss
        determinant = total_weight * weighted_squares - weighted_sum * weighted_sum
        slope_step = (total_weight * slope_descent - weighted_sum * intercept_descent) / determinant
        intercept_step = (weighted_squares * intercept_descent - weighted_sum * slope_descent) / determinant
        if slope_step * slope_descent + intercept_step * intercept_descent < _TOLERANCE * x.size:
            return slope + slope_step, intercept + intercept_step
    return slope, intercept
