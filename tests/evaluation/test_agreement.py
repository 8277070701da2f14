import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score

from bvkit.evaluation.agreement import estimate_agreement


def estimate(observed, predicted, weights=1.0):
    subject_ids, rng = np.arange(observed.size), np.random.default_rng(0)
    return estimate_agreement(observed, predicted, subject_ids, weights * np.ones(observed.size), rng)


def test_weighted_agreement_matches_scikit_learn():
    rng = np.random.default_rng(0)
    observed, weights = rng.integers(3, size=90), rng.uniform(1, 5, 90)
    predicted = np.where(rng.random(90) < 0.6, observed, rng.integers(3, size=90))
    estimates = estimate(observed, predicted, weights)
    expected = {
        "weighted_kappa": cohen_kappa_score(observed, predicted, weights="quadratic", sample_weight=weights),
        "linear_kappa": cohen_kappa_score(observed, predicted, weights="linear", sample_weight=weights),
        "mean_recall": balanced_accuracy_score(observed, predicted, sample_weight=weights),
    }
    for name, value in expected.items():
        assert estimates[name].value == pytest.approx(value)
        assert estimates[name].low < value < estimates[name].high


def test_no_call_is_a_uniform_guess_and_perfect_recall_has_an_interval():
    estimates = estimate(np.repeat([0, 2], 10), np.repeat([0, -1], 10))
    assert estimates["recall_bv"].value == pytest.approx(1 / 3)
    assert estimates["recall_normal"].low < 0.85 and estimates["recall_normal"].value == 1
    assert np.isnan(estimates["recall_intermediate"].value)
