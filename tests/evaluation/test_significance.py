import numpy as np
import pytest
from scipy import stats

from bvkit.evaluation.intervals import Estimate
from bvkit.evaluation.significance import (
    adjust_p_values_holm,
    classify_difference,
    compute_p_value_from_interval,
    run_corrected_t_test,
)

DIFFERENCES = np.array([0.06, 0.02, 0.05, 0.07, -0.01, 0.08, 0.09, 0.1])


def test_zero_overlap_equals_paired_t_test():
    uncorrected = stats.ttest_1samp(DIFFERENCES, 0)
    assert run_corrected_t_test(DIFFERENCES, 0) == pytest.approx(
        (DIFFERENCES.mean(), *uncorrected.confidence_interval(), uncorrected.pvalue)
    )


def test_overlap_widens_interval_by_nadeau_bengio_factor():
    uncorrected, corrected = (
        run_corrected_t_test(DIFFERENCES, 0),
        run_corrected_t_test(np.r_[DIFFERENCES, np.nan], 1 / 3),
    )
    assert (corrected.high - corrected.low) / (uncorrected.high - uncorrected.low) == pytest.approx(
        (1 + 8 / 3) ** 0.5
    )


def test_equal_or_single_differences_are_not_significant():
    assert np.isnan(run_corrected_t_test(np.full(3, 0.125), 1 / 3).p_value)
    assert np.isnan(run_corrected_t_test(DIFFERENCES[:1], 1 / 3).p_value)


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((-0.28, -0.52, -0.04), "behind"),
        ((0.1, 0.01, 0.2), "ahead"),
        ((-0.02, -0.04, -0.01), "equivalent"),
        ((0, -0.06, 0.04), "undetermined"),
        ((np.nan,) * 3, "undetermined"),
    ],
)
def test_interval_decides_classification(interval, expected):
    assert classify_difference(Estimate(*interval), 0.05) == expected


def test_holm_adjustment_matches_r():
    np.testing.assert_allclose(
        adjust_p_values_holm([0.01, 0.04, np.nan, 0.03, 0.6]), [0.04, 0.09, np.nan, 0.09, 0.6]
    )


@pytest.mark.parametrize("interval", [(0.2, 0, 0.9), (-0.2, -0.3, 0)])
def test_confidence_limit_at_zero_gives_p_value_of_five_percent(interval):
    assert compute_p_value_from_interval(*interval) == pytest.approx(0.05)
