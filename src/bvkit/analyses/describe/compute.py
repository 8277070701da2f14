"""Describe a cohort: call its samples, then tabulate quality, composition, prevalence and time courses."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.analyses.describe import frequencies, quality
from bvkit.analyses.describe.composition import compute_composition, compute_diversity, compute_ordination
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.settings import DescribeSettings
from bvkit.analyses.describe.study_design import TOTAL, StudyDesign
from bvkit.analyses.describe.time_course import build_time_course_tables
from bvkit.analyses.describe.transitions import build_transition_table
from bvkit.analyses.predict.compute import CohortPrediction
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import remove_host_features
from bvkit.cohort.labels import MISSING
from bvkit.core.outcome import is_same_outcome
from bvkit.core.seeds import create_generator
from bvkit.evaluation.prevalence import PrevalenceResult, estimate_cohort_prevalence
from bvkit.inference.valencia import CST_ORDER

_STATES = {
    "call": ("negative", "positive"),
    "nugent_category": ("normal", "intermediate", "bv"),
    "cst": CST_ORDER,
}
_UNPROFILED_REASONS = ("empty", "shallow")


def compute_description(
    cohort: Cohort, design: StudyDesign, prediction: CohortPrediction | None, settings: DescribeSettings
) -> DescribeResult:
    """Describe `cohort`. Without a `prediction`, only its composition is described."""
    model = None if prediction is None else prediction.alignment.model
    is_assay = cohort.table.unit == "copies" or (prediction is not None and prediction.alignment.assay)
    table = remove_host_features(cohort.table if prediction is None else prediction.alignment.table)
    calls = _build_empty_calls(cohort) if prediction is None else prediction.table.copy()
    if design.times is not None:
        calls["time_value"] = design.time_values
    calls["reads"] = np.nan if is_assay else cohort.table.depth
    is_profiled = (table.totals > 0) & ~quality.get_reason_types(calls).isin(_UNPROFILED_REASONS).to_numpy()
    # An unmeasured target is stored as 0, which would distort every fraction of its sample.
    rows = np.flatnonzero(is_profiled & ~cohort.table.has_unmeasured_target)
    composition, taxon_summary = compute_composition(table, rows, aggregate=not is_assay)
    rng = create_generator(settings.seed, "describe", "ordination")
    coordinates, explained_variance = compute_ordination(composition.abundances[rows], rng)
    states = {
        name: [state for state in order if (calls[name] == state).any()] for name, order in _STATES.items()
    }
    states = {name: list(_STATES[name]) if name != "cst" else seen for name, seen in states.items() if seen}
    if is_assay:
        states.pop("cst", None)  # A state type depends on the whole community.
    tables = {"calls": calls, "taxon_abundance": taxon_summary}
    if not is_assay:
        profiles = compute_diversity(table.take(rows)).set_axis(rows)
        profiles[["pcoa_1", "pcoa_2"]] = coordinates
        calls[list(profiles)] = profiles.reindex(calls.index)
        tables["diversity"] = frequencies.summarize_diversity(design, calls, states)

    has_labels = cohort.labels is not None and (cohort.labels.y != MISSING).any()
    outcome = cohort.outcome if model is None else model.outcome
    labels = cohort.labels if has_labels and is_same_outcome(cohort.outcome, outcome) else None
    if prediction is not None:
        tables["sample_flow"] = quality.build_flow_table(cohort, design, calls)
        tables["no_calls"] = quality.build_no_call_table(design, calls)
        clustered_cohort = replace(cohort, labels=labels, duplicate_ids=design.cluster_ids)
        tables |= _tabulate_calls(clustered_cohort, design, prediction, states, settings)
    warnings = [] if prediction is None else prediction.warnings
    return DescribeResult(
        cohort,
        model,
        settings,
        design,
        labels,
        is_assay,
        composition,
        rows,
        explained_variance,
        states,
        tables,
        warnings,
    )


def _build_empty_calls(cohort: Cohort) -> pd.DataFrame:
    return pd.DataFrame({"sample_id": cohort.table.sample_ids} | dict.fromkeys([*_STATES, "reason"], ""))


def _tabulate_calls(
    cohort: Cohort,
    design: StudyDesign,
    prediction: CohortPrediction,
    states: dict[str, list[str]],
    settings: DescribeSettings,
) -> dict[str, pd.DataFrame]:
    """Return the tables of prevalence, state frequencies and time courses."""
    calls = prediction.table

    def estimate_prevalence(groups: Mapping[str, np.ndarray]) -> PrevalenceResult:
        return estimate_cohort_prevalence(
            cohort,
            prediction.alignment.model,
            prediction.calls.probability,
            groups,
            is_usable=prediction.calls.is_usable,
        )

    prevalence = estimate_prevalence(
        {name: rows for name, rows in design.group_rows.items() if name != TOTAL}
    )
    tables = {"prevalence": prevalence.table, "states": frequencies.build_state_table(design, calls, states)}
    if design.compared_groups:
        compared = replace(
            prevalence, groups={name: prevalence.groups[name] for name in design.compared_groups}
        )
        tables["prevalence_differences"] = compared.compare_groups()
        tables["state_differences"] = frequencies.compare_states(design, calls, states)
    if np.unique(design.time_values[design.timed_rows]).size > 1:
        tables["prevalence_by_time"] = frequencies.build_prevalence_by_time(
            design, calls, lambda groups: estimate_prevalence(groups).table
        )
    if design.is_longitudinal:
        labels = None if cohort.labels is None else cohort.labels.y
        tables |= build_time_course_tables(design, prediction.calls.call, labels, settings)
        tables["transitions"] = build_transition_table(design, calls, states, settings.max_gap)
    return tables
