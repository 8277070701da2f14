"""Logistic recalibration (Cox 1958) under a normal prior that is centred on the original model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from bvkit.cohort.labels import MISSING, Labels
from bvkit.evaluation.prevalence import GROUP_OFFSET_SD, get_prior_sd
from bvkit.inference.calls import NO_CALL, Calls
from bvkit.model.calibration import Adjustment
from bvkit.model.categories import INTERMEDIATE
from bvkit.model.model import Model

_MARGIN = 1e-3  # Bounds the log odds of a rule whose probabilities reach 0 or 1.
_SLOPE_SD_RATIO = 0.25
"""The prior standard deviation of the slope, relative to that of the offset."""
_MIN_SLOPE = 0.05
_INTERMEDIATE_OFFSET_SD = 0.8
_NUGENT_PRIOR_COUNT = 6
"""The weight, in labels, of a zero offset of the Nugent estimate."""
_THRESHOLD_PRIOR_COUNT = 20
"""The weight, in labels, of the original threshold."""
_THRESHOLD_RANGE = (0.15, 0.6)
"""Limits the prevalence that the threshold moves towards, since a cohort can be nearly all of one class."""
_SUBJECT_CORRELATION = 0.3
"""The assumed correlation of the errors in two samples of one subject."""


class Recalibration(NamedTuple):
    """New log odds = `slope` x original log odds + `offset`, and the changes that accompany it."""

    slope: float
    offset: float
    offset_sd: float
    """The posterior standard deviation of the log odds at the original threshold."""
    intermediate_offset: float
    nugent_offset: float
    threshold: float


class Calibrator:
    """Fits recalibrations of one model to subsets of the labelled samples of one cohort."""

    def __init__(
        self,
        model: Model,
        calls: Calls,
        labels: Labels,
        subject_ids: np.ndarray,
        sample_weights: np.ndarray,
        fixed_threshold: float | None = None,
    ) -> None:
        # The categories require a probability of Nugent 7-10 against all of 0-6.
        if labels.kind == "amsel" or (labels.y[labels.category == INTERMEDIATE] == MISSING).any():
            model = replace(model, categories=None)
        self._fixed_threshold = fixed_threshold
        self._model, self._calls, self._labels, self._subject_ids = model, calls, labels, subject_ids
        self._log_odds = self._to_log_odds(calls.probability)
        self._is_called = calls.call != NO_CALL
        self._called_weights = sample_weights[self._is_called]

    def fit(self, rows: np.ndarray) -> Recalibration:
        """Fit to `rows`, which have a label and a call.

        Selection by the model's probability does not bias this likelihood, so it needs no sampling weights.
        """
        model = self._model
        _, subject_indices, counts = np.unique(
            self._subject_ids[rows], return_inverse=True, return_counts=True
        )
        weights = 1 / (1 + _SUBJECT_CORRELATION * (counts[subject_indices] - 1))
        pivot = float(self._to_log_odds(np.array(model.threshold)))
        prior_sd = get_prior_sd(model.offset_sd)
        prior_sds = np.array([prior_sd, _SLOPE_SD_RATIO * prior_sd, _INTERMEDIATE_OFFSET_SD])
        coefficients, covariance = _fit_logistic(prior_sds, *self._build_observations(rows, weights, pivot))
        offset_at_pivot, slope_change, intermediate_offset = coefficients.tolist()
        errors = (self._labels.score - self._calls.nugent)[rows]
        recalibration = Recalibration(
            slope=1 + slope_change,
            offset=offset_at_pivot - slope_change * pivot,
            offset_sd=float(np.sqrt(covariance[0, 0])),
            intermediate_offset=intermediate_offset,
            nugent_offset=float(
                np.nansum(weights * errors) / (weights @ ~np.isnan(errors) + _NUGENT_PRIOR_COUNT)
            ),
            threshold=model.threshold,
        )
        # With calibrated probabilities, the threshold that maximises balanced accuracy is the prevalence.
        prevalence = np.average(self.predict(recalibration, self._is_called), weights=self._called_weights)
        gain = weights.sum() / (weights.sum() + _THRESHOLD_PRIOR_COUNT)
        threshold = expit(pivot + gain * (logit(np.clip(prevalence, *_THRESHOLD_RANGE)) - pivot))
        return recalibration._replace(threshold=self._fixed_threshold or float(threshold))

    def predict(self, recalibration: Recalibration, rows: np.ndarray) -> np.ndarray:
        """Return the recalibrated probabilities of `rows`."""
        return expit(recalibration.slope * self._log_odds[rows] + recalibration.offset)

    def build_model(self, recalibration: Recalibration) -> Model:
        """Return the model with `recalibration` applied on top of any earlier one."""
        model, slope = self._model, recalibration.slope
        previous = model.adjustment or Adjustment(slope=1, offset=0, margin=_MARGIN)
        categories = model.categories and replace(
            model.categories, offset=model.categories.offset + recalibration.intermediate_offset
        )
        return replace(
            model,
            adjustment=replace(
                previous,
                slope=slope * previous.slope,
                offset=slope * previous.offset + recalibration.offset,
                nugent_offset=previous.nugent_offset + recalibration.nugent_offset,
            ),
            categories=categories,
            threshold=recalibration.threshold,
            # A later batch can differ from this one as much as a group does.
            offset_sd=float(np.hypot(recalibration.offset_sd, GROUP_OFFSET_SD)),
        )

    def _to_log_odds(self, probability: np.ndarray) -> np.ndarray:
        margin = 1e-12 if self._model.adjustment else _MARGIN
        return logit(margin + (1 - 2 * margin) * probability)

    def _build_observations(
        self, rows: np.ndarray, weights: np.ndarray, pivot: float
    ) -> tuple[np.ndarray, ...]:
        """Return the design matrix, original log odds, outcomes and weights of a continuation-ratio model.

        Each row gives the outcome BV. A row of Nugent 0-6 also gives the outcome 4-6, if the model has it.
        """
        log_odds, categories = self._log_odds[rows], self._model.categories
        design = np.column_stack([np.ones(rows.size), log_odds - pivot, np.zeros(rows.size)])
        parts = [(design, log_odds, self._labels.y[rows], weights)]
        if categories:
            category = self._labels.category[rows]
            mask = (category != MISSING) & (self._labels.y[rows] == 0)
            normal, intermediate = np.log(self._calls.category_probabilities[rows[mask], :2] + 1e-12).T
            intermediate_design = categories.slope * design[mask] + [0, 0, 1]
            parts.append((intermediate_design, intermediate - normal, category[mask], weights[mask]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _fit_logistic(
    prior_sds: np.ndarray, design: np.ndarray, log_odds: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mode and covariance of b in logit P(y) = `log_odds` + `design` @ b."""

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        predictor = log_odds + design @ coefficients
        penalty_gradient = coefficients / prior_sds**2
        loss = weights @ (np.logaddexp(0, predictor) - y * predictor) + coefficients @ penalty_gradient / 2
        return loss, (weights * (expit(predictor) - y)) @ design + penalty_gradient

    bounds = [(None, None), (_MIN_SLOPE - 1, None), (None, None)]
    coefficients = minimize(compute_loss_and_gradient, np.zeros(3), jac=True, bounds=bounds, tol=1e-12).x
    fitted = expit(log_odds + design @ coefficients)
    precision = (design.T * weights * fitted * (1 - fitted)) @ design + np.diag(prior_sds**-2.0)
    return coefficients, np.linalg.inv(precision)
