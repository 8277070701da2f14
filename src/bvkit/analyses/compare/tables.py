"""The tables of performance by pipeline, split and sample."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.compare.design import ComparisonDesign
from bvkit.analyses.compare.grid import PipelineResults
from bvkit.analyses.compare.result import WINNER
from bvkit.analyses.compare.selection import PipelineSelection, create_difference_rng
from bvkit.analyses.compare.selection_score import compute_selection_score
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import list_interval_columns, to_columns
from bvkit.evaluation.metrics import METRICS, compute_metrics
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import Pipeline

NESTED_CHOICE = "nested choice"
LACTOBACILLUS_RULE = "Lactobacillus under 50%"
KEY_COLUMNS = ["population", "model", "selector"]
MIN_TEST_COUNT = 2
"""One error is not a consistent one, so `always_wrong` lists samples with at least this many tests."""

_ESTIMATED_METRICS = (*METRICS, "ppv", "npv")
_TRAIN_COLUMNS = [f"train_{metric}" for metric in METRICS]


def create_interval_rng(seed: int) -> np.random.Generator:
    """Create the bootstrap generator for metrics. Methods with equal test subjects get equal draws."""
    return create_generator(seed, "compare", "interval")


def build_performance_table(
    dataset: Dataset,
    results: Mapping[str, PipelineResults],
    selections: Mapping[str, PipelineSelection],
    settings: CompareSettings,
) -> pd.DataFrame:
    """Tabulate one row per population and pipeline: test means, training means and confidence limits."""
    records = []
    for population, population_results in results.items():
        for pipeline, result in population_results.items():
            record = _build_key(population, pipeline) | {"standing": "skipped", "reason": result.skip_reason}
            if held_out := result.held_out:
                fits = result.fits.values()
                train_means = np.mean([list(fit.train_metrics.values()) for fit in fits], axis=0)
                record |= _estimate_metric_columns(dataset, held_out, population, settings)
                record |= dict(zip(_TRAIN_COLUMNS, train_means, strict=True))
                record |= {
                    "balanced_accuracy_sd": held_out.metrics_by_split["balanced_accuracy"].std(),
                    "stable_score": compute_selection_score(held_out).stable_score,
                    "standing": selections[population].standings[pipeline],
                    "features": np.mean([fit.feature_count for fit in fits]),
                    "splits": len(fits),
                }
            records.append(record)
    columns = [
        *KEY_COLUMNS,
        *_ESTIMATED_METRICS,
        *("prevalence", "balanced_accuracy_sd", "stable_score", "standing", "reason", "features", "splits"),
        *_TRAIN_COLUMNS,
        *list_interval_columns(_ESTIMATED_METRICS),
    ]
    return pd.DataFrame(records, columns=list(dict.fromkeys(columns)))


def build_estimate_table(
    dataset: Dataset,
    selections: Mapping[str, PipelineSelection],
    rule_predictions: Mapping[str, HeldOutPredictions],
    settings: CompareSettings,
) -> pd.DataFrame:
    """Tabulate the nested choice, the winner and the rule per population, on the same test samples."""
    records = []
    for population, selection in selections.items():
        methods = {NESTED_CHOICE: selection.nested_predictions, WINNER: selection.winner_predictions}
        if rule := rule_predictions.get(population):
            methods[LACTOBACILLUS_RULE] = rule
        for method, held_out in methods.items():
            subject_count = np.unique(held_out.subject_ids).size
            record = {"population": population, "method": method, "women_tested": subject_count}
            record |= _estimate_metric_columns(dataset, held_out, population, settings)
            if method == WINNER:
                record |= _build_key(population, selection.winner)
            elif method == LACTOBACILLUS_RULE:  # Its score is a relative abundance, not a probability.
                record |= dict.fromkeys(list_interval_columns(["brier"]), np.nan)
            elif rule:
                test = held_out.compare_balanced_accuracy(rule, create_difference_rng(settings.seed))
                record |= to_columns({"lead_over_rule": test.estimate}) | {"lead_over_rule_p": test.p_value}
            records.append(record)
    columns = [
        *("population", "method", "model", "selector", "women_tested"),
        *list_interval_columns(_ESTIMATED_METRICS),
        *("prevalence", *list_interval_columns(["lead_over_rule"]), "lead_over_rule_p"),
    ]
    return pd.DataFrame(records, columns=columns)


def build_split_table(
    y: np.ndarray,
    results: Mapping[str, PipelineResults],
    selections: Mapping[str, PipelineSelection],
    design: ComparisonDesign,
) -> pd.DataFrame:
    """Tabulate one row per population, pipeline and split, including failed fits."""
    records = []
    for population, splits in design.splits.items():
        nested_pipelines = selections[population].nested_pipelines if population in selections else {}
        for pipeline, result in results[population].items():
            for split_id, split in splits.items():
                record = _build_key(population, pipeline) | {
                    "split": split_id,
                    "held_out_study": design.held_out_studies.get(split_id, ""),
                    "nested_choice": nested_pipelines.get(split_id) == pipeline,
                    "reason": result.failures.get(split_id, ""),
                }
                if fit := result.fits.get(split_id):
                    hyperparameters = dict(fit.specification.params)
                    record |= compute_metrics(y[split.test], *fit.predictions)
                    record |= dict(zip(_TRAIN_COLUMNS, fit.train_metrics.values(), strict=True))
                    record["threshold"] = hyperparameters.pop("threshold")
                    if inner := fit.inner_predictions:
                        record["inner_stable_score"] = compute_selection_score(inner).stable_score
                    record |= {
                        "features": fit.feature_count,
                        "settings": json.dumps(hyperparameters),
                    }
                records.append(record)
    columns = [*KEY_COLUMNS, "split", "held_out_study", *METRICS, *_TRAIN_COLUMNS]
    columns += ["inner_stable_score", "nested_choice", "threshold", "features", "settings", "reason"]
    table = pd.DataFrame(records, columns=columns)
    return table if design.held_out_studies else table.drop(columns="held_out_study")


def build_sample_score_table(dataset: Dataset, results: Mapping[str, PipelineResults]) -> pd.DataFrame:
    """Tabulate every test prediction of every pipeline that was fitted on all splits."""
    sample_ids = np.array(dataset.cohort.table.sample_ids, dtype=object)
    frames = [
        pd.DataFrame(
            _build_key(population, pipeline)
            | {"split": held_out.split_ids, "sample_id": sample_ids[held_out.rows], "label": held_out.y}
            | {"score": held_out.scores, "call": held_out.calls.astype(np.int8)}
        )
        for population, population_results in results.items()
        for pipeline, result in population_results.items()
        if (held_out := result.held_out)
    ]
    empty = pd.DataFrame(columns=[*KEY_COLUMNS, "split", "sample_id", "label", "score", "call"])
    return pd.concat(frames or [empty], ignore_index=True)


def build_calibration_table(selections: Mapping[str, PipelineSelection], seed: int) -> pd.DataFrame:
    """Tabulate the observed positive rate per probability bin for each population's winner."""
    frames = []
    for population, selection in selections.items():
        rng = create_generator(seed, "compare", "calibration")
        frame = selection.winner_predictions.compute_calibration_table(rng)
        frame.insert(0, "population", population)
        frames.append(frame)
    return pd.concat(frames or [pd.DataFrame(columns=["population"])], ignore_index=True)


