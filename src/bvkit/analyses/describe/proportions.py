"""Proportions of samples, with the intervals of `evaluation.prevalence`: Wilson's, clustered by subject."""

from collections.abc import Mapping

import numpy as np

from bvkit.evaluation.intervals import Estimate
from bvkit.evaluation.prevalence import PrevalenceResult, estimate_prevalence


def estimate_proportions(
    outcomes: np.ndarray, subject_ids: np.ndarray, groups: Mapping[str, np.ndarray] | None = None
) -> PrevalenceResult:
    """Estimate the mean of `outcomes` (1, 0 or `MISSING`) in all rows and in the rows of each of `groups`."""
    no_probability = np.full(outcomes.size, np.nan)
    return estimate_prevalence(
        no_probability, 0, y=outcomes.astype(int), subject_ids=subject_ids, groups=groups
    )


def estimate_proportion(successes: np.ndarray, subject_ids: np.ndarray) -> Estimate:
    """Estimate the mean of the boolean `successes`; NaN if there are none."""
    if not successes.size:
        return Estimate(np.nan, np.nan, np.nan)
    return estimate_proportions(successes, subject_ids).total.estimate
