import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from bvkit.core.errors import InputError
from bvkit.estimators.forest import ForestClassifier
from bvkit.kernels.auc import compute_auc
from bvkit.training.random_forest import ForestTrainer, grow_forest
from bvkit.training.subset_scores import score_subsets
from tests.kernels.ravel_reference import load_ravel
from tests.kernels.test_forest import make_sparse_dataset

X, y = make_sparse_dataset(120, 12)
SUBSETS = np.array([[0, 1, 2, 3, 4], [11, 0, 7, 7, 2], [5, 6, 8, 9, 10]])


def test_subset_aucs_match_r(data_dir, reference_dir):
    relative_abundance, labels, folds = load_ravel(data_dir, reference_dir)
    reference = pd.read_csv(reference_dir / "subset_auc.csv")
    subsets = np.array(
        [relative_abundance.columns.get_indexer(row) for row in reference.filter(like="taxon_").to_numpy()]
    )
    aucs = [
        compute_auc(
            labels[is_test],
            score_subsets(
                relative_abundance[~is_test],
                labels[~is_test],
                relative_abundance[is_test],
                subsets,
                seed=seed,
            ),
        )
        for seed, is_test in enumerate(folds == np.unique(folds)[:, None])
    ]
    differences = np.mean(aucs, axis=0) - reference["forest_auc"]
    assert differences.abs().mean() < 0.005
    assert differences.abs().max() < 0.025
    assert abs(differences.mean()) < 0.003


def test_gini_decrease_matches_r(data_dir, reference_dir):
    relative_abundance, labels, _ = load_ravel(data_dir, reference_dir)
    expected = pd.read_csv(reference_dir / "feature_scores.csv", index_col="taxon")["mean_decrease_gini"]
    observed = ForestClassifier(5000).fit(relative_abundance[expected.index], labels).gini_decrease_
    assert np.corrcoef(observed, expected)[0, 1] > 0.99
    assert observed.sum() == pytest.approx(expected.sum(), rel=0.01)


def test_scikit_learn_checks():
    results = check_estimator(ForestClassifier(n_trees=20), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_subset_scores_match_individually_fitted_forests():
    batch_scores = score_subsets(X[:90], y[:90], X[90:], SUBSETS, n_trees=70, seed=3)
    for columns, scores in zip(SUBSETS, batch_scores, strict=True):
        forest = ForestClassifier(70, random_state=3).fit(X[:90, columns], y[:90])
        np.testing.assert_array_equal(forest.predict_proba(X[90:, columns])[:, 1], scores)
        single_scores = score_subsets(X[:90], y[:90], X[100:], [columns], n_trees=70, seed=3)
        np.testing.assert_array_equal(single_scores[0], scores[10:])
    assert (score_subsets(X[:90], y[:90], X[90:], SUBSETS, n_trees=70, seed=4) != batch_scores).any()


@pytest.mark.parametrize("learner", ["forest", "logistic"])
def test_subset_scores_are_independent_of_thread_count(learner):
    serial, threaded = (
        score_subsets(X[:90], y[:90], X[90:], SUBSETS, learner=learner, jobs=jobs) for jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial, threaded)


def test_tree_depends_only_on_seed_and_tree_index():
    trainer = ForestTrainer(X, y)
    full_forest = trainer.grow(1500, jobs=2)
    votes = full_forest.votes(X)
    np.testing.assert_array_equal(
        full_forest.compute_gini_decrease(), trainer.grow(1500).compute_gini_decrease()
    )
    small_forest = trainer.grow(40)
    for name in ("feature", "threshold", "left", "vote", "sample_counts", "positive_counts"):
        np.testing.assert_array_equal(
            getattr(full_forest, name)[: full_forest.roots[40]], getattr(small_forest, name)
        )
    np.testing.assert_array_equal(trainer.grow(range(70, 90)).votes(X), votes[70:90])
    np.testing.assert_array_equal(trainer.predict_votes(X, range(70, 300)), votes[70:300])


def test_exported_scorer_matches_forest():
    forest = grow_forest(X[:90], y[:90], n_trees=30)
    forest.to_scorer().check(X.shape[1])
    np.testing.assert_array_equal(forest.to_scorer().predict_probability(X), forest.predict_probability(X))


def test_tree_without_splits_is_regrown():
    mostly_constant = np.column_stack([y, np.zeros((len(y), 4))])
    np.testing.assert_array_equal(score_subsets(mostly_constant, y, mostly_constant, [range(5)])[0], y)


def test_constant_and_empty_inputs():
    assert not score_subsets(np.zeros((50, 3)), np.arange(50) < 5, X[:4, :3], [[0, 1, 2]]).any()
    assert score_subsets(X, np.ones(len(X)), X[:4], SUBSETS).all()
    assert score_subsets(X, y, X[:0], SUBSETS).shape == (3, 0)
    assert score_subsets(X, y, X, SUBSETS[:0]).shape == (0, len(X))
    assert grow_forest(X, y, n_trees=3).predict_probability(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subsets": [[0, 12]]}, "subset 0 contains 12"),
        ({"subsets": [[0, 1], [-1, 2]]}, "subset 1 contains -1"),
        ({"subsets": [[0, 1], [2]]}, "differ in length"),
        ({"subsets": [[0.0, 1.0]]}, "integers.*dtype float64"),
        ({"subsets": [0, 1]}, "one subset per row; got shape"),
        ({"X_test": X[:, :5]}, "same columns"),
        ({"X_test": np.where(np.arange(12) == 7, np.nan, X), "subsets": [[7]]}, "nan in row 0, column 7"),
        ({"X_train": np.full(X.shape, "a")}, "numeric matrix"),
        ({"y_train": y[1:]}, "one label per row"),
        ({"y_train": y + 1}, "must be 0 or 1"),
        ({"learner": "forrest"}, "Did you mean 'forest'"),
        ({"n_trees": 0}, "`n_trees` must be a positive integer"),
        ({"n_trees": 2.5}, "`n_trees` must be a positive integer"),
        ({"jobs": 0}, "`jobs` must be a positive integer; got 0"),
    ],
)
def test_invalid_score_subsets_arguments_raise(change, message):
    with pytest.raises(InputError, match=message):
        score_subsets(**{"X_train": X, "y_train": y, "X_test": X, "subsets": SUBSETS} | change)


@pytest.mark.parametrize("max_features", ["auto", 0, 0.5, None])
def test_invalid_max_features_raises(max_features):
    with pytest.raises(InputError, match="max_features"):
        ForestClassifier(max_features=max_features).fit(X, y)
