import warnings

import numpy as np
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from bvkit.cohort.simulate import simulate
from bvkit.kernels.network import encode_inputs
from bvkit.model.scorers import MlpScorer
from bvkit.training.learners import boosting, mlp, svm
from bvkit.training.learners.base import SampleSet
from bvkit.training.learners.boosting import BoostingLearner
from bvkit.training.learners.forest import ForestLearner
from bvkit.training.learners.logistic import UNPENALISED_C, LogisticLearner
from bvkit.training.learners.mlp import MlpLearner
from bvkit.training.learners.network_training import Network
from bvkit.training.learners.scaling import Scaling
from bvkit.training.learners.svm import SvmLearner


def should_never_prune(probability):
    return False


@pytest.fixture(scope="module")
def all_samples():
    """Column 0 is constant in the training rows only, and the last is a covariate on a large scale."""
    cohort = simulate(330, 15, signal=0.5)
    # Drop one common taxon so that rows do not sum to 1, which makes the unpenalised fit unique.
    relative_abundance = np.delete(cohort.table.to_relative_abundance().toarray(), 4, axis=1)
    age = np.random.default_rng(0).normal(30, 8, 330)
    Z = np.column_stack([np.arange(330) >= 230, relative_abundance, age])
    return SampleSet(Z, cohort.labels.y, np.arange(330), np.arange(16) < 15)


@pytest.fixture(scope="module")
def train_samples(all_samples):
    return all_samples.take(np.arange(230))


@pytest.fixture(scope="module")
def test_inputs(all_samples):
    return all_samples.Z[230:]


def test_taxa_keep_their_proportions_and_covariates_are_standardised(train_samples):
    standard_deviations = Scaling.fit(train_samples).apply(train_samples.Z).std(axis=0)
    assert standard_deviations[-1] == pytest.approx(1)
    taxon_deviations = train_samples.Z[:, 1:-1].std(axis=0)
    assert standard_deviations[:-1] == pytest.approx(taxon_deviations / taxon_deviations.max())


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"penalty": "l2", "C": 3.0}, {}),
        ({"penalty": "l1", "C": 0.2}, {"l1_ratio": 1, "solver": "saga"}),
        ({"penalty": "elasticnet", "C": 0.5, "l1_ratio": 0.3}, {"l1_ratio": 0.3, "solver": "saga"}),
        ({"penalty": "none"}, {"solver": "newton-cholesky"}),
    ],
)
def test_logistic_matches_scikit_learn(train_samples, test_inputs, params, options):
    scaling, learner = Scaling.fit(train_samples), LogisticLearner(train_samples, 0)
    alpha = 1 / params.get("C", UNPENALISED_C)
    reference = LogisticRegression(alpha=alpha, tol=1e-8, max_iter=5000, random_state=0, **options)
    expected = reference.fit(scaling.apply(train_samples.Z), train_samples.y).predict_proba(
        scaling.apply(test_inputs)
    )[:, 1]
    assert learner.fit(params).predict_probability(test_inputs) == pytest.approx(expected, abs=2e-3)
    learner.run_trial({"penalty": "l2", "C": 90.0}, test_inputs, should_never_prune)
    assert learner.run_trial(params, test_inputs, should_never_prune) == pytest.approx(expected, abs=2e-2)


@pytest.mark.parametrize("shared_kernel", [True, False])
@pytest.mark.parametrize("kernel", SvmLearner.search_space["kernel"])
def test_svm_margins_match_standardised_scikit_learn_margins(
    train_samples, test_inputs, kernel, shared_kernel, monkeypatch
):
    if not shared_kernel:
        monkeypatch.setattr(svm, "MAX_KERNEL_ROWS", 10)
    learner = SvmLearner(train_samples, 0)
    reference = SVC(kernel=kernel, C=0.7).fit(learner.scaled_inputs, train_samples.y)
    train_margins = reference.decision_function(learner.scaled_inputs)
    expected = (
        reference.decision_function(learner.scaling.apply(test_inputs)) - train_margins.mean()
    ) / train_margins.std()
    scorer = learner.fit({"kernel": kernel, "C": 0.7})
    scorer.check(test_inputs.shape[1])
    assert scorer.decision_function(test_inputs) == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("kernel", SvmLearner.search_space["kernel"])
