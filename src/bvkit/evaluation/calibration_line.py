"""Calibration slope and intercept (Cox 1958; Van Calster et al. 2019)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri

from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import Estimate
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL

MIN_PROBABILITY = 0.001
"""Probabilities are clipped to this distance from 0 and 1, where the logit is infinite."""
_UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def estimate_calibration_line(held_out: HeldOutPredictions) -> dict[str, Estimate]:
    """Estimate `slope` and `intercept`, which are 1 and 0 for calibrated probabilities.

    The slope is that of `glm(y ~ logit(p), binomial)` in R, and the intercept is that of
    `glm(y ~ offset(logit(p)), binomial)`. Intervals use standard errors clustered by subject. No-calls are
    excluded. The slope is NaN if the scores separate the classes; both are NaN if they are not probabilities.
    """
    called = held_out.select(~np.isnan(held_out.scores))
    if np.unique(called.y).size < 2 or called.scores.min() < 0 or called.scores.max() > 1:
        return {"slope": _UNDEFINED, "intercept": _UNDEFINED}
    logits = logit(called.scores.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
    cases, controls, ones = logits[called.y == 1], logits[called.y == 0], np.ones((logits.size, 1))
    has_overlap = cases.min() < controls.max() and controls.min() < cases.max()
    return {
        "slope": _fit_first_coefficient(called, np.c_[logits, ones], 0) if has_overlap else _UNDEFINED,
        "intercept": _fit_first_coefficient(called, ones, logits),
    }


def _fit_first_coefficient(
    held_out: HeldOutPredictions, design: np.ndarray, offset: np.ndarray | float
) -> Estimate:
    """Fit a logistic regression, and return the coefficient of `design[:, 0]` with a sandwich interval."""
    y, weights = held_out.y, held_out.sample_weights / held_out.sample_weights.sum()

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ coefficients + offset
        loss = weights @ (np.logaddexp(0, log_odds) - y * log_odds)
        return loss, (weights * (expit(log_odds) - y)) @ design

    def compute_hessian(coefficients: np.ndarray) -> np.ndarray:
        probabilities = expit(design @ coefficients + offset)
        return (design.T * (weights * probabilities * (1 - probabilities))) @ design

    start = np.zeros(design.shape[1])
    coefficients = minimize(
        compute_loss_and_gradient, start, method="trust-exact", jac=True, hess=compute_hessian, tol=1e-10
    ).x
    residuals = weights * (y - expit(design @ coefficients + offset))
    influence = residuals * (design @ np.linalg.pinv(compute_hessian(coefficients))[0])
    subject_indices = np.unique(held_out.subject_ids, return_inverse=True)[1]
    standard_error = np.linalg.norm(np.bincount(subject_indices, influence))
    value, margin = float(coefficients[0]), float(ndtri(1 - SIGNIFICANCE_LEVEL / 2) * standard_error)
    return Estimate(value, value - margin, value + margin)
