"""Rank the features on the training rows of each cross-validation fold."""

from dataclasses import dataclass, replace

import numpy as np

from bvkit.analyses.rank.settings import RankSettings
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.splits import Split, split_k_fold
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.training.dataset import Dataset
from bvkit.training.rankings import RankingOptions, rank_features, validate_ranking_name
from bvkit.training.selectors import select_from_ranking


@dataclass(frozen=True, eq=False)
class FoldRankings:
    """Each ranking in each fold of each repeat. Arrays have shape (splits, rankings, features)."""

    names: tuple[str, ...]
    splits: list[Split]
    """Ordered by repeat, then by fold."""
    fold_count: int
    scores: np.ndarray
    ranks: np.ndarray
    """1 for the best feature; 0 for a feature that is constant or filtered out in the training rows."""
    is_selected: np.ndarray

    def get_ranked_columns(self, split_index: int, name: str) -> np.ndarray:
        """Return the ranked columns of `Dataset.X`, best first."""
        ranks = self.ranks[split_index, self.names.index(name)]
        return np.argsort(ranks, kind="stable")[np.count_nonzero(ranks == 0) :]

    def select_first_repeat(self, names: tuple[str, ...]) -> FoldRankings:
        """Return the result that one repeat with only the rankings `names` would produce."""
        index = np.s_[: self.fold_count, [self.names.index(name) for name in names]]
        arrays = self.scores[index], self.ranks[index], self.is_selected[index]
        return FoldRankings(names, self.splits[: self.fold_count], self.fold_count, *arrays)


def rank_in_folds(dataset: Dataset, settings: RankSettings, runner: Runner, stage: str) -> FoldRankings:
    """Compute each ranking in each fold, independently of the other rankings and of the repeat count."""
    settings = replace(settings, rankings=tuple(dict.fromkeys(settings.rankings)))
    for name in settings.rankings:
        validate_ranking_name(name)
    # At most one fold per subject of the minority class, so that every test fold contains both classes.
    subject_counts = (np.unique(dataset.subject_ids[dataset.y == label]).size for label in (0, 1))
    fold_count = min(settings.fold_count, *subject_counts)
    splits = []
    for repeat in range(0 if dataset.check_sample_size() else settings.rank_repeat_count):
        rng = create_generator(settings.seed, "rank folds", repeat)
        splits += split_k_fold(dataset.y, dataset.subject_ids, fold_count, rng)
    keys = [(index,) for index in range(len(splits))]
    records = runner.map(stage, _rank_fold, (dataset, settings, splits), keys, threads=True)
    shape = len(splits), len(settings.rankings), len(dataset.features)
    arrays = [
        np.reshape([record[field] for record in records], shape)
        for field in ("scores", "ranks", "is_selected")
    ]
    return FoldRankings(settings.rankings, splits, fold_count, *arrays)


def _rank_fold(shared: tuple[Dataset, RankSettings, list[Split]], key: tuple[int]) -> TaskRecord:
    dataset, settings, splits = shared
    train = splits[key[0]].train
    preprocessing = dataset.fit_preprocessing(train, settings)
    X, y, subject_ids = preprocessing.apply(dataset.X[train]), dataset.y[train], dataset.subject_ids[train]
    options = RankingOptions(settings.tree_count, settings.relief_neighbours, settings.relief_distance)
    shape = len(settings.rankings), len(dataset.features)
    scores, ranks, is_selected = np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, bool)
    for row, name in enumerate(settings.rankings):
        ranking = rank_features(name, X, y, subject_ids, derive_seed(settings.seed, "rank", *key), options)
        scores[row, preprocessing.columns] = ranking.scores
        ranks[row, preprocessing.columns[ranking.order]] = np.arange(1, ranking.order.size + 1)
        is_selected[row, preprocessing.columns[select_from_ranking(name, ranking, settings.top)]] = True
    return {"scores": scores, "ranks": ranks, "is_selected": is_selected}
