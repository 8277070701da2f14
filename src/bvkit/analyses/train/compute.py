"""Fit one pipeline on all samples, calibrate it and build its model card."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bvkit.analyses.compare.methods import describe_scheme
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.tables import create_interval_rng
from bvkit.analyses.train.card import build_model_card, summarize_held_out_performance
from bvkit.analyses.train.export import export_model
from bvkit.core.errors import InputError
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.core.settings.learning import LearningSettings
from bvkit.evaluation.intervals import from_columns, to_columns
from bvkit.evaluation.platt import PlattScaling
from bvkit.evaluation.splits import Split, split_k_fold
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.model.boundary import BoundaryMap
from bvkit.model.model import Calibration, Model
from bvkit.model.scorers import SvmScorer
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, TOTAL, Dataset, count_subjects_by_class
from bvkit.training.learners.base import Hyperparameters
from bvkit.training.pipeline import FitError, FittedPipeline, Pipeline, fit_pipeline

FOLD_COUNT = 5
_MIN_CALIBRATION_SLOPE = 1e-3
_CARD_METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity")
_CHANCE_WARNING = (
    "The model's balanced accuracy is not significantly better than chance. Do not use its calls."
)


class _TrainingJob(NamedTuple):
    dataset: Dataset
    settings: LearningSettings
    pipeline: Pipeline
    folds: list[Split]
    tunes_each_fold: bool
    params: Hyperparameters | None = None

    def fit(self, fold: int | None, params: Hyperparameters | None) -> FittedPipeline:
        """Fit on the training rows of `fold`, or on all rows if it is None."""
        rows = np.arange(self.dataset.y.size) if fold is None else self.folds[fold].train
        seed = derive_seed(self.settings.seed, "train", fold)
        return fit_pipeline(self.dataset, rows, self.pipeline, self.settings, seed, params=params)


def train_model(
    dataset: Dataset,
    settings: LearningSettings,
    runner: Runner,
    pipeline: Pipeline | None = None,
    boundaries: Sequence[BoundaryMap] = (),
) -> Model:
    """Fit `pipeline` (by default a forest on all features) and calibrate it on out-of-fold scores.

    The card's metrics come from nested cross-validation: each fold repeats feature selection, tuning and
    threshold fitting.
    """
    model, held_out = _fit_calibrated_model(
        dataset, settings, runner, pipeline or Pipeline("forest"), boundaries, tunes_each_fold=True
    )
    performance = summarize_held_out_performance(
        dataset, held_out["nested"], held_out["calls"], held_out["fold"], settings.seed
    )
    return _add_performance(model, performance, f"In {FOLD_COUNT}-fold cross-validation it")


def train_selected_model(
    comparison: CompareResult, runner: Runner, boundaries: Sequence[BoundaryMap] = ()
) -> Model:
    """Fit the whole cohort's winner. Its card has the nested estimate, which covers the choice of winner."""
    dataset, settings = comparison.dataset, comparison.settings
    model, _ = _fit_calibrated_model(
        dataset, settings, runner, comparison.best_pipelines[TOTAL], boundaries, tunes_each_fold=False
    )
    performance = []
    for population, rows in dataset.get_population_rows().items():
        held_out = comparison.nested_predictions[TOTAL].select_rows(rows)
        entry: dict[str, Any] = {"population": population, "samples": rows.size}
        if population != TOTAL and (reason := dataset.check_sample_size(held_out.rows)):
            performance.append(entry | {"note": reason})
            continue
        estimates = held_out.estimate_metrics(create_interval_rng(settings.seed))
        defined = {name: estimates[name] for name in _CARD_METRICS if not np.isnan(estimates[name].value)}
        performance.append(entry | to_columns(defined))
    count = len(comparison.pipelines)
    subject = f"the procedure that chose it from {count} pipelines" if count > 1 else "it"
    return _add_performance(model, performance, f"Tested on {describe_scheme(settings)}, {subject}")


def _add_performance(model: Model, performance: list[dict[str, Any]], sentence_start: str) -> Model:
    """Add `performance` to the card. The interval that the summary quotes also decides the warning."""
    card, total = dict(model.card), performance[0]
    card["held_out"] = performance
    if "balanced_accuracy" in total:
        value, low, high = from_columns(total, "balanced_accuracy")
        card["summary"] += (
            f" {sentence_start} has a balanced accuracy of {value:.2f} "
            f"(95% confidence interval {low:.2f} to {high:.2f})."
        )
    if not total.get("balanced_accuracy_low", 0) > 0.5:
        card["warnings"] = [*card["warnings"], _CHANCE_WARNING]
    return replace(model, card=card)


