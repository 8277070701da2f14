"""Model reliance on each feature, measured by permutation with re-closure, so that every input is valid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bvkit.model.preprocess import Preprocess
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FittedPipeline
from bvkit.training.random_forest import grow_forest
from bvkit.training.reclosure import draw_marginal_values, predict_reclosed

GINI_CANDIDATE_COUNT = 25
ABUNDANT_CANDIDATE_COUNT = 10
_SCREENING_TREE_COUNT = 200


class Reliance(NamedTuple):
    """The effect of replacing each of `columns` with draws from its training distribution."""

    columns: np.ndarray
    error_increase: np.ndarray
    """Shape (models, columns, rows): the mean increase in |probability - label|."""
    absolute_change: np.ndarray
    """Shape (models, columns): the mean absolute change in probability."""
    signed_change: np.ndarray
    """Like `absolute_change`, but positive if the probability rises with the feature."""


def measure_reliance(
    dataset: Dataset,
    models: Sequence[FittedPipeline],
    train: np.ndarray,
    rows: np.ndarray,
    draw_count: int,
    rng: np.random.Generator,
) -> Reliance:
    """Perturb `rows` of the dataset for `models`, which were fitted on the rows `train`."""
    X_train, X = dataset.X[train], dataset.X[rows]
    columns = _screen_columns(X_train, dataset.y[train], dataset.is_taxon, rng)
    values = draw_marginal_values(X_train[:, columns], rows.size, draw_count, rng)
    predictors = [model.predict_probability for model in models]
    baseline, perturbed = predict_reclosed(
        predictors, X, columns, values, dataset.is_taxon, X_train.mean(axis=0)
    )
    change = perturbed - baseline[:, None, :, None]
    value_signs = np.nan_to_num(np.sign(values - X[:, columns].T[:, :, None]))
    return Reliance(
        columns,
        change.mean(axis=3) * np.where(dataset.y[rows] == 1, -1, 1),
        np.abs(change).mean(axis=(2, 3)),
        (change * value_signs).mean(axis=(2, 3)),
    )


def compute_slope_decrease(error_increase: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the decrease in the discrimination slope (Tjur 2009); `y` labels the last axis.

    The slope is the mean probability of the positive samples minus that of the negative samples. It is linear
    in the probabilities, so correlated taxa divide their importance instead of masking each other.
    """
    return error_increase @ (1 / np.bincount(y)[y])


def subsample_by_class(
    rows: np.ndarray, y: np.ndarray, max_class_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return at most `max_class_size` random `rows` of each class, sorted. `y` covers the dataset."""
    samples = [rng.permutation(rows[y[rows] == label])[:max_class_size] for label in (0, 1)]
    return np.sort(np.concatenate(samples))


def _screen_columns(
    X: np.ndarray, y: np.ndarray, is_taxon: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the covariates, the top features of a forest, and the abundant taxa, which act by dilution."""
    imputed = Preprocess.fit(X, is_taxon, "shares", 0).apply(X)
    forest = grow_forest(imputed, y, n_trees=_SCREENING_TREE_COUNT, seed=int(rng.integers(1 << 31)))
    is_candidate = ~is_taxon
    is_candidate[np.argsort(-forest.compute_gini_decrease(), kind="stable")[:GINI_CANDIDATE_COUNT]] = True
    is_candidate[np.argsort(-X[:, is_taxon].sum(axis=0), kind="stable")[:ABUNDANT_CANDIDATE_COUNT]] = True
    return np.flatnonzero(is_candidate & (np.ptp(imputed, axis=0) > 0))
