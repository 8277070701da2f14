import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import f_classif

from bvkit.core.errors import InputError
from bvkit.training.selectors import SELECTORS, select_features
from tests.kernels.naive_implementations import make_dataset

X, Y = make_dataset(300, 40)
SUBJECT_IDS = np.arange(300)


def test_ftest_selects_top_15_by_scikit_learn_f_statistic():
    selection, f_statistics = select_features("ftest", X, Y, SUBJECT_IDS, 0), f_classif(X, Y)[0]
    np.testing.assert_allclose(selection.scores, f_statistics, atol=1e-8)
    assert list(selection.columns) == sorted(np.argsort(-f_statistics)[:15])


def test_correlation_filters_match_scipy():
    wide_matrix = np.hstack([X, make_dataset(300, 400, seed=1)[0], Y[:, None] * [1, -1]])
    p = stats.ttest_ind(wide_matrix[Y == 1, :-2], wide_matrix[Y == 0, :-2]).pvalue
    r = np.array([stats.pointbiserialr(Y, column).statistic for column in wide_matrix.T])
    expected_masks = {"ttest": np.r_[p, 0, 0] < 0.05, "pbsig": np.r_[p, 0, 0] < 0.02, "pbcorr": abs(r) > 0.4}
    for name, expected in (expected_masks | {"pbcorr_signed": r > 0.4}).items():
        assert list(select_features(name, wide_matrix, Y, SUBJECT_IDS, 0).columns) == list(
            np.flatnonzero(expected)
        )


def test_gini_keeps_every_feature_that_the_tree_uses():
    selection = select_features("gini", X, Y, SUBJECT_IDS, 0, top_count=2)
    assert selection.columns.size > 2
    assert list(selection.columns) == list(np.flatnonzero(selection.scores))


@pytest.mark.parametrize("name", SELECTORS[1:])
def test_selection_is_empty_for_constant_features_or_one_class(name):
    assert not select_features(
        name, np.full((20, 3), 0.1), np.arange(20) % 2, SUBJECT_IDS[:20], 0
    ).columns.size
    assert not select_features(name, X[:20], np.ones(20, int), SUBJECT_IDS[:20], 0).columns.size


@pytest.mark.parametrize("name", SELECTORS)
def test_scores_are_finite_for_minimal_inputs(name):
    for y in ([0, 1], [0, 0, 1], [1, 0, 1, 0]):
        selection = select_features(
            name, np.arange(len(y), dtype=float)[:, None], np.array(y), np.zeros(len(y), int), 0
        )
        assert np.isfinite(selection.scores).all() and set(selection.columns) <= {0}


def test_unknown_selector_error_suggests_closest_name():
    with pytest.raises(InputError, match="Did you mean 'ftest'"):
        select_features("f-test", X, Y, SUBJECT_IDS, 0)
