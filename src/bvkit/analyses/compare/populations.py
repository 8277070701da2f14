"""The pooled model's performance per population, against other populations and population-specific models.

Both models are nested choices, so neither is selected on its test subjects. `nested` maps each population,
and `TOTAL` for the pooled model, to those predictions.
Table columns call the population-specific model "own".
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bvkit.analyses.compare.design import TOO_FEW
from bvkit.analyses.compare.selection import create_difference_rng
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.compare.tables import create_interval_rng
from bvkit.evaluation import error_gaps
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import from_columns, list_interval_columns, to_columns
from bvkit.evaluation.significance import (
    EQUIVALENT,
    SIGNIFICANCE_LEVEL,
    adjust_p_values_holm,
    classify_difference,
)
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, TOTAL, Dataset

NO_FIT = "no fit"
NO_DIFFERENCE = "no clear difference"
SPECIFIC_BETTER = "own model better"
POOLED_BETTER = "pooled model better"
_ERROR_RATES = ("fnr", "fpr")
_REPORTED_METRICS = ("balanced_accuracy", "auc", *_ERROR_RATES)


def build_population_table(
    dataset: Dataset,
    nested: Mapping[str, HeldOutPredictions],
    skip_reasons: Mapping[str, str],
    settings: CompareSettings,
) -> pd.DataFrame:
    """Tabulate one row per population. `difference` is population-specific minus pooled balanced accuracy."""
    records, seed = [], settings.seed
    for population, rows in _get_subpopulation_rows(dataset).items():
        record: dict[str, object] = {"population": population, **count_subjects(dataset, rows)}
        pooled, reason = _select_pooled_predictions(dataset, nested, rows)
        if pooled and population in nested:
            specific = nested[population]
            pooled = pooled.select_splits(specific.split_ids)
            record |= _estimate_metric_columns("own", specific, seed)
            record |= _estimate_difference_columns(specific, pooled, seed)
        else:
            reason = reason or skip_reasons[population]
        if pooled:
            record |= _estimate_metric_columns("pooled", pooled, seed)
        records.append(record | {"reason": reason})
    estimates = [f"{prefix}_{metric}" for prefix in ("pooled", "own") for metric in _REPORTED_METRICS]
    estimates += ["difference", *(f"{rate}_difference" for rate in _ERROR_RATES)]
    columns = ["population", "women", "women_with_bv", "women_without_bv", *list_interval_columns(estimates)]
    table = pd.DataFrame(records, columns=[*columns, "p_value", "p_holm", "verdict", "reason"])
    table["p_holm"] = adjust_p_values_holm(table["p_value"].to_numpy())
    table["verdict"] = [_get_verdict(*row) for row in table[["difference", "p_holm", "reason"]].to_numpy()]
    table["equivalent"] = [
        classify_difference(from_columns(row, "difference"), settings.equivalence_margin) == EQUIVALENT
        for row in table.to_dict("records")
    ]
    return table


def build_error_gap_table(
    dataset: Dataset, nested: Mapping[str, HeldOutPredictions], seed: int
) -> pd.DataFrame:
    """Test the pooled model's error rates in each population against those in the other known populations."""

    def has_enough_subjects(rows: np.ndarray, label: int) -> bool:
        return np.unique(dataset.subject_ids[rows][dataset.y[rows] == label]).size >= MIN_SUBJECTS_PER_CLASS

    if TOTAL not in nested:
        return pd.DataFrame(columns=error_gaps.GAP_COLUMNS)
    return error_gaps.build_error_gap_table(
        nested[TOTAL],
        _get_subpopulation_rows(dataset),
        has_enough_subjects,
        lambda _: create_interval_rng(seed),
    )


def count_subjects(dataset: Dataset, rows: np.ndarray) -> dict[str, int]:
    """Count the subjects in `rows`, in total and per class. A subject can count in both classes."""
    subject_ids, y = dataset.subject_ids[rows], dataset.y[rows]
    return {
        "women": np.unique(subject_ids).size,
        "women_with_bv": np.unique(subject_ids[y == 1]).size,
        "women_without_bv": np.unique(subject_ids[y == 0]).size,
    }


def _get_subpopulation_rows(dataset: Dataset) -> dict[str, np.ndarray]:
    return {name: rows for name, rows in dataset.get_population_rows().items() if name != TOTAL}


def _select_pooled_predictions(
    dataset: Dataset, nested: Mapping[str, HeldOutPredictions], rows: np.ndarray
) -> tuple[HeldOutPredictions | None, str]:
    """Return the pooled model's predictions for `rows` and "", or None and the skip reason."""
    if reason := dataset.check_sample_size(rows):
        return None, reason
    if TOTAL not in nested:
        return None, "there is no pooled model"
    held_out = nested[TOTAL].select_rows(rows)
    if np.unique(held_out.y).size < 2:
        return None, f"{TOO_FEW}: the test subjects do not include both classes"
    return held_out, ""


def _estimate_metric_columns(prefix: str, held_out: HeldOutPredictions, seed: int) -> dict[str, float]:
    estimates = held_out.estimate_metrics(create_interval_rng(seed))
    return to_columns({f"{prefix}_{metric}": estimates[metric] for metric in _REPORTED_METRICS})


def _estimate_difference_columns(
    specific: HeldOutPredictions, pooled: HeldOutPredictions, seed: int
) -> dict[str, float]:
    test = specific.compare_balanced_accuracy(pooled, create_difference_rng(seed))
    differences = specific.estimate_differences(pooled, create_difference_rng(seed))
    rate_differences = {f"{rate}_difference": differences[rate] for rate in _ERROR_RATES}
    return to_columns({"difference": test.estimate} | rate_differences) | {"p_value": test.p_value}


def _get_verdict(difference: float, p_value: float, skip_reason: str) -> str:
    if skip_reason:
        return TOO_FEW if skip_reason.startswith(TOO_FEW) else NO_FIT
    if not p_value < SIGNIFICANCE_LEVEL:
        return NO_DIFFERENCE
    return SPECIFIC_BETTER if difference > 0 else POOLED_BETTER
