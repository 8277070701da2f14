"""Simulate `select`, `calibrate` and the prevalence estimates on cohorts that a model was not trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvkit.analyses.calibrate.fit import Calibrator
from bvkit.analyses.predict.compute import call_cohort
from bvkit.analyses.select.compute import select_samples
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.core.seeds import create_generator
from bvkit.core.settings.calls import CallSettings
from bvkit.evaluation.intervals import Estimate
from bvkit.evaluation.metrics import compute_metrics
from bvkit.evaluation.prevalence import estimate_prevalence
from bvkit.inference.calls import NO_CALL, POSITIVE
from bvkit.model.model import Model
from scripts.pages import format_markdown_table

SLIDE_COUNT = 40
_HEADINGS = {
    "prevalence": "prevalence",
    "error_calls": "error: positive calls",
    "error_no_slides": "error: no slides",
    "error_40_slides": "error: 40 slides",
    "coverage_40_slides": "coverage",
    "coverage_resampled": "coverage, subjects resampled",
    "balanced_accuracy_before": "balanced accuracy before",
    "balanced_accuracy_after": "after",
}


def simulate_prevalence(cases: Sequence[tuple[Cohort, Model]], draw_count: int = 200) -> pd.DataFrame:
    """Tabulate each labelled cohort under its model, then the mean over cohorts, as the row "Mean".

    An error is the mean absolute difference from the cohort's fraction of positive labels.

    | Columns | Estimate |
    |---|---|
    | `error_calls` | The fraction of positive calls |
    | `error_no_slides`, `covered_no_slides`, `width_no_slides` | Without labels |
    | `error_40_slides`, `coverage_40_slides`, `width_40_slides` | With `SLIDE_COUNT` labels from `select` |
    | `coverage_resampled` | The same, in a bootstrap sample of the cohort's subjects |
    | `error_calibrated` | The mean probability after `calibrate` on those labels |
    | `balanced_accuracy_before`, `balanced_accuracy_after` | Of the samples that were not selected |
    """
    table = pd.DataFrame(
        {cohort.name: _simulate_cohort(cohort, model, draw_count) for cohort, model in cases}
    )
    return table.assign(Mean=table.mean(axis=1)).T.reset_index(names="cohort")


def format_prevalence_table(table: pd.DataFrame) -> str:
    """Format the result of `simulate_prevalence` as the Markdown table of the manual."""
    cells = table.set_index("cohort")[list(_HEADINGS)].map("{:.3f}".format)
    return format_markdown_table(cells.rename(columns=_HEADINGS).reset_index())


def _simulate_cohort(cohort: Cohort, model: Model, draw_count: int) -> pd.Series:
    assert cohort.labels is not None
    rows = np.flatnonzero(cohort.labels.y != MISSING)
    calls = call_cohort(cohort, model, CallSettings(), drivers=False)[1].take(rows)
    labels, subject_ids = cohort.labels.take(rows), get_group_ids(cohort)[rows]
    y, probability, prevalence = labels.y, calls.probability, labels.y.mean()
    rows_by_subject = [np.flatnonzero(subject_ids == subject) for subject in np.unique(subject_ids)]
    calibrator = Calibrator(model, calls, labels, subject_ids, np.ones(y.size))
    rng, draws = create_generator(0, "prevalence", cohort.name), []
    for _ in range(draw_count):
        estimate, selected = _estimate_with_slides(model, probability, y, subject_ids, rng)
        subjects = [
            rows_by_subject[index] for index in rng.choice(len(rows_by_subject), len(rows_by_subject))
        ]
        resampled = np.concatenate(subjects)
        resampled_ids = np.repeat(np.arange(len(subjects)), [each.size for each in subjects])
        population, _ = _estimate_with_slides(model, probability[resampled], y[resampled], resampled_ids, rng)
        recalibration = calibrator.fit(selected)
        calibrated = calibrator.predict(recalibration, np.arange(y.size))
        draws.append(
            {
                "error_40_slides": abs(estimate.value - prevalence),
                "coverage_40_slides": estimate.low <= prevalence <= estimate.high,
                "width_40_slides": estimate.high - estimate.low,
                "coverage_resampled": population.low <= prevalence <= population.high,
                "error_calibrated": abs(np.nanmean(calibrated) - prevalence),
                "balanced_accuracy_before": _score_others(y, probability, model.threshold, selected),
                "balanced_accuracy_after": _score_others(y, calibrated, recalibration.threshold, selected),
            }
        )
    estimate = estimate_prevalence(probability, model.offset_sd, subject_ids=subject_ids).total.estimate
    return pd.Series(
        {
            "prevalence": prevalence,
            "error_calls": abs(np.mean(calls.call[calls.call != NO_CALL] == POSITIVE) - prevalence),
            "error_no_slides": abs(estimate.value - prevalence),
            "covered_no_slides": estimate.low <= prevalence <= estimate.high,
            "width_no_slides": estimate.high - estimate.low,
            **pd.DataFrame(draws).mean(),
        },
        dtype=float,
    )


def _estimate_with_slides(
    model: Model, probability: np.ndarray, y: np.ndarray, subject_ids: np.ndarray, rng: np.random.Generator
) -> tuple[Estimate, np.ndarray]:
    """Return the prevalence with only the selected samples' labels revealed, and those samples' rows."""
    selection = select_samples(probability, subject_ids, SLIDE_COUNT, rng)
    revealed, sampling_probabilities = np.full(y.size, MISSING), np.full(y.size, np.nan)
    revealed[selection.rows] = y[selection.rows]
    sampling_probabilities[selection.rows] = selection.sampling_probability
    result = estimate_prevalence(
        probability,
        model.offset_sd,
        y=revealed,
        subject_ids=subject_ids,
        sampling_probabilities=sampling_probabilities,
    )
    return result.total.estimate, selection.rows


def _score_others(y: np.ndarray, probability: np.ndarray, threshold: float, selected: np.ndarray) -> float:
    """Return the balanced accuracy of the samples that are not in `selected`."""
    y, probability = np.delete(y, selected), np.delete(probability, selected)
    return compute_metrics(y, probability, probability >= threshold)["balanced_accuracy"]
