"""Nugent categories, and the adjustment and threshold that they follow."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from bvkit.cohort.simulate import simulate
from bvkit.inference.named_models import load_model
from bvkit.model.calibration import Adjustment
from bvkit.model.categories import Categories
from tests.model.factories import make_cohort, predict_calls

COHORT = simulate(60, 20)


@pytest.mark.parametrize("threshold", [None, 0.02, 0.95])
def test_categories_sum_to_one_and_agree_with_calls_at_any_threshold(threshold):
    model = load_model()
    calls = predict_calls(COHORT, model, threshold=threshold)
    probabilities = calls[["probability_normal", "probability_intermediate", "probability"]].to_numpy()
    assert probabilities.min() >= 0 and probabilities.sum(axis=1) == pytest.approx(1)
    is_positive = calls["call"] == "positive"
    assert is_positive.equals(calls["probability"] >= (threshold or model.threshold))
    assert (calls["nugent_category"] != np.where(is_positive, "normal", "bv")).all()


@pytest.mark.parametrize(
    "other", ["L. crispatus", "L. iners", "L. gasseri", "Streptococcus", "Bifidobacterium"]
)
def test_gardnerella_dominated_sample_is_never_normal(other):
    cohort = make_cohort(
        *({"Gardnerella vaginalis": count, other: 1000 - count} for count in (850, 950, 1000))
    )
    assert set(predict_calls(cohort, load_model())["nugent_category"]) <= {"intermediate", "bv"}


def test_cut_point_and_adjustment_match_their_formulas():
    rule = load_model("lactobacillus")
    model = replace(rule, adjustment=Adjustment(2.0, -1.0), categories=Categories(slope=1.0, offset=2.0))
    calls = predict_calls(make_cohort({"L. iners": 600, "Gardnerella": 400}), model)
    log_odds = 2 * logit(0.4) - 1
    assert calls["probability"][0] == pytest.approx(expit(log_odds))
    assert calls["probability_intermediate"][0] == pytest.approx(expit(-log_odds) * expit(log_odds + 2))


def test_model_without_categories_uses_its_nugent_estimate_or_leaves_them_empty():
    molbv, rule = (predict_calls(COHORT, load_model(name)) for name in ("molbv", "lactobacillus"))
    scores = molbv["nugent_estimate"]
    expected = np.select([scores < 4, scores < 7], ["normal", "intermediate"], "bv")
    assert (molbv["nugent_category"] == expected).all()
    assert (rule["nugent_category"] == "").all() and rule["probability_normal"].isna().all()
