"""Lasso and elastic-net logistic regression, as R's glmnet.

The objective is mean log loss + lambda (alpha |b|_1 + (1 - alpha) / 2 |b|^2), on columns standardised
with divisor n and with a free intercept (Friedman, Hastie and Tibshirani 2010, J Stat Softw 33:1).
scikit-learn's C on standardised columns is 1 / (n lambda).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, logit

from bvkit.kernels.columns import pack_columns, prepare_training_arrays
from bvkit.kernels.logistic_solvers import solve_path, solve_subsets

SUBSET_LAMBDA_RATIO = 0.01
"""A subset's lambda as a fraction of lambda_max, the smallest lambda that zeroes all its coefficients."""
_TOLERANCE, _PATH_TOLERANCE, _SUBSET_TOLERANCE = 1e-10, 5e-8, 1e-9
_DENSE_FRACTION = 0.3  # Above this non-zero fraction, dense column storage is faster than sparse.
_MAX_LOG_ODDS = 30.0  # The intercept's magnitude if the training set has one class.


@dataclass(frozen=True, eq=False)
class LogisticPath:
    """A regularisation path: one fit per lambda, on the scale of the input."""

    lambdas: np.ndarray
    intercepts: np.ndarray
    coefficients: np.ndarray
    """Shape (lambdas, features)."""
    deviance_ratios: np.ndarray
    """The fraction of the null deviance that each fit explains."""
    scale: np.ndarray
    """Each feature's divisor, 0 if constant. The penalty applies to `coefficients * scale`."""

    def predict_log_odds(self, X: np.ndarray) -> np.ndarray:
        """Return log odds of shape (lambdas, rows)."""
        used_columns = np.flatnonzero(self.coefficients.any(axis=0))
        # Unlike BLAS, einsum sums every row in the same order, so identical rows tie exactly.
        products = np.einsum(
            "lj,ij->li", self.coefficients[:, used_columns], np.asarray(X).take(used_columns, axis=1)
        )
        return self.intercepts[:, None] + products

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        """Return positive-class probabilities of shape (lambdas, rows)."""
        return expit(self.predict_log_odds(X))


class LogisticProblem:
    """A training set, scaled and packed once for repeated fits."""

    def __init__(self, X: np.ndarray, y: np.ndarray, *, standardize: bool = True) -> None:
        X, self._y, moments = prepare_training_arrays(X, y)
        n, self._scale = self._y.size, moments.sd if standardize else np.sign(moments.sd)
        inverse_scale = _invert_scale(self._scale)
        self._max_gradient = np.abs(moments.covariance * inverse_scale).max(initial=0.0)
        # Sparse columns are scaled but not centred; the unpenalised intercept absorbs their means.
        is_dense = moments.nonzero_counts > _DENSE_FRACTION * n
        self._offset = np.where(is_dense, moments.mean, 0.0)
        self._norms = np.sqrt(n) * np.hypot(moments.sd, moments.mean - self._offset) * inverse_scale
        stored_counts = np.where(is_dense, n, moments.nonzero_counts) * (inverse_scale > 0)
        self._column_starts = np.append(0, np.cumsum(stored_counts)).astype(np.uint64)
        capacity = int(self._column_starts[-1]) + 1
        self._row_indices, self._values = np.empty(capacity, np.uint32), np.empty(capacity)
        pack_columns(X, self._offset, inverse_scale, self._column_starts, self._row_indices, self._values)

    def compute_lambdas(self, alpha: float = 1.0, lambda_count: int = 100) -> np.ndarray:
        """Return glmnet's log-spaced sequence, from the smallest lambda that zeroes every coefficient."""
        min_ratio = 0.01 if self._y.size < self._scale.size else 1e-4
        return self._max_gradient / max(alpha, 1e-3) * np.geomspace(1, min_ratio, lambda_count)

    def fit_path(
        self,
        alpha: float = 1.0,
        lambdas: np.ndarray | None = None,
        *,
        start: LogisticPath | None = None,
        tolerance: float | None = None,
    ) -> LogisticPath:
        """Fit each of `lambdas`, fastest in descending order; 0 means no penalty.

        If `lambdas` is None, use glmnet's sequence and stop once the deviance ratio exceeds 0.999 or gains
        less than 1e-5. The last fit of `start`, a path on the same features, is the warm start. `tolerance`
        is glmnet's `thresh`; it defaults to 5e-8 if `lambdas` is None, else to 1e-10.
        """
        path_lambdas = (
            self.compute_lambdas(alpha) if lambdas is None else np.array(lambdas, dtype=np.float64, ndmin=1)
        )
        if not 0 <= alpha <= 1:
            raise ValueError(f"alpha must be between 0 and 1; got {alpha}.")
        if path_lambdas.ndim != 1 or not (np.isfinite(path_lambdas) & (path_lambdas >= 0)).all():
            raise ValueError(f"lambdas must be 1-D, finite and non-negative; got {path_lambdas}.")
        n, p, prevalence = self._y.size, self._scale.size, self._y.mean()
        beta = np.append(np.zeros(p), _compute_null_log_odds(prevalence))
        fits = np.tile(np.append(beta, 0.0), (path_lambdas.size, 1))
        if start is not None:
            start_coefficients = start.coefficients[-1] * (self._scale > 0)
            beta = np.append(
                start_coefficients * self._scale, start.intercepts[-1] + start_coefficients @ self._offset
            )
        fitted_count = path_lambdas.size
        tolerance = tolerance or (_PATH_TOLERANCE if lambdas is None else _TOLERANCE)
        if 0 < prevalence < 1:
            fitted_count = solve_path(
                *(self._column_starts, self._row_indices, self._values, self._y),
                # The factor keeps rounding error from activating a feature at the first lambda.
                *(path_lambdas * (1 + 1e-12), float(alpha), float(tolerance), lambdas is None),
                *(float(entr(prevalence) + entr(1 - prevalence)), beta, fits),
                *(self._norms, np.zeros((5, n)), np.zeros((5, p)), np.zeros(p, np.intp)),
            )
        coefficients = fits[:fitted_count, :p] * _invert_scale(self._scale)
        intercepts = fits[:fitted_count, p] - coefficients @ self._offset
        return LogisticPath(
            path_lambdas[:fitted_count], intercepts, coefficients, fits[:fitted_count, p + 1], self._scale
        )


