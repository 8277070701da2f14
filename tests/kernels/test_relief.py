import numpy as np
import pandas as pd
import pytest

from bvkit.kernels import relief_search
from bvkit.kernels.relief import compute_relief_scores, compute_relieff_scores
from tests.kernels import naive_implementations as naive
from tests.kernels.ravel_reference import load_ravel

X_SMALL = np.array([[0, 3, 7, 20, 55, 100], [1, 9, 2, 8, 4, 6], [5, 5.4, 0, 10, 9.3, 2]]).T


def test_small_example_matches_r():
    y = np.repeat([0, 1], 3)
    assert compute_relieff_scores(X_SMALL, y, "equal_k") == pytest.approx([0.41666667, 0, 0.25], abs=1e-8)
    assert compute_relieff_scores(X_SMALL, y) == pytest.approx([0.41677083, 0, 0.25031250], abs=1e-8)
    assert compute_relief_scores(X_SMALL, y, 2) == pytest.approx(
        [0.22583333, -0.03125, -0.01083333], abs=1e-8
    )


@pytest.mark.parametrize("weights", ["equal_k", "exp_rank"])
def test_ravel_scores_match_corelearn(weights, data_dir, reference_dir):
    abundances, y, _ = load_ravel(data_dir, reference_dir)
    reference = pd.read_csv(reference_dir / "feature_scores.csv", index_col=0).loc[abundances.columns]
    assert (
        np.abs(compute_relieff_scores(abundances, y, weights) - reference[f"relieff_{weights}"]).max() < 0.005
    )


@pytest.mark.parametrize("distance", ["squared", "manhattan"])
@pytest.mark.parametrize(("row_count", "neighbour_count"), [(40, 1), (40, 5), (40, 1000), (600, 5)])
def test_relief_matches_naive_reference(row_count, neighbour_count, distance):
    X, y = naive.make_dataset(row_count, 20)
    X[:, 3], X[:, 4] = 7.0, X[:, 4] - 100
    expected = naive.compute_relief_scores(X, y, neighbour_count, squared=distance == "squared")
    np.testing.assert_allclose(compute_relief_scores(X, y, neighbour_count, distance), expected, atol=1e-9)


@pytest.mark.parametrize(("weights", "neighbour_count"), [("equal_k", 10), ("exp_rank", 70)])
def test_relieff_matches_naive_reference(weights, neighbour_count):
    X, y = naive.make_dataset(200, 90)
    expected = naive.compute_relief_scores(X, y, neighbour_count, ramp=True, by_rank=weights == "exp_rank")
    np.testing.assert_allclose(compute_relieff_scores(X, y, weights), expected, atol=1e-9)


def test_relieff_skips_duplicate_rows_and_ranks_tied_distances_equally():
    X, y = naive.make_dataset(50, 4)
    X = (X > 0.5) * 0.3
    np.testing.assert_allclose(
        compute_relieff_scores(X, y),
        naive.compute_relief_scores(X, y, 70, ramp=True, by_rank=True),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    "method",
    [compute_relief_scores, compute_relieff_scores, lambda X, y: compute_relieff_scores(X, y, "equal_k")],
)
def test_scores_are_independent_of_tied_row_order(method):
    X, y = naive.make_dataset(150, 5)
    X, order = np.minimum(X.round(), 2), np.random.default_rng(0).permutation(150)
    np.testing.assert_allclose(method(X, y), method(X[order], y[order]), atol=1e-9)


@pytest.mark.parametrize("jitter", [0, 1e-7, 1e-3])
@pytest.mark.parametrize(
    "method",
    [compute_relieff_scores, compute_relief_scores, lambda X, y: compute_relief_scores(X, y, 3, "manhattan")],
)
def test_candidate_search_gives_the_scores_of_an_exhaustive_search(method, jitter, monkeypatch):
    """Near-duplicate rows have distances that differ by less than the search's resolution."""
    rng = np.random.default_rng(0)
    X = naive.make_dataset(40, 13)[0][rng.integers(40, size=600)]
    X, y = X * (1 + jitter * rng.random(X.shape)), rng.integers(2, size=600)
    observed = method(X, y)
    monkeypatch.setattr(relief_search, "_ERROR_PER_ELEMENT", 1 << 26)
    np.testing.assert_array_equal(observed, method(X, y))


def test_singleton_and_empty_classes():
    X, _ = naive.make_dataset(12, 3, density=1)
    y_single_positive = (np.arange(12) == 4).astype(int)
    np.testing.assert_allclose(
        compute_relief_scores(X, y_single_positive, 3),
        naive.compute_relief_scores(X, y_single_positive, 3, squared=True),
        atol=1e-9,
    )
    assert not compute_relieff_scores(X, np.zeros(12)).any()
    assert not compute_relieff_scores(np.ones((12, 2)), y_single_positive).any()


def test_zero_neighbour_count_raises():
    with pytest.raises(ValueError, match="neighbour_count"):
        compute_relief_scores(*naive.make_dataset(10, 2), 0)


def test_subnormal_range_is_treated_as_constant():
    X, y = np.random.default_rng(0).random((30, 3)), np.arange(30) % 2
    for compute_scores in compute_relieff_scores, compute_relief_scores:
        np.testing.assert_array_equal(compute_scores(X * [1, 1, 1e-320], y), compute_scores(X * [1, 1, 0], y))
