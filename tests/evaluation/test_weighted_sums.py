"""Bootstrap draws for cohorts so large that most subjects are pooled."""

import numpy as np
import pytest
from scipy import stats

from bvkit.evaluation.intervals import estimate_proportion
from bvkit.evaluation.weighted_sums import draw_weighted_sums

SUBJECT_COUNT = 6000


@pytest.mark.parametrize("event_count", [1, 5, 600, 3000, 5997])
def test_proportion_follows_its_beta_distribution(event_count):
    terms = np.array([np.arange(SUBJECT_COUNT) < event_count, np.ones(SUBJECT_COUNT)])
    events, totals = draw_weighted_sums(terms, 4000, np.random.default_rng(0))
    expected = stats.beta(event_count, SUBJECT_COUNT - event_count)
    assert stats.kstest(events / totals, expected.cdf).statistic < 0.03


def test_draws_have_the_mean_and_covariance_of_exponential_weights():
    rng = np.random.default_rng(0)
    first, second = rng.lognormal(0, 1, (2, SUBJECT_COUNT))
    terms = np.array([first, second, first + second, np.zeros(SUBJECT_COUNT)])
    sums = draw_weighted_sums(terms, 4000, rng)
    np.testing.assert_allclose(sums.mean(axis=1), terms.sum(axis=1), rtol=0.002)
    np.testing.assert_allclose(np.cov(sums), terms @ terms.T, rtol=0.15)
    np.testing.assert_allclose(sums[2], sums[0] + sums[1])


def test_no_errors_give_an_interval_of_the_prior_alone():
    estimate = estimate_proportion(np.ones(SUBJECT_COUNT), np.arange(SUBJECT_COUNT), np.random.default_rng(0))
    assert (estimate.value, estimate.high) == pytest.approx((1, 1))
    assert 1 - estimate.low == pytest.approx(stats.beta(0.5, SUBJECT_COUNT).ppf(0.975), rel=0.2)
