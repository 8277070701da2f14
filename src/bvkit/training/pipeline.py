"""Fit a pipeline: preprocess, select features, tune, refit and set the threshold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.seeds import derive_seed
from bvkit.core.settings.learning import LearningSettings
from bvkit.evaluation import threshold
from bvkit.model.preprocess import Preprocess, take_columns
from bvkit.model.scorers import Scorer
from bvkit.training.array_validation import has_both_classes
from bvkit.training.associations import is_varying
from bvkit.training.dataset import Dataset
from bvkit.training.learners.base import FittedLearner, Hyperparameters, Learner, SampleSet
from bvkit.training.learners.registry import LEARNER_REGISTRY
from bvkit.training.selectors import select_features
from bvkit.training.tuning import split_for_tuning, tune_hyperparameters

LEARNERS = tuple(LEARNER_REGISTRY)


class FitError(InputError):
    """A pipeline cannot be fitted on the given rows. The message is a clause for the `reason` column."""


@dataclass(frozen=True)
class Pipeline:
    """A feature selector and a learner. With an `estimator`, `model` is its display name."""

    model: str
    selector: str = "none"
    estimator: Any = field(default=None, compare=False, repr=False)
    """Any scikit-learn classifier. It is cloned for each fit, and not tuned."""

    def __post_init__(self) -> None:
        if self.estimator is None and self.model not in LEARNER_REGISTRY:
            raise InputError(f"Unknown model {self.model!r}. {suggest_choice(self.model, LEARNERS)}")


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    """A pipeline's fitted state for one set of training rows."""

    pipeline: Pipeline
    preprocess: Preprocess
    columns: np.ndarray
    """Indices of the selected columns in the preprocessed matrix."""
    params: Hyperparameters
    """Hyperparameters and threshold. With the same rows and seed they reproduce this model."""
    fitted_learner: FittedLearner

    @property
    def feature_indices(self) -> np.ndarray:
        """Indices of the selected columns in `Dataset.X`."""
        return self.preprocess.columns[self.columns]

    @property
    def threshold(self) -> float:
        """A sample is called positive if its probability is at least this."""
        return self.params["threshold"]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Preprocess rows of `Dataset.X` and keep the selected columns."""
        return take_columns(self.preprocess.apply(X), self.columns)

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of BV for rows of `Dataset.X`."""
        return self.predict_transformed(self.transform(X))

    def predict_transformed(self, Z: np.ndarray) -> np.ndarray:
        """Return the probability of BV for the output of `transform`."""
        return self.fitted_learner.predict_probability(Z)

    def to_scorer(self) -> Scorer:
        """Return the learner as a model file's scorer, which takes the output of `transform`."""
        return (
            self.fitted_learner
            if isinstance(self.fitted_learner, Scorer)
            else self.fitted_learner.to_scorer()  # type: ignore[attr-defined]
        )


def fit_pipeline(
    dataset: Dataset,
    train_rows: np.ndarray,
    pipeline: Pipeline,
    settings: LearningSettings,
    seed: int,
    *,
    params: Hyperparameters | None = None,
    selection_rows: np.ndarray | None = None,
) -> FittedPipeline:
    """Fit one pipeline on `train_rows`, or raise `FitError`.

    `params` skips tuning; omit its "threshold" key to refit the threshold. `selection_rows` fits the selector
    on other rows, and exists only to measure the bias of that data leakage.
    """
    return _PipelineTrainer(dataset, train_rows, settings, seed, selection_rows).fit(pipeline, params)


def fit_pipelines(
    dataset: Dataset,
    train_rows: np.ndarray,
    pipelines: Iterable[Pipeline],
    settings: LearningSettings,
    seed: int,
    *,
    params: Mapping[Pipeline, Hyperparameters] | None = None,
    selection_rows: np.ndarray | None = None,
) -> dict[Pipeline, FittedPipeline | str]:
    """Return each pipeline's `fit_pipeline` result or failure reason, sharing intermediate results."""
    trainer = _PipelineTrainer(dataset, train_rows, settings, seed, selection_rows)
    fitted: dict[Pipeline, FittedPipeline | str] = {}
    for pipeline in pipelines:
        try:
            fitted[pipeline] = trainer.fit(pipeline, (params or {}).get(pipeline))
        except FitError as error:
            fitted[pipeline] = str(error)
    return fitted


