"""The alignment of one model with one table, evaluated in batches of samples."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bvkit.cohort.genus_totals import to_disjoint_table
from bvkit.cohort.table import AbundanceTable
from bvkit.inference.align import (
    DRAW_COUNT,
    IMPUTATION_COUNT,
    AlignedSamples,
    FeatureMapping,
    convert_to_basis,
)
from bvkit.model.model import Model

_MAX_BATCH_ELEMENTS = 1 << 21
_SAMPLE_TOTAL_BY_UNIT = {"percent": 100, "proportion": 1}
_MIN_COMPLETE_FRACTION = 0.9  # A lower sum of relative abundances indicates omitted taxa, not rounding.
_MIN_AGREEMENT = 0.75


class Contamination(NamedTuple):
    """Per-sample measures of contamination. Fractions are of the sample's bacterial reads."""

    reagent_fraction: np.ndarray
    is_reagent_removed: np.ndarray
    is_contaminated: np.ndarray
    """Whether reagent taxa leave too few vaginal reads for a call."""
    background_fraction: np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive samples of the table."""

    abundances: sparse.csr_array
    """Relative abundances of the table's features, after decontamination."""
    aligned: AlignedSamples
    read_counts: np.ndarray
    """Bacterial reads per sample; NaN if the depth is unknown."""
    covariates: np.ndarray
    contamination: Contamination
    rows: slice


class ModelAlignment:
    """Computes a model's input columns for a table, under each imputation of its ambiguous values."""

    def __init__(
        self,
        model: Model,
        table: AbundanceTable,
        covariates: np.ndarray | None = None,
        *,
        assay: bool = False,
    ) -> None:
        self.model, self.table, self.assay = model, table, assay
        self.mapping = FeatureMapping(model.inputs, table, assay=assay)
        missing = np.full((len(table.sample_ids), len(model.inputs.covariates)), np.nan)
        self._covariates = missing if covariates is None else covariates
        # Genus totals stay whole for a panel, and for a model that was trained on these targets as read.
        has_whole_totals = assay or (
            set(model.inputs.taxa) == set(table.features) and "genus_totals" not in model.card
        )
        self.scored_table = table if has_whole_totals else to_disjoint_table(table)
        self._abundances, self._depth = self.scored_table.to_relative_abundance(), table.depth
        zeros = np.zeros(len(table.sample_ids))
        self._contamination = Contamination(zeros, zeros > 0, zeros > 0, zeros)

    def with_abundances(
        self, abundances: sparse.csr_array, depth: np.ndarray, contamination: Contamination
    ) -> ModelAlignment:
        """Return a copy whose batches have the decontaminated `abundances` and `depth`. `table` is kept."""
        alignment = copy(self)
        alignment._abundances, alignment._depth, alignment._contamination = abundances, depth, contamination
        return alignment

    def iter_batches(self) -> Iterator[Batch]:
        """Yield all samples, in batches that bound the size of the dense input matrix."""
        abundances, depth = self._abundances, self._depth
        sample_total = _SAMPLE_TOTAL_BY_UNIT.get(self.table.unit)
        listed_fraction = self.table.totals / sample_total if sample_total else np.ones(depth.size)
        listed_fraction = np.where(listed_fraction < _MIN_COMPLETE_FRACTION, listed_fraction, 1)
        batch_size = max(1, _MAX_BATCH_ELEMENTS // max(*self.model.get_column_counts(), 100))
        for start in range(0, depth.size, batch_size):
            rows = slice(start, start + batch_size)
            aligned = self.mapping.align_samples(abundances[rows]).add_unlisted_fraction(
                listed_fraction[rows]
            )
            read_counts = depth[rows] * aligned.bacterial_fraction
            contamination = Contamination(*(values[rows] for values in self._contamination))
            yield Batch(abundances[rows], aligned, read_counts, self._covariates[rows], contamination, rows)

    def build_mean_inputs(self, batch: Batch) -> np.ndarray:
        """Return the input columns, with unresolved features split by their candidates' training means."""
        abundances = self.mapping.impute_mean(batch.aligned)
        return np.hstack(
            [convert_to_basis(self.model.inputs, abundances, batch.read_counts), batch.covariates]
        )

    def evaluate_imputations(
        self, batch: Batch, function: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the ambiguous samples, and `function` of their inputs under each imputation.

        The last two imputations also set missing covariates to their training minimum and maximum.
        """
        inputs = self.model.inputs
        rows = np.flatnonzero(batch.aligned.is_ambiguous | np.isnan(batch.covariates).any(axis=1))
        observed, read_counts = batch.covariates[rows], batch.read_counts[rows]
        imputed_covariates = [observed] * IMPUTATION_COUNT
        if inputs.covariate_range is not None:
            imputed_covariates[DRAW_COUNT:] = [
                np.where(np.isnan(observed), bound, observed) for bound in inputs.covariate_range
            ]
        imputed_abundances = self.mapping.iter_imputations(batch.aligned.take_rows(rows))
        results = [
            function(np.hstack([convert_to_basis(inputs, abundances, read_counts), covariates]))
            for abundances, covariates in zip(imputed_abundances, imputed_covariates, strict=True)
        ]
        return rows, np.array(results)

    def compute_consensus_classes(self, classify: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `classify`, with samples on the last axis; -1 where under `_MIN_AGREEMENT` of draws agree."""
        batch_classes = []
        for batch in self.iter_batches():
            classes = classify(self.build_mean_inputs(batch))
            rows, imputed_classes = self.evaluate_imputations(batch, classify)
            agreement = (imputed_classes[:DRAW_COUNT] == classes[..., rows]).mean(axis=0)
            classes[..., rows] = np.where(agreement >= _MIN_AGREEMENT, classes[..., rows], -1)
            batch_classes.append(classes)
        return np.concatenate(batch_classes, axis=-1)
