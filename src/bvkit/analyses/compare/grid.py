"""Fit every pipeline on every split of every population, and collect the results."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bvkit.analyses.compare.fitting_task import PipelineGrid, TaskKey, fit_repeat
from bvkit.analyses.compare.result import FitSpecification
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.errors import InputError, suggest_choice
from bvkit.evaluation.held_out import HeldOutPredictions, ScoresAndCalls
from bvkit.evaluation.metrics import METRICS
from bvkit.evaluation.splits import Split
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.training.pipeline import LEARNERS, Pipeline
from bvkit.training.selectors import SELECTORS


@dataclass(frozen=True, eq=False)
class SplitFit:
    """The result of one pipeline on one split."""

    specification: FitSpecification
    test_scores: np.ndarray
    inner_predictions: HeldOutPredictions | None
    """From cross-validation within the training rows; None if the grid has only one pipeline."""
    feature_count: int
    train_metrics: dict[str, float]

    @property
    def threshold(self) -> float:
        """The minimum score of a positive call."""
        return self.specification.params["threshold"]

    @property
    def predictions(self) -> ScoresAndCalls:
        """The scores and calls of the test rows."""
        return self.test_scores, self.test_scores >= self.threshold


@dataclass(frozen=True, eq=False)
class PipelineResult:
    """The results of one pipeline in one population. `fits` and `failures` are keyed by split ID."""

    fits: dict[int, SplitFit]
    failures: dict[int, str]
    held_out: HeldOutPredictions | None
    """None unless every split was fitted: a mean over a subset of the splits is not comparable."""
    skip_reason: str
    """Empty unless `held_out` is None."""


type PipelineResults = dict[Pipeline, PipelineResult]


def fit_grid(grid: PipelineGrid, runner: Runner) -> dict[str, PipelineResults]:
    """Fit the grid and return the results by population, including skipped populations."""
    models = dict.fromkeys(pipeline.model for pipeline in grid.pipelines)
    keys = [
        (population, repeat_id, model)
        for population, splits in grid.design.splits.items()
        for repeat_id in dict.fromkeys(grid.design.repeat_ids[split_id] for split_id in splits)
        for model in models
    ]
    records = dict(zip(keys, runner.map("Comparing models", fit_repeat, grid, keys), strict=True))
    return {
        population: _collect_results(grid, population, records)
        for population in grid.dataset.get_population_rows()
    }


def join_predictions(
    grid: PipelineGrid, splits: Mapping[int, Split], predictions: Mapping[int, ScoresAndCalls]
) -> HeldOutPredictions:
    """Concatenate the splits' predictions. Folds are pooled, so that each sample has the same weight."""
    return HeldOutPredictions.from_splits(
        grid.dataset.y,
        grid.dataset.subject_ids,
        splits,
        predictions,
        weigh_splits_equally=grid.settings.resolved_scheme != "kfold",
    )


def _collect_results(
    grid: PipelineGrid, population: str, records: Mapping[TaskKey, TaskRecord]
) -> PipelineResults:
    if population in grid.design.skip_reasons:
        skipped = PipelineResult({}, {}, None, grid.design.skip_reasons[population])
        return dict.fromkeys(grid.pipelines, skipped)
    splits, selection_rows = grid.design.splits[population], grid.get_selection_rows(population)
    fits: dict[Pipeline, dict[int, SplitFit]] = {pipeline: {} for pipeline in grid.pipelines}
    failures: dict[Pipeline, dict[int, str]] = {pipeline: {} for pipeline in grid.pipelines}
    for split_id, split in splits.items():
        inner_folds = dict(enumerate(grid.build_inner_folds(population, split_id)))
        seed = grid.derive_split_seed(population, split_id)
        for pipeline in grid.pipelines:
            record = records[population, grid.design.repeat_ids[split_id], pipeline.model]
            suffix = f"{split_id} {pipeline.selector}"
            if failure := record.get(f"failure {suffix}"):
                failures[pipeline][split_id] = failure
                continue
            params = record[f"params {suffix}"]
            inner_scores = {index: record[f"inner{index} {suffix}"] for index in inner_folds}
            inner = {index: (scores, scores >= params["threshold"]) for index, scores in inner_scores.items()}
            fits[pipeline][split_id] = SplitFit(
                FitSpecification(pipeline, split, grid.settings, seed, params, selection_rows),
                record[f"scores {suffix}"],
                join_predictions(grid, inner_folds, inner) if inner else None,
                record[f"features {suffix}"],
                dict(zip(METRICS, record[f"training {suffix}"], strict=True)),
            )
    return {
        pipeline: _build_result(grid, splits, fits[pipeline], failures[pipeline])
        for pipeline in grid.pipelines
    }


def _build_result(
    grid: PipelineGrid, splits: Mapping[int, Split], fits: dict[int, SplitFit], failures: dict[int, str]
) -> PipelineResult:
    if failures:
        dominant_reason = Counter(failures.values()).most_common(1)[0][0]
        reason = f"no fit in {len(failures)} of {len(splits)} splits: {dominant_reason}"
        return PipelineResult(fits, failures, None, reason)
    predictions = {split_id: fit.predictions for split_id, fit in fits.items()}
    return PipelineResult(fits, {}, join_predictions(grid, splits, predictions), "")


def build_pipelines(settings: CompareSettings, estimators: Mapping[str, Any]) -> tuple[Pipeline, ...]:
    """Validate the names and cross every model with every selector. `estimators` come last."""
    models, selectors = settings.model_names, settings.selector_names
    for kind, names, known in ("model", models, [*LEARNERS, *estimators]), ("selector", selectors, SELECTORS):
        for name in names:
            if name not in known:
                raise InputError(
                    f"`{kind}s` contains the unknown {kind} {name!r}. {suggest_choice(name, known)}"
                )
    for name, estimator in estimators.items():
        _validate_estimator(name, estimator)
    if not models and not estimators:
        raise InputError(f"`models` must contain at least one model. {suggest_choice('?', LEARNERS)}")
    return tuple(
        Pipeline(model, selector, estimators.get(model))
        for model in dict.fromkeys([*models, *estimators])
        for selector in dict.fromkeys(selectors)
    )


def _validate_estimator(name: object, estimator: object) -> None:
    if not isinstance(name, str) or not name or name in LEARNERS:
        raise InputError(
            f"An estimator name must be a non-empty string other than {', '.join(LEARNERS)}; got {name!r}."
        )
    has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if isinstance(estimator, type) or not (has_scores and hasattr(estimator, "get_params")):
        raise InputError(
            f"Estimator {name!r} must be a scikit-learn classifier with predict_proba or decision_function. "
            "Pass an instance, such as GaussianNB()."
        )
