import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bvkit.kernels.forest import bitset_inputs
from bvkit.kernels.forest.bitsets import BitsetGrower
from bvkit.kernels.forest.bounded import BoundedGrower
from bvkit.kernels.forest.columns import sort_columns
from bvkit.kernels.forest.draws import COUNT_MASK, draw_bag
from bvkit.kernels.forest.trees import TreeGrower
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.training.random_forest import ForestTrainer, grow_forest
from bvkit.training.subset_scores import score_subsets
from tests.kernels import naive_forest as naive


def make_sparse_dataset(row_count, column_count, *, density=0.4, level_count=None, seed=0):
    """Return sparse columns, with ties if `level_count` is small, and labels that depend on the first."""
    rng = np.random.default_rng(seed)
    X = (
        rng.integers(1, level_count + 1, (row_count, column_count))
        if level_count
        else rng.random((row_count, column_count))
    )
    X = X * (rng.random(X.shape) < density)
    return X.astype(float), (rng.random(row_count) < np.where(X[:, 0] > X[:, 0].mean(), 0.8, 0.2)).astype(int)


def iter_grower_votes(X, y, X_test, trees, candidate_count, key):
    """Yield each tree's votes from every grower; from the bitset grower only if it can hold the columns."""
    columns, y, subsets = sort_columns(X), y.astype(np.uint8), np.arange(X.shape[1])[None]
    request = VoteRequest(X_test, trees, candidate_count, key, by_tree=True)
    tree_grower, bitset_grower = TreeGrower(columns, y), BitsetGrower(columns, y)
    growers = [tree_grower, BoundedGrower(columns, y, tree_grower), bitset_grower]
    for grower in growers[: 2 + bitset_grower.is_within_limits(request, subsets)[0]]:
        yield grower.count_votes(request, subsets)[0, :, : len(X_test)].tolist()


@given(
    row_count=st.integers(1, 90),
    column_count=st.integers(1, 9),
    density=st.sampled_from([0.0, 0.05, 0.4, 1.0]),
    level_count=st.sampled_from([1, 4, None]),
    sign=st.sampled_from([1, -1]),
    candidate_count=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_all_growers_match_naive_reference(
    row_count, column_count, density, level_count, sign, candidate_count, seed
):
    X, y = make_sparse_dataset(
        row_count + 70, column_count, density=density, level_count=level_count, seed=seed
    )
    X, y, X_test = (
        sign * X[:row_count],
        y[:row_count],
        sign * X[row_count:] / 2,
    )  # Halved values equal thresholds.
    tree_indices, candidate_count = range(62, 67), min(candidate_count, column_count)
    trees = [naive.grow_tree(X, y, candidate_count, seed, tree_index)[0] for tree_index in tree_indices]
    expected = [[naive.predict_vote(tree, row) for row in X_test] for tree in trees]

    forest = ForestTrainer(X, y).grow(tree_indices, candidate_count, seed)
    assert forest.votes(X_test).tolist() == expected
    votes = iter_grower_votes(X, y, X_test, tree_indices, candidate_count, forest.kernel_seed)
    assert list(votes) == [expected] * 3
    decrease = np.mean([naive.compute_gini_decrease(tree, column_count) for tree in trees], axis=0)
    np.testing.assert_allclose(forest.compute_gini_decrease(), decrease, atol=1e-9)


@pytest.mark.parametrize(
    ("row_count", "column_count", "density", "level_count", "test_count"),
    [
        (63, 5, 1.0, None, 1),
        (65, 5, 1.0, None, 64),
        (129, 2, 1.0, None, 65),
        (600, 3, 1.0, None, 300),  # A column longer than one block.
        (900, 5, 0.4, None, 200),  # Subtrees fill the stack twice, and omit rows without an entry.
        (400, 60, 0.1, 5, 40),
        (4300, 2, 1.0, 50, 100),  # More than 64 words per column.
        (140_000, 4, 0.002, None, 200),  # Weights and positive weights exceed 16 bits.
    ],
)
def test_growers_agree_across_word_and_block_boundaries(
    row_count, column_count, density, level_count, test_count
):
    X, y = make_sparse_dataset(row_count + test_count, column_count, density=density, level_count=level_count)
    X, y, X_test = X[:row_count], 1 - y[:row_count], X[row_count:]
    trees, candidate_count = range(60 if row_count < 1000 else 3), min(column_count, 3)
    forest = ForestTrainer(X, y).grow(trees, candidate_count)
    for votes in iter_grower_votes(X, y, X_test, trees, candidate_count, forest.kernel_seed):
        assert votes == forest.votes(X_test).tolist()


def test_large_nodes_match_naive_reference():
    """Nodes of hundreds of rows are sorted across vectors, filtered from the columns, or bounded."""
    X, y = make_sparse_dataset(800, 4, density=0.7, level_count=150)
    tree, _ = naive.grow_tree(X[:700], y[:700], 2, 0, 0)
    forest = ForestTrainer(X[:700], y[:700]).grow(1, 2)
    np.testing.assert_allclose(forest.compute_gini_decrease(), naive.compute_gini_decrease(tree, 4))
    votes = iter_grower_votes(X[:700], y[:700], X[700:], range(1), 2, forest.kernel_seed)
    assert list(votes) == [[[naive.predict_vote(tree, row) for row in X[700:]]]] * 3


@pytest.mark.parametrize("shape", [(140_000, 1), (30, 70_000)])
def test_row_level_and_column_indices_exceed_16_bits(shape):
    X = np.zeros(shape)
    X[:, -1] = np.arange(shape[0])
    y = X[:, -1] >= 0.3 * shape[0]
    forest = grow_forest(X, y, n_trees=2, max_features=shape[1])
    assert forest.feature.tolist() == [shape[1] - 1, -1, -1] * 2
    np.testing.assert_allclose(forest.threshold[forest.roots], 0.3 * shape[0], atol=6)
    scores = score_subsets(X, y, X[[0, -1]], [[shape[1] - 1]], n_trees=2)
    assert scores.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("low", "high"), [(1.0, np.nextafter(1, 2)), (0, 5e-324), (-1.7e308, 1.7e308), (1e308, 1.7e308)]
)
def test_threshold_separates_adjacent_and_extreme_floats(low, high):
    y = np.arange(40) % 2
    X = np.where(y, high, low)[:, None]
    np.testing.assert_array_equal(grow_forest(X, y, n_trees=5).predict_probability(X), y)
    np.testing.assert_array_equal(score_subsets(X, y, X, [[0]], n_trees=5)[0], y)


