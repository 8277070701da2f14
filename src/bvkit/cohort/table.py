"""The sparse sample-by-feature abundance table."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from bvkit.cohort.plate_quality import PlateQuality

Unit = Literal["counts", "percent", "proportion", "copies", "other"]


@dataclass(frozen=True, eq=False)
class AbundanceTable:
    """Samples in rows and features in columns, with the unit and feature names of the input."""

    values: sparse.csr_array
    """Finite, non-negative float64."""
    sample_ids: tuple[str, ...]
    features: tuple[str, ...]
    """Unique names: taxa, lineages, or feature IDs whose taxonomy is in `lineages`."""
    unit: Unit
    lineages: tuple[str, ...] | None = None
    """The semicolon-separated lineage of each feature (empty if unknown); None without a taxonomy."""
    reads: np.ndarray | None = None
    """The read count of each sample, if it was provided with a table of relative abundances."""
    plate_quality: PlateQuality | None = None
    """Loads, controls and flagged targets, if the table was read as qPCR data."""

    @property
    def totals(self) -> np.ndarray:
        """The sum of each sample's values."""
        return np.asarray(self.values.sum(axis=1))

    @property
    def depth(self) -> np.ndarray:
        """The sequencing depth of each sample, in reads; NaN where unknown."""
        if self.reads is not None:
            return self.reads
        return self.totals if self.unit == "counts" else np.full(len(self.sample_ids), np.nan)

    @property
    def has_unmeasured_target(self) -> np.ndarray:
        """Whether each sample has a qPCR target without a valid well, whose 0 is not a non-detect."""
        if self.plate_quality is None:
            return np.zeros(len(self.sample_ids), dtype=bool)
        rows = self.plate_quality.flags
        return np.array([any(flag.kind == "not measured" for flag in flags) for flags in rows], dtype=bool)

    def to_relative_abundance(self) -> sparse.csr_array:
        """Divide each value by its sample's total. An all-zero sample stays zero."""
        totals = self.totals
        divisors = np.repeat(np.where(totals > 0, totals, 1.0), np.diff(self.values.indptr))
        # SciPy sorts indices in place, which would permute the values of a matrix that shared them.
        csr_arrays = (self.values.data / divisors, self.values.indices.copy(), self.values.indptr.copy())
        return sparse.csr_array(csr_arrays, shape=self.values.shape)

    def take(self, rows: np.ndarray) -> AbundanceTable:
        """Return the samples at the indices `rows`."""
        return replace(
            self,
            values=self.values[rows],
            sample_ids=tuple(self.sample_ids[row] for row in rows),
            reads=None if self.reads is None else self.reads[rows],
            plate_quality=self.plate_quality and self.plate_quality.take(rows),
        )
