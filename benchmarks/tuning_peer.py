"""The tuning peers: scikit-learn and XGBoost in bvkit's pipeline, under Hyperopt or bvkit's own tuner.

They get bvkit's splits, scaling, search spaces and selection rule. They also skip repeated trials, reuse
forests by prefixes, share kernel matrices and histogram bins, and train networks in float32.
"""

import warnings
from contextlib import contextmanager, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
from hyperopt import fmin, hp, rand, tpe
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from xgboost import DMatrix

from bvkit.training import pipeline
from bvkit.training.learners.base import Learner, Range
from bvkit.training.learners.boosting import BoostingLearner
from bvkit.training.learners.estimator import FittedEstimator
from bvkit.training.learners.forest import ForestLearner
from bvkit.training.learners.logistic import LogisticLearner
from bvkit.training.learners.mlp import PRUNING_CHECKPOINTS, MlpLearner
from bvkit.training.learners.registry import LEARNER_REGISTRY, LearnerRegistration
from bvkit.training.learners.scaling import ScaledLearner
from bvkit.training.learners.svm import SvmLearner
from bvkit.training.random_forest import get_candidate_count
from bvkit.training.tuning import TrialHistory


class ScaledEstimator:
    """A fitted classifier that takes scaled inputs."""

    def __init__(self, estimator, scaling, dtype):
        self.estimator, self.scaling, self.dtype = estimator, scaling, dtype

    def predict_probability(self, Z):
        return self.estimator.predict_proba(self.scaling.apply(Z).astype(self.dtype))[:, 1]


class PeerLogistic(ScaledLearner):
    defaults, search_space = LogisticLearner.defaults, LogisticLearner.search_space
    get_effective_params = LogisticLearner.get_effective_params

    def fit(self, params):
        l1_ratio, strength = LogisticLearner.get_penalty(self, params)
        solver = {"l1": "liblinear", "elasticnet": "saga"}.get(params["penalty"], "lbfgs")
        model = LogisticRegression(
            alpha=strength * self.samples.y.size, l1_ratio=l1_ratio, solver=solver, random_state=self.seed
        )
        return ScaledEstimator(model.fit(self.scaled_inputs, self.samples.y), self.scaling, np.float64)


class PeerForest(Learner):
    defaults, search_space, uses_tpe = ForestLearner.defaults, ForestLearner.search_space, False

    def __init__(self, samples, seed):
        super().__init__(samples, seed)
        self.forests = {}

    def fit(self, params):
        forest = RandomForestClassifier(
            params["n_trees"], max_features=params["max_features"], random_state=self.seed
        )
        return FittedEstimator(forest.fit(self.samples.Z, self.samples.y), None)

    def run_trial(self, params, Z, should_prune):
        tree_count, candidate_count = (
            params["n_trees"],
            get_candidate_count(params["max_features"], Z.shape[1]),
        )
        if candidate_count not in self.forests:
            forest = RandomForestClassifier(
                max_features=candidate_count, warm_start=True, random_state=self.seed
            )
            self.forests[candidate_count] = forest, []
        forest, votes = self.forests[candidate_count]
        if tree_count > len(votes):
            forest.set_params(n_estimators=tree_count).fit(self.samples.Z, self.samples.y)
            Z = Z.astype(np.float32)
            votes += [tree.tree_.predict(Z)[:, 1] for tree in forest.estimators_[len(votes) :]]
        return np.mean(votes[:tree_count], axis=0)


class PeerSvm(SvmLearner):
    kernel_dtype = np.float64  # SVC would convert float32 in every fit.

    def _solve_on_matrix(self, kernel, cost, row_indices):
        matrix, y = self._get_kernel_matrix(kernel), self.samples.y
        submatrix = matrix if row_indices.size == y.size else matrix[row_indices].take(row_indices, axis=1)
        svc = SVC(kernel="precomputed", C=cost, max_iter=100 * row_indices.size, random_state=0)
        support = row_indices[svc.fit(submatrix, y[row_indices]).support_]
        return support, svc.dual_coef_[0], svc.dual_coef_[0] @ matrix[support]


class TrialPruned(Exception):
    """Ends a network's training."""


