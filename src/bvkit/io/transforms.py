"""Detect Ct values, logarithms and square roots, which are non-negative and otherwise look valid."""

import numpy as np
from scipy import sparse

from bvkit.cohort.table import AbundanceTable
from bvkit.io.qpcr import MAX_CT, is_ct_placeholder

_LOG_BASES = (2, np.e, 10)
_MAX_LOG_VALUE = 40
_MIN_SAMPLES = 5
_MAX_INSPECTED_SAMPLES = 200
_MAX_SMALL_COUNT = 30
_ROUNDING_TOLERANCE = 0.0051  # For values rounded to two decimals.
_MIN_TYPICAL_CT = 8
_MAX_TYPICAL_LOG10 = 12
_MAX_TYPICAL_LN = 20
_MIN_RANGE_VALUES = 15
_MIN_CONCLUSIVE_VALUES = 20


def detect_transform(table: AbundanceTable, declared_unit: str | None) -> str | None:
    """Name the transform that `table` appears to have. A linear `declared_unit` requires more evidence."""
    values, is_declared_linear = table.values, declared_unit is not None
    subset = values[:: -(-values.shape[0] // _MAX_INSPECTED_SAMPLES)]
    subset = subset[np.flatnonzero(np.diff(subset.indptr))]
    is_integer = (subset.data == np.floor(subset.data)).all()
    totals = subset.sum(axis=1)
    if not subset.nnz or any(np.isclose(totals, total, rtol=0.01).mean() >= 0.8 for total in (1, 100)):
        return None
    if is_integer:
        is_evident = subset.shape[0] >= _MIN_SAMPLES or _has_ceiling(subset.data)
        is_ct = not is_declared_linear and is_evident and _is_in_ct_range(subset.data)
        return "Ct values" if is_ct and np.median(np.abs(totals - 100)) > 2 else None
    is_conclusive = subset.nnz >= _MIN_CONCLUSIVE_VALUES or not (is_declared_linear or table.lineages)
    if is_conclusive and not (declared_unit == "percent" and totals.max() <= 100):
        if _is_in_ct_range(subset.data):
            return "Ct values" if subset.data.max() > _MAX_TYPICAL_LN else "logarithms"
        if _has_ceiling(subset.data):  # Differences of Ct values.
            return "logarithms"
        if subset.data.max() <= _MAX_TYPICAL_LOG10 and np.quantile(subset.data, 0.25) >= 1:
            return "logarithms"
    if subset.shape[0] >= _MIN_SAMPLES and (transform := _find_inverse_transform(subset)):
        return transform
    return "logarithms" if not is_declared_linear and _has_low_dynamic_range(subset) else None


def _has_ceiling(data: np.ndarray) -> bool:
    """Return whether many values equal a maximum in the range of a run's cycles, as non-detects do."""
    return bool(
        _MIN_TYPICAL_CT < data.max() <= MAX_CT and (data == data.max()).sum() >= max(4, 0.1 * data.size)
    )


def _is_in_ct_range(data: np.ndarray) -> bool:
    """Return whether no value exceeds a run's cycles and few are small, as most abundances are."""
    cycles = data[~is_ct_placeholder(data)]
    return bool(cycles.size and cycles.max() <= MAX_CT and np.mean(cycles >= _MIN_TYPICAL_CT) >= 0.95)


def _find_inverse_transform(subset: sparse.csr_array) -> str | None:
    """Name the transform whose inverse gives integer counts or constant sample totals, if there is one."""

    def has_constant_totals(inverted: np.ndarray) -> bool:
        """Return whether the totals vary before the inverse transform and are constant after it."""
        before, after = (np.add.reduceat(data, subset.indptr[:-1]) for data in (subset.data, inverted))
        return bool(np.ptp(before) > 0.2 * before.max() and np.ptp(after) < 0.03 * after.max())

    data = subset.data
    if has_constant_totals(data**2) or (data.max() < 1.58 and has_constant_totals(np.sin(data) ** 2)):
        return "square roots"
    for base in _LOG_BASES if data.max() < _MAX_LOG_VALUE else ():
        if _is_log_of_counts(data, base) or has_constant_totals(base**data - 1):
            return "logarithms"
    return None


def _has_low_dynamic_range(values: sparse.csr_array) -> bool:
    """Detect log copy numbers by their small max/median ratio; abundances span orders of magnitude."""
    samples = np.split(values.data, values.indptr[1:-1])
    ratios = [sample.max() / np.median(sample) for sample in samples if sample.size >= 4]
    is_in_log_range = 2 < values.data.max() < _MAX_LOG_VALUE and values.nnz >= _MIN_RANGE_VALUES
    return is_in_log_range and 2 * len(ratios) >= len(samples) and bool(np.quantile(ratios, 0.9) < 3)


def _is_log_of_counts(data: np.ndarray, base: float) -> bool:
    """Return whether every small value of `base ** data` is an integer, within rounding."""
    counts = base ** np.unique(data)
    counts = counts[counts < _MAX_SMALL_COUNT]
    errors = np.abs(np.log(counts / counts.round())) / np.log(base)
    return np.unique(counts.round()).size >= 8 and bool((errors < _ROUNDING_TOLERANCE).all())