def test_svm_probabilities_are_equal_with_and_without_a_kernel_matrix(
    train_samples, test_inputs, kernel, monkeypatch
):
    def predict_fit_and_trial():
        learner, params = SvmLearner(train_samples, 0), {"kernel": kernel, "C": 0.7}
        return np.append(
            learner.fit(params).predict_probability(test_inputs),
            learner.run_trial(params, test_inputs, should_never_prune),
        )

    observed = predict_fit_and_trial()
    monkeypatch.setattr(svm, "MAX_KERNEL_ROWS", 10)
    assert observed == pytest.approx(predict_fit_and_trial(), abs=5e-3)


def test_unpenalised_logistic_is_finite_under_perfect_separation():
    cohort = simulate(700, 150, signal=0.6)
    Z, y = cohort.table.to_relative_abundance().toarray(), cohort.labels.y
    learner = LogisticLearner(SampleSet(Z[:70], y[:70], np.arange(70), np.ones(150, bool)), 0)
    scores = learner.fit({"penalty": "none"}).predict_probability(Z[70:])
    assert np.mean((scores >= 0.5) == y[70:]) > 0.75
    assert np.abs(learner.run_trial({"penalty": "none"}, Z[70:], should_never_prune) - scores).mean() < 0.03


def test_svm_is_calibrated_on_out_of_fold_margins():
    rng = np.random.default_rng(1)
    Z, y = rng.random((400, 300)), rng.integers(0, 2, 400).astype(np.int8)
    noise = SampleSet(Z[:200], y[:200], np.arange(200), np.ones(300, bool))
    scores = SvmLearner(noise, 0).fit({"kernel": "linear", "C": 100.0}).predict_probability(Z[200:])
    assert np.mean((scores - y[200:]) ** 2) < 0.27


@pytest.mark.parametrize(
    ("solver", "schedule"),
    [("adam", "constant"), *(("sgd", name) for name in MlpLearner.search_space["schedule"])],
)
def test_network_matches_scikit_learn_epochs_and_probabilities(train_samples, solver, schedule):
    Z = train_samples.Z[:, 1:-1]
    network = Network(encode_inputs(Z), train_samples.y, [9, 4], seed=3)
    epochs = list(network.train(solver, schedule))
    with warnings.catch_warnings(action="ignore"):
        reference = MLPClassifier((9, 4), solver=solver, learning_rate=schedule, random_state=3).fit(
            Z, train_samples.y
        )
    weights, biases = network.get_layers()
    assert len(epochs) == reference.n_iter_
    assert MlpScorer(weights=weights, biases=biases).predict_probability(Z) == pytest.approx(
        reference.predict_proba(Z)[:, 1], abs=1e-3
    )


def test_lbfgs_loss_matches_scikit_learn(train_samples):
    Z, losses = Scaling.fit(train_samples).apply(train_samples.Z), []
    for seed in range(4):
        network = Network(encode_inputs(Z), train_samples.y, [18], seed)
        list(network.train("lbfgs"))
        with warnings.catch_warnings(action="ignore"):
            reference = MLPClassifier((18,), solver="lbfgs", random_state=seed).fit(Z, train_samples.y)
        losses.append((network.evaluate_objective(network.weights)[0], reference.loss_))
    observed_loss, reference_loss = np.mean(losses, axis=0)
    assert observed_loss < reference_loss + 0.01


def test_default_network_stops_after_max_steps_on_large_cohorts():
    rng = np.random.default_rng(0)
    Z, y = rng.random((1100, 30)), rng.integers(0, 2, 1100).astype(np.int8)
    assert list(Network(encode_inputs(Z), y, [9], seed=0).train("adam", max_steps=20)) == [1, 2, 3, 4]
    samples = SampleSet(Z, y, np.arange(1100), np.ones(30, bool))
    learner = MlpLearner(samples, 0)
    assert learner.get_effective_params(learner.defaults) == learner.defaults
    assert "max_steps" not in MlpLearner(samples.take(np.arange(1000)), 0).get_effective_params(
        learner.defaults
    )
    params = learner.defaults | {"max_steps": 20}
    checkpoints = []
    assert learner.run_trial(params, Z, checkpoints.append) == pytest.approx(
        learner.fit(params).predict_probability(Z)
    )
    assert not checkpoints


