from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import bvkit
from bvkit.cli.main import main
from bvkit.cohort.labels import MISSING
from bvkit.model.categories import Categories
from tests.files import write_cohort
from tests.model.factories import get_trained_model, make_cohort, make_linear_model, predict_calls

FRACTIONS = np.random.default_rng(0).uniform(0.05, 0.95, 1500)
UNLABELLED = make_cohort(
    *({"Lactobacillus": 1e4 * (1 - each), "Gardnerella": 1e4 * each} for each in FRACTIONS)
)
MODEL = replace(make_linear_model(UNLABELLED, [0, 8], -4), categories=Categories(slope=0.5))
PROBABILITY = expit(8 * FRACTIONS - 4)


def make_labelled_cohort(probability, label_count=FRACTIONS.size, intermediate_rate=None):
    rng = np.random.default_rng(1)
    y = (rng.random(FRACTIONS.size) < probability).astype(np.int8)
    category = np.full(y.size, MISSING)
    if intermediate_rate is not None:
        category = np.where(y == 1, 2, rng.random(y.size) < intermediate_rate)
    y[label_count:] = MISSING
    labels = bvkit.simulate(8, 10).labels
    return replace(UNLABELLED, labels=replace(labels, y=y, category=category, score=np.full(y.size, np.nan)))


def get_performance(model):
    return pd.DataFrame(model.card["local_calibration"]["performance"]).set_index("stage")


def test_many_labels_recover_the_laboratorys_probabilities():
    expected = expit(1.5 * logit(PROBABILITY) - 2.5)
    calibrated = bvkit.calibrate(make_labelled_cohort(expected), MODEL)
    assert predict_calls(UNLABELLED, calibrated)["probability"].to_numpy() == pytest.approx(
        expected, abs=0.06
    )
    assert calibrated.threshold == pytest.approx(expected.mean(), abs=0.03)
    assert get_performance(calibrated).loc["change", "brier_high"] < 0


def test_labels_adjust_the_intermediate_category():
    rate = expit(0.5 * logit(PROBABILITY) - 1.5)
    calls = predict_calls(UNLABELLED, bvkit.calibrate(make_labelled_cohort(PROBABILITY, 1500, rate), MODEL))
    expected = np.mean((1 - PROBABILITY) * rate)
    assert calls["probability_intermediate"].mean() == pytest.approx(expected, abs=0.015)


def test_few_labels_change_few_calls():
    calibrated = bvkit.calibrate(make_labelled_cohort(PROBABILITY, 4), replace(MODEL, offset_sd=0.5))
    before, after = (predict_calls(UNLABELLED, model)["call"] for model in (MODEL, calibrated))
    assert np.mean(before == after) > 0.9
    assert "too few to tell" in repr(calibrated)


def test_calibrations_compose_but_not_on_one_table():
    cohort = make_labelled_cohort(expit(logit(PROBABILITY) - 2))
    first = bvkit.calibrate(cohort.take(np.arange(700)), MODEL)
    second = bvkit.calibrate(cohort.take(np.arange(700, 1500)), first, threshold=0.7)
    assert (second.adjustment.offset, second.threshold) == pytest.approx((-2, 0.7), abs=0.3)
    assert second.threshold == 0.7
    with pytest.raises(bvkit.InputError, match="already calibrated"):
        bvkit.calibrate(cohort.take(np.arange(700)), first)


def test_cross_validation_does_not_flatter_random_labels():
    calibrated = bvkit.calibrate(make_labelled_cohort(0.5, 200), MODEL)
    assert get_performance(calibrated).loc["after", "balanced_accuracy_low"] < 0.5
    assert "belongs to its sample" in calibrated.card["warnings"][0]


@pytest.mark.parametrize("label_count", [0, 1])
def test_too_few_labels_are_rejected(label_count):
    with pytest.raises(bvkit.InputError, match="Calibration requires"):
        bvkit.calibrate(make_labelled_cohort(PROBABILITY, label_count), MODEL)


@pytest.mark.parametrize("name", ["builtin", "lactobacillus", "log-ratio", "molbv", "valencia", "trained"])
def test_any_model_is_saved_with_calibrated_probabilities(name, tmp_path, data_dir):
    cohort, path = bvkit.simulate(150, 15, seed=2), tmp_path / "laboratory.bvm"
    bvkit.calibrate(cohort, get_trained_model() if name == "trained" else name, path)
    probability = predict_calls(cohort, bvkit.load_model(path))["probability"].to_numpy()
    assert np.nanmean(probability - cohort.labels.y) == pytest.approx(0, abs=0.03)


def test_filled_selection_is_metadata_for_calibrate_and_validate(tmp_path, capsys):
    cohort = bvkit.simulate(150, 15, seed=2)
    table = write_cohort(tmp_path, cohort)[0]
    slides_path, model_path = str(tmp_path / "slides.csv"), str(tmp_path / "laboratory.bvm")
    assert main(["select", table, "--count", "60", "-o", slides_path]) == 0
    slides = pd.read_csv(slides_path)
    slides["Nugent"] = cohort.metadata.loc[slides["sample_id"], "nugent"].to_numpy()
    slides.to_csv(slides_path, index=False)
    assert main(["calibrate", table, "--metadata", slides_path, "--label", "nugent", "-o", model_path]) == 0
    assert "60 labelled samples" in (output := capsys.readouterr().out) and "in 150 samples" in output

    result = bvkit.validate(bvkit.read(table, metadata=slides_path, label="nugent"), model_path)
    assert any("calibrated on this table" in warning for warning in result.warnings)
    weights = result.tables["predictions"]["sampling_weight"].to_numpy()
    assert weights == pytest.approx(1 / slides["sampling_probability"].to_numpy())