def _fit_calibrated_model(
    dataset: Dataset,
    settings: LearningSettings,
    runner: Runner,
    pipeline: Pipeline,
    boundaries: Sequence[BoundaryMap],
    *,
    tunes_each_fold: bool,
) -> tuple[Model, dict[str, np.ndarray]]:
    """Return the model, without performance in its card, and the arrays of `_score_fold` by sample."""
    if dataset.check_sample_size():
        positive_count, negative_count = count_subjects_by_class(dataset.y, dataset.subject_ids)
        raise InputError(
            f"Training requires at least {MIN_SUBJECTS_PER_CLASS} subjects per class; "
            f"{dataset.cohort.name!r} has {positive_count} positive and {negative_count} negative subjects."
        )
    folds = split_k_fold(
        dataset.y, dataset.subject_ids, FOLD_COUNT, create_generator(settings.seed, "train folds")
    )
    job = _TrainingJob(dataset, settings, pipeline, folds, tunes_each_fold)
    try:
        (tuned,) = runner.map("Tuning the final model", _tune_final_model, job, [(0,)])
        fitted = job.fit(None, tuned["params"])
    except FitError as error:
        raise InputError(
            f"Training failed on {dataset.cohort.name!r}: {error}. Try another `model` or `selector`."
        ) from error
    model = export_model(dataset, fitted, boundaries)

    keys = [(fold_index,) for fold_index in range(len(folds))]
    records = runner.map("Calibrating the final model", _score_fold, job._replace(params=fitted.params), keys)
    order = np.argsort(np.concatenate([fold.test for fold in folds]))
    held_out = {name: np.concatenate([record[name] for record in records])[order] for name in records[0]}
    calibration = fit_calibration(dataset.y, held_out["final"])
    card = build_model_card(
        dataset,
        f"The {pipeline.model} learner"
        + ("" if pipeline.selector == "none" else f" after {pipeline.selector}"),
        learner=pipeline.model,
        selector=pipeline.selector,
        parameters=fitted.params,
        transform=settings.transform,
        rank=settings.rank,
        seed=settings.seed,
        limits=_list_privacy_limits(model),
    )
    # A specificity threshold is one ULP above a score, and rounding in calibration could erase that.
    threshold_margin = 0.0 if settings.target_specificity is None else 1e-12
    threshold = float(calibration.apply(np.array([fitted.threshold]))[0]) + threshold_margin
    return replace(model, calibration=calibration, threshold=min(threshold, 1.0), card=card), held_out


def fit_calibration(y: np.ndarray, held_out_probabilities: np.ndarray) -> Calibration:
    """Fit Platt scaling to out-of-fold probabilities, in which NaN marks a missing value.

    Uninformative scores shrink to the prevalence, but keep their order.
    """
    platt = PlattScaling.fit(Calibration(1, 0).compute_log_odds(held_out_probabilities), y)
    return Calibration(max(platt.slope, _MIN_CALIBRATION_SLOPE), platt.intercept)


def _tune_final_model(job: _TrainingJob, _key: tuple[int]) -> TaskRecord:
    return {"params": job.fit(None, None).params}


def _score_fold(job: _TrainingJob, key: tuple[int]) -> TaskRecord:
    """Score a fold with its nested tuning (for the card) and the final hyperparameters (to calibrate)."""
    (fold,) = key
    X = job.dataset.X[job.folds[fold].test]
    record = {name: np.full(len(X), np.nan) for name in ("nested", "final")}
    record |= {"calls": np.zeros(len(X), dtype=bool), "fold": np.full(len(X), fold)}
    try:
        nested = job.fit(fold, None if job.tunes_each_fold else job.params)
        has_final_params = nested.params | {"threshold": 0} == (job.params or {}) | {"threshold": 0}
        final = nested if has_final_params else job.fit(fold, job.params)
    except FitError:
        return record
    scores = nested.predict_probability(X)
    return record | {
        "nested": scores,
        "calls": scores >= nested.threshold,
        "final": final.predict_probability(X),
    }


def _list_privacy_limits(model: Model) -> list[str]:
    has_support_vectors = isinstance(model.scorer, SvmScorer) and model.scorer.kernel != "linear"
    components = ["Its support vectors"] * has_support_vectors + ["Its boundary maps"] * bool(
        model.boundaries
    )
    return [f"{component} contain values of training samples, without their IDs." for component in components]
