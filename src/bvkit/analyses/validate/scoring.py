"""Performance tables for fixed calls. A no-call counts as half an error, the expected error of a guess."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bvkit.analyses.summary import errors
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.labels import NUGENT_CATEGORIES, Labels
from bvkit.core.outcome import BV
from bvkit.core.seeds import create_generator
from bvkit.evaluation import metrics
from bvkit.evaluation.error_gaps import build_error_gap_table
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import list_interval_columns, to_columns
from bvkit.inference.calls import NO_CALL, POSITIVE, Calls
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, check_sample_size

COUNT_COLUMNS = ["samples", "women", "positives", "no_call"]
_METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity", "average_precision", "ppv", "npv")

type GroupRows = dict[str, np.ndarray]
"""Row indices by group name."""


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The label, subject ID and sampling weight of each labelled sample."""

    labels: Labels
    subject_ids: np.ndarray
    weights: np.ndarray
    outcome: str = BV

    def compute_mean(self, values: np.ndarray, rows: np.ndarray) -> float:
        """Return the weighted mean of `values`, which has one element per row of `rows`, ignoring NaN."""
        is_defined = ~np.isnan(values)
        return metrics.compute_weighted_mean(values[is_defined], self.weights[rows][is_defined])

    def check_sample_size(self, rows: np.ndarray | slice = slice(None)) -> str:
        """Return why `rows` has too few subjects for an estimate, or the empty string."""
        return check_sample_size(self.labels.y[rows], self.subject_ids[rows], self.outcome) or ""

    def count_samples(self, rows: np.ndarray) -> dict[str, int]:
        """Count the samples, subjects and positive samples in `rows`, keyed by table column."""
        subject_count = np.unique(self.subject_ids[rows]).size
        return {"samples": rows.size, "women": subject_count, "positives": int(self.labels.y[rows].sum())}

    def has_enough_subjects(self, rows: np.ndarray, label: int) -> bool:
        """Check for at least `MIN_SUBJECTS_PER_CLASS` subjects of class `label` in `rows`."""
        return np.unique(self.subject_ids[rows][self.labels.y[rows] == label]).size >= MIN_SUBJECTS_PER_CLASS


@dataclass(frozen=True, eq=False)
class ModelPredictions:
    """One model's calls on the labelled samples."""

    name: str
    calls: Calls

    def to_held_out(self, truth: GroundTruth) -> HeldOutPredictions:
        """Return one weighted prediction per sample. A no-call's score is NaN."""
        return HeldOutPredictions.from_samples(
            truth.labels.y,
            truth.subject_ids,
            self.calls.probability,
            self.calls.call == POSITIVE,
            weights=truth.weights,
        )


def group_rows(names: np.ndarray | None) -> GroupRows:
    """Group the row indices by name, in sorted order. The empty name is excluded."""
    if names is None:
        return {}
    return {name: np.flatnonzero(names == name) for name in sorted(set(names) - {""})}


def score_calls(calls: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Apply `metrics.score_calls` to call codes."""
    return metrics.score_calls(y, np.where(calls == NO_CALL, np.nan, calls), calls == POSITIVE)


def build_performance_table(
    truth: GroundTruth,
    models: list[ModelPredictions],
    group_column: str,
    groups: GroupRows,
    settings: ValidateSettings,
) -> pd.DataFrame:
    """Tabulate one row per group and model. If one class is too small, only the other's rate is estimated."""
    held_out = [model.to_held_out(truth) for model in models]
    records = []
    for group, rows in groups.items():
        rates = [
            name
            for name, label in (("sensitivity", 1), ("specificity", 0))
            if truth.has_enough_subjects(rows, label)
        ]
        metric_names = _METRICS if len(rates) == 2 else rates
        group_values = {
            group_column: group,
            **truth.count_samples(rows),
            "note": truth.check_sample_size(rows),
        }
        for model, predictions in zip(models, held_out, strict=True):
            record = group_values | {
                "model": model.name,
                "no_call": truth.compute_mean(model.calls.call[rows] == NO_CALL, rows),
            }
            if metric_names:
                rng = create_generator(settings.seed, "validate", group_column, group)
                estimates = predictions.select_rows(rows).estimate_metrics(
                    rng, prevalence=settings.prevalence
                )
                record |= to_columns({name: estimates[name] for name in metric_names})
            records.append(record)
    columns = [group_column, "model", *COUNT_COLUMNS, *list_interval_columns(_METRICS), "note"]
    return pd.DataFrame(records, columns=columns)


def build_difference_table(
    truth: GroundTruth, model: ModelPredictions, baselines: list[ModelPredictions], seed: int
) -> pd.DataFrame:
    """Tabulate the model's balanced accuracy and AUC minus each baseline's, on the same samples."""
    metric_names, held_out = ("balanced_accuracy", "auc"), model.to_held_out(truth)
    records = []
    for baseline in [] if truth.check_sample_size() else baselines:
        rng = create_generator(seed, "validate difference")
        differences = held_out.estimate_differences(baseline.to_held_out(truth), rng)
        records.append(
            {"baseline": baseline.name, **to_columns({name: differences[name] for name in metric_names})}
        )
    return pd.DataFrame(records, columns=["baseline", *list_interval_columns(metric_names)])


def build_calibration_table(truth: GroundTruth, model: ModelPredictions, seed: int) -> pd.DataFrame:
    """Tabulate predicted probability against observed positive rate, excluding no-calls."""
    return model.to_held_out(truth).compute_calibration_table(create_generator(seed, "validate calibration"))


def build_nugent_error_table(truth: GroundTruth, models: list[ModelPredictions], seed: int) -> pd.DataFrame:
    """Tabulate each model's error rate and mean absolute Nugent score error per Nugent category."""
    labels = truth.labels
    methods = {model.name: model.to_held_out(truth) for model in models}
    table = errors.build_nugent_error_table(methods, labels.category, seed)
    score_errors = {model.name: np.abs(model.calls.nugent - labels.score) for model in models}
    band_rows = {
        band: np.flatnonzero(labels.category == index) for index, band in enumerate(NUGENT_CATEGORIES)
    }
    table["nugent_absolute_error"] = [
        truth.compute_mean(score_errors[name][band_rows[band]], band_rows[band])
        for band, name in zip(table["band"], table["model"], strict=True)
    ]
    return table


def build_gap_table(
    truth: GroundTruth, model: ModelPredictions, populations: GroupRows, seed: int
) -> pd.DataFrame:
    """Test the error rates by population, with the same bootstrap draws as `build_performance_table`."""
    create_rng = partial(create_generator, seed, "validate", "population")
    return build_error_gap_table(model.to_held_out(truth), populations, truth.has_enough_subjects, create_rng)
