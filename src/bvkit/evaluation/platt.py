"""Platt scaling: logistic calibration of a classifier's margins."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bvkit.kernels.platt import minimize_log_loss


class PlattScaling(NamedTuple):
    """P(BV) = 1 / (1 + exp(-(slope x margin + intercept)))."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, margins: np.ndarray, y: np.ndarray) -> PlattScaling:
        """Fit to held-out `margins`; rows with a NaN margin are ignored.

        Minimizes log loss against the targets (n1 + 1) / (n1 + 2) and 1 / (n0 + 2), which keep the slope
        finite for separable classes (Platt 1999; R: `e1071::svm(probability = TRUE)`). A negative slope
        would reverse the model's ranking, so it is replaced by a constant prediction of the prevalence.
        """
        constant = cls(0.0, float(logit(y.mean())))
        has_margin = ~np.isnan(margins)
        margins, y = margins[has_margin], y[has_margin]
        positive_count = int(y.sum())
        if not 0 < positive_count < y.size or (scale := margins.std()) < 1e-12:
            return constant
        targets = np.where(
            y == 1, (positive_count + 1) / (positive_count + 2), 1 / (y.size - positive_count + 2)
        )
        center = margins.mean()
        standardized = (margins - center).astype(np.float64) / scale
        weight, intercept = minimize_log_loss(standardized, targets, logit(targets.mean()))
        slope = float(weight / scale)
        return cls(slope, float(intercept - slope * center)) if slope > 0 else constant

    def predict_probability(self, margins: np.ndarray) -> np.ndarray:
        """Map `margins` to probabilities of the positive class."""
        return expit(self.slope * margins + self.intercept)
