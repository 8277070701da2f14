import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bvkit.evaluation.splits import split_holdout, split_k_fold, split_leave_one_group_out


@given(st.integers(0, 10**6), st.integers(2, 10))
def test_splits_have_disjoint_subjects_and_folds_cover_all_rows(seed, fold_count):
    rng = np.random.default_rng(seed)
    subject_ids, y = rng.integers(0, 25, 90), rng.integers(0, 2, 90)
    splits = split_k_fold(y, subject_ids, fold_count, rng)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(90))
    for train, test in [*splits, split_holdout(y, subject_ids, 0.25, rng)]:
        assert test.size and train.size + test.size == 90
        assert not set(subject_ids[train]) & set(subject_ids[test])


@given(st.integers(0, 10**6), st.integers(10, 60))
def test_splits_are_stratified_by_class(seed, positive_count):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(120) < positive_count).astype(np.int8)
    counts = [y[split.test].sum() for split in split_k_fold(y, np.arange(120), 10, rng)]
    assert max(counts) - min(counts) <= 1
    test = split_holdout(y, np.arange(120), 0.25, rng).test
    assert test.size == 30 and abs(y[test].sum() - positive_count / 4) < 1


def test_each_study_is_held_out_once():
    splits = split_leave_one_group_out(np.array(["b", "a", "b"], dtype=object))
    assert {name: split.test.tolist() for name, split in splits.items()} == {"a": [1], "b": [0, 2]}
