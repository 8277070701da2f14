"""Fit a forest and a lasso to each fold's top features, sliding windows and random subsets."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bvkit.analyses.rank.folds import FoldRankings
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.splits import Split
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.kernels.auc import compute_auc
from bvkit.training.dataset import Dataset
from bvkit.training.subset_scores import score_subsets

RANKINGS = ("relieff", "logistic", "forest")
LEARNERS: Final = ("forest", "logistic")
_MAX_TOP_COUNT = 25
_ROWS_PER_TASK = 400_000  # Samples times subsets: about one second of forest training.


@dataclass(frozen=True, eq=False)
class Fold:
    """One fold, restricted to its top-ranked features. `orders` and `subsets` index `feature_indices`."""

    index: int
    split: Split
    feature_indices: np.ndarray
    """Columns of `Dataset.X`."""
    X: np.ndarray
    """All samples, with the preprocessing fitted on the training rows."""
    orders: dict[str, np.ndarray]
    subsets: np.ndarray


@dataclass(frozen=True, eq=False)
class SubsetFits:
    """Held-out results of the scorable folds. The first axis of each array follows `LEARNERS`."""

    folds: list[Fold]
    subset_size: int
    """The number of features in a subset or window."""
    top_scores: dict[str, list[np.ndarray]]
    """By ranking and fold, with shape (learners, top N from 1, test rows)."""
    window_auc: dict[str, list[np.ndarray]]
    subset_auc: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class _SubsetJob:
    folds: list[Fold]
    y: np.ndarray
    settings: SubsetSettings
    subset_size: int

    def predict_scores(self, fold: Fold, subsets: np.ndarray) -> np.ndarray:
        """Return scores with shape (learners, subsets, test rows)."""
        train, test = fold.split
        arrays = fold.X[train], self.y[train], fold.X[test], subsets
        tree_count, seed = (
            self.settings.subset_tree_count,
            derive_seed(self.settings.seed, "subset forests", fold.index),
        )
        return np.array(
            [score_subsets(*arrays, learner=name, n_trees=tree_count, seed=seed) for name in LEARNERS]
        )

    def compute_test_auc(self, fold: Fold, subsets: np.ndarray) -> np.ndarray:
        return compute_auc(self.y[fold.split.test], self.predict_scores(fold, subsets))


def find_scorable_folds(rankings: FoldRankings) -> list[int]:
    """Return the indices of the folds with at least one ranked feature."""
    return np.flatnonzero(rankings.ranks.any(axis=(1, 2))).tolist()


def fit_subsets(
    dataset: Dataset, rankings: FoldRankings, settings: SubsetSettings, runner: Runner
) -> SubsetFits:
    """Score the top N features, sliding windows and random subsets. Requires at least one scorable fold."""
    fold_indices = find_scorable_folds(rankings)
    feature_count = min(rankings.get_ranked_columns(index, RANKINGS[0]).size for index in fold_indices)
    # Subsets of all features would be identical, so reduce the size if there are too few features.
    subset_size = settings.subset_size if feature_count > settings.subset_size else max(1, feature_count // 2)
    folds = [_prepare_fold(dataset, rankings, settings, index, subset_size) for index in fold_indices]
    job = _SubsetJob(folds, dataset.y, settings, subset_size)

    positions = range(len(folds))
    limits = min(_MAX_TOP_COUNT, feature_count), min(settings.pool, feature_count)
    keys = [(position, name, *limits) for name in RANKINGS for position in positions]
    records = runner.map("Top features and sliding windows", _score_ranking, job, keys, threads=True)
    ranking_records = {key[:2]: record for key, record in zip(keys, records, strict=True)}

    batch_size = max(100, _ROWS_PER_TASK // dataset.y.size)
    batch_keys = [
        (position, start, start + batch_size)
        for position in positions
        for start in range(0, len(folds[position].subsets), batch_size)
    ]
    batch_records = runner.map("Random subsets", _score_subset_batch, job, batch_keys, threads=True)
    batches = list(zip(batch_keys, batch_records, strict=True))
    top_scores, window_auc = (
        {name: [ranking_records[position, name][field] for position in positions] for name in RANKINGS}
        for field in ("top_scores", "window_auc")
    )
    subset_auc = [
        np.hstack([record["auc"] for key, record in batches if key[0] == position]) for position in positions
    ]
    return SubsetFits(folds, subset_size, top_scores, window_auc, subset_auc)


def draw_subsets(pool_size: int, subset_size: int, subset_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `subset_count` random subsets of `range(pool_size)`, or all subsets if there are no more.

    Random permutations are cut into subsets, so every feature occurs in nearly the same number of them.
    """
    if math.comb(pool_size, subset_size) <= subset_count:
        return np.array(list(combinations(range(pool_size), subset_size)))
    subsets_per_permutation = pool_size // subset_size
    permutations = [
        rng.permutation(pool_size)[: subsets_per_permutation * subset_size]
        for _ in range(-(-subset_count // subsets_per_permutation))
    ]
    return np.sort(np.reshape(permutations, (-1, subset_size))[:subset_count], axis=1)


def _prepare_fold(
    dataset: Dataset, rankings: FoldRankings, settings: SubsetSettings, index: int, subset_size: int
) -> Fold:
    split, max_rank = rankings.splits[index], max(settings.pool, _MAX_TOP_COUNT)
    orders = {name: rankings.get_ranked_columns(index, name)[:max_rank] for name in RANKINGS}
    feature_indices = np.unique(np.concatenate(list(orders.values())))
    orders = {name: np.searchsorted(feature_indices, order) for name, order in orders.items()}
    pool = np.unique(np.concatenate([order[: settings.pool] for order in orders.values()]))
    preprocessing = dataset.fit_preprocessing(split.train, settings)
    X = preprocessing.apply(dataset.X).take(np.searchsorted(preprocessing.columns, feature_indices), axis=1)
    rng = create_generator(settings.seed, "subsets", index)
    subsets = pool[draw_subsets(pool.size, subset_size, settings.subset_count, rng)]
    return Fold(index, split, feature_indices, X, orders, subsets)


def _score_ranking(job: _SubsetJob, key: tuple[int, str, int, int]) -> TaskRecord:
    position, name, max_top_count, max_window_rank = key
    fold = job.folds[position]
    order = fold.orders[name]
    top_scores = [job.predict_scores(fold, order[None, :count]) for count in range(1, max_top_count + 1)]
    windows = sliding_window_view(order[:max_window_rank], job.subset_size)
    return {"top_scores": np.hstack(top_scores), "window_auc": job.compute_test_auc(fold, windows)}


def _score_subset_batch(job: _SubsetJob, key: tuple[int, int, int]) -> TaskRecord:
    position, start, stop = key
    fold = job.folds[position]
    return {"auc": job.compute_test_auc(fold, fold.subsets[start:stop])}
