"""Check a wide layout: it is one table, and no taxon breaks the sample totals, whatever its name."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import parse_numbers
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.units import MAX_ROUNDED_TOTAL

_MAX_INSPECTED_SAMPLES = 200
_MAX_SEARCH_STEPS = 30
_MIN_SAMPLES = 5
_ROUNDING_TOLERANCE = 0.005


def validate_single_header(table: OrientedGrid, annotations: Sequence[tuple[str, list[str]]]) -> None:
    """Raise InputError if a row is the header of a second table, whose columns differ from the first's."""
    header = table.grid.header
    if table.taxa_in_rows:
        rows = [
            index
            for index, name in enumerate(table.variables)
            if name and name == header[table.id_column or 0]
        ]
        candidates = table.get_variable_texts(rows[:_MAX_INSPECTED_SAMPLES])
    else:
        names = set(header) - {""}
        candidates = [cells for _, cells in annotations if 2 * len(names.intersection(cells)) > len(names)]
    for cells in candidates:
        is_text = 2 * np.isnan(parse_numbers(cells)).sum() > len(cells)
        if is_text and any(cell not in (name, "") for cell, name in zip(cells[1:], header[1:], strict=True)):
            raise InputError(
                f"{table.grid.source} has a second header ({format_names(cells, 3)}), with other columns "
                "than the first. Save each table in its own file, and combine them with merge."
            )


def validate_no_repeated_blocks(
    names: Sequence[str], annotations: Sequence[Sequence[str]], source: str
) -> None:
    """Raise InputError if nearly all feature `names` occur equally often, unlike the ASVs of several taxa."""
    counts = Counter(names)
    repeat_count, name_count = Counter(counts.values()).most_common(1)[0]
    is_regular = repeat_count > 1 and name_count >= max(3, 0.8 * len(counts))
    if is_regular and all(len(set(cells)) <= len(counts) for cells in annotations):
        raise InputError(
            f"{source} lists each of {format_names(counts, 3)} {repeat_count} times, as stacked tables or "
            "repeated visits do, and summing them would pool samples. Give each sample its own column, or "
            "specify `taxa_in` if they are different features."
        )


