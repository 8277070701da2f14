"""Feature rankings, computed from training rows only."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.kernels.auc import compute_auc
from bvkit.kernels.logistic import LogisticPath
from bvkit.kernels.relief import compute_relief_scores, compute_relieff_scores
from bvkit.kernels.tree_importance import compute_tree_importance
from bvkit.training.associations import compute_f_statistic, compute_pearson, is_varying
from bvkit.training.lasso import (
    compute_coefficient_stability,
    compute_entry_gradients,
    fit_cross_validated_path,
)


@dataclass(frozen=True)
class RankingOptions:
    """Parameters of the forest and Relief rankings."""

    tree_count: int = 500
    relief_neighbours: int = 5
    relief_distance: Literal["squared", "manhattan"] = "squared"


class Ranking(NamedTuple):
    """A score per column, and the non-constant column indices in descending order of score."""

    scores: np.ndarray
    order: np.ndarray

    def select_top(self, count: int) -> np.ndarray:
        """Return the first `count` column indices, excluding those with a score of 0."""
        top_columns = self.order[:count]
        return top_columns[self.scores[top_columns] != 0]


@dataclass(frozen=True, eq=False)
class _RankingData:
    """The inputs of a ranking, with the intermediate results that its tie-breaking reuses."""

    X: np.ndarray
    y: np.ndarray
    subject_ids: np.ndarray
    seed: int
    options: RankingOptions

    @cached_property
    def correlations(self) -> np.ndarray:
        return compute_pearson(self.X, self.y)

    @cached_property
    def lasso_path(self) -> LogisticPath:
        return fit_cross_validated_path(
            self.X, self.y, self.subject_ids, create_generator(self.seed, "lasso folds")
        )


def _compute_forest_importance(data: _RankingData) -> np.ndarray:
    from bvkit.training.random_forest import grow_forest

    seed = derive_seed(data.seed, "forest")
    return grow_forest(data.X, data.y, n_trees=data.options.tree_count, seed=seed).compute_gini_decrease()


def _compute_univariate_auc(data: _RankingData) -> np.ndarray:
    """Return max(AUC, 1 - AUC), rescaled to 0-100 across features, as caret's `varImp` for a J48 tree."""
    distance_from_chance = np.round(np.abs(compute_auc(data.y, data.X.T) - 0.5), 12)
    return 100 * (distance_from_chance - distance_from_chance.min()) / (np.ptp(distance_from_chance) or 1.0)


RANKINGS: dict[str, Callable[[_RankingData], np.ndarray]] = {
    "forest": _compute_forest_importance,
    "logistic": lambda data: np.abs(data.lasso_path.coefficients[-1]) * data.lasso_path.scale,
    "logistic_stability": lambda data: compute_coefficient_stability(
        data.X, data.y, data.subject_ids, data.lasso_path, create_generator(data.seed, "lasso resamples")
    ),
    "relieff": lambda data: compute_relieff_scores(data.X, data.y),
    "relieff_equal_k": lambda data: compute_relieff_scores(data.X, data.y, "equal_k"),
    "relief": lambda data: compute_relief_scores(
        data.X, data.y, data.options.relief_neighbours, data.options.relief_distance
    ),
    "relief_all": lambda data: compute_relief_scores(data.X, data.y, data.y.size),
    "entropy": lambda data: compute_tree_importance(
        data.X, data.y, "entropy", create_generator(data.seed, "entropy")
    ),
    "gini": lambda data: compute_tree_importance(data.X, data.y, "gini", create_generator(data.seed, "gini")),
    "auc": _compute_univariate_auc,
    "pearson": lambda data: np.abs(data.correlations),
    "ftest": lambda data: compute_f_statistic(data.correlations, data.y.size),
}


def validate_ranking_name(name: str) -> None:
    """Raise `InputError` unless `name` is in `RANKINGS`."""
    if name not in RANKINGS:
        raise InputError(f"Unknown ranking {name!r}. {suggest_choice(name, RANKINGS)}")


def rank_features(
    name: str,
    X: np.ndarray,
    y: np.ndarray,
    subject_ids: np.ndarray,
    seed: int,
    options: RankingOptions | None = None,
) -> Ranking:
    """Rank the columns of `X`. The order is empty if `y` has only one class.

    Lasso ties (most coefficients are 0) are broken by the loss gradient, and other ties by the correlation
    with `y`. Remaining ties are broken at random, never by column order.
    """
    validate_ranking_name(name)
    varying_columns = np.flatnonzero(is_varying(X))
    if not varying_columns.size or y.min() == y.max():
        return Ranking(np.zeros(X.shape[1]), varying_columns[:0])
    data = _RankingData(X, y, subject_ids, seed, options or RankingOptions())
    scores = RANKINGS[name](data)
    tie_break = (
        compute_entry_gradients(X, y, data.lasso_path)
        if name.startswith("logistic")
        else np.abs(data.correlations)
    )
    varying_columns = create_generator(seed, "ties").permutation(varying_columns)
    return Ranking(
        scores, varying_columns[np.lexsort((-tie_break[varying_columns], -scores[varying_columns]))]
    )
