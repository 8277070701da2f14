"""The random forest learner. Tree i depends only on the seed and i, so trials share one forest."""

from typing import ClassVar

import numpy as np

from bvkit.training.learners.base import (
    Hyperparameters,
    Learner,
    PruningCallback,
    Range,
    SampleSet,
    SearchSpace,
)
from bvkit.training.random_forest import Forest, ForestTrainer, get_candidate_count

_MAX_TREE_COUNT = 1000


class ForestLearner(Learner):
    """R's `randomForest`; the probability is the fraction of trees that vote for BV."""

    defaults: ClassVar[Hyperparameters] = {"n_trees": 500, "max_features": "sqrt"}
    search_space: ClassVar[SearchSpace] = {
        "n_trees": Range(2, _MAX_TREE_COUNT),
        "max_features": ["sqrt", "log2"],
    }
    uses_tpe = False

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self._trainer = ForestTrainer(samples.Z, samples.y)
        self._cumulative_votes: dict[int, np.ndarray] = {}

    def fit(self, params: Hyperparameters) -> Forest:
        return self._trainer.grow(params["n_trees"], params["max_features"], self.seed)

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        tree_count = params["n_trees"]
        candidate_count = get_candidate_count(params["max_features"], Z.shape[1])
        if candidate_count not in self._cumulative_votes:
            tree_votes = self._trainer.predict_votes(Z, _MAX_TREE_COUNT, candidate_count, self.seed)
            self._cumulative_votes[candidate_count] = tree_votes.cumsum(axis=0, dtype=np.uint16)
        return self._cumulative_votes[candidate_count][tree_count - 1] / tree_count