def test_bootstraps_are_uniform():
    draws, y = np.empty((2000, 50), np.uint8), np.zeros(50, np.uint8)
    for bag, row in enumerate(draws):
        draw_bag(7, bag, y, row)
    counts = draws & COUNT_MASK
    assert (counts.sum(axis=1) == 50).all()
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.09)
    assert (counts == 0).mean() == pytest.approx(0.98**50, abs=0.005)
    assert np.abs(np.corrcoef(counts.T) - np.eye(50)).max() < 0.12


@pytest.mark.parametrize("candidate_count", [1, 2, 3])
def test_identical_columns_get_equal_importance(candidate_count):
    X, y = make_sparse_dataset(100, 1, density=1.0)
    decrease = grow_forest(
        np.tile(X, 6), y, n_trees=3000, max_features=candidate_count
    ).compute_gini_decrease()
    np.testing.assert_allclose(decrease, decrease.mean(), rtol=0.1)


@pytest.mark.parametrize("max_bytes", [1 << 26, 300_000, 1])
def test_subset_scores_are_independent_of_grower_and_memory_limit(monkeypatch, max_bytes):
    """The first three subsets have too many levels for the bitset grower."""
    X, y = make_sparse_dataset(710, 40, density=0.2)
    X[:, :13] += np.random.default_rng(1).random((710, 13))
    subsets = np.arange(40).reshape(8, 5)
    expected = [
        grow_forest(X[:700, subset], y[:700], n_trees=70).predict_probability(X[700:, subset])
        for subset in subsets
    ]
    monkeypatch.setattr(bitset_inputs, "MAX_BYTES", max_bytes)
    np.testing.assert_array_equal(score_subsets(X[:700], y[:700], X[700:], subsets, n_trees=70), expected)


def compute_fingerprint():
    X, y = make_sparse_dataset(700, 9, density=0.9, level_count=200)
    X[:, 5:] += np.random.default_rng(1).random((700, 4))
    scores = score_subsets(X[:600], y[:600], X[600:], [range(5), range(4, 9)], n_trees=40)
    return hashlib.sha256(scores.tobytes() + grow_forest(X, y, n_trees=20).threshold.tobytes()).hexdigest()


def test_forest_is_identical_without_simd_extensions(tmp_path, pytestconfig):
    generic_cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    code = "from tests.kernels.test_forest import compute_fingerprint; print(compute_fingerprint())"
    stdout = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | generic_cpu, cwd=pytestconfig.rootpath, text=True
    )
    assert stdout.strip() == compute_fingerprint()
