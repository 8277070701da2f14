"""Detect annotations of the features, such as scores and lengths, whose values no sample would have."""

import numpy as np
from scipy import sparse

from bvkit.io.units import RELATIVE_UNIT_TOTALS

_MIN_SAMPLE_VARIATION = 0.7  # The coefficient of variation of a sample's non-zero abundances.
_MIN_FEATURES = 10
_MAX_DEPTH_RATIO = 20
_MAX_INSPECTED_ROWS = 30


def detect_annotation_values(
    block: sparse.csr_array, is_candidate: np.ndarray, is_sample: np.ndarray
) -> np.ndarray:
    """Mask the candidate rows of `block` that differ in kind from the samples.

    `is_sample` masks the rows whose names show them to be samples. Without any, the median row is the
    reference, and only a nearly constant row is conclusive.
    """
    feature_count, has_samples = block.shape[1], bool(is_sample.any())
    is_reference = is_sample if has_samples else np.ones_like(is_sample)

    def sum_by_row(weights: np.ndarray) -> np.ndarray:
        return sparse.csr_array((weights.astype(float), block.indices, block.indptr), block.shape).sum(axis=1)

    def get_typical(statistic: np.ndarray) -> float:
        return float(np.median(statistic[is_reference]))

    data = block.data
    totals, nonzero_counts = sum_by_row(data), sum_by_row(data != 0)
    non_integer_fraction = sum_by_row(data != np.floor(data)) / np.maximum(nonzero_counts, 1)
    variation = np.sqrt(np.abs(sum_by_row(data**2) * nonzero_counts / np.maximum(totals**2, 1e-50) - 1))
    is_dense = nonzero_counts >= 0.6 * feature_count

    is_constant = (nonzero_counts >= (4 if has_samples else 5)) & (variation < 0.15)
    is_constant |= (nonzero_counts >= (5 if has_samples else _MIN_FEATURES)) & (variation < 0.4)
    sample_variation = np.quantile(variation[is_reference], 0.5 if has_samples else 0.8)
    is_shallow = (totals < 3 * nonzero_counts) & (non_integer_fraction == 0)
    is_annotation = is_constant & is_dense & ~is_shallow & (sample_variation > _MIN_SAMPLE_VARIATION)

    relative_masks = [np.isclose(totals, total, rtol=0.02) for total in RELATIVE_UNIT_TOTALS.values()]
    is_relative = np.logical_or(*relative_masks)
    if has_samples and not non_integer_fraction[is_sample].any():
        is_annotation |= (non_integer_fraction > 0.5) & (nonzero_counts >= 2) & ~is_relative
    for total, has_total in zip(RELATIVE_UNIT_TOTALS.values(), relative_masks, strict=True):
        if get_typical(has_total) == 1 and has_total.sum() > 1:
            # One large cell may belong to a metadata column, so most cells must be too large.
            is_large = 2 * sum_by_row(data > 1.5 * total / max(feature_count, 2)) > feature_count
            is_annotation |= is_large & (totals > (1.5 if has_samples else 3) * total) & ~is_relative
    if has_samples:
        is_complete = is_candidate & ~is_annotation & (nonzero_counts == feature_count)
        rows = np.flatnonzero(is_complete)[:_MAX_INSPECTED_ROWS]
        is_annotation[rows] = _detect_unrelated_rows(block, rows, is_sample)
    return is_annotation & is_candidate


def _detect_unrelated_rows(block: sparse.csr_array, rows: np.ndarray, is_sample: np.ndarray) -> np.ndarray:
    """Mask the `rows` without zeros that count the features, or that no sparse sample resembles."""
    feature_count = block.shape[1]
    if not rows.size or feature_count < 4:
        return np.zeros(rows.size, dtype=bool)
    profiles, samples = block[rows].toarray(), block[np.flatnonzero(is_sample)]
    is_counter = (np.diff(profiles) == 1).all(axis=1)
    prevalence = np.bincount(samples.indices[samples.data != 0], minlength=feature_count)
    log_probability = np.log((prevalence + 1) / (samples.shape[0] + 1)).sum()  # Of a sample without zeros.
    if log_probability > np.log(0.02) or np.diff(samples.indptr).max() == feature_count > _MIN_FEATURES:
        return is_counter
    # A deep sample has a long tail of rare taxa; measurements do not, and numeric IDs exceed any depth.
    magnitudes = np.abs(profiles)
    is_even = np.quantile(magnitudes, 0.9, axis=1) < 5 * np.median(magnitudes, axis=1)
    return is_counter | is_even | (magnitudes.sum(axis=1) > _MAX_DEPTH_RATIO * samples.sum(axis=1).max())