@pytest.mark.parametrize("max_input_count", [256, 6])
def test_exported_network_matches_trial(train_samples, test_inputs, max_input_count, monkeypatch):
    monkeypatch.setattr(mlp, "MAX_INPUT_COUNT", max_input_count)
    learner = MlpLearner(train_samples, 0)
    scorer = learner.fit(learner.defaults)
    scorer.check(test_inputs.shape[1])
    assert scorer.predict_probability(test_inputs) == pytest.approx(
        learner.run_trial(learner.defaults, test_inputs, should_never_prune), abs=1e-9
    )


@pytest.mark.parametrize(
    "changes", [{}, {"subsample": 0.6, "colsample_bytree": 0.5, "gamma": 2.0, "alpha": 1.0}]
)
def test_exported_boosting_matches_xgboost(all_samples, train_samples, changes):
    learner = BoostingLearner(train_samples, 0)
    params = learner.defaults | changes
    # Include the training rows, whose values equal the split thresholds.
    expected = learner.train_booster(params).predict(
        xgboost.DMatrix(all_samples.Z[:, learner.varying_columns])
    )
    scorer = learner.fit(params)
    scorer.check(all_samples.Z.shape[1])
    assert scorer.predict_probability(all_samples.Z) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "changes", [{"gamma": 5.0}, {"alpha": 15.0}, {"alpha": 60.0}, {"min_child_weight": 30.0}]
)
def test_early_stopped_boosting_trial_matches_full_fit(train_samples, test_inputs, changes):
    learner = BoostingLearner(train_samples, 0)
    params = learner.defaults | {"eta": 0.5, "subsample": 1.0, "colsample_bytree": 1.0} | changes
    fixed_params = {"base_score": learner.prevalence, "max_bin": boosting.BIN_COUNT, "n_jobs": 1}
    reference = xgboost.XGBClassifier(n_estimators=boosting.ROUND_COUNT, **fixed_params, **params)
    expected = reference.fit(train_samples.Z, train_samples.y).predict_proba(test_inputs)[:, 1]
    assert learner.fit(params).predict_probability(test_inputs) == pytest.approx(expected, abs=1e-6)
    checkpoints = []
    assert learner.run_trial(params, test_inputs, checkpoints.append) == pytest.approx(expected, abs=0.01)
    assert len(checkpoints) < 4


def test_forest_trials_match_refitted_exported_forests(train_samples, test_inputs):
    learner = ForestLearner(train_samples, 0)
    for tree_count, max_features in [(30, "sqrt"), (7, "sqrt"), (300, "sqrt"), (12, "log2")]:
        params = {"n_trees": tree_count, "max_features": max_features}
        expected = ForestLearner(train_samples, 0).fit(params).to_scorer().predict_probability(test_inputs)
        assert learner.run_trial(params, test_inputs, should_never_prune) == pytest.approx(
            expected, abs=1e-12
        )


def test_svm_kernels_are_built_in_blocks_and_evicted_to_bound_memory(train_samples, test_inputs, monkeypatch):
    trials = [{"kernel": kernel, "C": 1.0} for kernel in ("rbf", "poly", "sigmoid", "rbf")]
    expected = [
        SvmLearner(train_samples, 0).fit(params).predict_probability(test_inputs) for params in trials
    ]
    monkeypatch.setattr(svm, "MAX_KERNEL_ROWS", train_samples.y.size)
    monkeypatch.setattr(svm, "_BATCH_CELL_COUNT", 2000)
    learner = SvmLearner(train_samples, 0)
    for params, scores in zip(trials, expected, strict=True):
        assert learner.fit(params).predict_probability(test_inputs) == pytest.approx(scores)
        assert len(learner._kernels) == 1