class PrunableMlp(MLPClassifier):
    """Calls `should_prune` at bvkit's checkpoints, counting epochs or evaluations of the L-BFGS objective."""

    should_prune, call_count = None, 0

    def _update_no_improvement_count(self, *arguments):
        super()._update_no_improvement_count(*arguments)
        self.check_pruning()

    def _loss_grad_lbfgs(self, *arguments):
        loss_and_gradient = super()._loss_grad_lbfgs(*arguments)
        self.check_pruning()
        return loss_and_gradient

    def check_pruning(self):
        self.call_count += 1
        if self.should_prune and self.call_count in PRUNING_CHECKPOINTS and self.should_prune():
            raise TrialPruned


class PeerMlp(ScaledLearner):
    defaults, search_space, uses_tpe = MlpLearner.defaults, MlpLearner.search_space, False
    get_effective_params = MlpLearner.get_effective_params

    def fit(self, params, should_prune=None):
        layer_sizes = [int(size) for size in params["layers"].split("-")]
        network = PrunableMlp(
            layer_sizes, solver=params["solver"], learning_rate=params["schedule"], random_state=self.seed
        )
        fitted = ScaledEstimator(network, self.scaling, np.float32)
        network.should_prune = should_prune and partial(should_prune, fitted)
        with suppress(TrialPruned):
            network.fit(self.scaled_inputs.astype(np.float32), self.samples.y)
        return fitted

    def run_trial(self, params, Z, should_prune):
        return self.fit(
            params, lambda fitted: should_prune(fitted.predict_probability(Z))
        ).predict_probability(Z)


class UnprunedMlp(PeerMlp):
    run_trial = Learner.run_trial


class LibraryTrialBooster:
    """The interface of bvkit's `TrialBooster` on XGBoost's `Booster`, which caches both matrices' margins."""

    def __init__(self, booster, training_matrix, validation_matrix):
        self.booster, self.training_matrix, self.validation_matrix = (
            booster,
            training_matrix,
            validation_matrix,
        )

    def train(self, rounds):
        for iteration in rounds:
            self.booster.update(self.training_matrix, iteration)
        return self.booster.predict(self.training_matrix, output_margin=True, validate_features=False)

    def predict_validation(self):
        return self.booster.predict(self.validation_matrix, validate_features=False).astype(np.float64)


class PeerBoosting(BoostingLearner):
    validation_matrix = None

    def _create_trial_booster(self, params, Z):
        if self.validation_matrix is None:
            self.validation_matrix = DMatrix(Z[:, self.varying_columns], nthread=1)
        return LibraryTrialBooster(
            self._create_booster(params), self._training_matrix, self.validation_matrix
        )


class UnprunedBoosting(BoostingLearner):
    def run_trial(self, params, Z, should_prune):
        return self.train_booster(params).predict(DMatrix(Z[:, self.varying_columns], nthread=1))


def build_hyperopt_domain(name, domain):
    if not isinstance(domain, Range):
        return hp.choice(name, domain)
    if domain.log:
        offset = int(domain.low == 0)
        return hp.loguniform(name, np.log(domain.low + offset), np.log(domain.high + offset)) - offset
    return (hp.uniformint if isinstance(domain.low, int) else hp.uniform)(name, domain.low, domain.high)


def tune_with_hyperopt(learner, validation, trial_count, *, threshold=None, select_best=False):
    history = TrialHistory(learner, validation, threshold)
    fmin(
        lambda params: -history.score_trial({name: params[name] for name in learner.search_space}),
        {name: build_hyperopt_domain(name, domain) for name, domain in learner.search_space.items()},
        tpe.suggest if learner.uses_tpe else rand.suggest,
        trial_count - 1,
        rstate=np.random.default_rng(learner.seed),
        verbose=False,
    )
    return history.select_params(0) if select_best else history.select_params()


@contextmanager
def substitute_peer(tune, **learner_classes):
    """Within the context, `fit_pipeline` tunes with `tune` and fits the peer's learners."""
    learner_classes |= {"logistic": PeerLogistic, "forest": PeerForest, "svm": PeerSvm}
    registrations = {
        name: LearnerRegistration(name, partial(learner_classes.get, name)) for name in learner_classes
    }
    with (
        patch.dict(LEARNER_REGISTRY, registrations),
        patch.object(pipeline, "tune_hyperparameters", tune),
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


use_hyperopt_peer = partial(substitute_peer, tune_with_hyperopt, mlp=UnprunedMlp, xgboost=UnprunedBoosting)
use_pruning_peer = partial(substitute_peer, pipeline.tune_hyperparameters, mlp=PeerMlp, xgboost=PeerBoosting)
