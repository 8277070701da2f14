"""Reduce table-level warnings to short caveats on the samples that they could affect."""

import numpy as np

from bvkit.core.errors import format_names
from bvkit.inference import input_validation
from bvkit.inference.align import convert_to_basis
from bvkit.inference.model_alignment import Batch, ModelAlignment


class TableCaveats:
    """The caveats that follow from one table's alignment with one model."""

    def __init__(self, alignment: ModelAlignment) -> None:
        self._alignment = alignment
        self._unlisted_columns = input_validation.find_unlisted_columns(alignment)
        caveats = []
        if alignment.mapping.relies_on_ids:
            caveats.append("feature IDs: valid only if they are those of the training table")
        if proxies := input_validation.find_proxy_targets(alignment):
            caveats.append(f"proxy: no exact target for {format_names(dict.fromkeys(proxies.values()), 2)}")
        self._common_caveats = "; ".join(caveats)

    def describe_batch(self, batch: Batch, incomplete_warnings: np.ndarray) -> np.ndarray:
        """Return caveats of shape (2, sample_count). `incomplete_warnings` supersede the second."""
        caveats = np.full((2, incomplete_warnings.size), "", dtype=object)
        caveats[0] = self._common_caveats
        if self._unlisted_columns:
            names = format_names((self._alignment.model.inputs.names[i] for i in self._unlisted_columns), 1)
            is_affected = self._find_reversible_calls(batch) & (incomplete_warnings == "")
            caveats[1, is_affected] = f"missing taxa: the call assumes the absence of {names}"
        return caveats

    def _find_reversible_calls(self, batch: Batch) -> np.ndarray:
        """Mask the calls that change if the unlisted inputs have their typical ratio to the listed ones."""
        alignment, model = self._alignment, self._alignment.model
        weights = input_validation.compute_column_weights(alignment)
        is_lactobacillus = input_validation.find_lactobacillus_columns(alignment)
        is_unlisted = np.isin(np.arange(weights.size), self._unlisted_columns)
        is_reference = ~is_unlisted & ~is_lactobacillus
        abundances = alignment.mapping.impute_mean(batch.aligned)
        reference_weight = weights[is_reference].sum()
        ratios = abundances[:, is_reference].sum(axis=1) / reference_weight if reference_weight else 1.0
        added = weights * is_unlisted * np.where(is_lactobacillus, 1, np.reshape(ratios, (-1, 1)))
        scale = 1 + added.sum(axis=1)
        listed_calls, extended_calls = (
            model.predict_probability(np.hstack([X, batch.covariates])) >= model.threshold
            for X in (
                convert_to_basis(model.inputs, abundances, batch.read_counts),
                convert_to_basis(
                    model.inputs, (abundances + added) / scale[:, None], batch.read_counts * scale
                ),
            )
        )
        return listed_calls != extended_calls
