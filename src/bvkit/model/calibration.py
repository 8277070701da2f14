"""Probability calibration of a scorer's output."""

from dataclasses import dataclass

import numpy as np

from bvkit.model.checks import require
from bvkit.model.scorers import compute_sigmoid

_NEGLIGIBLE_MARGIN = 1e-9


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: sigmoid(slope * logit(score) + offset), with scores rescaled to [margin, 1 - margin]."""

    slope: float
    offset: float
    margin: float = 1e-3

    def compute_log_odds(self, score: np.ndarray) -> np.ndarray:
        """Return the logit of the rescaled `score`. Unlike clipping, rescaling creates no ties."""
        rescaled = self.margin + (1 - 2 * self.margin) * score
        return np.log(rescaled) - np.log1p(-rescaled)

    def apply(self, score: np.ndarray) -> np.ndarray:
        """Return the calibrated probability for each `score`."""
        return compute_sigmoid(self.slope * self.compute_log_odds(score) + self.offset)

    def check(self) -> None:
        """Raise `MalformedModelError` unless the calibration is strictly increasing."""
        require(self.slope > 0, f"calibration.slope must be positive, got {self.slope}")
        require(0 < self.margin < 0.5, f"calibration.margin must be in (0, 0.5), got {self.margin}")


@dataclass(frozen=True)
class Adjustment(Calibration):
    """The adaptation of a model to one laboratory: Platt scaling of its calibrated probability."""

    margin: float = _NEGLIGIBLE_MARGIN
    nugent_offset: float = 0.0
    """Added to the estimated Nugent score."""


def compute_logit(probability: np.ndarray) -> np.ndarray:
    """Return the log odds of `probability`, which are finite at 0 and 1."""
    return Calibration(1, 0, _NEGLIGIBLE_MARGIN).compute_log_odds(probability)
