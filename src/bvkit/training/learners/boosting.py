"""Gradient-boosted trees, through XGBoost's `Booster`. Tuning trials use a kernel of the same algorithm."""

import json
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
import xgboost
from scipy.special import expit, logit

from bvkit.core.seeds import create_generator
from bvkit.kernels.boosting import TreeParams, add_trees, bin_table, create_workspace, draw_sampling
from bvkit.model.scorers import BoostedScorer
from bvkit.model.trees import Trees
from bvkit.training.learners.base import (
    Hyperparameters,
    Learner,
    PruningCallback,
    Range,
    SampleSet,
    SearchSpace,
)

ROUND_COUNT = 100
BIN_COUNT = 64
"""Histogram bins per column. XGBoost's 256 is slower, and exceeds most cohorts' distinct values."""
_EARLY_STOPPING_ROUNDS = 5
"""A trial stops after this many consecutive trees without a split; later subsamples rarely improve it."""
_PRUNING_CHECKPOINTS = (5, 10, 20, 40, 70)


class _UnnamedBooster(xgboost.Booster):
    """A booster for matrices without feature names, which `update` otherwise checks for every tree."""

    def _assign_dmatrix_features(self, data: xgboost.DMatrix) -> None:
        pass


class BoostingLearner(Learner):
    """100 trees on the logistic loss, initialised at the training prevalence."""

    # XGBoost's defaults overfit a few hundred samples, and give overconfident probabilities.
    defaults: ClassVar[Hyperparameters] = {
        "eta": 0.1,
        "gamma": 1.0,
        "max_depth": 4,
        "min_child_weight": 1.0,
        "subsample": 0.7,
        "colsample_bytree": 0.5,
        "alpha": 1.0,
        "lambda": 1.0,
    }
    # On a linear scale, most values of gamma and alpha prevent every split in a few hundred samples.
    search_space: ClassVar[SearchSpace] = {
        "eta": Range(0.0, 1.0),
        "gamma": Range(0.01, 100.0, log=True),
        "max_depth": Range(2, 20),
        "min_child_weight": Range(0.0, 10.0),
        "subsample": Range(0.5, 1.0),
        "colsample_bytree": Range(0.5, 1.0),
        "alpha": Range(0.0, 180.0, log=True),
        "lambda": Range(0.0, 1.0),
    }

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self.varying_columns = np.flatnonzero(np.ptp(samples.Z, axis=0) > 0)
        self.prevalence = float(samples.y.mean())
        self._trial_data: TrialData | None = None

    @cached_property
    def _training_matrix(self) -> xgboost.DMatrix:
        return xgboost.DMatrix(self._select_inputs(self.samples.Z), self.samples.y, nthread=1)

    def _select_inputs(self, Z: np.ndarray) -> np.ndarray:
        return np.take(Z, self.varying_columns, axis=1).astype(np.float32)

    def fit(self, params: Hyperparameters) -> BoostedScorer:
        trees = extract_trees(self.train_booster(params), self.varying_columns)
        return BoostedScorer(trees=trees, intercept=float(logit(self.prevalence)))

    def train_booster(self, params: Hyperparameters) -> xgboost.Booster:
        """Train all rounds and return the native booster, whose features are `varying_columns`."""
        booster = self._create_booster(params)
        for iteration in range(ROUND_COUNT):
            booster.update(self._training_matrix, iteration)
        return booster

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        if self._is_split_impossible(params):
            return np.full(len(Z), self.prevalence)
        booster, previous_margins = self._create_trial_booster(params, Z), np.zeros(1, np.float32)
        for round_count in range(_EARLY_STOPPING_ROUNDS, ROUND_COUNT + 1, _EARLY_STOPPING_ROUNDS):
            margins = booster.train(range(round_count - _EARLY_STOPPING_ROUNDS, round_count))
            if np.ptp(margins - previous_margins) < 1e-5:
                break
            previous_margins = margins
            if round_count in _PRUNING_CHECKPOINTS and should_prune(
                probability := booster.predict_validation()
            ):
                return probability
        return booster.predict_validation()

    def _create_trial_booster(self, params: Hyperparameters, Z: np.ndarray) -> TrialBooster:
        if self._trial_data is None:
            # XGBoost computes the bins in its first round.
            self._create_booster({"max_depth": 1}).update(self._training_matrix, 0)
            inputs = self._select_inputs(np.concatenate([self.samples.Z, Z]))
            self._trial_data = TrialData(self._training_matrix, inputs, self.seed)
        return TrialBooster(self._trial_data, params, self.prevalence)

    def _is_split_impossible(self, params: Hyperparameters) -> bool:
        """Test for no possible split: the initial hessian sum, n p (1 - p), bounds every gradient sum."""
        hessian_sum = self.samples.y.size * self.prevalence * (1 - self.prevalence)
        return params["alpha"] >= hessian_sum or 2 * params["min_child_weight"] > hessian_sum

    def _create_booster(self, params: Hyperparameters) -> xgboost.Booster:
        fixed_params = {
            "objective": "binary:logistic",
            "base_score": self.prevalence,
            "nthread": 1,
            "max_bin": BIN_COUNT,
            "seed": self.seed,
        }
        return _UnnamedBooster(params | fixed_params, [self._training_matrix])


