"""The three Nugent categories: 0-3 (normal), 4-6 (intermediate) and 7-10 (BV)."""

from dataclasses import dataclass

import numpy as np

from bvkit.model.calibration import compute_logit
from bvkit.model.checks import require
from bvkit.model.scorers import Scorer, compute_sigmoid

NORMAL, INTERMEDIATE, BV = range(3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Categories:
    """A continuation-ratio model, which splits the probability of Nugent 0-6 between 0-3 and 4-6.

    logit P(4-6 | 0-6) = the decision of `scorer` + `slope` * logit P(7-10) + `offset`.
    """

    scorer: Scorer | None = None
    slope: float = 0.0
    offset: float = 0.0
    weights: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Multiply the probabilities when a category is assigned. Inverse prevalences maximise mean recall."""

    def compute_log_odds(self, Z: np.ndarray, bv_probability: np.ndarray) -> np.ndarray:
        """Return logit P(4-6 | 0-6) for each row of the scorer's columns `Z`."""
        decision = 0 if self.scorer is None else self.scorer.decision_function(Z)
        return decision + self.slope * compute_logit(bv_probability) + self.offset

    def predict_probabilities(self, Z: np.ndarray, bv_probability: np.ndarray) -> np.ndarray:
        """Return the probabilities of the categories, of shape (row_count, 3)."""
        intermediate = (1 - bv_probability) * compute_sigmoid(self.compute_log_odds(Z, bv_probability))
        return np.column_stack([1 - bv_probability - intermediate, intermediate, bv_probability])

    def assign_categories(self, probabilities: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
        """Return the category of highest weighted probability, except the one that contradicts the call."""
        weighted = probabilities * self.weights
        weighted[np.arange(is_positive.size), np.where(is_positive, NORMAL, BV)] = -1
        return weighted.argmax(axis=1)

    def check(self, column_count: int) -> None:
        """Raise `MalformedModelError` unless the component is valid for `column_count` columns."""
        require(
            len(self.weights) == 3 and min(self.weights) > 0,
            f"categories.weights must be 3 positive numbers, got {self.weights!r:.80}",
        )
        if self.scorer is not None:
            self.scorer.check(column_count)
