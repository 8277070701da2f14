"""Penalised logistic regression as a scikit-learn estimator."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit

from bvkit.core.errors import InputError
from bvkit.core.seeds import create_generator
from bvkit.estimators.base import BinaryClassifier, validate_groups
from bvkit.kernels.logistic import LogisticProblem
from bvkit.training.lasso import LAMBDA_FOLD_COUNT, fit_cross_validated_path


class LogisticPathClassifier(BinaryClassifier):
    """Lasso or elastic-net logistic regression, equivalent to R's `glmnet` and `cv.glmnet`.

    Minimises mean log loss + strength (l1_ratio |b|_1 + (1 - l1_ratio) / 2 |b|^2). Columns are
    standardised internally, so features need no prior scaling.

    Parameters
    ----------
    strength : float or None
        glmnet's `lambda`. None selects the value with minimum cross-validated deviance.
    l1_ratio : float
        glmnet's `alpha`: 1 for the lasso, 0 for ridge regression.
    folds : int
        Number of cross-validation folds, used if `strength` is None.
    random_state : int, numpy.random.RandomState or None
        Seed of the fold assignment.

    Attributes
    ----------
    coef_ : numpy.ndarray of shape (1, n_features)
        Coefficients on the scale of the input.
    intercept_ : numpy.ndarray of shape (1,)
        The intercept.
    strength_ : float
        The lambda of the final fit.
    path_ : LogisticPath
        The path down to `strength_`: `lambdas`, `intercepts`, `coefficients` and `explained` deviance.

    Raises
    ------
    InputError
        From `fit`, if `y` does not have two classes, `groups` does not match `y`, or a parameter is out
        of range.

    Examples
    --------
    >>> import numpy as np
    >>> from bvkit import LogisticPathClassifier
    >>> X = np.array([[0.9, 0.1], [0.8, 0.3], [0.1, 0.3], [0.2, 0.1]]).repeat(5, axis=0)
    >>> y = np.repeat([0, 1], 10)
    >>> model = LogisticPathClassifier(strength=0.05).fit(X, y)
    >>> model.predict([[0.9, 0.1], [0.1, 0.3]]).tolist()
    [0, 1]
    """

    coef_: np.ndarray
    intercept_: np.ndarray

    def __init__(
        self,
        strength: float | None = None,
        *,
        l1_ratio: float = 1.0,
        folds: int = LAMBDA_FOLD_COUNT,
        random_state: Any = 0,
    ) -> None:
        self.strength = strength
        self.l1_ratio = l1_ratio
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> LogisticPathClassifier:
        """Fit the path and return the estimator. `groups` gives subject IDs for grouping the folds."""
        if not isinstance(self.folds, Integral) or self.folds < 2:
            raise InputError(f"`folds` must be an integer of at least 2; got {self.folds!r}.")
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(f"`l1_ratio` must be between 0 and 1; got {self.l1_ratio!r}.")
        if not 0 <= (self.strength or 0) < np.inf:
            raise InputError(f"`strength` must be None or finite and non-negative; got {self.strength!r}.")
        X, y = self._validate_training_data(X, y)
        if self.strength is None:
            rng = create_generator(self._resolve_seed(), "lasso folds")
            self.path_ = fit_cross_validated_path(
                X, y, validate_groups(groups, y), rng, self.l1_ratio, self.folds
            )
        else:
            problem = LogisticProblem(X, y)
            lambdas = problem.compute_lambdas(self.l1_ratio, 20)
            self.path_ = problem.fit_path(
                self.l1_ratio, np.append(lambdas[lambdas > self.strength], self.strength)
            )
        self.coef_, self.intercept_ = self.path_.coefficients[-1:], self.path_.intercepts[-1:]
        self.strength_ = float(self.path_.lambdas[-1])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of `classes_[1]`."""
        return np.einsum("ij,j->i", self._validate_test_data(X), self.coef_[0]) + self.intercept_[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, with columns in the order of `classes_`."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """Return the more probable class."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(np.intp)]
