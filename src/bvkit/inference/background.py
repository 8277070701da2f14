"""Estimate run background: reads from the pool of a sequencing run that appear in all of its samples.

Index hopping and cross-contamination make a sample (1 - f) * its true composition + f * the batch mean, with
noise. The estimates use each common taxon's abundance divided by its batch mean, which is about f in the
samples that lack the taxon.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_MIN_SAMPLE_COUNT = 20
_MIN_COMMON_ABUNDANCE, _MIN_COMMON_TAXON_COUNT = 0.01, 4
_RICH_ABUNDANCE, _POOR_ABUNDANCE = 0.6, 0.4
"""Relative abundances of Lactobacillus that delimit the two groups of samples that a batch must contain."""
_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION = 5, 0.1
_LOWER_QUANTILE = 0.16  # One standard deviation below the median.
_MIN_FLOOR, _MIN_BLANK_FLOOR = 0.05, 0.04
"""Required lower quantiles of the ratios, in all samples and in the blanks. Training simulates up to 5%."""
_MAX_FRACTION = 0.6
"""A higher estimate is indistinguishable from a batch of similar samples."""
_LIMIT_SD_COUNT = 2
_MAX_LIMIT = 0.8
"""Below 1, so that every sample retains reads."""


class Background(NamedTuple):
    """The background of one batch."""

    fraction: float
    """The median fraction of a sample's reads that are background."""
    limits: np.ndarray
    """The limit of blank of each taxon: the relative abundance that is attributed to background."""


def estimate_background(abundances: sparse.csr_array, is_lactobacillus: np.ndarray) -> Background | None:
    """Return the background of a batch of relative `abundances` (samples x taxa); None if none is evident.

    Samples of one community type share their taxa by nature. Background is therefore evident only if the
    batch has both Lactobacillus-rich and Lactobacillus-poor samples, and they all contain its common taxa.
    """
    sample_count = abundances.shape[0]
    if sample_count < _MIN_SAMPLE_COUNT:
        return None
    lactobacillus, mean_abundance = abundances @ is_lactobacillus.astype(float), abundances.mean(axis=0)
    is_rich, is_poor = lactobacillus >= _RICH_ABUNDANCE, lactobacillus <= _POOR_ABUNDANCE
    common_columns = np.flatnonzero(mean_abundance >= _MIN_COMMON_ABUNDANCE)
    is_marker = ~is_lactobacillus[common_columns]
    min_group_size = max(_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION * sample_count)
    if min(is_rich.sum(), is_poor.sum()) < min_group_size or is_marker.sum() < _MIN_COMMON_TAXON_COUNT:
        return None
    ratios = abundances[:, common_columns].toarray() / mean_abundance[common_columns]
    if np.median(np.quantile(ratios, _LOWER_QUANTILE, axis=0)) < _MIN_FLOOR:
        return None

    # The samples richest in Lactobacillus serve as blanks for the other taxa. True abundance affects only
    # the upper tail of their ratios, so the noise is estimated from the lower tail, on a log scale.
    blank_count = max(_MIN_GROUP_SIZE, is_rich.sum() // 2)
    is_blank = lactobacillus >= np.sort(lactobacillus)[-blank_count]
    floor, fraction = np.quantile(ratios[is_blank][:, is_marker], [_LOWER_QUANTILE, 0.5])
    if floor < _MIN_BLANK_FLOOR or fraction > _MAX_FRACTION:
        return None
    limit = min(fraction * (fraction / floor) ** _LIMIT_SD_COUNT, _MAX_LIMIT)
    return Background(float(fraction), limit * mean_abundance)
