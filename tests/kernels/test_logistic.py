import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from bvkit.kernels.auc import compute_auc
from bvkit.kernels.logistic import LogisticProblem, fit_logistic_path, score_logistic_subsets
from tests.kernels import naive_implementations as naive
from tests.kernels.ravel_reference import load_ravel


def test_path_probabilities_match_glmnet(data_dir, reference_dir):
    abundances, y, _ = load_ravel(data_dir, reference_dir)
    reference = pd.read_csv(reference_dir / "lasso_coefficients.csv", index_col=0)
    lambdas = [float(column.removeprefix("lambda_")) for column in reference]
    expected = expit(reference.iloc[0] + abundances @ reference.loc[abundances.columns]).to_numpy().T
    assert (
        np.abs(
            fit_logistic_path(abundances, y, lambdas=lambdas).predict_probability(abundances) - expected
        ).max()
        < 1e-4
    )


def test_subset_aucs_match_glmnet(data_dir, reference_dir):
    abundances, y, fold = load_ravel(data_dir, reference_dir)
    reference, X = pd.read_csv(reference_dir / "subset_auc.csv"), abundances.to_numpy()
    subsets = np.array(
        [abundances.columns.get_indexer(row) for row in reference.filter(like="taxon").to_numpy()]
    )
    test_masks = [fold == fold_index for fold_index in np.unique(fold)]
    actual = [
        compute_auc(y[test], score_logistic_subsets(X[~test], y[~test], X[test], subsets))
        for test in test_masks
    ]
    assert np.abs(np.mean(actual, axis=0) - reference["lasso_auc"]).mean() < 0.003


@pytest.mark.parametrize("alpha", [1.0, 0.4, 0.0])
@pytest.mark.parametrize(
    ("row_count", "feature_count", "density"), [(60, 8, 0.15), (30, 50, 0.5), (1100, 4, 1.0)]
)
def test_path_matches_naive_reference(alpha, row_count, feature_count, density):
    X, y = naive.make_dataset(row_count, feature_count, density=density)
    lambdas = naive.compute_lambda_max(X, y) * np.array([0.5, 0.1])
    expected = [naive.fit_logistic(X, y, strength, alpha)(X) for strength in lambdas]
    np.testing.assert_allclose(
        fit_logistic_path(X, y, alpha, lambdas).predict_probability(X), expected, atol=2e-4
    )


@given(st.integers(0, 999), st.sampled_from([1.0, 0.3]), st.sampled_from([0.1, 0.6]))
def test_screened_path_satisfies_kkt_conditions(seed, alpha, density):
    X, y = naive.make_dataset(50, 120, seed, density)
    problem = LogisticProblem(X, y)
    path = problem.fit_path(alpha, problem.compute_lambdas(alpha))
    varies = path.scale > 0
    beta, lambdas = (path.coefficients * path.scale)[:, varies], path.lambdas[:, None]
    gradient = (y - path.predict_probability(X)) @ X[:, varies] / path.scale[varies] / y.size - lambdas * (
        1 - alpha
    ) * beta
    kkt_violation = np.where(
        beta == 0, np.abs(gradient) - lambdas * alpha, np.abs(gradient - lambdas * alpha * np.sign(beta))
    )
    assert kkt_violation.max() < 5e-5


@pytest.mark.parametrize("subset_size", [1, 2, 5, 25])
def test_subset_scores_match_naive_reference(subset_size):
    X, y = naive.make_dataset(240, 30)
    subsets = np.array([np.arange(subset_size), np.arange(subset_size)[::-1] + 3])
    for columns, scores in zip(subsets, score_logistic_subsets(X[40:], y[40:], X[:40], subsets), strict=True):
        train = X[40:, columns]
        predict_reference = naive.fit_logistic(train, y[40:], 0.01 * naive.compute_lambda_max(train, y[40:]))
        np.testing.assert_allclose(scores, predict_reference(X[:40, columns]), atol=1e-3)


def test_default_path_starts_at_lambda_max_and_stops_early():
    X, y = naive.make_dataset(200, 6)
    path = fit_logistic_path(X, y)
    assert path.lambdas[0] == pytest.approx(naive.compute_lambda_max(X, y))
    assert path.lambdas[1] / path.lambdas[0] == pytest.approx(1e-4 ** (1 / 99))
    assert not path.coefficients[0].any() and path.coefficients[1].any()
    assert np.diff(path.deviance_ratios)[-1] < 1e-5 <= np.diff(path.deviance_ratios)[:-1].min()
    wide_lambdas = LogisticProblem(*naive.make_dataset(20, 30)).compute_lambdas()
    assert wide_lambdas[-1] / wide_lambdas[0] == pytest.approx(0.01)


