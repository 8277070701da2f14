"""Univariate association of each feature with the label."""

import numpy as np
from scipy.special import betainc

from bvkit.kernels.columns import prepare_training_arrays


def compute_pearson(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each column's point-biserial correlation with `y`; 0 if either is constant.

    Equivalent to R's `cor(X, y)`. Identical columns get identical values.
    """
    _, y, moments = prepare_training_arrays(X, y)
    sd_product = moments.sd * y.std()
    r = np.divide(moments.covariance, sd_product, out=np.zeros(sd_product.size), where=sd_product > 0)
    return np.clip(np.round(r, 13), -1.0, 1.0)


def compute_f_statistic(r: np.ndarray, sample_count: int) -> np.ndarray:
    """Return the one-way ANOVA F (the squared pooled t), (n - 2) r^2 / (1 - r^2), kept finite."""
    return max(sample_count - 2, 0) * r**2 / np.maximum(1 - r**2, np.finfo(float).eps)


def compute_p_value(r: np.ndarray, sample_count: int) -> np.ndarray:
    """Return the two-sided p-value of the F, pooled t and point-biserial tests, as R's `cor.test`."""
    return betainc((sample_count - 2) / 2, 0.5, 1 - r**2) if sample_count > 2 else np.ones(r.size)


def is_varying(X: np.ndarray) -> np.ndarray:
    """Return a mask of the non-constant columns."""
    return np.any(X[0] != X, axis=0)