def fit_logistic_path(
    X: np.ndarray, y: np.ndarray, alpha: float = 1.0, lambdas: np.ndarray | None = None
) -> LogisticPath:
    """Fit as R's `glmnet(X, y, family = "binomial", alpha, lambda)`. See `LogisticProblem.fit_path`."""
    return LogisticProblem(X, y).fit_path(alpha, lambdas)


def score_logistic_subsets(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, subsets: np.ndarray
) -> np.ndarray:
    """Fit a lasso per row of column indices in `subsets`; return probabilities, (subsets, test rows)."""
    X_train, X_test, subsets = np.asarray(X_train), np.asarray(X_test), np.asarray(subsets)
    if X_train.ndim != 2 or X_test.shape[1:] != X_train.shape[1:]:
        raise ValueError(
            f"X_train and X_test must be 2-D with the same columns; got shapes {X_train.shape} "
            f"and {X_test.shape}."
        )
    if subsets.ndim != 2 or ((subsets < 0) | (subsets >= X_train.shape[1])).any():
        raise ValueError(
            f"subsets must be a 2-D array of column indices from 0 to {X_train.shape[1] - 1}; got {subsets}."
        )
    is_used = np.bincount(subsets.ravel(), minlength=X_train.shape[1]) > 0
    subset_indices = np.ascontiguousarray((np.cumsum(is_used) - 1)[subsets])
    X_used, y, moments = prepare_training_arrays(X_train.compress(is_used, axis=1), y_train)
    mean, inverse_scale = moments.mean[:, None], _invert_scale(moments.sd)[:, None]
    columns = np.subtract(X_used.T, mean, order="C") * inverse_scale
    (subset_count, subset_size), prevalence = subset_indices.shape, y.mean()
    fits = np.zeros((subset_count, subset_size + 1))
    fits[:, subset_size] = _compute_null_log_odds(prevalence)
    if 0 < prevalence < 1:
        gradients = np.abs(moments.covariance) * inverse_scale[:, 0]
        lambdas = SUBSET_LAMBDA_RATIO * gradients[subset_indices].max(axis=1, initial=0.0)
        scratch = np.zeros((4, y.size)), np.zeros((4, subset_size)), np.zeros((subset_size, subset_size))
        solve_subsets(
            columns, y, subset_indices, lambdas, _SUBSET_TOLERANCE, fits, *scratch, np.arange(subset_size)
        )
    test_columns = (np.ascontiguousarray(X_test[:, is_used].T) - mean) * inverse_scale
    log_odds = np.repeat(fits[:, subset_size:], X_test.shape[0], axis=1)
    for index in range(subset_size):
        log_odds += fits[:, index, None] * test_columns[subset_indices[:, index]]
    return expit(log_odds)


def _invert_scale(scale: np.ndarray) -> np.ndarray:
    return np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)


def _compute_null_log_odds(prevalence: float) -> float:
    return float(np.clip(logit(prevalence), -_MAX_LOG_ODDS, _MAX_LOG_ODDS))
