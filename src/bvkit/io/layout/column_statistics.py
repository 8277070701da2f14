"""Statistics of a table's numeric columns, individually and relative to the sample totals."""

import numpy as np
from scipy import sparse

from bvkit.io.parsed_table import MAX_ABUNDANCE

_TOTAL_TOLERANCE = 0.02  # The relative rounding error allowed in a sample total.
MIN_SAMPLES = 6
_MAX_SCORE = 10


class ColumnStatistics:
    """Properties of a samples x variables matrix. `is_*` and `has_*` values are masks over the variables."""

    def __init__(self, values: sparse.csr_array) -> None:
        self.sample_count = sample_count = values.shape[0]
        is_missing = ~(np.abs(values.data) < MAX_ABUNDANCE)
        data = np.where(is_missing, 0, values.data)
        self._values = sparse.csr_array((data, values.indices, values.indptr), shape=values.shape)
        self._entry_rows = np.repeat(np.arange(sample_count), np.diff(values.indptr))
        missing_counts, nonzero_counts = self._sum_by_column(is_missing), self._sum_by_column(data != 0)
        observed_counts = np.maximum(sample_count - missing_counts, 1)
        self.sums = self._sum_by_column(data)
        self.has_missing = missing_counts >= max(2, 0.05 * sample_count)
        self.has_negatives = self._sum_by_column(data < 0) >= max(2, 0.1 * sample_count)
        self.is_fractional = self._sum_by_column(data != np.floor(data)) > 0
        self.is_integer = ~self.is_fractional & (nonzero_counts >= 3)
        self.is_rare = nonzero_counts <= 0.1 * observed_counts
        self.is_sparse = nonzero_counts <= 0.8 * observed_counts
        self.is_ubiquitous = (nonzero_counts == sample_count) & (sample_count >= 30)
        squares = self._sum_by_column(data**2)
        # A measurement is never zero and has a coefficient of variation below 0.5.
        is_measurement = (nonzero_counts == observed_counts) & (
            squares * observed_counts < 1.25 * self.sums**2
        )
        # A taxon's abundances are skewed; a clinical count has a coefficient of variation below 0.75.
        self.is_even = (nonzero_counts >= 8) & (squares * nonzero_counts < 1.56 * self.sums**2)
        # A score is a small integer that is often non-zero.
        is_small, is_binary = (
            ~self.is_fractional & (self._sum_by_column(data > max_value) == 0)
            for max_value in (_MAX_SCORE, 1)
        )
        is_score = is_small & (nonzero_counts >= np.maximum(0.2 * observed_counts, 5))
        is_score |= is_binary & (nonzero_counts >= 10)
        self.is_measurement_or_score = (is_measurement | is_score) & (sample_count >= MIN_SAMPLES)

    def _sum_by_column(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._values.indices, weights, minlength=self._values.shape[1])

    def detect_total_columns(self, is_taxon: np.ndarray, *, exact: bool = False) -> np.ndarray:
        """Mask the columns that, like read totals, are at least the sum of the other taxa in every sample."""
        data, sums = self._values.data, self._values @ is_taxon
        other_sums = sums[self._entry_rows] - data * is_taxon[self._values.indices]
        covering_counts = self._sum_by_column((data >= 0.999 * other_sums) & (other_sums > 0))
        is_exact = self._sum_by_column(np.isclose(data, other_sums, rtol=1e-3)) == covering_counts
        has_enough_samples = np.where(is_exact, 1, MIN_SAMPLES) <= sums.size
        return (
            (covering_counts == np.count_nonzero(sums))
            & has_enough_samples
            & (is_taxon.sum() - is_taxon > 1)
            & (is_exact | ~is_taxon & (not exact))
        )

    def infer_expected_totals(
        self, is_taxon: np.ndarray, is_undecided: np.ndarray, read_counts: np.ndarray | None
    ) -> np.ndarray | None:
        """Return what each sample's taxa sum to (1, 100, `read_counts` or a rarefied depth), or None."""
        sums = self._values @ is_taxon
        candidates = [
            np.full(sums.size, total) for total in (1.0, 100.0) if self.is_fractional[is_taxon].any()
        ]
        candidates += [] if read_counts is None else [read_counts]
        for depths in (sums, self._values @ (is_taxon | is_undecided)) if sums.size >= MIN_SAMPLES else ():
            candidates += [depths] if np.ptp(depths) < 1e-6 * depths.max() else []
        for totals in candidates:
            max_sums = self._values @ (is_taxon | (is_undecided & self.is_within_remainder(totals, is_taxon)))
            if (sums <= totals * (1 + _TOTAL_TOLERANCE)).all() and np.median(max_sums - 0.9 * totals) >= 0:
                return totals
        return None

    def is_within_remainder(self, totals: np.ndarray, is_taxon: np.ndarray) -> np.ndarray:
        """Mask the columns that never exceed a sample's entry in `totals` minus the sum of its taxa."""
        remainders = totals * (1 + _TOTAL_TOLERANCE) - self._values @ is_taxon
        return self._sum_by_column(self._values.data > remainders[self._entry_rows]) == 0

    def compare_with_totals(self, totals: np.ndarray, is_taxon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mask the taxa that remove most of the difference from `totals`, and those that increase it."""
        residuals = (totals - self._values @ is_taxon)[self._entry_rows]
        with_column, without_column = (
            self._sum_by_column(np.abs(errors) * (self._values.data != 0))
            for errors in (residuals, residuals + self._values.data)
        )
        return 2 * with_column < without_column, with_column > without_column
