"""Attribute each call to the taxa that contributed most to it."""

import numpy as np
from scipy import sparse

from bvkit.cohort.feature_taxa import build_aggregation_matrix
from bvkit.inference.model_alignment import Batch, ModelAlignment
from bvkit.model.calibration import compute_logit

MAX_DRIVER_COUNT = 3
_MIN_EFFECT = 0.1  # In log odds.
_MIN_ABUNDANCE = 0.005  # Trace taxa affect the score, but are not listed in place of abundant ones.
_MIN_GUILD_FRACTION = 0.25  # Required for a guild's second most abundant taxon to be listed.


class DriverAttribution:
    """Ranks inputs by effect: the drop in the call's log odds when the input is set to its reference."""

    def __init__(self, alignment: ModelAlignment) -> None:
        self._model, mapping = alignment.model, alignment.mapping
        self._members_by_column = []
        columns = np.array([match.column for match in mapping.matches])
        for column in range(len(self._model.inputs.names)):
            feature_indices = np.flatnonzero(columns == column)
            names = [mapping.taxa[index].name or alignment.table.features[index] for index in feature_indices]
            unique_names = sorted(set(names))
            aggregation = build_aggregation_matrix(names, unique_names)
            self._members_by_column.append((feature_indices, unique_names, aggregation))

    def describe_drivers(self, batch: Batch, X: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
        """Return a string per sample, such as "Gardnerella vaginalis 41%; little Lactobacillus (2%)"."""
        model, reference = self._model, self._model.reference
        assert reference is not None
        observed_log_odds = compute_logit(model.predict_score(X))
        effects = np.empty((len(X), len(self._members_by_column)))
        for column in range(effects.shape[1]):
            X_reference = X.copy()
            X_reference[:, column] = reference[column]
            change = observed_log_odds - compute_logit(model.predict_score(X_reference))
            effects[:, column] = change * np.where(is_positive, 1, -1)
        is_depleted = (reference > X)[:, : effects.shape[1]]
        effects[~is_depleted & (batch.aligned.resolved.round(9) < _MIN_ABUNDANCE)] = 0
        top_columns = _select_top_columns(effects.round(9), is_depleted)
        descriptions = np.full(effects.shape, "", dtype=object)
        for column, name in enumerate(model.inputs.names):
            is_driver = (top_columns == column).any(axis=1) & (effects[:, column] >= _MIN_EFFECT)
            depleted_rows = np.flatnonzero(is_driver & is_depleted[:, column])
            enriched_rows = np.flatnonzero(is_driver & ~is_depleted[:, column])
            descriptions[depleted_rows, column] = [
                f"little {name} ({_format_abundance(abundance)})" if abundance else f"no {name}"
                for abundance in batch.aligned.resolved[depleted_rows, column]
            ]
            descriptions[enriched_rows, column] = self._describe_dominant_taxa(
                column, batch.abundances[enriched_rows], batch.aligned.bacterial_fraction[enriched_rows]
            )
        ordered = np.take_along_axis(descriptions, top_columns, axis=1)
        return np.array(["; ".join(filter(None, row)) for row in ordered], dtype=object)

    def _describe_dominant_taxa(
        self, column: int, abundances: sparse.csr_array, bacterial_fraction: np.ndarray
    ) -> list[str]:
        """List the one or two most abundant taxa of input `column` in each sample."""
        feature_indices, names, aggregation = self._members_by_column[column]
        entries = (abundances[:, feature_indices] @ aggregation).tocoo()
        values = (entries.data / bacterial_fraction[entries.row]).round(9)
        guild_totals = np.bincount(entries.row, values, abundances.shape[0])
        order = np.lexsort((entries.col, -values, entries.row))
        rows, name_indices, values = entries.row[order], entries.col[order], values[order]
        ranks = np.arange(rows.size) - np.searchsorted(rows, rows)
        is_listed = (ranks == 0) | ((ranks == 1) & (values >= _MIN_GUILD_FRACTION * guild_totals[rows]))
        descriptions = [""] * abundances.shape[0]
        for row, name_index, value in zip(
            *(array[is_listed].tolist() for array in (rows, name_indices, values)), strict=True
        ):
            descriptions[row] += (
                f"{', ' if descriptions[row] else ''}{names[name_index]} {_format_abundance(value)}"
            )
        return descriptions


def _select_top_columns(effects: np.ndarray, is_depleted: np.ndarray) -> np.ndarray:
    """Return each sample's `MAX_DRIVER_COUNT` top columns, ordered with the enriched ones first.

    Enriched inputs and the strongest depletion take priority over other depletions.
    """
    depletion_effects = np.where(is_depleted, effects, -np.inf)
    is_strongest_depletion = depletion_effects == depletion_effects.max(axis=1, keepdims=True)
    has_priority = (effects >= _MIN_EFFECT) & (~is_depleted | is_strongest_depletion)
    selected_columns = np.lexsort((-effects, ~has_priority), axis=1)[:, :MAX_DRIVER_COUNT]
    order = np.argsort(np.take_along_axis(is_depleted, selected_columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(selected_columns, order, axis=1)


def _format_abundance(abundance: float) -> str:
    return (
        "under 0.1%"
        if abundance < 0.001
        else f"{round(1e9 * float(abundance)) / 1e9:.{1 if abundance < 0.01 else 0}%}"
    )
