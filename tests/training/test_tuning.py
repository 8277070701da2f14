from typing import ClassVar

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, brier_score_loss

from bvkit.evaluation import threshold
from bvkit.evaluation.platt import PlattScaling
from bvkit.training.learners.base import Learner, Range, SampleSet
from bvkit.training.tuning import compute_selection_scores, split_for_tuning, tune_hyperparameters

Y = np.tile(np.int8([0, 0, 1]), 10)
SAMPLES = SampleSet(Y[:, None] * 1.0, Y, np.arange(30), np.ones(1, bool))


class SyntheticLearner(Learner):
    """A learner whose error increases with the distance of `x` from 3."""

    defaults: ClassVar = {"x": 100.0, "n": 2}
    search_space: ClassVar = {"x": Range(0.0, 180.0, log=True), "n": Range(2, 4)}

    def __init__(self, seed=0):
        super().__init__(SAMPLES, seed)
        self.trial_params, self.pruned = [], []

    def fit(self, params):
        raise AssertionError("Tuning must call run_trial, not fit.")

    def run_trial(self, params, Z, should_prune):
        scores = np.abs(Z[:, 0] - abs(np.log((1 + params["x"]) / 4)) / 8)
        self.trial_params.append(params)
        self.pruned.append(should_prune(scores))
        return scores


def test_tuning_runs_trial_count_trials_and_finds_optimum():
    learner = SyntheticLearner()
    selected = tune_hyperparameters(learner, SAMPLES, 50)
    assert len(learner.trial_params) == 50
    assert learner.trial_params[0] == SyntheticLearner.defaults
    assert all(0 <= params["x"] <= 180 and params["n"] in (2, 3, 4) for params in learner.trial_params)
    assert selected["x"] == pytest.approx(3, abs=0.5)
    assert any(learner.pruned)
    assert not learner.pruned[learner.trial_params.index(selected)]
    assert (
        tune_hyperparameters(SyntheticLearner(), SAMPLES, 50)
        == selected
        != tune_hyperparameters(SyntheticLearner(seed=1), SAMPLES, 50)
    )


class FixedGainLearner(SyntheticLearner):
    """The defaults miss five positive samples; other trials correct `corrected_count` of them."""

    def __init__(self, corrected_count):
        super().__init__()
        self.corrected_count = corrected_count

    def run_trial(self, params, Z, should_prune):
        scores = Z[:, 0].copy()
        scores[np.flatnonzero(Y)[0 if params == SyntheticLearner.defaults else self.corrected_count : 5]] = 0
        return scores


def test_select_best_accepts_insignificant_gain():
    learner = FixedGainLearner(corrected_count=2)
    assert tune_hyperparameters(learner, SAMPLES, 5, select_best=True) != SyntheticLearner.defaults


def test_tuning_keeps_defaults_when_gain_is_insignificant():
    assert tune_hyperparameters(FixedGainLearner(corrected_count=2), SAMPLES, 5) == SyntheticLearner.defaults
    assert tune_hyperparameters(FixedGainLearner(corrected_count=5), SAMPLES, 5) != SyntheticLearner.defaults


def test_selection_score_is_balanced_accuracy_minus_brier_score():
    scores = np.random.default_rng(0).random(30)
    expected = balanced_accuracy_score(Y, scores >= 0.4) - brier_score_loss(Y, scores)
    assert compute_selection_scores(scores, Y, 0.4).sum() == pytest.approx(expected)


def test_tuning_split_is_grouped_by_subject_and_requires_both_classes():
    subject_ids = np.arange(30) // 2
    train, test = split_for_tuning(Y, subject_ids, 0)
    assert not set(subject_ids[train]) & set(subject_ids[test])
    assert split_for_tuning(np.int8([0, 0, 0, 0, 1]), np.arange(5), 0) is None


def test_platt_recovers_the_true_curve():
    rng = np.random.default_rng(0)
    margins = rng.normal(5, 0.01, 20_000)
    y = (rng.random(margins.size) < expit(200 * (margins - 5) - 1)).astype(np.int8)
    assert PlattScaling.fit(margins, y).predict_probability(margins) == pytest.approx(
        expit(200 * (margins - 5) - 1), abs=0.02
    )


@pytest.mark.parametrize("margins", [np.zeros(30), np.full(30, np.nan), -1.0 * Y])
def test_platt_returns_prevalence_for_uninformative_margins(margins):
    assert PlattScaling.fit(margins, Y).predict_probability(np.array([-3.0, 3.0])) == pytest.approx(1 / 3)


def test_platt_is_regularized_under_perfect_separation():
    assert PlattScaling.fit(1.0 * Y, Y).predict_probability(np.array([0.0, 1.0])) == pytest.approx(
        [1 / 22, 11 / 12], abs=1e-4
    )


@pytest.mark.parametrize("seed", range(8))
def test_platt_gradient_is_zero_with_heavy_tailed_margins(seed):
    rng = np.random.default_rng(seed)
    y = (np.arange(300) < rng.choice([1, 10, 150])).astype(np.int8)
    margins = np.abs(rng.standard_cauchy(300)) * (1 + 1000.0 * y)
    targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / (302 - y.sum()))
    residuals = PlattScaling.fit(margins, y).predict_probability(margins) - targets
    assert [residuals.mean(), residuals @ margins / margins.sum()] == pytest.approx([0, 0], abs=1e-8)


def test_targets_are_met_on_new_samples_on_average():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 29)
    draws = rng.random((2000, y.size))  # Uniform scores, so a threshold is its own error rate.
    assert np.mean([1 - threshold.find_sensitivity_threshold(row, y, 0.9) for row in draws]) == pytest.approx(
        0.9, abs=0.005
    )
    assert np.mean([threshold.find_specificity_threshold(row, y, 0.9) for row in draws]) == pytest.approx(
        0.9, abs=0.005
    )


def test_thresholds_respect_tied_scores():
    scores, y = np.array([0, 0, 0.5, 0.5, 0.5, 1]), np.array([0, 0, 0, 1, 1, 1])
    assert (scores[y == 1] >= threshold.find_sensitivity_threshold(scores, y, 1)).all()
    assert (scores[y == 0] < threshold.find_specificity_threshold(scores, y, 1)).all()
    assert threshold.find_balanced_accuracy_threshold(scores, y) == 0.25
