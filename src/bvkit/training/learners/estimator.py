"""Adapt a user-supplied scikit-learn classifier to the learner interface."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.base import clone

from bvkit.core.errors import InputError
from bvkit.evaluation.platt import PlattScaling
from bvkit.training.learners.base import Hyperparameters, Learner, SampleSet


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A fitted classifier, with Platt scaling if it has no `predict_proba`."""

    estimator: Any
    platt: PlattScaling | None

    def predict_probability(self, Z: np.ndarray) -> np.ndarray:
        if self.platt is None:
            scores = np.asarray(self.estimator.predict_proba(Z.copy())[:, 1], dtype=np.float64)
        else:
            scores = self.platt.predict_probability(_compute_margins(self.estimator, Z))
        if not ((scores >= 0) & (scores <= 1)).all():
            raise InputError(f"{type(self.estimator).__name__} returned a probability outside [0, 1].")
        return scores

    def to_scorer(self) -> NoReturn:
        raise InputError(
            f"A model file stores only bvkit's learners; {type(self.estimator).__name__} can be compared and "
            "explained, but not saved. Train a bvkit learner, or save the estimator with joblib."
        )


class EstimatorLearner(Learner):
    """Fits an untuned clone. Without `predict_proba`, its margins are calibrated by Platt scaling."""

    is_calibrated = False

    def __init__(self, samples: SampleSet, seed: int, estimator: Any) -> None:
        super().__init__(samples, seed)
        self.estimator = estimator

    def fit(self, params: Hyperparameters) -> FittedEstimator:
        fitted = self._fit_clone(self.samples)
        if hasattr(fitted, "predict_proba"):
            return FittedEstimator(fitted, None)
        margins = np.full(self.samples.y.size, np.nan)
        for train, test in self.samples.split_folds(self.seed):
            margins[test] = _compute_margins(self._fit_clone(self.samples.take(train)), self.samples.Z[test])
        return FittedEstimator(fitted, PlattScaling.fit(margins, self.samples.y))

    def _fit_clone(self, samples: SampleSet) -> Any:
        estimator = clone(self.estimator)
        unseeded_params = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded_params, self.seed))
        # Pass a copy: other pipelines share these samples, and an estimator may modify its input.
        return estimator.fit(samples.Z.copy(), samples.y.astype(np.int64))


def _compute_margins(estimator: Any, Z: np.ndarray) -> np.ndarray:
    method = estimator.decision_function if hasattr(estimator, "decision_function") else estimator.predict
    return np.asarray(method(Z.copy()), dtype=np.float64)
