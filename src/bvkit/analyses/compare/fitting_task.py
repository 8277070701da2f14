"""The task that fits one model with every selector on the splits of one repeat, and on their inner folds.

In an inner fold, a pipeline keeps the hyperparameters and threshold of the outer training rows, and repeats
feature selection and fitting. The tuning score cannot be reused: as the maximum over several trials on one
small validation set, it ranks pipelines no better than chance, which biases the nested estimate downward.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bvkit.analyses.compare.design import ComparisonDesign, split_training_rows
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.metrics import compute_metrics
from bvkit.evaluation.splits import Split
from bvkit.execution.tasks import TaskRecord
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FitError, FittedPipeline, Pipeline, fit_pipelines

type TaskKey = tuple[str, int, str]
"""Population, repeat ID and model name."""
type _ParamsByPipeline = dict[Pipeline, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class PipelineGrid:
    """The input shared by all fitting tasks."""

    dataset: Dataset
    settings: CompareSettings
    design: ComparisonDesign
    pipelines: tuple[Pipeline, ...]
    select_before_split: bool

    def derive_split_seed(self, population: str, split_id: int) -> int:
        """Derive the seed shared by all pipelines of one split."""
        return derive_seed(self.settings.seed, "compare", population, split_id)

    def get_selection_rows(self, population: str) -> np.ndarray | None:
        """Return the rows used for feature selection, or None for the training rows."""
        return self.dataset.get_population_rows()[population] if self.select_before_split else None

    def build_inner_folds(self, population: str, split_id: int) -> list[Split]:
        """Split one training set for the nested choice. A grid of one pipeline requires no folds."""
        if len(self.pipelines) == 1:
            return []
        split_ids = self.design.list_repeat_splits(population, self.design.repeat_ids[split_id])
        return split_training_rows(
            self.dataset,
            [self.design.splits[population][other_id] for other_id in split_ids],
            split_ids.index(split_id),
            self.settings.inner_fold_count,
            create_generator(self.derive_split_seed(population, split_id), "nested"),
        )


def fit_repeat(grid: PipelineGrid, key: TaskKey) -> TaskRecord:
    """Return the results under keys of the form "FIELD SPLIT_ID SELECTOR"."""
    population, repeat_id, model = key
    dataset, selection_rows = grid.dataset, grid.get_selection_rows(population)
    pipelines = [pipeline for pipeline in grid.pipelines if pipeline.model == model]
    split_ids = grid.design.list_repeat_splits(population, repeat_id)
    inner_fits = _InnerFitCache(grid, selection_rows, grid.derive_split_seed(population, split_ids[0]))
    record: TaskRecord = {}
    for split_id in split_ids:
        train, test = grid.design.splits[population][split_id]
        seed = grid.derive_split_seed(population, split_id)
        fits = fit_pipelines(dataset, train, pipelines, grid.settings, seed, selection_rows=selection_rows)
        fields: dict[Pipeline, dict[str, Any]] = {}
        for pipeline, fitted in fits.items():
            try:
                fields[pipeline] = _evaluate_fit(dataset, fitted, train, test)
            except FitError as error:
                fields[pipeline] = {"failure": str(error)}
        params = {pipeline: values["params"] for pipeline, values in fields.items() if "params" in values}
        inner_scores = [
            inner_fits.score_fold(fold, params) for fold in grid.build_inner_folds(population, split_id)
        ]
        for pipeline, values in fields.items():
            if pipeline in params:
                values |= {f"inner{index}": scores[pipeline] for index, scores in enumerate(inner_scores)}
            record |= {f"{name} {split_id} {pipeline.selector}": value for name, value in values.items()}
    return record


class _InnerFitCache:
    """Fits each pipeline once per set of inner training rows and hyperparameters."""

    def __init__(self, grid: PipelineGrid, selection_rows: np.ndarray | None, seed: int) -> None:
        self._grid, self._selection_rows, self._seed = grid, selection_rows, seed
        self._fits: dict[tuple[bytes, Pipeline, str], FittedPipeline | str] = {}

    def score_fold(self, fold: Split, params: _ParamsByPipeline) -> dict[Pipeline, np.ndarray]:
        """Return each pipeline's test scores; NaN if its fit fails, which scores at chance level."""
        dataset, settings = self._grid.dataset, self._grid.settings
        keys = {
            pipeline: (fold.train.tobytes(), pipeline, repr(values | {"threshold": None}))
            for pipeline, values in params.items()
        }
        if missing := [pipeline for pipeline, key in keys.items() if key not in self._fits]:
            arguments = (dataset, fold.train, missing, settings, self._seed)
            fits = fit_pipelines(*arguments, params=params, selection_rows=self._selection_rows)
            self._fits |= {keys[pipeline]: fitted for pipeline, fitted in fits.items()}
        scores, X_test = dict.fromkeys(params, np.full(fold.test.size, np.nan)), dataset.X[fold.test]
        for pipeline, key in keys.items():
            with suppress(FitError):
                scores[pipeline] = _predict_scores(self._fits[key], X_test)
        return scores


def _evaluate_fit(
    dataset: Dataset, fitted: FittedPipeline | str, train: np.ndarray, test: np.ndarray
) -> dict[str, Any]:
    train_scores, test_scores = (_predict_scores(fitted, dataset.X[rows]) for rows in (train, test))
    assert not isinstance(fitted, str)
    train_metrics = compute_metrics(dataset.y[train], train_scores, train_scores >= fitted.threshold)
    return {
        "params": fitted.params,
        "features": fitted.columns.size,
        "scores": test_scores,
        "training": np.array(list(train_metrics.values())),
    }


def _predict_scores(fitted: FittedPipeline | str, X: np.ndarray) -> np.ndarray:
    """Predict `X`. Raise `FitError` if `fitted` is a failure message or the prediction fails."""
    if isinstance(fitted, str):
        raise FitError(fitted)
    try:
        scores = np.asarray(fitted.predict_probability(X), dtype=np.float64)
    except Exception as error:  # A user-supplied estimator can raise any exception.
        raise FitError(f"scoring failed ({type(error).__name__}: {error})") from error
    if not np.isfinite(scores).all():
        raise FitError("the model returned non-finite scores")
    return scores