def test_solution_is_independent_of_warm_start():
    X, y = naive.make_dataset(80, 12)
    problem = LogisticProblem(X, y)
    warm_path = problem.fit_path(1.0, [0.05], start=problem.fit_path(0.0, [1e-5]))
    np.testing.assert_allclose(
        warm_path.predict_probability(X), problem.fit_path(1.0, [0.05]).predict_probability(X), atol=1e-4
    )


def test_fit_is_invariant_to_scale_offset_and_constant_columns():
    X, y = naive.make_dataset(80, 4)
    X_transformed = np.column_stack([X * [1e-9, 1e9, -1, 1] + [0, 0, 0, 1e6], np.full(80, 0.1), np.zeros(80)])
    path = fit_logistic_path(X_transformed, y, lambdas=[0.01])
    assert not path.coefficients[:, 4:].any()
    np.testing.assert_allclose(
        path.predict_probability(X_transformed),
        fit_logistic_path(X, y, 1, [0.01]).predict_probability(X),
        atol=1e-4,
    )
    expected = score_logistic_subsets(X, y, X, [[0, 1, 2, 3]])
    np.testing.assert_allclose(
        score_logistic_subsets(X_transformed, y, X_transformed, [range(6)]), expected, atol=1e-4
    )


def test_unstandardised_penalty_applies_on_input_scale():
    X, y = naive.make_dataset(80, 4)
    X_doubled = 2 * X / X.std(axis=0)
    actual = (
        LogisticProblem(X_doubled, y, standardize=False).fit_path(1.0, [0.1]).predict_probability(X_doubled)
    )
    np.testing.assert_allclose(
        actual, fit_logistic_path(X, y, lambdas=[0.05]).predict_probability(X), atol=1e-4
    )


def test_unpenalised_fit_of_separable_classes_is_finite():
    X, y = naive.make_dataset(30, 60)
    path = fit_logistic_path(X, y, lambdas=[0.0])
    assert np.isfinite(path.coefficients).all()
    assert ((path.predict_log_odds(X)[0] > 0) == y).all()


def test_constant_features_or_labels_predict_prevalence():
    X, y = np.ones((8, 2)), np.arange(8) < 2
    assert fit_logistic_path(X, y).predict_probability(X) == pytest.approx(0.25)
    assert score_logistic_subsets(X, y, X, [[0, 1]]) == pytest.approx(0.25)
    assert score_logistic_subsets(np.eye(3), np.ones(3), np.eye(3), [[0, 1]]) == pytest.approx(1)


def test_identical_rows_tie_exactly():
    X, y = naive.make_dataset(100, 9)
    X_repeated = np.tile(X[3], (37, 1))
    assert np.ptp(score_logistic_subsets(X, y, X_repeated, [range(9)])) == 0
    assert not np.ptp(fit_logistic_path(X, y).predict_probability(X_repeated), axis=1).any()


def test_row_indices_exceed_16_bits():
    X, y = naive.make_dataset(70_000, 2, density=0.2)
    path = fit_logistic_path(X, y, lambdas=[0.01 * naive.compute_lambda_max(X, y)])
    np.testing.assert_allclose(
        path.predict_probability(X), score_logistic_subsets(X, y, X, [[0, 1]]), atol=1e-4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: fit_logistic_path(np.where(X > 2, np.nan, X), y), "NaN"),
        (lambda X, y: fit_logistic_path(X, y[1:]), "one label per row"),
        (lambda X, y: fit_logistic_path(X, y + 1), "0 or 1; got 2"),
        (lambda X, y: fit_logistic_path(X, y, lambdas=[-1]), "non-negative"),
        (lambda X, y: fit_logistic_path(X, y, alpha=2), "between 0 and 1; got 2"),
        (lambda X, y: score_logistic_subsets(X, y, X, [[0, 3]]), "from 0 to 2"),
        (lambda X, y: score_logistic_subsets(X, y, X[:, :2], [[0]]), "same columns"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call(*naive.make_dataset(20, 3))
