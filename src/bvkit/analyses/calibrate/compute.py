"""Calibrate a model on a cohort's labelled samples, and cross-validate the calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.analyses.calibrate.card import build_calibrated_card
from bvkit.analyses.calibrate.fit import Calibrator
from bvkit.analyses.calibrate.settings import CalibrateSettings
from bvkit.analyses.predict.compute import call_cohort
from bvkit.analyses.validate.overlap import is_calibration_table
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.core.errors import InputError
from bvkit.core.outcome import check_model_outcome, is_same_outcome
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import to_columns
from bvkit.evaluation.prevalence import estimate_cohort_prevalence
from bvkit.evaluation.sampling import compute_sampling_weights, read_sampling_probabilities
from bvkit.evaluation.splits import split_k_fold
from bvkit.inference.calls import NO_CALL
from bvkit.model.model import Model

_FOLD_COUNT = 10
_METRICS = ("balanced_accuracy", "sensitivity", "specificity", "auc", "brier")
_PROVENANCE_KEYS = (
    "summary",
    "limits",
    "cohorts",
    "credit",
    "checksums",
    "samples",
    "simulated",
    "genus_totals",
)


def compute_calibration(cohort: Cohort, model: Model, settings: CalibrateSettings) -> Model:
    """Return `model` adapted to `cohort`, with the accuracy before and after in its card."""
    labels = cohort.labels
    if labels is None or (labels.y == MISSING).all():
        raise InputError(
            f"Calibration requires labelled samples; {cohort.name!r} has none. Set `label` to the label "
            "column, or run select to choose the samples to stain."
        )
    if not settings.allow_other_outcome:
        check_model_outcome(model.name, model.outcome, cohort.outcome)
    if is_calibration_table(model, cohort):
        raise InputError(
            f"{model.name!r} was already calibrated on this table, so labels could be counted twice. Set "
            "`model` to the original model, and give all the labels."
        )
    _, calls = call_cohort(cohort, model, settings, drivers=False)
    if not is_same_outcome(model.outcome, cohort.outcome):
        model = _change_outcome(model, cohort.outcome)
    is_labelled, subject_ids = labels.y != MISSING, get_group_ids(cohort)
    rows = np.flatnonzero(is_labelled & (calls.call != NO_CALL))
    if (subject_count := np.unique(subject_ids[rows]).size) < 2:
        raise InputError(
            f"Calibration requires at least 2 subjects with both a label and a call; {cohort.name!r} has "
            f"{subject_count}. Add labels, or run predict to see the reason for each no-call."
        )
    weights = compute_sampling_weights(read_sampling_probabilities(cohort), is_labelled)
    calibrator = Calibrator(model, calls, labels, subject_ids, weights.sample, settings.threshold)
    before = HeldOutPredictions.from_samples(
        labels.y[rows],
        subject_ids[rows],
        calls.probability[rows],
        calls.probability[rows] >= model.threshold,
        weights=weights.label[rows],
    )
    after = _cross_validate(calibrator, before, rows, create_generator(settings.seed, "calibrate", "folds"))
    rng = create_generator(settings.seed, "calibrate", "intervals")
    estimates = {
        "before": before.estimate_metrics(rng),
        "after": after.estimate_metrics(rng),
        "change": after.estimate_differences(before, rng),
    }
    performance = pd.DataFrame.from_dict(
        {stage: to_columns({name: values[name] for name in _METRICS}) for stage, values in estimates.items()},
        orient="index",
    )
    prevalence = estimate_cohort_prevalence(cohort, model, calls.probability, is_usable=calls.is_usable).table
    calibrated = calibrator.build_model(calibrator.fit(rows))
    card = build_calibrated_card(model, calibrated, cohort, before, performance, prevalence)
    return replace(calibrated, name=f"{model.name}, calibrated on {cohort.name}", card=card)


def _change_outcome(model: Model, outcome: str) -> Model:
    """Relabel `model` as a model of `outcome`, without the components and results of its own outcome."""
    warning = (
        f"The model was trained for {model.outcome} and only recalibrated for {outcome}, which changes "
        "neither its taxa nor their relative weights. Run train to fit a model of that outcome."
    )
    card = {key: value for key, value in model.card.items() if key in _PROVENANCE_KEYS}
    card |= {"outcome": outcome, "warnings": [*model.get_card_strings("warnings"), warning]}
    return replace(model, nugent=None, categories=None, boundaries=(), offset_sd=np.nan, card=card)


def _cross_validate(
    calibrator: Calibrator, original: HeldOutPredictions, rows: np.ndarray, rng: np.random.Generator
) -> HeldOutPredictions:
    """Predict each of `rows`, which are the samples of `original`, from the other subjects' labels."""
    scores, calls = np.empty(rows.size), np.empty(rows.size, dtype=bool)
    for train, test in split_k_fold(original.y, original.subject_ids, _FOLD_COUNT, rng):
        recalibration = calibrator.fit(rows[train])
        scores[test] = calibrator.predict(recalibration, rows[test])
        calls[test] = scores[test] >= recalibration.threshold
    return original.with_predictions(scores, calls)
