"""The graded Nugent response and the simulated laboratory biases of models that are fitted to transfer."""

import numpy as np
from scipy.special import expit
from scipy.stats import loguniform

from bvkit.cohort.labels import Labels

LOG_EFFICIENCY_SD = 0.7
"""The standard deviation of each taxon's log efficiency."""
_GARDNERELLA_DROPOUT_RATE, _GARDNERELLA_RETAINED_FRACTION = 0.4, 0.03
"""Probability of a primer mismatch to Gardnerella (as with 27F), and the fraction then detected."""
_CROSS_TALK_RANGE = (0.0005, 0.05)
_CATEGORY_SCORES = np.array([0.8, 5.0, 8.3])
_NUGENT_THRESHOLD = 6.5


def impute_nugent(labels: Labels) -> np.ndarray:
    """Return the Nugent scores, with a typical score for a sample that has only a category."""
    return np.where(np.isnan(labels.score), _CATEGORY_SCORES[labels.category], labels.score)


def grade_nugent(scores: np.ndarray) -> np.ndarray:
    """Return a response in (0, 1) that crosses 0.5 between the `scores` 6 and 7."""
    return expit(scores - _NUGENT_THRESHOLD)


def draw_cross_talk(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a column of the fractions of a sample's reads that come from other samples in its run."""
    return loguniform.rvs(*_CROSS_TALK_RANGE, size=(row_count, 1), random_state=rng)


def draw_gardnerella_recovery(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the fraction of each sample's Gardnerella that its primers detect."""
    return np.where(rng.random(row_count) < _GARDNERELLA_DROPOUT_RATE, _GARDNERELLA_RETAINED_FRACTION, 1)