class _PipelineTrainer:
    """Fits pipelines on one set of training rows, caching selections, tuning results and fits."""

    def __init__(
        self,
        dataset: Dataset,
        train_rows: np.ndarray,
        settings: LearningSettings,
        seed: int,
        selection_rows: np.ndarray | None,
    ) -> None:
        self.dataset, self.train_rows, self.settings, self.seed = dataset, train_rows, settings, seed
        self.preprocess = dataset.fit_preprocessing(train_rows, settings)
        self.samples = self.prepare_samples(train_rows)
        self.selection_samples = None if selection_rows is None else self.prepare_samples(selection_rows)
        self._selections: dict[str, np.ndarray] = {}
        self._tuned_params: dict[tuple[str, bytes], Hyperparameters] = {}
        self._fits: dict[tuple[str, bytes, str], FittedLearner] = {}

    def prepare_samples(self, row_indices: np.ndarray) -> SampleSet:
        dataset = self.dataset
        return SampleSet(
            self.preprocess.apply(dataset.X[row_indices]),
            dataset.y[row_indices],
            dataset.subject_ids[row_indices],
            self.preprocess.is_taxon,
        )

    def fit(self, pipeline: Pipeline, params: Hyperparameters | None = None) -> FittedPipeline:
        if not has_both_classes(self.samples.y):
            raise FitError("the training samples are all of one class")
        if not self.preprocess.columns.size:
            raise FitError("no taxon passes `min_prevalence`")
        columns = self.select_feature_columns(pipeline.selector)
        if not columns.size and not is_varying(self.samples.Z).any():
            raise FitError("the training samples hold no feature that varies")
        if not columns.size:
            raise FitError(f"the selector {pipeline.selector} chose no feature that varies")
        try:
            learner = self.create_learner(pipeline, columns)
            params = self._tune(pipeline, learner) if params is None else params
            learner_params = {name: value for name, value in params.items() if name != "threshold"}
            key = (pipeline.model, columns.tobytes(), repr(learner_params))
            if key not in self._fits:
                self._fits[key] = learner.fit(learner_params)
            decision_threshold = (
                params["threshold"]
                if "threshold" in params
                else self._fit_threshold(pipeline, learner, learner_params)
            )
        except FitError:
            raise
        except Exception as error:
            # Third-party estimators raise arbitrary exceptions, and one failure must not abort the grid.
            first_line = str(error).strip().partition("\n")[0]
            raise FitError(f"{pipeline.model} failed ({type(error).__name__}: {first_line})") from error
        return FittedPipeline(
            pipeline,
            self.preprocess,
            columns,
            learner_params | {"threshold": decision_threshold},
            self._fits[key],
        )

    def select_feature_columns(self, selector: str) -> np.ndarray:
        if selector not in self._selections:
            samples = self.selection_samples or self.samples
            columns = np.arange(samples.is_taxon.size)
            if columns.size:
                seed = derive_seed(self.seed, "select", selector)
                columns = np.sort(
                    select_features(selector, samples.Z, samples.y, samples.subject_ids, seed).columns
                )
            has_variation = is_varying(take_columns(self.samples.Z, columns)).any()
            self._selections[selector] = columns if has_variation else columns[:0]
        return self._selections[selector]

    def create_learner(self, pipeline: Pipeline, columns: np.ndarray) -> Learner:
        samples, seed = self.samples.select_columns(columns), derive_seed(self.seed, "learn", pipeline.model)
        if pipeline.estimator is not None:
            from bvkit.training.learners.estimator import EstimatorLearner

            return EstimatorLearner(samples, seed, pipeline.estimator)
        return LEARNER_REGISTRY[pipeline.model].load_class()(samples, seed)

    def create_subset_trainer(self, row_indices: np.ndarray) -> _PipelineTrainer:
        """Return a trainer on a subset of the training rows, which refits preprocessing and selection."""
        trainer = _PipelineTrainer(self.dataset, self.train_rows[row_indices], self.settings, self.seed, None)
        if self.selection_samples is not None:
            trainer.preprocess, trainer.selection_samples = self.preprocess, self.selection_samples
            trainer.samples = self.samples.take(row_indices)
        return trainer

    @cached_property
    def _tuning_split(self) -> tuple[_PipelineTrainer, SampleSet] | None:
        """The trainer for tuning and its validation samples; None if either would lack a class."""
        split = split_for_tuning(self.samples.y, self.samples.subject_ids, self.seed)
        if split is None:
            return None
        tuning_trainer = self.create_subset_trainer(split.train)
        return tuning_trainer, tuning_trainer.prepare_samples(self.train_rows[split.test])

    def _tune(self, pipeline: Pipeline, learner: Learner) -> Hyperparameters:
        trial_count = self.settings.trial_count
        if trial_count < 2 or not learner.search_space or self._tuning_split is None:
            return learner.defaults
        tuning_trainer, validation = self._tuning_split
        columns = tuning_trainer.select_feature_columns(pipeline.selector)
        if not columns.size:
            return learner.defaults
        key = (pipeline.model, columns.tobytes())
        if key not in self._tuned_params:
            self._tuned_params[key] = tune_hyperparameters(
                tuning_trainer.create_learner(pipeline, columns),
                validation.select_columns(columns),
                trial_count,
                threshold=self.settings.fixed_threshold,
                select_best=self.settings.selects_best_trial,
            )
        return self._tuned_params[key]

    @cached_property
    def _folds(self) -> list[tuple[_PipelineTrainer, np.ndarray]]:
        return [
            (self.create_subset_trainer(train_rows), test_rows)
            for train_rows, test_rows in self.samples.split_folds(self.seed)
        ]

    def _fit_threshold(self, pipeline: Pipeline, learner: Learner, params: Hyperparameters) -> float:
        """Return the threshold: from out-of-fold scores, or the prevalence for a calibrated learner.

        For calibrated probabilities the prevalence maximises balanced accuracy without a noisy search, so it
        is used unless a target sensitivity or specificity is set.
        """
        if self.settings.fixed_threshold is not None:
            return self.settings.fixed_threshold
        sensitivity, specificity = self.settings.target_sensitivity, self.settings.target_specificity
        if learner.is_calibrated and sensitivity is None and specificity is None:
            return float(self.samples.y.mean())
        scores = np.full(self.train_rows.size, np.nan)
        for fold_trainer, test_rows in self._folds:
            if (columns := fold_trainer.select_feature_columns(pipeline.selector)).size:
                fitted_learner = fold_trainer.create_learner(pipeline, columns).fit(params)
                scores[test_rows] = fitted_learner.predict_probability(
                    fold_trainer.prepare_samples(self.train_rows[test_rows]).select_columns(columns).Z
                )
        scores, y = scores[~np.isnan(scores)], self.samples.y[~np.isnan(scores)]
        if not has_both_classes(y):
            raise FitError("too few training subjects to set a threshold on held-out scores")
        if sensitivity is not None:
            return threshold.find_sensitivity_threshold(scores, y, sensitivity)
        if specificity is not None:
            return threshold.find_specificity_threshold(scores, y, specificity)
        return threshold.find_balanced_accuracy_threshold(scores, y)
