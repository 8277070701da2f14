import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from bvkit.model.checks import MalformedModelError
from bvkit.model.scorers import BoostedScorer, ForestScorer, MlpScorer, SvmScorer
from bvkit.model.trees import MAX_DEPTH, Trees

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0


def make_degenerate_tree(split_count, threshold):
    """Build one tree in which every left child is a leaf of 0, and the last right child a leaf of 1."""
    nodes = np.arange(2 * split_count + 1)
    feature = np.where((nodes % 2 == 0) & (nodes < 2 * split_count), 0, -1)
    return Trees(
        np.array([0]),
        feature,
        np.full(nodes.size, threshold),
        nodes + 1,
        nodes + 2,
        1.0 * (nodes == nodes[-1]),
    )


def test_forest_sends_ties_left_and_boosting_sends_float32_ties_right():
    rows = np.array([[0.1 - 1e-12], [0.1], [0.1 + 1e-12], [0.0999]])
    assert ForestScorer(trees=make_degenerate_tree(1, 0.1)).predict_probability(rows).tolist() == [0, 0, 1, 0]
    assert BoostedScorer(trees=make_degenerate_tree(1, 0.1), intercept=0).decision_function(
        rows
    ).tolist() == [1, 1, 1, 0]


def test_tree_exceeding_max_depth_raises():
    make_degenerate_tree(MAX_DEPTH - 1, 0.0).check(1)
    with pytest.raises(MalformedModelError, match="depth must not exceed"):
        make_degenerate_tree(MAX_DEPTH + 1, 0.0).check(1)


def test_scorer_handles_multiple_batches_and_empty_input():
    rows, scorer = RNG.normal(size=(70_000, 1)), ForestScorer(trees=make_degenerate_tree(2, 0.0))
    assert np.array_equal(scorer.predict_probability(rows), rows[:, 0] > 0)
    assert scorer.predict_probability(rows[:0]).shape == (0,)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_svm_margins_equal_libsvm(kernel):
    svc = SVC(kernel=kernel, gamma=0.3, coef0=0.2).fit(X, Y)
    parameters = {"support": svc.support_vectors_, "dual": svc.dual_coef_[0], "intercept": svc.intercept_[0]}
    scorer = SvmScorer(kernel=kernel, gamma=0.3, coef0=0.2, **parameters)
    assert scorer.decision_function(X) == pytest.approx(svc.decision_function(X), abs=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_mlp_probabilities_equal_scikit_learn(activation):
    mlp = MLPClassifier((6, 3), activation=activation, max_iter=20, random_state=0).fit(X, Y)
    scorer = MlpScorer(weights=tuple(mlp.coefs_), biases=tuple(mlp.intercepts_), activation=activation)
    assert scorer.predict_probability(X) == pytest.approx(mlp.predict_proba(X)[:, 1], abs=1e-12)
