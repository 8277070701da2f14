from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from bvkit import load_model, simulate
from bvkit.cohort.labels import MISSING
from bvkit.evaluation.prevalence import estimate_cohort_prevalence, estimate_offset_sd, estimate_prevalence
from bvkit.evaluation.sampling import compute_sampling_weights

LIMITS = ["prevalence", "prevalence_low", "prevalence_high"]


def estimate_total(probability, offset_sd=0.8, **keywords):
    return estimate_prevalence(np.asarray(probability), offset_sd, **keywords).table.iloc[0]


def draw_cohort(rng, sample_count, offset):
    probability = expit(rng.normal(-1, 2.5, sample_count))
    return probability, (rng.random(sample_count) < expit(logit(probability) + offset)).astype(int)


@pytest.mark.parametrize("positive_count", [0, 3, 12, 30])
def test_complete_labels_give_the_wilson_interval(positive_count):
    total = estimate_total(np.full(30, 0.9), y=(np.arange(30) < positive_count).astype(int))
    expected = stats.binomtest(positive_count, 30).proportion_ci(method="wilson")
    assert total["method"] == "labels"
    assert list(total[LIMITS]) == pytest.approx([positive_count / 30, *expected])


@pytest.mark.parametrize("positive_count", [0, 4])
def test_repeated_samples_do_not_narrow_the_interval(positive_count):
    y = (np.arange(12) < positive_count).astype(int)
    single = estimate_total(np.full(12, 0.5), y=y)
    repeated = estimate_total(np.full(240, 0.5), y=np.repeat(y, 20), subject_ids=np.repeat(np.arange(12), 20))
    assert repeated["subject_count"] == 12
    assert repeated["prevalence_high"] >= single["prevalence_high"]


def test_without_labels_the_interval_keeps_the_error_between_cohorts():
    total = estimate_total([*np.tile([0.2, 0.6], 50_000), np.nan], offset_sd=0.3)
    assert (total["method"], total["sample_count"]) == ("model", 100_000)
    expected = [expit(logit([0.2, 0.6]) + offset).mean() for offset in (0, -1.96 * 0.3, 1.96 * 0.3)]
    assert list(total[LIMITS]) == pytest.approx(expected, abs=0.01)


def test_rule_with_certain_probabilities_still_has_a_wide_interval():
    total = estimate_total(np.tile([0.0, 1.0], 5000), offset_sd=np.nan)
    assert total["prevalence_low"] < 0.2 and total["prevalence_high"] > 0.8


def test_dropped_intermediate_labels_count_as_negative():
    cohort = simulate(60, 10)
    labels = replace(cohort.labels, y=np.where(cohort.labels.category == 1, MISSING, cohort.labels.y))
    assert (labels.y == MISSING).any()
    total = estimate_cohort_prevalence(replace(cohort, labels=labels), load_model(), np.full(60, 0.9)).total
    assert total.estimate.value == pytest.approx(cohort.labels.y.mean())


def test_usable_no_calls_widen_the_interval_and_failed_samples_do_not():
    probability = np.repeat([0.9, np.nan], 50)
    failed, usable = (estimate_total(probability, is_usable=np.arange(100) < count) for count in (50, 100))
    assert list(failed[LIMITS]) == pytest.approx(list(estimate_total(probability[:50])[LIMITS]))
    expected = [0.9, failed["prevalence_low"] / 2, (1 + failed["prevalence_high"]) / 2]
    assert list(usable[LIMITS]) == pytest.approx(expected)


def test_flat_prior_gives_the_prediction_powered_estimate():
    # p(1 - p) is constant, so the ratio form equals the mean prediction plus the weighted mean residual.
    probability = np.repeat([0.2, 0.8], [80, 20])
    y, sampling = np.full(100, MISSING), np.full(100, np.nan)
    y[:4], sampling[:4] = [0, 0, 1, 1], 4 / 80
    y[-10:], sampling[-10:] = [0] * 3 + [1] * 7, 10 / 20
    total = estimate_total(probability, 1e6, y=y, sampling_probabilities=sampling)
    assert total["method"] == "prediction-powered"
    assert total["prevalence"] == pytest.approx(0.32 + (80 * 0.3 + 20 * -0.1) / 100)


def test_table_of_only_the_selected_samples_is_weighted():
    sampling = np.repeat([0.1, 0.5], 10)
    total = estimate_total(np.full(20, 0.5), y=np.repeat([0, 1], 10), sampling_probabilities=sampling)
    assert total["prevalence"] == pytest.approx(20 / 120)


def test_label_without_a_probability_represents_only_itself():
    probabilities = np.r_[0.5, 0.25, np.full(5, np.nan)]
    assert list(compute_sampling_weights(probabilities, np.arange(7) < 3).label) == [2, 4, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("offset", [0, -2.5])
def test_interval_with_40_labels_covers_the_prevalence(offset):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        probability, y = draw_cohort(rng, 2000, offset)
        total = estimate_total(probability, y=np.where(np.arange(2000) < 40, y, MISSING))
        covered.append(total["prevalence_low"] <= y.mean() <= total["prevalence_high"])
    assert np.mean(covered) > 0.9


def test_difference_of_independent_groups_is_newcombes_interval():
    y = np.repeat([1, 0, 1, 0], [48, 32, 56, 14])  # Example (a) of Newcombe 1998, Stat Med 17:873.
    groups = {"control": np.arange(80), "treated": np.arange(80, 150)}
    (row,) = estimate_prevalence(np.full(150, 0.5), 1, y=y, groups=groups).compare_groups().itertuples()
    assert (row.group, row.reference) == ("treated", "control")
    limits = [row.difference, row.difference_low, row.difference_high]
    assert limits == pytest.approx([0.2, 0.0524, 0.3339], abs=1e-4)


def test_shared_subjects_narrow_a_difference():
    y = np.r_[np.arange(60) < 30, np.arange(60) < 24].astype(int)
    groups = {"before": np.arange(60), "after": np.arange(60, 120)}
    independent, paired = (
        estimate_prevalence(np.full(120, 0.5), 1, y=y, subject_ids=ids, groups=groups).compare_groups()
        for ids in (None, np.tile(np.arange(60), 2))
    )
    assert paired["difference_high"][0] < 0 < independent["difference_high"][0]


def test_group_without_labels_receives_the_cohorts_correction():
    y = np.where(np.arange(200) < 50, 0, MISSING)
    groups = {"unstained": np.arange(100, 199), "no calls": np.array([199])}
    table = estimate_prevalence(np.r_[np.full(199, 0.5), np.nan], 0.8, y=y, groups=groups).table
    assert table["prevalence"][1] < 0.1
    assert table["sample_count"][2] == 0
    assert table.loc[2, LIMITS].isna().all()


def test_offset_sd_recovers_the_simulated_offsets():
    rng = np.random.default_rng(0)
    cohorts = [draw_cohort(rng, 5000, offset) for offset in [-0.5, 0.5] * 30]
    assert estimate_offset_sd(cohorts) == pytest.approx(0.5, abs=0.03)
