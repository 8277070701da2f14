import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bvkit.evaluation import intervals
from bvkit.evaluation.intervals import (
    compute_calibration_table,
    estimate_differences,
    estimate_metrics,
    estimate_proportion,
)
from bvkit.evaluation.metrics import METRICS, compute_metrics
from bvkit.evaluation.splits import split_holdout


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def simulate_predictions(rng, case_count, control_count, visit_count=1):
    """Half of each score's variance is between subjects."""
    subject_ids = np.repeat(np.arange(case_count + control_count), visit_count)
    y = (subject_ids < case_count).astype(int)
    log_odds = (
        (rng.normal(size=case_count + control_count)[subject_ids] + rng.normal(size=y.size)) / 2**0.5
        + 2 * y
        - 1
    )
    return y, special.expit(log_odds), log_odds > 0, subject_ids


def test_point_estimates_are_means_over_splits(rng):
    y, scores, calls, subject_ids = simulate_predictions(rng, 40, 60)
    splits = rng.integers(3, size=100)
    scores = scores ** (1 + splits)  # Each split's model has a different score scale.
    by_split = pd.DataFrame(
        compute_metrics(*(part[splits == k] for part in (y, scores, calls))) for k in range(3)
    )
    estimates = estimate_metrics(y, scores, calls, subject_ids, rng, splits=splits)
    assert {name: estimates[name].value for name in METRICS} == pytest.approx(dict(by_split.mean()))


@pytest.mark.parametrize("successes", [0, 7, 10])
def test_independent_subjects_approximate_jeffreys_interval(rng, successes):
    estimates = estimate_proportion(np.arange(10) < successes, np.arange(10), rng)
    low, high = stats.beta.ppf([0.025, 0.975], successes + 0.5, 10.5 - successes)
    high = max(high, stats.beta.ppf(0.975, successes, 10 - successes)) if 0 < successes < 10 else high
    assert estimates == pytest.approx((successes / 10, low, high), abs=0.02)


def test_prior_does_not_bias_interval_of_few_subjects_with_many_samples(rng):
    subject_ids, truth = np.repeat(np.arange(10), 30), 0.9
    upper_limits = [estimate_proportion(rng.random(300) < truth, subject_ids, rng).high for _ in range(200)]
    assert np.mean(np.array(upper_limits) < truth) < 0.07


def test_duplicated_samples_do_not_narrow_intervals(rng):
    original = simulate_predictions(rng, 20, 30)
    copies = [np.tile(part, 25) for part in original]
    from_original, from_copies = (
        estimate_metrics(*parts, np.random.default_rng(1)) for parts in (original, copies)
    )
    np.testing.assert_allclose(list(from_original.values()), list(from_copies.values()))


@pytest.mark.parametrize("sizes", [(12, 80, 1), (60, 60, 1), (15, 20, 20)])
def test_intervals_have_nominal_coverage(rng, monkeypatch, sizes):
    monkeypatch.setattr(intervals, "DRAW_COUNT", 400)
    truth = compute_metrics(*simulate_predictions(rng, 2000 * sizes[0], 2000 * sizes[1])[:3])
    runs = [estimate_metrics(*simulate_predictions(rng, *sizes), rng) for _ in range(250)]
    for name in METRICS:
        assert 0.9 <= np.mean([run[name].low <= truth[name] <= run[name].high for run in runs]) < 1, name


def test_widening_restores_coverage_for_models_trained_on_noise(rng, monkeypatch):
    monkeypatch.setattr(intervals, "DRAW_COUNT", 400)
    y, subject_ids, covered = np.arange(120) % 2, np.arange(120), {True: [], False: []}
    for _ in range(200):
        X, parts = rng.normal(size=(120, 5)), []
        for split_id in range(10):
            train, test = split_holdout(y, subject_ids, 0.25, rng)
            parts.append((test, X[test] @ (X[train].T @ (y[train] - 0.5)), np.full(test.size, split_id)))
        rows, scores, splits = map(np.concatenate, zip(*parts, strict=True))
        for is_trained, successes in covered.items():
            estimates = estimate_metrics(
                y[rows], scores, scores > 0, rows, rng, splits=splits, is_trained=is_trained
            )
            successes.append(estimates["balanced_accuracy"].low <= 0.5 <= estimates["balanced_accuracy"].high)
    assert np.mean(covered[False]) < 0.92 <= np.mean(covered[True])


def test_difference_is_paired(rng):
    y, scores, calls, subject_ids = simulate_predictions(rng, 100, 100)
    worse_calls = calls & ~np.isin(subject_ids, np.flatnonzero(calls & (y == 1))[:8])
    estimates = estimate_differences(y, (scores, calls), (scores, worse_calls), subject_ids, rng)
    assert (estimates["sensitivity"].value, estimates["fnr"].value) == pytest.approx((0.08, -0.08))
    assert estimates["balanced_accuracy"].low > 0
    assert estimates["specificity"].low < estimates["specificity"].value == 0 < estimates["specificity"].high


def test_predictive_values_depend_on_prevalence(rng):
    y, scores, calls, subject_ids = simulate_predictions(rng, 50, 150)
    observed, low_prevalence = (
        estimate_metrics(y, scores, calls, subject_ids, rng, prevalence=p) for p in (None, 0.01)
    )
    assert observed["ppv"].value == pytest.approx(y[calls].mean())
    assert low_prevalence["ppv"].high < 0.1 and low_prevalence["npv"].low > 0.99


def test_calibration_table_bins_scores(rng):
    bins = compute_calibration_table(
        np.array([0, 0, 1, 1, 0]), np.array([0, 0.1, 0.9, 1, 0.95]), np.arange(5), rng
    )
    np.testing.assert_allclose(bins[["women", "mean_score", "observed"]], [[2, 0.05, 0], [3, 0.95, 2 / 3]])


@pytest.mark.filterwarnings("error")
def test_absent_class_gives_nan(rng):
    estimates = estimate_metrics(*simulate_predictions(rng, 0, 9), rng)
    assert (
        np.isnan([*estimates["sensitivity"], *estimates["auc"]]).all()
        and not np.isnan(estimates["specificity"]).any()
    )


def test_pooled_splits_keep_point_estimate_and_widen_interval():
    subject_ids = np.arange(200)
    y, scores = subject_ids % 2, np.random.default_rng(0).random(200)
    unsplit, pooled = (
        intervals.estimate_metrics(y, scores, scores > 0.5, subject_ids, np.random.default_rng(1), **options)[
            "auc"
        ]
        for options in ({}, {"splits": subject_ids // 20, "pooled": True})
    )
    assert pooled.value == pytest.approx(unsplit.value)
    assert (pooled.high - pooled.low) / (unsplit.high - unsplit.low) == pytest.approx(2**0.5, abs=0.1)
