"""The panel's model: a sum of one monotone curve per target, fitted under simulated primer bias."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bvkit.model.steps import Saturate
from bvkit.training.nonnegative_logistic import LogisticFits, fit_nonnegative_logistic

BASES = ("shares", "ratios")
"""The `basis` values of the tables, indexed by `RELATIVE_ABUNDANCE` and `RATIOS`."""
RELATIVE_ABUNDANCE, RATIOS = range(2)
SATURATE = Saturate((0.01, 0.1, 1.0))
THRESHOLD = 0.5
"""The default threshold of a panel's scores, which are probabilities at equal class weights."""

_RIDGE, _LINE_RIDGE = 1e-3, 1e-5
_TOLERANCE = 0.05  # In log odds. Newton's method converges quadratically, so the error is far smaller.
_MAX_INITIAL_LOG_ODDS = 4
_NO_CALL_LOSS = 2 * np.log(2)
"""Twice the cross-entropy of a guess."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Distorted copies of the training samples. A panel is a row of indices into `columns`."""

    columns: np.ndarray
    """The index of each target in its `TargetSet`."""
    values: np.ndarray
    """Relative abundances, of shape (targets, rows)."""
    is_detected: np.ndarray
    """Whether each value was positive before the distortion."""
    signs: np.ndarray
    """For each target, 1 if it is higher in positive samples, else -1."""
    y: np.ndarray
    response: np.ndarray
    weight: np.ndarray

    def compute_losses(self, panels: np.ndarray, basis: int, log_odds: np.ndarray) -> np.ndarray:
        """Return each panel's cross-entropy after one Newton step from the `log_odds` of a similar panel."""
        designs, weight = self._build_problem(panels, basis)
        log_odds = self._fit_curves(designs, weight, log_odds, 1).compute_log_odds(designs)
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        losses = softplus - self.response * log_odds
        return (weight * losses + (self.weight - weight) * _NO_CALL_LOSS).sum(axis=-1)

    def fit_panels(
        self, panels: np.ndarray, basis: int, log_odds: np.ndarray | None = None
    ) -> tuple[LogisticFits, np.ndarray]:
        """Fit the curves to `response`, then a line to `y`. Also return the curves' own log odds."""
        designs, weight = self._build_problem(panels, basis)
        curves = self._fit_curves(designs, weight, log_odds, 20)
        log_odds = curves.compute_log_odds(designs)
        line = fit_nonnegative_logistic(
            log_odds[:, None], self.y, weight, _LINE_RIDGE, initial_log_odds=log_odds, tolerance=_TOLERANCE
        )
        signs = np.repeat(self.signs[panels], len(SATURATE.half_saturations), axis=1)
        intercept = line.coef[:, 0] * curves.intercept + line.intercept
        return LogisticFits(line.coef * curves.coef * signs, intercept), log_odds

    def _build_problem(self, panels: np.ndarray, basis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the signed design matrices, and the weights, which are zero for a no-call."""
        designs = _build_designs(self.values[panels], basis, self.signs[panels])
        is_called = self.is_detected[panels].any(axis=1) | (basis == RELATIVE_ABUNDANCE)
        return designs, self.weight * is_called

    def _fit_curves(
        self, designs: np.ndarray, weight: np.ndarray, log_odds: np.ndarray | None, max_iterations: int
    ) -> LogisticFits:
        if log_odds is not None:
            log_odds = log_odds.clip(-_MAX_INITIAL_LOG_ODDS, _MAX_INITIAL_LOG_ODDS)
        return fit_nonnegative_logistic(
            designs,
            self.response,
            weight,
            _RIDGE,
            initial_log_odds=log_odds,
            tolerance=_TOLERANCE,
            max_iterations=max_iterations,
        )


def score_panels(fits: LogisticFits, values: np.ndarray, basis: int) -> np.ndarray:
    """Return probabilities for `values` of shape (panels, targets, rows), with NaN for a no-call."""
    scores = expit(fits.compute_log_odds(_build_designs(values, basis, np.ones(values.shape[:2]))))
    return np.where(values.any(axis=1), scores, np.nan) if basis == RATIOS else scores


def compute_total_effects(coef: np.ndarray, half_saturations: Sequence[float]) -> np.ndarray:
    """Return each target's change in log odds from a ratio of 0 to a ratio of 1."""
    return coef.reshape(-1, len(half_saturations)) @ (1 / (1 + np.array(half_saturations)))


def _build_designs(values: np.ndarray, basis: int, signs: np.ndarray) -> np.ndarray:
    """Return `SATURATE` times `signs`, with the samples on the last axis."""
    if basis == RATIOS:
        totals = values.sum(axis=1, keepdims=True)
        values = values / np.where(totals > 0, totals, 1)
    designs = values[:, :, None] + np.array(SATURATE.half_saturations, values.dtype)[:, None]
    np.divide((values * signs.astype(values.dtype)[..., None])[:, :, None], designs, out=designs)
    return designs.reshape(len(values), -1, values.shape[-1])