def detect_excess_columns(values: sparse.csr_array, read_counts: np.ndarray | None) -> np.ndarray:
    """Mask the few columns without which the samples sum to 1, 100, `read_counts` or one rarefied depth."""
    rows = np.flatnonzero(np.diff(values.indptr))
    rows = rows[:: max(1, rows.size // _MAX_INSPECTED_SAMPLES)]
    subset = values[rows]
    if rows.size and values.shape[1] > 2:
        expected_totals = [np.full(rows.size, float(total)) for total in (100, 1)]
        if (
            subset.data == np.floor(subset.data)
        ).all():  # Counts can sum to 100 by chance, but not in many samples.
            expected_totals = expected_totals[:1] if rows.size >= 2 * _MIN_SAMPLES else []
        if read_counts is not None and (read_counts[rows] > 0).all():
            expected_totals.append(read_counts[rows])
        for totals in expected_totals:
            if (is_excess := _find_excess_over_totals(subset, totals)) is not None:
                return is_excess
        return _find_excess_over_rarefied_depth(subset)
    return np.zeros(values.shape[1], dtype=bool)


def _sum_by_column(values: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return np.bincount(values.indices, weights, minlength=values.shape[1])


def _find_excess_over_totals(values: sparse.csr_array, totals: np.ndarray) -> np.ndarray | None:
    """Return the mask of columns whose removal gives `totals`, or None if there is no such set."""
    sample_count, column_count = values.shape
    initial_errors = values.sum(axis=1) / totals - 1
    if np.mean(initial_errors > _ROUNDING_TOLERANCE) < 0.1:
        return np.zeros(column_count, dtype=bool) if np.median(initial_errors) > -0.5 else None
    entry_rows = np.repeat(np.arange(sample_count), np.diff(values.indptr))
    fractions = sparse.csr_array(
        (values.data / totals[entry_rows], values.indices, values.indptr), values.shape
    )
    nonzero_counts = np.bincount(values.indices, minlength=column_count)
    is_impossible = 2 * _sum_by_column(values, fractions.data > MAX_ROUNDED_TOTAL) > nonzero_counts
    if 2 * is_impossible.sum() > column_count:
        return None
    # With the fractions capped at 1, each step of the search lowers a sample's sum by at most 1.
    capped = np.minimum(fractions.data, 1) * ~is_impossible[values.indices]
    capped_sums = np.bincount(entry_rows, capped)
    if np.median(capped_sums) > _MAX_SEARCH_STEPS + 2:
        return None
    # A solution removes the excess of 90% of the samples, and each step removes at most one column's sum.
    excesses = np.sort(np.maximum(capped_sums - MAX_ROUNDED_TOTAL, 0))[: int(0.9 * (sample_count - 1))]
    if excesses.sum() > np.sort(_sum_by_column(values, capped))[-_MAX_SEARCH_STEPS:].sum():
        return None

    def compute_entry_gains(is_excess: np.ndarray) -> np.ndarray:
        """Return how much each entry's removal, or its return if it is removed, lowers its sample's error."""
        errors = (fractions @ ~is_excess - 1)[entry_rows]
        return np.abs(errors) - np.abs(errors + np.where(is_excess[values.indices], 1, -1) * fractions.data)

    is_excess = is_impossible.copy()
    # Some subset of the columns has the expected total by chance, unless there are several samples.
    for _ in range(_MAX_SEARCH_STEPS if sample_count >= _MIN_SAMPLES else 0):
        gains = _sum_by_column(values, compute_entry_gains(is_excess))
        if gains.max() < _ROUNDING_TOLERANCE * max(2, 0.1 * sample_count):
            break
        is_excess[gains.argmax()] ^= True
    errors = fractions @ ~is_excess - 1
    # A mistyped cell breaks one total; a column of another kind breaks that of most samples that have it.
    is_consistent = 2 * _sum_by_column(values, compute_entry_gains(is_excess) < 0) > nonzero_counts
    if not is_consistent[is_excess].all() or 2 * is_excess.sum() > column_count:
        return None
    if sample_count < _MIN_SAMPLES:
        is_conclusive = (
            np.abs(errors).max() <= _ROUNDING_TOLERANCE and (nonzero_counts[~is_excess] > 0).sum() > 2
        )
        return is_excess if is_conclusive else None
    is_exact = np.quantile(np.abs(errors), 0.9) <= min(0.03, 0.2 * np.quantile(initial_errors, 0.95))
    if is_exact or errors.max() > MAX_ROUNDED_TOTAL - 1 or not is_impossible[is_excess].all():
        return is_excess if is_exact else None
    # The remaining columns are relative abundances from which taxa were removed.
    is_fractional = _sum_by_column(values, values.data % 1) > 0
    min_total = 0.9 if is_fractional[is_excess].any() else 0.5
    return is_excess if is_fractional[~is_excess].any() and np.median(errors) + 1 >= min_total else None


def _find_excess_over_rarefied_depth(values: sparse.csr_array) -> np.ndarray:
    """Mask the one column without which all samples have the same total."""
    sample_count, totals = values.shape[0], values.sum(axis=1)
    deviations = totals - totals.mean()
    variances = _sum_by_column(values, values.data**2) - values.sum(axis=0) ** 2 / sample_count
    residuals = deviations @ deviations - 2 * (deviations @ values) + variances
    is_excess = np.zeros(values.shape[1], dtype=bool)
    if sample_count > _MIN_SAMPLES and np.ptp(totals) > 1e-4 * totals.max():
        column = int(residuals.argmin())
        other_totals = totals - values[:, [column]].toarray()[:, 0]
        other_variance = variances.sum() - variances[column]
        is_constant = np.ptp(other_totals) < 1e-6 * other_totals.max()
        is_excess[column] = is_constant and other_variance > (0.01 * other_totals.max()) ** 2
    return is_excess
