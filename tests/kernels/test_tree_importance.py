import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from bvkit.kernels.tree_importance import compute_tree_importance
from tests.kernels import naive_implementations as naive


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("seed", range(5))
def test_importance_matches_naive_reference(criterion, seed):
    X, y = naive.make_dataset(60, 5, seed)
    X = (X - [0, 0, 1, 0, 0]).round(seed % 2)
    decreases = naive.compute_impurity_decreases(X, y, criterion, np.random.default_rng(seed).permutation(5))
    actual = compute_tree_importance(X, y, criterion, np.random.default_rng(seed))
    np.testing.assert_allclose(actual, decreases / decreases.sum(), atol=1e-7)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_importance_matches_scikit_learn_without_tied_splits(criterion):
    X, y = naive.make_dataset(3000, 3)
    X = np.minimum(X.round(), 2)
    expected = DecisionTreeClassifier(criterion=criterion, random_state=0).fit(X, y).feature_importances_
    np.testing.assert_allclose(
        compute_tree_importance(X, y, criterion, np.random.default_rng(0)), expected, atol=1e-9
    )


def test_column_indices_exceed_16_bits():
    X, y = np.zeros((6, 70_000)), np.arange(6) % 2
    X[:, 69_000], X[0, 69_000 - 65_536] = y, 1
    assert compute_tree_importance(X, y, "gini", np.random.default_rng(0))[69_000] == 1


def test_constant_features_get_zero_importance():
    assert not compute_tree_importance(np.ones((4, 2)), [0, 1, 0, 1], "gini", np.random.default_rng(0)).any()
