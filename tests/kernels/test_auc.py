import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bvkit.kernels.auc import compute_auc
from tests.kernels import naive_implementations as naive


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 30))
def test_auc_matches_pair_counting_with_ties(seed, row_count, level_count):
    rng = np.random.default_rng(seed)
    y, scores = (
        np.r_[0, 1, rng.integers(2, size=row_count - 2)],
        rng.integers(level_count, size=(2, 3, row_count)),
    )
    assert compute_auc(y, scores) == pytest.approx(
        np.apply_along_axis(lambda row: naive.compute_auc(y, row), -1, scores)
    )


def test_read_only_1d_scores_return_a_float():
    scores = np.array([np.inf, 0.3, 0.3, -np.inf])
    scores.flags.writeable = False
    assert compute_auc([True, True, False, False], scores) == 0.875


def test_auc_is_nan_for_one_class_or_a_nan_score():
    assert np.isnan(compute_auc([1, 1], [0.2, 0.4]))
    assert np.isnan(compute_auc([], []))
    np.testing.assert_equal(
        compute_auc([0, 1, 1], [[0, np.nan, 1], [np.nan, 1, 1], [0, 1, 1]]), [np.nan, np.nan, 1]
    )


def test_pair_count_does_not_overflow_32_bits():
    y = np.arange(200_000) % 2
    assert compute_auc(y, y) == 1


def test_length_mismatch_raises():
    with pytest.raises(ValueError, match=r"y of shape \(2,\) must be 1-D and match .* \(2, 3\)"):
        compute_auc([0, 1], np.zeros((2, 3)))
