"""Draw sums of per-subject terms under independent exponential weights, for the Bayesian bootstrap.

In a large cohort, only the subjects of high leverage get explicit weights. The sum over the others is drawn
from the normal distribution with its exact mean and covariance, at a cost independent of their number.
"""

import numpy as np

MAX_EXPLICIT_SUBJECTS = 2000
_MAX_LEVERAGE = 1 / 500
"""Bounds the skewness that the normal distribution omits by 2 * sqrt(leverage) = 0.09. That moves a 95% limit
by at most 0.04 standard deviations, less than the Monte Carlo error of 2,000 draws."""
_MAX_BATCH_ELEMENTS = 2_000_000  # Weights held in memory at once.


def draw_weighted_sums(terms: np.ndarray, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `draw_count` weighted sums of each row of `terms`, which has one column per subject."""
    sums = np.zeros((len(terms), draw_count))
    if terms.shape[1] > MAX_EXPLICIT_SUBJECTS and np.isfinite(terms).all():
        is_explicit = (_orthonormalize_rows(terms) ** 2).sum(axis=0) > _MAX_LEVERAGE
        terms, pooled = terms[:, is_explicit], terms[:, ~is_explicit]
        covariance_root = pooled @ _orthonormalize_rows(pooled).T
        sums += pooled.sum(axis=1, keepdims=True) + covariance_root @ rng.standard_normal(sums.shape)
    batch_size = max(_MAX_BATCH_ELEMENTS // max(terms.shape[1], 1), 1)
    for start in range(0, draw_count, batch_size):
        weights = rng.standard_exponential((min(batch_size, draw_count - start), terms.shape[1]))
        sums[:, start : start + batch_size] += terms @ weights.T
    return sums


def _orthonormalize_rows(terms: np.ndarray) -> np.ndarray:
    """Apply the symmetric whitening transform, which is unique even if the rows are linearly dependent."""
    norms = np.linalg.norm(terms, axis=1, keepdims=True)
    terms = terms / np.where(norms > 0, norms, 1)
    eigenvalues, vectors = np.linalg.eigh(terms @ terms.T)
    is_nonzero = eigenvalues > 1e-12 * eigenvalues.max()
    vectors = vectors[:, is_nonzero]
    return (vectors / np.sqrt(eigenvalues[is_nonzero])) @ vectors.T @ terms
