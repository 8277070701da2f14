import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from bvkit.core.errors import InputError
from bvkit.estimators.feature_selector import FeatureSelector
from bvkit.estimators.logistic_path import LogisticPathClassifier
from tests.kernels import naive_implementations as naive

X, Y = naive.make_dataset(200, 8, density=0.8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:No features were selected")
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticPathClassifier(),
        LogisticPathClassifier(0.01, l1_ratio=0.5),
        *map(FeatureSelector, ("ftest", "ttest", "gini", "relieff", "logistic")),
    ],
    ids=repr,
)
def test_passes_scikit_learn_checks(estimator):
    check_estimator(estimator)


def test_strength_equals_glmnet_lambda():
    model = LogisticPathClassifier(0.02, l1_ratio=0.5).fit(X, Y)
    assert model.strength_ == 0.02
    np.testing.assert_allclose(
        model.predict_proba(X)[:, 1], naive.fit_logistic(X, Y, 0.02, 0.5)(X), atol=1e-4
    )


def test_pipeline_preserves_feature_names_and_string_labels():
    frame, labels = pd.DataFrame(X, columns=list("abcdefgh")), np.where(Y, "bv", "absent")
    pipeline = make_pipeline(FeatureSelector("relief", top=2), LogisticPathClassifier()).fit(frame, labels)
    assert list(pipeline[0].get_feature_names_out()) == ["a", "b"]
    assert (pipeline.predict(frame) == labels).mean() > 0.75


@pytest.mark.parametrize(
    ("estimator", "groups"),
    [
        (LogisticPathClassifier(-1), None),
        (LogisticPathClassifier(l1_ratio=2), None),
        (LogisticPathClassifier(), [1, 2]),
        (FeatureSelector(top=-1), None),
        (FeatureSelector("relief", relief_distance="cosine"), None),
        (FeatureSelector("boruta"), None),
    ],
)
def test_invalid_parameters_raise(estimator, groups):
    with pytest.raises(InputError):
        estimator.fit(X, Y, groups)


def test_count_parameters_require_integer_values():
    X, y = np.random.default_rng(0).random((30, 5)), np.arange(30) % 2
    assert FeatureSelector("relief", top=2.0, relief_neighbours=3.0).fit(X, y).support_.sum() == 2
    with pytest.raises(InputError, match="`folds` must be an integer of at least 2"):
        LogisticPathClassifier(folds=2.5).fit(X, y)
