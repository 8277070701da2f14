"""Measure the coverage, power and false-alarm rates of `compare` at its default effort.

Each cohort is sampled from one large simulated source. The true value of a metric is the performance of the
same fitted models on subjects outside the cohort. Only the tables under test are built.
Usage: `python scripts/check_intervals.py [COHORTS [FIRST_SEED]]`.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from bvkit.analyses.compare.compute import apply_lactobacillus_rule
from bvkit.analyses.compare.design import build_design
from bvkit.analyses.compare.fitting_task import PipelineGrid
from bvkit.analyses.compare.grid import PipelineResults, build_pipelines, fit_grid
from bvkit.analyses.compare.populations import SPECIFIC_BETTER, build_error_gap_table, build_population_table
from bvkit.analyses.compare.selection import PipelineSelection, create_difference_rng, select_pipelines
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.compare.tables import create_interval_rng
from bvkit.cohort.feature_taxa import compute_lactobacillus_abundance
from bvkit.cohort.simulate import simulate
from bvkit.core.seeds import create_generator
from bvkit.evaluation.intervals import Estimate, from_columns
from bvkit.evaluation.metrics import compute_balanced_accuracy, compute_metrics
from bvkit.evaluation.significance import AHEAD, BEHIND, SIGNIFICANCE_LEVEL, classify_difference
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import TOTAL, Dataset

SOURCE_SIZE = 6000
TAXON_COUNT = 20
POPULATIONS = ("A", "B", "C", "D")
METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity")
TWO_SELECTORS = CompareSettings(models=("logistic",), selectors=("none", "ftest"))
ONE_PIPELINE = CompareSettings(models=("logistic",), selectors=("none",))


class Scenario(NamedTuple):
    """The design of the simulated cohorts."""

    subject_count: int
    signal: float
    visit_count: int = 1
    swapped_taxa: tuple[int, ...] = ()
    """Columns whose order is reversed in the last population, so that its specific model is better."""


class Comparison(NamedTuple):
    """The fits on one cohort, and the rows of the source that it does and does not include."""

    dataset: Dataset
    results: dict[str, PipelineResults]
    selections: dict[str, PipelineSelection]
    sampled_rows: np.ndarray
    external_rows: np.ndarray

    def compute_true_metrics(self, population: str, source: Dataset, rows: np.ndarray) -> pd.Series:
        """Average over the splits the metrics of the nested choice on `rows` of `source`."""
        X, records = source.X[rows], []
        for split_id, pipeline in self.selections[population].nested_pipelines.items():
            fitted = self.results[population][pipeline].fits[split_id].specification.fit(self.dataset)
            scores = fitted.predict_probability(X)
            records.append(compute_metrics(source.y[rows], scores, scores >= fitted.threshold))
        return pd.DataFrame(records).mean()


LEAD_SCENARIOS = [
    Scenario(160, 1.05),
    Scenario(160, 0.385),
    Scenario(240, 0.385),
    Scenario(160, 0.0),
    Scenario(32, 0.385, visit_count=10),
]
POPULATION_SCENARIOS = [Scenario(400, 0.72, swapped_taxa=(0, 2, 5, 4)), Scenario(400, 0.0)]


def evaluate_leads(scenario: Scenario, seeds: Iterable[int]) -> Iterator[dict[str, float]]:
    """Yield, per cohort, the truth and coverage of the nested estimate and of its lead over the rule."""
    source = _create_source(scenario)
    source = replace(source, cohort=replace(source.cohort, population=None))
    lactobacillus = compute_lactobacillus_abundance(source.cohort.table)
    for seed in seeds:
        comparison = _compare_sample(source, scenario, replace(TWO_SELECTORS, seed=seed))
        if not comparison.selections:
            continue
        nested, rows = comparison.selections[TOTAL].nested_predictions, comparison.external_rows
        rule = apply_lactobacillus_rule(nested, lactobacillus[comparison.sampled_rows])
        lead = nested.compare_balanced_accuracy(rule, create_difference_rng(seed)).estimate
        estimates = nested.estimate_metrics(create_interval_rng(seed))
        truth = comparison.compute_true_metrics(TOTAL, source, rows)
        accuracy = truth["balanced_accuracy"]
        true_lead = accuracy - float(compute_balanced_accuracy(source.y[rows], lactobacillus[rows] < 0.5))
        verdict = classify_difference(lead, TWO_SELECTORS.equivalence_margin)
        yield {
            "true accuracy": accuracy,
            "bias": estimates["balanced_accuracy"].value - accuracy,
            "true lead": true_lead,
            "ahead": verdict == AHEAD,
            "behind": verdict == BEHIND,
            "above chance": estimates["balanced_accuracy"].low > 0.5,
            "covers lead": _is_covered(lead, true_lead),
        } | {f"covers {name}": _is_covered(estimates[name], truth[name]) for name in METRICS}


def evaluate_populations(scenario: Scenario, seeds: Iterable[int]) -> Iterator[dict[str, float]]:
    """Yield, per cohort, the findings about populations, and the coverage for the last population."""
    source, population = _create_source(scenario), POPULATIONS[-1]
    for seed in seeds:
        settings = replace(ONE_PIPELINE, seed=seed)
        comparison = _compare_sample(source, scenario, settings)
        rows = comparison.external_rows[source.population[comparison.external_rows] == population]
        specific, pooled = (
            comparison.compute_true_metrics(name, source, rows)["balanced_accuracy"]
            for name in (population, TOTAL)
        )
        nested = {name: selection.nested_predictions for name, selection in comparison.selections.items()}
        table = build_population_table(comparison.dataset, nested, {}, settings).set_index("population")
        record = {
            "true difference": specific - pooled,
            "covers difference": _is_covered(
                from_columns(table.loc[population], "difference"), specific - pooled
            ),
            "own better in last": table.loc[population, "verdict"] == SPECIFIC_BETTER,
            "any verdict": (table["p_holm"] < SIGNIFICANCE_LEVEL).any(),
        }
        if not scenario.swapped_taxa:
            gaps = build_error_gap_table(comparison.dataset, nested, seed)
            record["error rates differ"] = (gaps["p_holm"] < SIGNIFICANCE_LEVEL).any()
        yield record


def _create_source(scenario: Scenario) -> Dataset:
    """Simulate subjects, in rotation from populations that differ only by `swapped_taxa`."""
    cohort = simulate(
        SOURCE_SIZE, TAXON_COUNT, visits=scenario.visit_count, signal=scenario.signal, populations=["All"]
    )
    subject_indices = np.arange(SOURCE_SIZE).repeat(scenario.visit_count)
    population = np.array(POPULATIONS, dtype=object)[subject_indices % len(POPULATIONS)]
    values, rows = cohort.table.values.toarray(), np.flatnonzero(population == POPULATIONS[-1])
    columns = np.array(scenario.swapped_taxa, dtype=int)
    values[np.ix_(rows, columns)] = values[np.ix_(rows, columns[::-1])]
    table = replace(cohort.table, values=sparse.csr_array(values))
    return Dataset.from_cohort(replace(cohort, table=table, population=population), ONE_PIPELINE)


def _compare_sample(source: Dataset, scenario: Scenario, settings: CompareSettings) -> Comparison:
    """Draw equally many subjects from each population, and fit the grid on them."""
    rng, count = create_generator(settings.seed, "draw"), len(POPULATIONS)
    blocks = rng.choice(SOURCE_SIZE // count, scenario.subject_count // count, replace=False)
    is_sampled = np.isin(np.arange(source.y.size) // scenario.visit_count // count, blocks)
    sampled_rows, external_rows = np.flatnonzero(is_sampled), np.flatnonzero(~is_sampled)
    dataset = Dataset.from_cohort(source.cohort.take(sampled_rows), settings)
    design = build_design(dataset, settings)
    grid = PipelineGrid(dataset, settings, design, build_pipelines(settings, {}), select_before_split=False)
    results = fit_grid(grid, Runner())
    selections = {
        name: selection
        for name in design.splits
        if (selection := select_pipelines(grid, name, results[name]))
    }
    return Comparison(dataset, results, selections, sampled_rows, external_rows[:: scenario.visit_count])


def _is_covered(estimate: Estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def main() -> None:
    cohort_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    first_seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for evaluate, scenarios in (evaluate_leads, LEAD_SCENARIOS), (evaluate_populations, POPULATION_SCENARIOS):
        for scenario in scenarios:
            with threadpool_limits(1):
                results = pd.DataFrame(evaluate(scenario, range(first_seed, first_seed + cohort_count)))
            means = ", ".join(f"{name} {value:.3f}" for name, value in results.mean().items())
            print(f"{scenario}, {len(results)} cohorts\n  {means}", flush=True)


if __name__ == "__main__":
    main()
