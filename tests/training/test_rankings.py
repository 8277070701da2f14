import numpy as np
import pandas as pd
import pytest

from bvkit.evaluation.splits import split_k_fold
from bvkit.kernels.logistic import LogisticProblem, fit_logistic_path
from bvkit.kernels.relief import compute_relief_scores
from bvkit.training import lasso
from bvkit.training.associations import compute_pearson
from bvkit.training.rankings import RANKINGS, RankingOptions, rank_features
from tests.kernels.naive_implementations import make_dataset
from tests.kernels.ravel_reference import load_ravel

X, Y = make_dataset(300, 12, density=0.8)
SUBJECT_IDS = np.arange(300)


@pytest.mark.parametrize("name", RANKINGS)
def test_informative_features_rank_first_and_constants_are_unranked(name):
    padded = np.column_stack([np.full(300, 0.1), X])
    ranking = rank_features(name, padded, Y, SUBJECT_IDS, 0, RankingOptions(tree_count=100))
    assert set(ranking.order[:2]) == {1, 2}
    assert sorted(ranking.order) == list(range(1, 13))
    assert (np.diff(ranking.scores[ranking.order]) <= 0).all()


def test_pearson_matches_r(data_dir, reference_dir):
    relative_abundance, y, _ = load_ravel(data_dir, reference_dir)
    expected = pd.read_csv(reference_dir / "feature_scores.csv", index_col=0).loc[relative_abundance.columns]
    np.testing.assert_allclose(
        compute_pearson(relative_abundance, y), expected["pearson_r"].fillna(0), atol=1e-9
    )


def test_univariate_auc_is_scaled_0_to_100_regardless_of_sign():
    y = np.array([0, 0, 1, 1])
    columns = np.array([[4, 3, 2, 1], [1, 3, 2, 4], [1, 2, 2, 1.0]]).T
    assert list(rank_features("auc", columns, y, np.arange(4), 0).scores) == [100, 50, 0]


def test_ties_are_broken_by_seed_not_column_index():
    copies = np.tile(X[:, :1], 6)
    assert len({rank_features("pearson", copies, Y, SUBJECT_IDS, seed).order[0] for seed in range(20)}) > 3


def test_zero_lasso_coefficients_are_ranked_but_not_selected():
    ranking = rank_features("logistic", *make_dataset(80, 40), SUBJECT_IDS[:80], 0)
    assert ranking.select_top(40).size == np.count_nonzero(ranking.scores) < ranking.order.size == 40


def test_relief_uses_ranking_options():
    options = RankingOptions(relief_neighbours=1, relief_distance="manhattan")
    assert (
        rank_features("relief", X, Y, SUBJECT_IDS, 0, options).scores
        == compute_relief_scores(X, Y, 1, "manhattan")
    ).all()


def test_selected_lambda_minimizes_deviance_over_full_path():
    wide_matrix, y = make_dataset(150, 40, density=0.8)
    lambdas, loss = LogisticProblem(wide_matrix, y).compute_lambdas(), 0
    for train, test in split_k_fold(y, SUBJECT_IDS[:150], 5, np.random.default_rng(0)):
        probability = fit_logistic_path(wide_matrix[train], y[train], lambdas=lambdas).predict_probability(
            wide_matrix[test]
        )
        loss -= np.log(np.clip(np.where(y[test], probability, 1 - probability), 1e-5, 1)).sum(axis=1)
    lambda_index = lasso.select_lambda_index(
        wide_matrix, y, SUBJECT_IDS[:150], lambdas, np.random.default_rng(0)
    )
    assert loss[lambda_index] == pytest.approx(loss.min(), rel=1e-3)


def test_grouped_folds_prevent_lasso_overfitting_to_subjects():
    subject_ids = np.repeat(np.arange(40), 5)
    noise, y = make_dataset(40, 100, density=1)[0][subject_ids, 2:], subject_ids % 2
    grouped, ungrouped = (
        rank_features("logistic", noise, y, ids, 0).select_top(98).size
        for ids in (subject_ids, SUBJECT_IDS[:200])
    )
    assert grouped < ungrouped / 2
