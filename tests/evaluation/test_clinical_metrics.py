"""The calibration line, net benefit and error gaps, against hand counts and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from bvkit.evaluation.calibration_line import estimate_calibration_line
from bvkit.evaluation.error_gaps import build_error_gap_table
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.net_benefit import compute_net_benefit


def make_predictions(y, scores, **options):
    y, scores = np.array(y), np.array(scores, dtype=float)
    return HeldOutPredictions.from_samples(y, np.arange(y.size), scores, scores >= 0.5, **options)


def simulate_predictions(seed):
    """The true calibration slope is 0.5."""
    rng = np.random.default_rng(seed)
    logits = rng.uniform(-6, 4, 300)
    return make_predictions((rng.random(300) < expit(0.5 * logits)).astype(int), expit(logits))


def test_weighted_slope_matches_scikit_learn():
    held_out = replace(simulate_predictions(0), weights=1.0 + np.arange(300) % 3)
    reference = LogisticRegression(alpha=0, tol=1e-10)
    reference.fit(logit(held_out.scores)[:, None], held_out.y, sample_weight=held_out.weights)
    assert estimate_calibration_line(held_out)["slope"].value == pytest.approx(
        reference.coef_[0, 0], abs=1e-5
    )


def test_slope_of_two_score_levels_has_the_interval_of_a_log_odds_ratio():
    held_out = make_predictions([1] * 5 + [0] * 15 + [1] * 12 + [0] * 8, expit([0] * 20 + [1] * 20))
    log_odds_ratio, standard_error = np.log(12 * 15 / (8 * 5)), np.sqrt(1 / 5 + 1 / 15 + 1 / 12 + 1 / 8)
    expected = log_odds_ratio + np.array([0, -1.959964, 1.959964]) * standard_error
    assert estimate_calibration_line(held_out)["slope"] == pytest.approx(expected, abs=1e-5)


def test_intercept_of_a_constant_score_is_the_difference_of_logits():
    line = estimate_calibration_line(make_predictions([1] * 10 + [0] * 30 + [1], [0.1] * 40 + [np.nan]))
    expected = logit(0.25) - logit(0.1) + np.array([0, -1.959964, 1.959964]) * np.sqrt(1 / 10 + 1 / 30)
    assert line["intercept"] == pytest.approx(expected, abs=1e-5)
    assert np.isnan(line["slope"].value)


def test_repeated_tests_of_a_sample_do_not_narrow_the_intervals():
    held_out = simulate_predictions(1)
    repeated = held_out.select(np.r_[np.arange(300), np.arange(100), np.arange(50)])
    for name, expected in estimate_calibration_line(held_out).items():
        assert estimate_calibration_line(repeated)[name] == pytest.approx(expected, abs=1e-6)


def test_separated_classes_have_no_slope_and_margins_have_no_line():
    separated = estimate_calibration_line(make_predictions([0, 0, 1, 1], [0, 0.2, 0.8, 1]))
    assert np.isnan(separated["slope"].value) and separated["intercept"].value == pytest.approx(0, abs=1e-6)
    assert np.isnan(
        estimate_calibration_line(make_predictions([0, 1, 0, 1], [-2, -1, 1, 2]))["intercept"].value
    )


def test_net_benefit_matches_hand_count():
    # 3 true positives, 2 false positives, and a no-call with a positive label.
    held_out = make_predictions([1, 1, 1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 1, 0, np.nan, 1, 1, 0, 0, 0])
    assert compute_net_benefit(held_out, held_out.calls, 0.2) == pytest.approx((3.5 - 2 * 0.25) / 10)


def test_population_with_few_positives_has_only_a_false_positive_rate():
    y = np.array([0] * 40 + [1] * 2 + [0] * 40 + [1] * 10)
    held_out = make_predictions(y, np.where(np.arange(y.size) < 16, 1, y))
    table = build_error_gap_table(
        held_out,
        {"A": np.arange(42), "B": np.arange(42, 92)},
        lambda rows, label: (y[rows] == label).sum() >= 8,
        lambda _: np.random.default_rng(0),
    ).set_index(["population", "metric"])
    assert list(table.index) == [("A", "fpr"), ("B", "fnr"), ("B", "fpr")]
    row = table.loc["A", "fpr"]
    assert row[["rate", "others_rate", "subject_count"]].tolist() == pytest.approx([0.4, 0, 40])
    assert row["p_holm"] == row["p_value"] < 0.001
    assert np.isnan(table.loc[("B", "fnr"), "gap"])
