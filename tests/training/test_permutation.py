from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchmarks.peer_scorers import convert_to_scorer
from bvkit.evaluation.metrics import compute_balanced_accuracy
from bvkit.model.scorers import LinearScorer
from bvkit.training import feature_substitution, permutation
from bvkit.training.feature_clustering import cluster_correlated_columns
from bvkit.training.permutation import draw_permutations, permute_groups

MODELS = {
    "logistic": LogisticRegression(),
    "forest": RandomForestClassifier(10, random_state=0),
    "rbf": SVC(),
    "poly": SVC(kernel="poly"),
    "mlp": MLPClassifier((8, 4), solver="lbfgs", alpha=3, max_iter=1000, random_state=0),
    "xgboost": XGBClassifier(n_estimators=15, n_jobs=1),
}
# Few distinct values, so that rows equal tree thresholds and many substitutions are no-ops.
_rng = np.random.default_rng(0)
X = _rng.integers(1, 9, (240, 6)) / 10 * (_rng.random((240, 6)) < 0.7) * 3
X[:160, 5] = 0
Y = (X[:, 0] - X[:, 1] + 0.5 * X[:, 2] + _rng.normal(0, 0.4, 240) > 0.8).astype(np.int8)
Z, y = X[160:], Y[160:]


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].fit(X[:160], Y[:160])


def predict_permuted_naively(probability, permutations, column_groups):
    """Return the probabilities of every permuted copy, with shape (groups, permutations, rows)."""

    def predict_permuted(group, permutation):
        return probability(np.where(column_groups == group, Z[permutation], Z))

    return np.array(
        [
            [predict_permuted(group, permutation) for permutation in permutations.T]
            for group in range(column_groups.max() + 1)
        ]
    )


@pytest.mark.parametrize("column_groups", [np.arange(6), np.array([1, 0, 1, -1, 0, 1])])
@pytest.mark.parametrize("form", ["scorer", "scaled", "function", "small batches"])
def test_incremental_scoring_matches_naive_permutation(model, column_groups, form, monkeypatch):
    scorer = convert_to_scorer(model)
    if form == "scaled":
        scorer = replace(scorer, centre=np.full(6, 0.1), scale=np.linspace(0.8, 1.2, 6))
    if form == "small batches":
        monkeypatch.setattr(feature_substitution, "_BATCH_SUBSTITUTION_COUNT", 200)
        monkeypatch.setattr(feature_substitution, "_BATCH_CELL_COUNT", 20)
    permutations = draw_permutations(y.size, 4, np.random.default_rng(1))
    effects = permute_groups(
        scorer.predict_probability if form == "function" else scorer, 0.5, Z, y, permutations, column_groups
    )
    baseline = scorer.predict_probability(Z)
    permuted = predict_permuted_naively(scorer.predict_probability, permutations, column_groups)
    expected_importance = compute_balanced_accuracy(y, baseline >= 0.5) - compute_balanced_accuracy(
        y, permuted >= 0.5
    ).mean(axis=1)
    assert effects.compute_importance(y) == pytest.approx(expected_importance, abs=1e-12)
    assert effects.absolute_change == pytest.approx(
        np.abs(permuted - baseline).mean(axis=(1, 2)), abs=1e-6 if hasattr(model, "coefs_") else 1e-9
    )


def test_importance_matches_scikit_learn_within_sampling_error(model):
    expected = permutation_importance(model, Z, y, scoring="balanced_accuracy", n_repeats=25, random_state=0)
    # scikit-learn predicts the negative class for a tied vote.
    observed = permute_groups(
        convert_to_scorer(model), 0.5 + 1e-9, Z, y, draw_permutations(y.size, 200, np.random.default_rng(0))
    )
    standard_error = expected.importances_std * np.sqrt(1 / 25 + 1 / 200)
    assert expected.importances_mean[0] > 0.1
    assert (
        np.abs(observed.compute_importance(y) - expected.importances_mean) <= 3.5 * standard_error + 1e-3
    ).all()
    assert observed.signed_change[0] > 0 > observed.signed_change[1]


def test_constant_model_or_empty_grouping_has_no_importance():
    permutations = draw_permutations(y.size, 2, np.random.default_rng(0))
    constant_scorer = LinearScorer(coef=np.zeros(6), intercept=0.0)
    assert permute_groups(constant_scorer, 0.5, Z, y, permutations).compute_importance(y).tolist() == [0] * 6
    assert (
        permute_groups(constant_scorer, 0.5, Z, y, permutations, np.full(6, -1)).compute_importance(y).size
        == 0
    )


def test_clustering_uses_absolute_correlation_and_excludes_rare_columns():
    rng = np.random.default_rng(0)
    a, b, independent = rng.random((3, 100))
    rare = np.arange(100) == 3
    columns = np.column_stack(
        [a, b, 1 - a**2, independent, b + 0.2 * rng.random(100), rare, rare, np.ones(100)]
    )
    column_clusters = cluster_correlated_columns(columns, np.ones(8), 0.5)
    assert {tuple(np.flatnonzero(column_clusters == n)) for n in (0, 1, -1)} == {(0, 2), (1, 4), (3, 5, 6, 7)}


@pytest.mark.parametrize("column_groups", [np.arange(6), np.array([1, 0, 1, -1, 0, 1])])
def test_row_centre_is_not_permuted(model, column_groups, monkeypatch):
    monkeypatch.setattr(permutation, "_BATCH_DONOR_CELL_COUNT", 500)
    scorer, permutations = convert_to_scorer(model), draw_permutations(y.size, 4, np.random.default_rng(1))
    centre = np.random.default_rng(2).random((y.size, 1)) / 4
    effects = permute_groups(scorer, 0.5, Z - centre, y, permutations, column_groups, uncentred=Z)
    permuted = predict_permuted_naively(
        lambda rows: scorer.predict_probability(rows - centre), permutations, column_groups
    )
    baseline = scorer.predict_probability(Z - centre)
    assert effects.absolute_change == pytest.approx(np.abs(permuted - baseline).mean(axis=(1, 2)), abs=1e-5)
    expected_importance = compute_balanced_accuracy(y, baseline >= 0.5) - compute_balanced_accuracy(
        y, permuted >= 0.5
    ).mean(axis=1)
    assert effects.compute_importance(y) == pytest.approx(expected_importance)
