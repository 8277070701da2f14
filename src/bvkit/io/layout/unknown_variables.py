"""Classify numeric variables with unrecognised names as taxa or metadata.

The known taxa give the reference distribution: integer or fractional values, missingness and sample totals.
A variable that deviates from it is metadata. A consistent variable is a taxon only on further evidence: its
name, its rarity, the order of the table or the totals. Lying between taxa is not enough, because a clinical
measurement there would become a predictor. A remaining variable is metadata if its sum is negligible, and
otherwise raises InputError.
"""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import is_missing, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout import headers
from bvkit.io.layout.column_statistics import MIN_SAMPLES, ColumnStatistics
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.taxonomy.catalogue import get_catalogue, normalize_name

_NEGLIGIBLE_FRACTION = 0.02  # Of the sum of all taxa.
_SHORT_SERIES_SIZE, _LONG_SERIES_SIZE = 3, 20
_MIN_SORTED_TAXA = 10
_MIN_UNKNOWN_RUNS = 4
_MAX_SPELLING_CHECKS = 100
_DIGITS = re.compile(r"\d+")


def compute_series_sizes(names: Sequence[str]) -> np.ndarray:
    """For each name, count the `names` that equal it apart from their digits, including itself."""
    stems = [_DIGITS.sub("#", name) for name in names]
    counts = Counter(stems)
    return np.array([counts[stem] if "#" in stem else 1 for stem in stems], dtype=int)


def select_reference_taxa(names: Sequence[str], roles: np.ndarray) -> np.ndarray:
    """Mask the known taxa; if none, the largest numbered series; if none, all unknown variables."""
    if (roles == "taxon").any():
        return roles == "taxon"
    is_unknown = roles == "unknown"
    sizes = compute_series_sizes(names) * is_unknown
    return sizes == sizes.max() if 2 * sizes.max(initial=0) > is_unknown.sum() > 2 else is_unknown


def classify_unknown_variables(
    table: OrientedGrid, values: sparse.csr_array, roles: np.ndarray, read_counts: np.ndarray | None
) -> np.ndarray:
    """Return the mask of all taxa. `values` is samples x variables, without annotation rows."""
    names = table.variables
    is_known_taxon, is_unknown = roles == "taxon", roles == "unknown"
    statistics, series_sizes = ColumnStatistics(values), compute_series_sizes(names)
    is_reference = select_reference_taxa(names, roles)
    is_interior = np.logical_and(*_get_neighbor_flags(is_reference, is_reference | ~is_unknown))
    is_interior |= series_sizes >= _LONG_SERIES_SIZE
    # A numbered series that forms much of the table consists of taxa, even if its values vary little.
    other_counts = is_reference.sum() - is_reference
    is_major_series = series_sizes >= np.clip(other_counts / 2, _SHORT_SERIES_SIZE, _LONG_SERIES_SIZE)
    is_outlier = _detect_outliers(statistics, is_reference, is_interior, is_major_series)
    is_taxon = is_known_taxon | (is_reference & ~is_outlier)
    if not is_known_taxon.any():
        is_taxon &= ~statistics.detect_total_columns(is_taxon)
    is_undecided = is_unknown & ~is_outlier & ~is_taxon
    is_total = statistics.detect_total_columns(is_taxon | (is_undecided & is_interior))
    is_total |= statistics.detect_total_columns(is_taxon, exact=True)
    is_undecided &= ~is_total | (is_interior & (series_sizes > 1))
    expected_totals = statistics.infer_expected_totals(is_taxon, is_undecided, read_counts)
    if expected_totals is not None:
        is_undecided &= statistics.is_within_remainder(expected_totals, is_taxon)

    is_isolated = _is_isolated_from_taxa(roles)
    is_large = statistics.sums > _NEGLIGIBLE_FRACTION * statistics.sums[is_taxon].sum()
    is_taxon |= is_undecided & (
        is_major_series
        | is_interior & statistics.is_rare
        | is_interior & ~is_large & (statistics.sample_count < MIN_SAMPLES)  # Too few to train on.
        | _detect_taxon_like_names(names, is_undecided & ~is_isolated)
        | _detect_sorted_variables(names, statistics.sums, roles, is_interior)
    )
    is_unnamed = np.array([len(name) < 8 and is_missing(name) for name in names])
    is_taxon |= is_undecided & is_unnamed & table.has_feature_header()
    if not _has_metadata(table, (roles == "metadata") | (is_unknown & is_outlier)):
        unknown_run_count = np.count_nonzero(np.diff((is_undecided & is_interior).astype(int)) == 1)
        expects_unknown_names = (
            unknown_run_count >= _MIN_UNKNOWN_RUNS or statistics.sample_count < MIN_SAMPLES
        )
        is_expected = table.has_feature_header() | is_unnamed | is_interior & expects_unknown_names
        is_skewed = ~statistics.is_even | (statistics.is_even[is_reference].mean() > 0.5)
        is_taxon |= is_undecided & (statistics.is_rare | is_expected & is_skewed)
    is_undecided &= ~is_taxon
    if expected_totals is not None:
        completes_totals, breaks_totals = statistics.compare_with_totals(
            expected_totals, is_taxon | is_undecided
        )
        is_taxon |= is_undecided & completes_totals
        is_undecided &= ~completes_totals & ~breaks_totals
    if ambiguous := [
        names[index] for index in np.flatnonzero(is_undecided & ~is_isolated & is_large).tolist()
    ]:
        raise InputError(
            f"Cannot determine whether {format_names(ambiguous)} in {table.grid.source} is a taxon or "
            "metadata: the name is not recognised, and the values could be abundances. Name it with `taxon` "
            "or `not_taxon`; * matches any text."
        )
    return is_taxon


