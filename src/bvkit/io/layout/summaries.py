"""Detect the rows that summarise other rows, such as totals and means, by their values."""

import numpy as np
from scipy import sparse

_MAX_CANDIDATES = 30
_MIN_SUMMED_ROWS = 3
_MIN_PROFILE_FEATURES = 3
_PROFILE_TOLERANCE = 0.01  # The L1 distance between two compositions that differ only by rounding.


def detect_summaries(block: sparse.csr_array, names: list[str], is_candidate: np.ndarray) -> np.ndarray:
    """Mask the candidate rows of `block` that are the sum, mean, maximum or prevalence of other rows."""
    row_count = block.shape[0]
    is_summary = np.zeros(row_count, dtype=bool)
    candidates = np.flatnonzero(is_candidate)
    if candidates.size > _MAX_CANDIDATES:  # The IDs are not numbered, and summaries are at either end.
        candidates = np.concatenate([candidates[:4], candidates[-8:]])
    if not candidates.size or row_count < _MIN_SUMMED_ROWS:
        return is_summary
    is_other = np.ones(row_count, dtype=bool)
    is_other[candidates] = False
    indices = np.arange(row_count)
    profiles = block[candidates].toarray()
    for row, profile in zip(candidates.tolist(), profiles, strict=True):
        is_available = ~is_summary & (indices != row)
        group_start = indices[is_summary].max(initial=-1)
        groups = (
            is_other,
            is_available,
            is_available & (indices < row),
            is_available & (indices > row),
            is_available & (indices < row) & (indices > group_start),
        )
        min_size = _MIN_SUMMED_ROWS - (not names[row] or candidates.size == 1)
        distinct_groups = {group.tobytes(): group for group in groups if group.sum() >= min_size}
        is_summary[row] = any(_is_sum_or_mean(profile, block, group) for group in distinct_groups.values())
    if is_other.sum() >= _MIN_SUMMED_ROWS and not is_summary[candidates].all():
        is_summary[candidates] |= _detect_statistics(profiles, block[np.flatnonzero(is_other)])
    return is_summary


def _is_sum_or_mean(profile: np.ndarray, block: sparse.csr_array, is_member: np.ndarray) -> bool:
    sums = is_member.astype(float) @ block
    if not sums.any():
        return False
    members = np.flatnonzero(is_member)
    is_sum = np.allclose(profile, sums, rtol=1e-3, atol=1e-4 * np.abs(sums).max())
    if not (is_sum or _is_proportional(profile, sums)):
        return False
    # Any sample resembles the total if one sample dominates it, or if all have one composition.
    totals = block.sum(axis=1)[members]
    if is_sum:
        return bool(totals.max() < 0.99 * totals.sum())
    return _compute_distance(block[[members[totals.argmax()]]].toarray()[0], sums) > 10 * _PROFILE_TOLERANCE


def _detect_statistics(profiles: np.ndarray, samples: sparse.csr_array) -> np.ndarray:
    """Mask the `profiles` that are each feature's prevalence, maximum or standard deviation in `samples`."""
    sample_count = samples.shape[0]
    prevalence = np.bincount(samples.indices[samples.data != 0], minlength=samples.shape[1])
    maxima = samples.max(axis=0).toarray().ravel()
    scaled = samples / max(np.abs(samples.data).max(initial=0), 1)
    deviations = np.sqrt(np.abs(scaled.power(2).sum(axis=0) - scaled.sum(axis=0) ** 2 / sample_count))
    is_one_sample = samples.sum(axis=1).max() > 0.9 * maxima.sum()
    statistics = [prevalence] if is_one_sample else [prevalence, maxima, deviations]
    is_statistic = np.array(
        [any(_is_proportional(profile, values) for values in statistics) for profile in profiles]
    )
    # A sample can resemble the maxima, but equals them only if it is a copy of the sample that has them all.
    top_sample = samples[[samples.sum(axis=1).argmax()]].toarray()[0]
    if np.count_nonzero(top_sample != maxima) >= _MIN_PROFILE_FEATURES:
        is_statistic |= (profiles == maxima).all(axis=1)
    return is_statistic


def _is_proportional(profile: np.ndarray, reference: np.ndarray) -> bool:
    fractions = np.abs(reference) / max(np.abs(reference).sum(), 1e-300)
    is_informative = np.sort(fractions)[: 1 - _MIN_PROFILE_FEATURES].sum() > 5 * _PROFILE_TOLERANCE
    return bool(is_informative) and _compute_distance(profile, reference) < _PROFILE_TOLERANCE


def _compute_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the L1 distance between two profiles, each scaled to sum to 1."""
    first, second = (values / max(np.abs(values).sum(), 1e-300) for values in (first, second))
    return float(np.abs(first - second).sum())
