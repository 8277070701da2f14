"""Stratified random sampling by predicted probability, with Neyman allocation (R: `sampling::strata`)."""

from typing import NamedTuple

import numpy as np

_MAX_STRATUM_COUNT = 5
_MIN_SELECTED_PER_STRATUM = 4
_MIN_PROBABILITY = 0.05
"""Limits the ratio of sampling probabilities to about 2.3, because a confident prediction can be wrong."""


class Selection(NamedTuple):
    """Parallel arrays of the selected samples, in table order."""

    rows: np.ndarray
    stratum: np.ndarray
    """Numbered from 1, by ascending predicted probability."""
    sampling_probability: np.ndarray


def select_samples(
    probability: np.ndarray, subject_ids: np.ndarray, count: int, rng: np.random.Generator
) -> Selection:
    """Select `count` of the samples whose `probability` is not NaN. Uncertain samples are oversampled.

    Each stratum is sampled systematically from a random order of subjects, which spreads the selection over
    as many subjects as equal sampling probabilities allow.
    """
    candidates = np.flatnonzero(~np.isnan(probability))
    candidates = candidates[np.argsort(probability[candidates], kind="stable")]
    stratum_count = int(np.clip(count // _MIN_SELECTED_PER_STRATUM, 1, _MAX_STRATUM_COUNT))
    cumulative_counts = np.arange(stratum_count + 1) * count // stratum_count
    expected_counts = np.cumsum(_compute_target_probabilities(probability[candidates], count))
    strata = np.split(candidates, np.searchsorted(expected_counts, cumulative_counts[1:-1] + 1e-6))
    parts = []
    for index, (members, selected_count) in enumerate(zip(strata, np.diff(cumulative_counts), strict=True)):
        subject_indices = np.unique(subject_ids[members], return_inverse=True)[1]
        order = np.lexsort((rng.random(members.size), rng.permutation(members.size)[subject_indices]))
        positions = (rng.integers(members.size) + np.arange(selected_count) * members.size) // selected_count
        parts += [(row, index + 1, selected_count / members.size) for row in members[order[positions]]]
    return Selection(*map(np.array, zip(*sorted(parts), strict=True)))


def _compute_target_probabilities(probability: np.ndarray, count: int) -> np.ndarray:
    """Return values of at most 1 that sum to `count`, in proportion to each label's standard deviation."""
    clipped = np.clip(probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    deviations = np.sqrt(clipped * (1 - clipped))
    # With the k largest capped at 1, the others share count - k; the right k gives the largest factor.
    remaining_sums = np.cumsum(np.sort(deviations))[::-1][:count]
    return np.minimum(deviations * np.max((count - np.arange(count)) / remaining_sums), 1)
