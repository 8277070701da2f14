"""Run a comparison: split, fit the grid, select pipelines and build the tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bvkit.analyses.compare import tables
from bvkit.analyses.compare.confounders import build_composition_table, build_confounder_table
from bvkit.analyses.compare.design import build_design
from bvkit.analyses.compare.fitting_task import PipelineGrid
from bvkit.analyses.compare.grid import PipelineResults, build_pipelines, fit_grid
from bvkit.analyses.compare.populations import build_error_gap_table, build_population_table
from bvkit.analyses.compare.repeated_subjects import detect_subject_columns
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.selection import build_difference_table, select_pipelines
from bvkit.analyses.compare.selector_tests import build_selector_test_table
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.cohort.feature_taxa import compute_lactobacillus_abundance
from bvkit.cohort.genus_totals import to_disjoint_table
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import TOTAL, Dataset


def compute_comparison(
    dataset: Dataset,
    settings: CompareSettings,
    runner: Runner,
    *,
    estimators: Mapping[str, Any] | None = None,
    select_before_split: bool = False,
) -> CompareResult:
    """Evaluate every model with every selector, in the whole cohort and in each population.

    `estimators` adds scikit-learn classifiers to the models, by name. `select_before_split` includes the
    test rows in feature selection; it exists only to measure that leakage in a published method.
    """
    pipelines = build_pipelines(settings, estimators or {})
    design = build_design(dataset, settings)
    grid = PipelineGrid(dataset, settings, design, pipelines, select_before_split)
    results = fit_grid(grid, runner)
    selections = {
        population: selection
        for population in design.splits
        if (selection := select_pipelines(grid, population, results[population]))
    }
    nested = {population: selection.nested_predictions for population, selection in selections.items()}
    skip_reasons = {
        population: _describe_failures(results[population])
        for population in design.splits
        if population not in selections
    } | design.skip_reasons

    lactobacillus = compute_lactobacillus_abundance(to_disjoint_table(dataset.cohort.table))
    if not lactobacillus.any():  # No feature was recognized, so the rule would call every sample positive.
        lactobacillus = np.full(lactobacillus.size, np.nan)
    rule_predictions = {
        population: apply_lactobacillus_rule(held_out, lactobacillus)
        for population, held_out in nested.items()
        if dataset.cohort.is_bv and not np.isnan(lactobacillus).all()
    }
    return CompareResult(
        dataset=dataset,
        settings=settings,
        pipelines=pipelines,
        splits={population: list(splits.values()) for population, splits in design.splits.items()},
        best_pipelines={population: selection.winner for population, selection in selections.items()},
        standings={population: selection.standings for population, selection in selections.items()},
        nested_predictions=nested,
        rule_predictions=rule_predictions,
        skip_reasons=skip_reasons,
        fit_specifications={
            (population, split_index, pipeline): result.fits[split_id].specification
            for population, splits in design.splits.items()
            for pipeline, result in results[population].items()
            for split_index, split_id in enumerate(splits)
            if split_id in result.fits
        },
        selected_before_split=select_before_split,
        tables={
            "performance": tables.build_performance_table(dataset, results, selections, settings),
            "estimates": tables.build_estimate_table(dataset, selections, rule_predictions, settings),
            "populations": build_population_table(dataset, nested, skip_reasons, settings),
            "population_gaps": build_error_gap_table(dataset, nested, settings.seed),
            "performance_by_split": tables.build_split_table(dataset.y, results, selections, design),
            "pipeline_differences": build_difference_table(selections),
            "selector_tests": build_selector_test_table(results),
            "sample_scores": tables.build_sample_score_table(dataset, results),
            "calibration": tables.build_calibration_table(selections, settings.seed),
            "always_wrong": tables.build_misclassification_table(
                dataset, results[TOTAL], selections.get(TOTAL), lactobacillus
            ),
            "confounders": build_confounder_table(dataset, settings.seed),
            "composition": build_composition_table(dataset),
            "repeated_women": detect_subject_columns(dataset),
        },
    )


def _describe_failures(results: PipelineResults) -> str:
    counts = Counter(reason for result in results.values() for reason in result.failures.values())
    return f"no pipeline could be fitted on every split: {counts.most_common(1)[0][0]}"


def apply_lactobacillus_rule(held_out: HeldOutPredictions, lactobacillus: np.ndarray) -> HeldOutPredictions:
    """Call the samples of `held_out` positive where their Lactobacillus relative abundance is below 0.5."""
    abundance = lactobacillus[held_out.rows]
    return replace(held_out, scores=1 - abundance, calls=abundance < 0.5, is_trained=False)
