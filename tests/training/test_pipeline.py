import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.learning import LearningSettings
from bvkit.evaluation.metrics import compute_balanced_accuracy, compute_sensitivity, compute_specificity
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import LEARNERS, FitError, Pipeline, fit_pipeline, fit_pipelines

TUNED_SETTINGS = LearningSettings(trials=5)
UNTUNED_SETTINGS = LearningSettings(effort="quick")
TRAIN_ROWS, TEST_ROWS = np.arange(200), np.arange(200, 1500)
FTEST_PIPELINES = [Pipeline(model, "ftest") for model in LEARNERS]


@pytest.fixture(scope="module")
def dataset():
    return Dataset.from_cohort(simulate(1500, 24, signal=0.5), TUNED_SETTINGS)


@pytest.fixture(scope="module")
def fitted_pipelines(dataset):
    return fit_pipelines(dataset, TRAIN_ROWS, [*map(Pipeline, LEARNERS), *FTEST_PIPELINES], TUNED_SETTINGS, 7)


def predict_test_calls(fitted, dataset):
    return fitted.predict_probability(dataset.X[TEST_ROWS]) >= fitted.threshold


def test_effort_sets_trial_count():
    assert [LearningSettings(effort=e).trial_count for e in ("quick", "standard", "full")] == [0, 0, 50]
    assert LearningSettings(effort="full", trials=0).trial_count == 0
    with pytest.raises(InputError, match="not both"):
        LearningSettings(target_sensitivity=0.9, target_specificity=0.9)


@pytest.mark.parametrize("pipeline", FTEST_PIPELINES, ids=LEARNERS)
class TestEachLearner:
    def test_predictions_are_accurate_and_calibrated(self, dataset, fitted_pipelines, pipeline):
        fitted, y = fitted_pipelines[pipeline], dataset.y[TEST_ROWS]
        scores = fitted.predict_probability(dataset.X[TEST_ROWS])
        assert compute_balanced_accuracy(y, predict_test_calls(fitted, dataset)) > 0.75
        assert np.mean((scores - y) ** 2) < 0.7 * y.var()
        assert scores.mean() == pytest.approx(y.mean(), abs=0.06)

    def test_exported_scorer_matches_pipeline(self, dataset, fitted_pipelines, pipeline):
        fitted = fitted_pipelines[pipeline]
        scorer = fitted.to_scorer()
        scorer.check(fitted.columns.size)
        assert scorer.predict_probability(dataset.X[:, fitted.feature_indices]) == pytest.approx(
            fitted.predict_probability(dataset.X), abs=1e-12
        )

    def test_stored_params_reproduce_model(self, dataset, fitted_pipelines, pipeline):
        fitted = pickle.loads(pickle.dumps(fitted_pipelines[pipeline]))
        refitted = fit_pipeline(
            dataset, TRAIN_ROWS, pipeline, TUNED_SETTINGS, 7, params=json.loads(json.dumps(fitted.params))
        )
        assert refitted.threshold == fitted.threshold
        assert np.array_equal(refitted.predict_probability(dataset.X), fitted.predict_probability(dataset.X))

    def test_fit_is_independent_of_other_pipelines_and_test_rows(self, dataset, fitted_pipelines, pipeline):
        X, y = dataset.X.copy(), dataset.y.copy()
        X[TEST_ROWS], y[TEST_ROWS] = X[TEST_ROWS, ::-1] * 9, 1 - y[TEST_ROWS]
        refitted = fit_pipeline(replace(dataset, X=X, y=y), TRAIN_ROWS, pipeline, TUNED_SETTINGS, 7)
        fitted = fitted_pipelines[pipeline]
        assert refitted.params == fitted.params
        assert np.array_equal(refitted.predict_probability(dataset.X), fitted.predict_probability(dataset.X))

    @pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 0, 1], [1, 1, 1, 0, 0, 0]])
    def test_fits_very_small_training_sets(self, dataset, pipeline, labels):
        y = np.append(labels, dataset.y[len(labels) :]).astype(np.int8)
        fitted = fit_pipeline(
            replace(dataset, y=y), np.arange(len(labels)), Pipeline(pipeline.model), TUNED_SETTINGS, 0
        )
        scores = fitted.predict_probability(dataset.X)
        assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("model", ["logistic", "forest"])