def _has_metadata(table: OrientedGrid, is_metadata: np.ndarray) -> bool:
    """Return whether the table describes its samples, beyond their IDs and totals."""
    id_column = None if table.taxa_in_rows else table.id_column
    names = (table.variables[index] for index in np.flatnonzero(is_metadata).tolist() if index != id_column)
    return any(
        name
        and not headers.is_summary_name(name)
        and not headers.READ_COUNT_HEADER.fullmatch(to_alphanumeric(name))
        for name in names
    )


def _detect_taxon_like_names(names: Sequence[str], is_candidate: np.ndarray) -> np.ndarray:
    """Mask the candidates that are formed like a Latin name, or that misspell a taxon in the catalogue."""
    is_taxon_like = np.zeros_like(is_candidate)
    for number, index in enumerate(np.flatnonzero(is_candidate).tolist()):
        first_word = normalize_name(names[index]).partition(" ")[0]
        is_taxon_like[index] = headers.is_latin_name(names[index]) or (
            number < _MAX_SPELLING_CHECKS
            and 7 <= len(first_word) <= 40
            and bool(get_close_matches(first_word, get_catalogue().lineages, 1, 0.87))
        )
    return is_taxon_like


def _detect_sorted_variables(
    names: Sequence[str], sums: np.ndarray, roles: np.ndarray, is_interior: np.ndarray
) -> np.ndarray:
    """Mask the interior variables that follow the taxa's order, by name or by decreasing abundance."""
    is_sorted = np.zeros_like(is_interior)
    taxa = np.flatnonzero(roles == "taxon")
    # If metadata lies between the taxa, it was sorted with them.
    if taxa.size < _MIN_SORTED_TAXA or np.mean(roles[taxa[0] : taxa[-1]] == "metadata") > 0.01:
        return is_sorted
    for keys in (np.array([name[:3].lower() for name in names]), -sums):
        if np.mean(keys[taxa[:-1]] <= keys[taxa[1:]]) >= 0.95 and keys[taxa[0]] < keys[taxa[taxa.size // 2]]:
            is_sorted[1:-1] |= (keys[:-2] <= keys[1:-1]) & (keys[1:-1] <= keys[2:])
    return is_sorted & is_interior


def _detect_outliers(
    statistics: ColumnStatistics,
    is_reference: np.ndarray,
    is_interior: np.ndarray,
    is_major_series: np.ndarray,
) -> np.ndarray:
    """Mask the columns with a property that the other reference taxa lack."""
    other_counts = is_reference.sum() - is_reference

    def is_atypical(has_property: np.ndarray, max_fraction: float) -> np.ndarray:
        others_with_property = has_property[is_reference].sum() - (has_property & is_reference)
        return has_property & (others_with_property <= max_fraction * other_counts) & (other_counts > 0)

    # Missing values in interior columns are input errors, which are reported later.
    is_invalid = (
        is_atypical(statistics.has_negatives, 0.2) | is_atypical(statistics.has_missing, 0.2) & ~is_interior
    )
    is_invalid |= is_atypical(statistics.is_fractional, 0) & (other_counts > 1)
    is_unlikely = is_atypical(statistics.is_measurement_or_score, 0.2)
    is_unlikely |= is_atypical(statistics.is_integer, 0.05) & statistics.is_fractional[is_reference].any()
    is_unlikely |= is_atypical(statistics.is_ubiquitous, 0) & (other_counts >= _LONG_SERIES_SIZE)
    return is_invalid & ~(is_major_series & is_reference) | is_unlikely & ~is_major_series


def _get_neighbor_flags(flags: np.ndarray, is_anchor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each variable, return `flags` at the nearest anchor before it and after it; False if none."""
    anchors = np.flatnonzero(is_anchor)
    padded = np.concatenate([[False], flags[anchors], [False]])
    indices = np.arange(flags.size)
    return padded[np.searchsorted(anchors, indices)], padded[np.searchsorted(anchors, indices, "right") + 1]


def is_between_taxa(is_taxon: np.ndarray) -> np.ndarray:
    """Mask the non-taxon variables that have a taxon on each side."""
    return np.logical_and(*_get_neighbor_flags(is_taxon, is_taxon)) & ~is_taxon


def _is_isolated_from_taxa(roles: np.ndarray) -> np.ndarray:
    """Mask the variables that metadata separates from every taxon."""
    is_taxon = roles == "taxon"
    return ~np.logical_or(*_get_neighbor_flags(is_taxon, roles != "unknown")) & is_taxon.any()
