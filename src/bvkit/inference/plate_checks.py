"""Check qPCR samples: their bacterial load, and whether their flagged targets could reverse the call."""

import numpy as np
from scipy import sparse

from bvkit.cohort.genus_totals import find_genus_totals, subtract_members
from bvkit.cohort.plate_quality import FlagKind, TargetFlag
from bvkit.core.errors import format_names
from bvkit.inference.align import convert_to_basis
from bvkit.inference.model_alignment import Batch, ModelAlignment
from bvkit.model.inputs import UNUSED
from bvkit.taxonomy.catalogue import NOT_BACTERIA

TARGET_LOAD_FRACTION = 0.1
"""The fraction of `min_load` that the model's own targets must reach."""
_MIN_TARGET_FRACTION = 0.01
_FLAG_TEMPLATES: dict[FlagKind, str] = {
    "not measured": "no valid well for {}",
    "contamination": "a no-template control amplified {} at a similar level",
    "replicates": "discordant for {}",
    "standard curve": "poor or missing for {}",
}


def compute_loads(alignment: ModelAlignment) -> np.ndarray:
    """Return each sample's bacterial copies: the total-bacteria target or, if higher, the taxa's sum."""
    table, mapping = alignment.table, alignment.mapping
    is_bacterial = np.array(
        [
            match.column != UNUSED or (taxon.recognised and taxon.ranks[0] not in NOT_BACTERIA)
            for taxon, match in zip(mapping.taxa, mapping.matches, strict=True)
        ]
    )
    ancestors = {group for taxon in mapping.taxa for group in taxon.path[:-1]}
    is_ancestor = np.array([not ancestors.isdisjoint(taxon.path[-1:]) for taxon in mapping.taxa])
    groups = {taxon.path[-1] for taxon, flag in zip(mapping.taxa, is_ancestor, strict=True) if flag}
    is_nested = np.array([not groups.isdisjoint(taxon.path[:-1]) for taxon in mapping.taxa])
    # A genus total and its species measure the same copies.
    sums = [
        table.values @ (is_bacterial & ~is_repeated).astype(float) for is_repeated in (is_ancestor, is_nested)
    ]
    return np.max([*sums, *([table.plate_quality.total_load] if table.plate_quality else [])], axis=0)


class PlateCheck:
    """The qPCR checks of one table for one model. A table without `plate_quality` passes them."""

    def __init__(self, alignment: ModelAlignment, min_load: float) -> None:
        self._alignment, self._min_load, self._quality = alignment, min_load, alignment.table.plate_quality
        if self._quality is None:
            return
        table, matches = alignment.table, alignment.mapping.matches
        self._is_used = np.array([match.column != UNUSED or not alignment.assay for match in matches])
        self._index_by_target = {
            name: index for index, name in enumerate(table.features) if self._is_used[index]
        }
        self._members_by_total = {} if alignment.scored_table is table else find_genus_totals(table)
        self._loads = compute_loads(alignment)
        self._target_loads = alignment.scored_table.values @ self._is_used.astype(float)

    def check_batch(self, batch: Batch, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each sample's quality failure, its other reason for a no-call, and its warning."""
        failures, reasons, warnings = np.full((3, probability.size), "", dtype=object)
        if self._quality is None:
            return failures, reasons, warnings
        for index, row in enumerate(range(self._loads.size)[batch.rows]):
            flags = [flag for flag in self._quality.flags[row] if flag.target in self._index_by_target]
            failures[index] = self._describe_failure(row, flags, self._quality.is_control[row])
            if failures[index]:
                continue
            caveats = _describe_flags(flags)
            if flags and (
                decisive := self._find_decisive_flags(row, flags, batch.covariates[index], probability[index])
            ):
                reasons[index] = f"{_describe_flags(decisive)[0]}, and the call depends on it"
            if (fraction := self._target_loads[row] / max(self._loads[row], 1e-300)) < _MIN_TARGET_FRACTION:
                caveats.append(f"other bacteria: the model's targets are only {fraction:.2%} of the load")
            warnings[index] = "; ".join(caveats)
        return failures, reasons, warnings

    def _describe_failure(self, row: int, flags: list[TargetFlag], is_control: bool) -> str:
        load, target_load = self._loads[row], self._target_loads[row]
        min_target_load = TARGET_LOAD_FRACTION * self._min_load
        if unmeasured := [flag for flag in flags if flag.kind == "not measured"]:
            return _describe_flags(unmeasured)[0]
        if not target_load and self._alignment.assay:
            return ""  # The reason is "no target".
        if load < self._min_load:
            return f"low load: {load:,.0f} copies, where {self._min_load:,.0f} are needed"
        if target_load < min_target_load:
            return f"low load: {target_load:,.0f} target copies, where {min_target_load:,.0f} are needed"
        return "control: the sample is a no-template control" if is_control else ""

    def _find_decisive_flags(
        self, row: int, flags: list[TargetFlag], covariates: np.ndarray, probability: float
    ) -> list[TargetFlag]:
        """Return the flags that together could reverse the call, or leave too few copies for one."""
        measured = self._alignment.table.values[[row]].toarray()[0]
        columns = np.repeat([self._index_by_target[flag.target] for flag in flags], 2)
        bounds = np.ravel([(flag.min_copies, flag.max_copies) for flag in flags])
        lowest = measured.copy()
        np.minimum.at(lowest, columns, bounds)
        if lowest[self._is_used].sum() < max(TARGET_LOAD_FRACTION * self._min_load, 1e-300):
            return [flag for flag in flags if flag.min_copies < measured[self._index_by_target[flag.target]]]
        scenarios = np.tile(measured, (bounds.size, 1))
        scenarios[np.arange(bounds.size), columns] = bounds
        baseline = self._predict(measured[None], covariates)[0]
        is_positive = probability >= self._alignment.model.threshold
        adverse_changes = (self._predict(scenarios, covariates) - baseline) * (-1 if is_positive else 1)
        # Each target takes its bound that moves the probability furthest towards the other call.
        adverse_indices = [index for index in np.argsort(adverse_changes) if adverse_changes[index] > 0]
        worst_case = measured.copy()
        for index in adverse_indices:
            worst_case[columns[index]] = bounds[index]
        changed = probability + self._predict(worst_case[None], covariates)[0] - baseline
        is_reversed = (changed >= self._alignment.model.threshold) != is_positive
        return [flags[index // 2] for index in reversed(adverse_indices)] if is_reversed else []

    def _predict(self, copies: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        model, mapping = self._alignment.model, self._alignment.mapping
        copies = subtract_members(copies, self._members_by_total)
        aligned = mapping.align_samples(sparse.csr_array(copies / copies.sum(axis=1, keepdims=True)))
        X = convert_to_basis(model.inputs, mapping.impute_mean(aligned), copies.sum(axis=1))
        return model.predict_probability(np.hstack([X, np.tile(covariates, (len(X), 1))]))


def _describe_flags(flags: list[TargetFlag]) -> list[str]:
    """Return one caveat for each kind of flag, in order of first occurrence."""
    targets = {kind: [flag.target for flag in flags if flag.kind == kind] for kind, *_ in flags}
    return [
        f"{kind}: {_FLAG_TEMPLATES[kind].format(format_names(dict.fromkeys(names), 3))}"
        for kind, names in targets.items()
    ]
