"""Detect how a table was truncated, and bound the abundance that each sample could lack."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bvkit.cohort.table import AbundanceTable

_TOTAL_BY_UNIT = {"percent": 100, "proportion": 1}
_ROUNDING_TOLERANCE = 0.01
_MIN_TRUNCATED_SAMPLE_COUNT = 4
_MAX_TOP_COUNT = 20
_MIN_FILTER_THRESHOLD = 0.002
_MIN_FILTER_READ_COUNT = 5
_MIN_VALUES_NEAR_THRESHOLD = 6


class Censoring(NamedTuple):
    """A rule that replaced each sample's low abundances with zero."""

    description: str
    limits: np.ndarray
    """The largest abundance that a removed taxon can have, relative to the sample's listed total."""


def compute_unlisted_abundance(table: AbundanceTable) -> np.ndarray:
    """Return each sample's shortfall from 100%, relative to its listed total; infinite if unknown.

    It is unknown for counts, and for relative abundances that may have been renormalised.
    """
    totals = table.totals / _TOTAL_BY_UNIT.get(table.unit, np.nan)
    is_present = totals > 0
    if not is_present.any() or np.mean(totals[is_present] < 1 - _ROUNDING_TOLERANCE) < 0.1:
        return np.full(totals.size, np.inf)
    return np.maximum(1 / np.where(is_present, totals, 1) - 1, 0)


def detect_censoring(table: AbundanceTable) -> Censoring | None:
    """Detect a table of each sample's top taxa, or one filtered by relative abundance."""
    abundances = table.to_relative_abundance().copy()
    abundances.eliminate_zeros()
    taxon_counts = np.diff(abundances.indptr)
    is_present = taxon_counts > 0
    if is_present.sum() < _MIN_TRUNCATED_SAMPLE_COUNT or taxon_counts.min() == abundances.shape[1]:
        return None
    minima = np.zeros(taxon_counts.size)
    minima[is_present] = np.minimum.reduceat(abundances.data, abundances.indptr[:-1][is_present])
    if top_count := _detect_top_count(abundances, taxon_counts[is_present]):
        return Censoring(f"only each sample's top {top_count} taxa", minima * (taxon_counts >= top_count))
    threshold = minima[is_present].min()
    # Sequencing depth alone gives a minimum of about one read.
    is_deep = not np.nanmin(np.r_[(minima * table.depth)[is_present], np.inf]) < _MIN_FILTER_READ_COUNT
    if threshold < _MIN_FILTER_THRESHOLD or not is_deep:
        return None
    if np.unique(abundances.data[abundances.data < 2 * threshold]).size >= _MIN_VALUES_NEAR_THRESHOLD:
        return Censoring(f"only abundances of at least {threshold:.1%}", threshold * is_present)
    return None


def _detect_top_count(abundances: sparse.csr_array, taxon_counts: np.ndarray) -> int:
    """Return the number of taxa at which the samples were cut off, or 0. Ties can add taxa to a few."""
    frequencies = np.bincount(taxon_counts, minlength=2)
    mode = int(frequencies.argmax())
    is_cutoff = (
        frequencies[mode]
        >= max(_MIN_TRUNCATED_SAMPLE_COUNT, 2 * frequencies[mode - 1], taxon_counts.size / 3)
        and frequencies[mode + 1 :].sum() <= 0.25 * frequencies[mode]
    )
    has_other_taxa = np.unique(abundances.indices).size >= 1.5 * mode
    return mode if is_cutoff and has_other_taxa and mode <= _MAX_TOP_COUNT else 0
