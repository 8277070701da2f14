import numpy as np
import pytest

import bvkit
from bvkit.analyses.select.compute import select_samples

PROBABILITY = np.r_[np.nan, np.random.default_rng(0).beta(0.3, 0.6, 59)]


@pytest.mark.parametrize("count", [1, 2, 7, 20, 43, 58, 59])
@pytest.mark.parametrize("probability", [PROBABILITY, PROBABILITY.round()], ids=["distinct", "tied"])
def test_selection_has_count_samples_that_represent_all_calls(probability, count):
    selection = select_samples(probability, np.arange(60), count, np.random.default_rng(0))
    assert np.unique(selection.rows).size == count and 0 not in selection.rows
    assert selection.sampling_probability.max() <= 1
    assert np.sum(1 / selection.sampling_probability) == pytest.approx(59)


def test_sampling_probability_is_the_frequency_of_selection():
    rng, totals = np.random.default_rng(0), np.zeros(60)
    for _ in range(1000):
        selection = select_samples(PROBABILITY, np.arange(60) % 7, 21, rng)
        totals[selection.rows] += 1 / selection.sampling_probability
    assert totals[1:] / 1000 == pytest.approx(1, abs=0.2)


def test_selection_spreads_over_subjects():
    subject_ids = np.repeat(np.arange(7), 10)
    selection = select_samples(np.full(70, 0.5), subject_ids, 7, np.random.default_rng(0))
    assert sorted(subject_ids[selection.rows]) == list(range(7))


def test_seed_determines_the_selection_and_a_filled_file_is_kept(tmp_path):
    cohort, path = bvkit.simulate(60, 30), tmp_path / "slides.csv"
    first = bvkit.select(cohort, output=path, count=20)
    assert first.equals(bvkit.select(cohort, output=path, count=20))
    assert not first.equals(bvkit.select(cohort, count=20, seed=1))
    first.assign(nugent=3).to_csv(path, index=False)
    with pytest.raises(bvkit.InputError, match="already exists"):
        bvkit.select(cohort, output=path, count=20)
    with pytest.raises(bvkit.InputError, match="60 of 60"):
        bvkit.select(cohort, count=61)
