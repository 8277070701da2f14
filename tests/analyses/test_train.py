import zipfile
from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.train.compute import train_model
from bvkit.analyses.train.export import export_model
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.execution.tasks import Runner
from bvkit.model.file import read_model
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import LEARNERS, Pipeline, fit_pipeline
from tests.model.factories import QUICK_SETTINGS, get_trained_model, predict_calls


@pytest.mark.parametrize(
    ("pipeline", "changes"),
    [
        *((Pipeline(learner), {"trials": 2}) for learner in LEARNERS),
        (Pipeline("logistic", "ftest"), {"transform": "clr", "min_prevalence": 0.3}),
        (Pipeline("forest", "gini"), {"transform": "log", "rank": "genus"}),
    ],
)
def test_saved_model_matches_fitted_pipeline(tmp_path, pipeline, changes):
    cohort, settings = simulate(100, 25), replace(QUICK_SETTINGS, **changes)
    dataset = Dataset.from_cohort(replace(cohort, covariates={"age": np.arange(100.0)}), settings)
    fitted = fit_pipeline(dataset, np.arange(70), pipeline, settings, 0)
    export_model(dataset, fitted).save(tmp_path / "model.bvm")
    calls = predict_calls(dataset.cohort, read_model(tmp_path / "model.bvm"))
    expected = fitted.predict_probability(dataset.X)
    assert calls["probability"].to_numpy() == pytest.approx(
        expected, abs=1e-6 if pipeline.model == "xgboost" else 1e-11
    )
    assert np.array_equal(calls["call"] == "positive", expected >= fitted.threshold)


def test_model_file_contains_no_sample_or_subject_ids(tmp_path):
    get_trained_model("svm").save(tmp_path / "model.bvm")
    with zipfile.ZipFile(tmp_path / "model.bvm") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Gardnerella" in content and b"sim00" not in content and b"woman00" not in content


def test_calibration_and_card_detect_overfitting_to_subjects():
    cohort = simulate(60, 30, visits=4, signal=0)
    model = train_model(Dataset.from_cohort(cohort, QUICK_SETTINGS), QUICK_SETTINGS, Runner())
    assert model.card["held_out"][0]["auc_low"] < 0.5
    assert any("not significantly better than chance" in warning for warning in model.card["warnings"])
    assert predict_calls(cohort, model)["probability"].std() < 0.15


def test_calibration_and_card_interval_generalize_to_test_samples():
    model, test_cohort = get_trained_model("forest"), simulate(600, 15, seed=5)
    calls, y = predict_calls(test_cohort, model), test_cohort.labels.y
    assert calls["probability"].mean() == pytest.approx(y.mean(), abs=0.06)
    total = model.card["held_out"][0]
    balanced_accuracy = np.mean(
        [np.mean(calls["call"][y == label] == call) for label, call in enumerate(["negative", "positive"])]
    )
    assert total["balanced_accuracy_low"] < balanced_accuracy < total["balanced_accuracy_high"]
    assert [entry["population"] for entry in model.card["held_out"]] == ["Total", "Group A", "Group B"]


def test_target_specificity_is_met_on_test_samples():
    settings = replace(QUICK_SETTINGS, target_specificity=0.95)
    test_cohort = simulate(800, 15, signal=0.6, seed=5)
    model = train_model(Dataset.from_cohort(simulate(300, 15, signal=0.6), settings), settings, Runner())
    assert np.mean(
        predict_calls(test_cohort, model)["call"][test_cohort.labels.y == 0] == "negative"
    ) == pytest.approx(0.95, abs=0.035)


def test_insufficient_subjects_or_empty_selection_raises():
    with pytest.raises(InputError, match="requires at least 8 subjects per class"):
        train_model(Dataset.from_cohort(simulate(12, 10), QUICK_SETTINGS), QUICK_SETTINGS, Runner())
    with pytest.raises(InputError, match="chose no feature"):
        train_model(
            Dataset.from_cohort(simulate(200, 10, signal=0), QUICK_SETTINGS),
            QUICK_SETTINGS,
            Runner(),
            Pipeline("logistic", "pbcorr"),
        )
