from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bvkit.analyses.compare.design import build_design
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.io.load import load_cohort
from tests.analyses.comparing import make_dataset

SCHEMES = st.sampled_from(["holdout", "kfold"])


def has_disjoint_subjects(dataset, design):
    splits = [split for population_splits in design.splits.values() for split in population_splits.values()]
    return splits and not any(
        np.isin(dataset.subject_ids[train], dataset.subject_ids[test]).any() for train, test in splits
    )


@given(st.integers(0, 99), SCHEMES, st.integers(1, 3))
def test_population_split_is_cohort_split_restricted_to_its_rows(seed, scheme, visits):
    dataset = make_dataset(simulate(150, 6, visits=visits, populations=list("ABC"), seed=seed))
    design = build_design(dataset, CompareSettings(scheme=scheme, seed=seed, repeats=2))
    assert has_disjoint_subjects(dataset, design)
    for population, splits in design.splits.items():
        rows = dataset.get_population_rows()[population]
        assert list(splits) == list(design.splits["Total"])
        for split_id, split in splits.items():
            for side, cohort_side in zip(split, design.splits["Total"][split_id], strict=True):
                np.testing.assert_array_equal(side, np.intersect1d(cohort_side, rows))


@given(st.integers(0, 99), SCHEMES)
def test_splits_are_stratified_by_class_and_population(seed, scheme):
    dataset = make_dataset(simulate(130, 6, populations=list("ABCD"), seed=seed))
    test_fraction = 0.25 if scheme == "holdout" else 0.2
    for population, splits in build_design(dataset, CompareSettings(scheme=scheme, seed=seed)).splits.items():
        sizes = np.bincount(dataset.y[dataset.get_population_rows()[population]])
        for split in splits.values():
            test_counts = np.bincount(dataset.y[split.test], minlength=2)
            assert test_counts.min() > 0
            assert population == "Total" or np.abs(test_counts - test_fraction * sizes).max() < 2


def test_subject_in_two_populations_is_not_split():
    cohort = simulate(60, 6, visits=2)
    dataset = make_dataset(replace(cohort, population=np.resize(np.array(["A", "B"], dtype=object), 120)))
    for scheme in "holdout", "kfold":
        assert has_disjoint_subjects(dataset, build_design(dataset, CompareSettings(scheme=scheme)))


def test_k_fold_tests_each_sample_once_per_repeat():
    design = build_design(make_dataset(simulate(90, 6)), CompareSettings(scheme="kfold", repeats=3))
    test_rows = np.concatenate([split.test for split in design.splits["Total"].values()])
    assert np.bincount(test_rows).tolist() == [3] * 90


def test_study_scheme_removes_test_subjects_from_training():
    study = np.repeat(np.array(["x", "y", "z"], dtype=object), [81, 80, 79])  # Two subjects span two studies.
    dataset = make_dataset(replace(simulate(120, 6, visits=2), study=study))
    design = build_design(dataset, CompareSettings(scheme="study"))
    assert has_disjoint_subjects(dataset, design)
    for split_id, split in design.splits["Total"].items():
        np.testing.assert_array_equal(split.test, np.flatnonzero(study == design.held_out_studies[split_id]))


def test_study_scheme_requires_two_studies():
    with pytest.raises(InputError, match=r"requires at least 2 studies.*`study`"):
        build_design(make_dataset(simulate(40, 6)), CompareSettings(scheme="study"))


@pytest.mark.parametrize("scheme", ["holdout", "kfold"])
def test_gajer_splits_have_disjoint_subjects(data_dir, scheme):
    dataset = make_dataset(load_cohort("gajer2012", InputOptions()))
    assert np.unique(dataset.subject_ids).size == 32
    assert has_disjoint_subjects(dataset, build_design(dataset, CompareSettings(scheme=scheme)))