class TrialData:
    """What the trials share: XGBoost's bins of all rows, and each round's random draws."""

    def __init__(self, matrix: xgboost.DMatrix, inputs: np.ndarray, seed: int) -> None:
        """`inputs` holds the rows of the training `matrix`, and then the validation rows."""
        starts, values = matrix.get_quantile_cut()
        # Each column's first and last values are bounds, not cuts.
        cuts = [values[start + 1 : end - 1] for start, end in pairwise(starts.tolist())]
        self.y = matrix.get_label()
        self.table = bin_table(inputs, cuts, self.y.size)
        self.workspace = create_workspace(self.table)
        self.sampling = draw_sampling(
            create_generator(seed, "subsample"), ROUND_COUNT, self.y.size, len(cuts)
        )


class TrialBooster:
    """One trial's ensemble. It grows XGBoost's trees without the library's overhead per round."""

    def __init__(self, data: TrialData, params: Hyperparameters, prevalence: float) -> None:
        self.data = data
        names = ("eta", "gamma", "min_child_weight", "subsample", "alpha", "lambda", "max_depth")
        column_count = max(int(params["colsample_bytree"] * data.table.column_count), 1)
        self.params = TreeParams(*np.array([*(params[name] for name in names), column_count], np.float32))
        self.margins = np.full(data.table.row_count, logit(prevalence), np.float32)

    def train(self, rounds: range) -> np.ndarray:
        """Add a tree for each of `rounds`, and return the training rows' margins."""
        data = self.data
        add_trees(
            data.table,
            data.y,
            self.params,
            data.sampling,
            rounds.start,
            len(rounds),
            data.workspace,
            self.margins,
        )
        return self.margins[: data.y.size].copy()

    def predict_validation(self) -> np.ndarray:
        return expit(self.margins[self.data.y.size :], dtype=np.float64)


def extract_trees(booster: xgboost.Booster, columns: np.ndarray) -> Trees:
    """Convert the booster's trees to flat arrays. `columns` maps its feature indices to column indices."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    left, right, feature, condition = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("left_children", "right_children", "split_indices", "split_conditions")
    )
    node_counts = np.array([len(tree["left_children"]) for tree in trees])
    roots = np.cumsum(node_counts) - node_counts
    offset, is_leaf = np.repeat(roots, node_counts), left < 0
    # XGBoost stores leaf values in `split_conditions`. Round the JSON decimals back to float32.
    condition = condition.astype(np.float32).astype(np.float64)
    return Trees(
        roots=roots,
        feature=np.where(is_leaf, -1, columns[np.where(is_leaf, 0, feature)]),
        threshold=np.where(is_leaf, 0.0, condition),
        left=np.where(is_leaf, -1, left + offset),
        right=np.where(is_leaf, -1, right + offset),
        value=np.where(is_leaf, condition, 0.0),
    )
