"""The built-in model's form: a sum of one monotone curve per guild.

Each curve is a weighted sum of basis functions a / (a + half_saturation), where a is the guild's relative
abundance. All weights have the guild's sign, so a curve can saturate, as a morphotype count does, but is
monotone.
"""

from collections.abc import Sequence

import numpy as np

from bvkit.model.scorers import LinearScorer, MlpScorer
from bvkit.training.nonnegative_logistic import fit_nonnegative_logistic
from scripts.builtin.guilds import GUILDS, PROTECTIVE

HALF_SATURATIONS = (0.01, 0.03, 0.1, 0.3, 1.0)
"""The relative abundances at which the basis functions reach half of their range."""

_BASIS_GUILDS, _BASIS_HALF_SATURATIONS = (
    np.repeat(list(GUILDS), len(HALF_SATURATIONS)),
    np.tile(HALF_SATURATIONS, len(GUILDS)),
)
_BASIS_SIGNS = np.where(np.isin(_BASIS_GUILDS, list(PROTECTIVE)), -1, 1)
# 2 tanh((ln a - ln k) / 2) = 4 a / (a + k) - 2, whose slope in ln a is 1 at the half-saturation k.
_WEIGHTS = (np.array(list(GUILDS))[:, None] == _BASIS_GUILDS) * _BASIS_SIGNS / 2
_BIASES = -np.log(_BASIS_HALF_SATURATIONS) * _BASIS_SIGNS / 2


def compute_basis(log_abundance: np.ndarray) -> np.ndarray:
    """Return the (samples, basis functions) matrix from log guild abundances; protective guilds negated."""
    return 2 * np.tanh(log_abundance @ _WEIGHTS + _BIASES)


def select_basis_indices(guilds: Sequence[str]) -> np.ndarray:
    """Return the indices of the basis functions of `guilds`."""
    return np.flatnonzero(np.isin(_BASIS_GUILDS, guilds))


def to_mlp_scorer(linear_scorer: LinearScorer) -> MlpScorer:
    """Return the network on log guild abundances that equals `linear_scorer` applied to `compute_basis`."""
    is_used = linear_scorer.coef != 0
    return MlpScorer(
        weights=(_WEIGHTS[:, is_used], 2 * linear_scorer.coef[is_used, None]),
        biases=(_BIASES[is_used], np.array([linear_scorer.intercept])),
        activation="tanh",
    )


def fit_linear_scorer(X: np.ndarray, target: np.ndarray, weight: np.ndarray, ridge: float) -> LinearScorer:
    """Fit a ridge logistic regression with non-negative coefficients."""
    fits = fit_nonnegative_logistic(X.T[None], target, weight, ridge)
    return LinearScorer(coef=fits.coef[0], intercept=float(fits.intercept[0]))
