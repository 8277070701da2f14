"""Penalised logistic regression, through the glmnet-style kernel."""

from typing import ClassVar

import numpy as np

from bvkit.kernels.logistic import LogisticPath, LogisticProblem
from bvkit.model.scorers import LinearScorer
from bvkit.training.learners.base import (
    Hyperparameters,
    Learner,
    PruningCallback,
    Range,
    SampleSet,
    SearchSpace,
)
from bvkit.training.learners.scaling import Scaling

_L1_RATIO = {"l1": 1.0, "l2": 0.0}
_TRIAL_TOLERANCE = 1e-6
UNPENALISED_C = 1e4
"""The C that represents no penalty. Under perfect separation an unpenalised fit has no finite optimum."""


class LogisticLearner(Learner):
    """Minimises C x summed log loss + r |b|_1 + (1 - r) / 2 |b|^2: glmnet with lambda = 1 / (n C)."""

    defaults: ClassVar[Hyperparameters] = {"penalty": "l2", "C": 1.0}
    search_space: ClassVar[SearchSpace] = {
        "penalty": ["none", "l1", "l2", "elasticnet"],
        "C": Range(0.001, 100.0, log=True),
        "l1_ratio": Range(0.0, 1.0),
    }

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self.scale = Scaling.fit(samples).scale
        self._problem = LogisticProblem(samples.Z / self.scale, samples.y, standardize=False)
        self._warm_starts: list[tuple[float, float, LogisticPath]] = []

    def get_effective_params(self, params: Hyperparameters) -> Hyperparameters:
        used_names = {"none": (), "elasticnet": ("C", "l1_ratio")}.get(params["penalty"], ("C",))
        return {name: params[name] for name in ("penalty", *used_names)}

    def fit(self, params: Hyperparameters) -> LinearScorer:
        l1_ratio, strength = self.get_penalty(params)
        return self._build_scorer(self._problem.fit_path(l1_ratio, np.array([strength])))

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        l1_ratio, strength = self.get_penalty(params)
        log_strength = np.log(strength)
        nearest = min(
            self._warm_starts,
            key=lambda candidate: abs(candidate[0] - log_strength) + 4 * abs(candidate[1] - l1_ratio),
            default=None,
        )
        start = nearest[2] if nearest else None
        path = self._problem.fit_path(l1_ratio, np.array([strength]), start=start, tolerance=_TRIAL_TOLERANCE)
        self._warm_starts.append((log_strength, l1_ratio, path))
        return self._build_scorer(path).predict_probability(Z)

    def get_penalty(self, params: Hyperparameters) -> tuple[float, float]:
        """Return glmnet's alpha and lambda for `params`."""
        if params["penalty"] == "none":
            return 0.0, 1 / (self.samples.y.size * UNPENALISED_C)
        l1_ratio = params["l1_ratio"] if params["penalty"] == "elasticnet" else _L1_RATIO[params["penalty"]]
        return l1_ratio, 1 / (self.samples.y.size * params["C"])

    def _build_scorer(self, path: LogisticPath) -> LinearScorer:
        return LinearScorer(coef=path.coefficients[-1] / self.scale, intercept=float(path.intercepts[-1]))
