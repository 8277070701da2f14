"""Ridge logistic regression with non-negative coefficients, for a batch of design matrices."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

_MIN_CURVATURE = 1e-12


class LogisticFits(NamedTuple):
    """One fit per design matrix of the batch."""

    coef: np.ndarray
    """Shape (batch, columns)."""
    intercept: np.ndarray

    def compute_log_odds(self, designs: np.ndarray) -> np.ndarray:
        """Return shape (batch, rows) from `designs` of shape (batch, columns, rows)."""
        products = self.coef.astype(designs.dtype)[:, None] @ designs
        return products[:, 0] + self.intercept.astype(designs.dtype)[:, None]


def fit_nonnegative_logistic(
    designs: np.ndarray,
    response: np.ndarray,
    weight: np.ndarray,
    ridge: float,
    *,
    initial_log_odds: np.ndarray | None = None,
    tolerance: float = 1e-6,
    max_iterations: int = 50,
) -> LogisticFits:
    """Minimise weighted cross-entropy + ridge |b|^2 / 2 over b >= 0, by Newton's method.

    `designs` has shape (batch, columns, rows), and the other arrays broadcast to (batch, rows).
    In R: glmnet(alpha = 0, standardize = FALSE, lower.limits = 0) on a two-column response.
    """
    log_odds = np.zeros(designs.shape[-1], designs.dtype) if initial_log_odds is None else initial_log_odds
    for _ in range(max_iterations):
        fits = _take_newton_step(designs, response, weight, ridge, log_odds)
        previous_log_odds, log_odds = log_odds, fits.compute_log_odds(designs)
        if np.abs(log_odds - previous_log_odds).max() < tolerance:
            break
    return fits


def _take_newton_step(
    designs: np.ndarray, response: np.ndarray, weight: np.ndarray, ridge: float, log_odds: np.ndarray
) -> LogisticFits:
    """Solve the weighted least squares approximation of the loss at `log_odds`."""
    probabilities = expit(log_odds)
    curvature = np.atleast_2d(weight * probabilities * (1 - probabilities))
    working_response = curvature * log_odds + weight * (response - probabilities)
    total_curvature = np.maximum(curvature.sum(axis=-1, keepdims=True), _MIN_CURVATURE)
    centres = designs @ (curvature / total_curvature)[..., None]
    centred = designs - centres
    right_sides = (centred @ working_response[..., None]).astype(float)
    centred *= np.sqrt(curvature)[:, None]
    factors = np.linalg.cholesky(centred @ centred.mT + ridge * np.eye(designs.shape[1]))
    projections = np.linalg.solve(factors, right_sides)[..., 0]
    coef = np.array([nnls(*pair)[0] for pair in zip(factors.mT, projections, strict=True)])
    mean_response = working_response.sum(axis=-1) / total_curvature[:, 0]
    return LogisticFits(coef, mean_response - (centres[..., 0] * coef).sum(axis=-1))