def build_misclassification_table(
    dataset: Dataset, results: PipelineResults, selection: PipelineSelection | None, lactobacillus: np.ndarray
) -> pd.DataFrame:
    """List the samples that the winner always misclassifies, by descending error rate over all pipelines."""
    sample_count = dataset.y.size

    def count_errors(held_out: HeldOutPredictions) -> np.ndarray:
        return np.bincount(held_out.rows, held_out.calls != held_out.y, sample_count)

    test_counts: np.ndarray = np.zeros(sample_count)
    winner_errors = score_sums = mean_errors = test_counts
    if selection:
        winner = selection.winner_predictions
        test_counts = np.bincount(winner.rows, minlength=sample_count)
        winner_errors, score_sums = (
            count_errors(winner),
            np.bincount(winner.rows, winner.scores, sample_count),
        )
        errors = [count_errors(result.held_out) for result in results.values() if result.held_out]
        mean_errors = np.mean(errors, axis=0)
    rows = np.flatnonzero((test_counts >= MIN_TEST_COUNT) & (winner_errors == test_counts))
    labels = dataset.cohort.labels
    table = pd.DataFrame(
        {
            "sample_id": np.array(dataset.cohort.table.sample_ids, dtype=object)[rows],
            "population": dataset.population[rows],
            "label": dataset.y[rows],
            "nugent_score": labels.score[rows] if labels else np.nan,
            "times_held_out": test_counts[rows],
            "mean_score": score_sums[rows] / test_counts[rows],
            "wrong_in_all_pipelines": mean_errors[rows] / test_counts[rows],
            "lactobacillus_share": lactobacillus[rows],
        }
    )
    sort_columns = ["wrong_in_all_pipelines", "times_held_out"]
    return table.sort_values(sort_columns, ascending=False, kind="stable", ignore_index=True)


def _build_key(population: str, pipeline: Pipeline) -> dict[str, Any]:
    return {"population": population, "model": pipeline.model, "selector": pipeline.selector}


def _estimate_metric_columns(
    dataset: Dataset, held_out: HeldOutPredictions, population: str, settings: CompareSettings
) -> dict[str, float]:
    prevalence = settings.prevalence or float(dataset.y[dataset.get_population_rows()[population]].mean())
    estimates = held_out.estimate_metrics(create_interval_rng(settings.seed), prevalence=prevalence)
    return to_columns(estimates) | {"prevalence": prevalence}