@pytest.mark.parametrize("metric", [compute_sensitivity, compute_specificity])
def test_target_rate_is_met_on_test_samples(dataset, model, metric):
    """A threshold from a forest's in-sample votes would give a sensitivity near 0.5."""
    settings = replace(UNTUNED_SETTINGS, **{f"target_{metric.__name__.removeprefix('compute_')}": 0.95})
    fitted = fit_pipeline(dataset, TRAIN_ROWS, Pipeline(model, "ftest"), settings, 0)
    assert 0.9 < metric(dataset.y[TEST_ROWS], predict_test_calls(fitted, dataset)) < 0.995


def test_threshold_folds_refit_the_selector(dataset):
    """On noise, sharing one selection across folds would overfit the threshold and lower sensitivity."""
    noise = replace(dataset, X=np.random.default_rng(0).random((1500, 2000)), is_taxon=np.ones(2000, bool))
    settings, pipeline = replace(UNTUNED_SETTINGS, target_sensitivity=0.9), Pipeline("logistic", "ttest")

    def compute_test_sensitivity(**options):
        return compute_sensitivity(
            dataset.y[TEST_ROWS],
            predict_test_calls(fit_pipeline(noise, TRAIN_ROWS, pipeline, settings, 0, **options), noise),
        )

    assert compute_test_sensitivity(selection_rows=TRAIN_ROWS) < 0.7 < 0.8 < compute_test_sensitivity()


def test_fit_pipelines_accepts_params_per_pipeline(dataset, fitted_pipelines):
    params = {
        pipeline: fitted_pipelines[pipeline].params | {"threshold": 0.123} for pipeline in FTEST_PIPELINES[:2]
    }
    fitted = fit_pipelines(dataset, TRAIN_ROWS, params, TUNED_SETTINGS, 7, params=params)
    assert {pipeline: result.params for pipeline, result in fitted.items()} == params


def test_failed_pipelines_return_reasons_without_aborting_others(dataset):
    broken = Pipeline("broken", estimator=LogisticRegression(alpha=-1))
    pipelines = [broken, Pipeline("svm", "pbcorr"), Pipeline("logistic")]
    shuffled = replace(dataset, y=np.random.default_rng(0).permutation(dataset.y))
    failed, empty, fitted = fit_pipelines(shuffled, TRAIN_ROWS, pipelines, UNTUNED_SETTINGS, 0).values()
    assert failed.startswith("broken failed (InvalidParameterError")
    assert "pbcorr chose no feature" in empty
    assert fitted.columns.size == 24


def test_degenerate_data_and_unknown_model_raise(dataset):
    with pytest.raises(FitError, match="one class"):
        fit_pipeline(dataset, np.flatnonzero(dataset.y), Pipeline("forest"), TUNED_SETTINGS, 0)
    with pytest.raises(FitError, match="no feature that varies"):
        fit_pipeline(
            replace(dataset, X=np.zeros_like(dataset.X)), TRAIN_ROWS, Pipeline("svm"), TUNED_SETTINGS, 0
        )
    with pytest.raises(InputError, match="Did you mean 'xgboost'"):
        Pipeline("xgbost")


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), ExtraTreesClassifier(10), LogisticRegression(class_weight={0: 1, 1: 20})]
)
def test_custom_estimator_is_cloned_seeded_and_thresholded(dataset, estimator):
    first, second = (
        fit_pipeline(dataset, TRAIN_ROWS, Pipeline("mine", estimator=estimator), TUNED_SETTINGS, 0)
        for _ in "12"
    )
    assert not hasattr(estimator, "classes_")
    assert np.array_equal(first.predict_probability(dataset.X), second.predict_probability(dataset.X))
    assert compute_balanced_accuracy(dataset.y[TEST_ROWS], predict_test_calls(first, dataset)) > 0.7
    with pytest.raises(InputError, match="model file"):
        first.to_scorer()
