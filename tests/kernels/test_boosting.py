import numpy as np
import pytest
import xgboost

from bvkit.training.learners.base import SampleSet
from bvkit.training.learners.boosting import BoostingLearner

TRAINING_COUNT, ROUND_COUNT = 200, 12
NO_SUBSAMPLING = {"subsample": 1.0, "colsample_bytree": 1.0}
TRANSFORMS = {
    "dense": lambda X: X,
    "sparse": lambda X: np.maximum(X - 0.6, 0),
    "ties": np.round,
    "constant and duplicate columns": lambda X: np.column_stack([X[:, :5], X[:, 0] * 0, 1 + 1e-12 * X, X]),
}


def create_learner(rng, transform=np.asarray):
    X = rng.normal(size=(TRAINING_COUNT + 100, 10))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0.5).astype(np.int8)
    Z = transform(X)
    samples = SampleSet(Z, y, np.arange(len(Z)), np.ones(Z.shape[1], bool))
    return BoostingLearner(samples.take(np.arange(TRAINING_COUNT)), 0), Z


def compute_kernel_margins(learner, Z, params, round_count):
    booster = learner._create_trial_booster(params, Z[TRAINING_COUNT:])
    booster.train(range(round_count))
    return booster.margins


@pytest.mark.parametrize("table", TRANSFORMS)
def test_margins_match_xgboost_without_subsampling(table):
    rng = np.random.default_rng(0)
    learner, Z = create_learner(rng, TRANSFORMS[table])
    matrix = xgboost.DMatrix(Z[:, learner.varying_columns], nthread=1)
    for _ in range(12):
        params = NO_SUBSAMPLING | {
            "eta": rng.random(),
            "gamma": 10 ** rng.uniform(-2, 1),
            "max_depth": rng.choice([2, 4, 20]),
            "min_child_weight": rng.choice([0, 1, 10]) * rng.random(),
            "alpha": rng.choice([0, 5]) * rng.random(),
            "lambda": rng.choice([0, 1]) * rng.random(),
        }
        reference = learner._create_booster(params)
        for iteration in range(ROUND_COUNT):
            reference.update(learner._training_matrix, iteration)
        assert compute_kernel_margins(learner, Z, params, ROUND_COUNT) == pytest.approx(
            reference.predict(matrix, output_margin=True), abs=1e-4
        )


def test_subsampled_tree_matches_xgboost_on_the_sampled_rows_and_columns():
    learner, Z = create_learner(np.random.default_rng(1), np.round)
    params = learner.defaults | {"gamma": 0.1, "subsample": 0.6, "colsample_bytree": 0.5}
    margins = compute_kernel_margins(learner, Z, params, 1)
    sampling = learner._trial_data.sampling
    is_sampled, columns = sampling.row_draws[:TRAINING_COUNT] < 0.6, sampling.column_ranks[:10] < 5
    assert columns.sum() == 5
    assert is_sampled.mean() == pytest.approx(0.6, abs=0.1)
    reference = xgboost.train(
        params
        | NO_SUBSAMPLING
        | {"objective": "binary:logistic", "base_score": learner.prevalence, "nthread": 1},
        xgboost.DMatrix(Z[:TRAINING_COUNT, columns], learner.samples.y, weight=is_sampled, nthread=1),
        num_boost_round=1,
    )
    expected = reference.predict(xgboost.DMatrix(Z[:, columns], nthread=1), output_margin=True)
    assert np.unique(expected).size > 3
    assert margins == pytest.approx(expected, abs=1e-6)


def test_batches_of_rounds_give_the_same_margins_as_one_call():
    learner, Z = create_learner(np.random.default_rng(2))
    expected = compute_kernel_margins(learner, Z, learner.defaults, 10)
    booster = learner._create_trial_booster(learner.defaults, Z[TRAINING_COUNT:])
    for rounds in (range(3), range(3, 10)):
        booster.train(rounds)
    assert np.array_equal(booster.margins, expected)
