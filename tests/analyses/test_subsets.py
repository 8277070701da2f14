from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bvkit.analyses.rank.compute import compute_rankings
from bvkit.analyses.subsets.compute import compute_subset_importance
from bvkit.analyses.subsets.fits import RANKINGS, draw_subsets, fit_subsets
from bvkit.analyses.subsets.importance import build_importance_table
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.cohort.simulate import PLANTED, POPULATION_SPECIFIC
from bvkit.core.errors import InputError
from bvkit.execution.tasks import Runner
from bvkit.kernels.logistic import score_logistic_subsets
from tests.analyses.importance_cases import (
    RANK_SETTINGS,
    SUBSET_SETTINGS,
    permute_labels,
    replace_features,
    simulate_dataset,
)
from tests.kernels import naive_implementations as naive


def assert_tables_equal(expected, actual):
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(table, actual.tables[name], check_exact=True)


def test_simulated_taxa_rank_first():
    tables = compute_subset_importance(simulate_dataset(), SUBSET_SETTINGS, Runner()).tables
    assert set(tables["subset_importance"]["feature"][:5]) == {*PLANTED, POPULATION_SPECIFIC}
    assert (tables["top_n_summary"]["auc_low"] > 0.85).all()
    windows = tables["sliding_window"].groupby("first_place")["auc"].mean()
    assert windows[1] > 0.9 and windows[10:].mean() < 0.6
    top_five = tables["top_n"].query("features == 5")
    np.testing.assert_allclose(tables["top_n_summary"]["auc"], top_five["auc"])


def test_permuted_labels_score_at_chance_despite_selection_from_many_taxa():
    dataset = simulate_dataset(200, 600)
    results = [
        compute_subset_importance(permute_labels(dataset, seed), SUBSET_SETTINGS, Runner()).tables
        for seed in range(3)
    ]
    for name, column in (("top_n", "auc"), ("sliding_window", "auc"), ("subset_folds", "auc_forest")):
        assert np.mean([tables[name][column].mean() for tables in results]) == pytest.approx(0.5, abs=0.05)


def test_tables_are_independent_of_worker_count_and_ranking_reuse():
    dataset = simulate_dataset(60, 20)
    baseline = compute_subset_importance(dataset, SUBSET_SETTINGS, Runner())
    assert_tables_equal(baseline, compute_subset_importance(dataset, SUBSET_SETTINGS, Runner(jobs=2)))
    stages = []
    rank_result = compute_rankings(dataset, replace(RANK_SETTINGS, rank_repeats=2), Runner())
    assert_tables_equal(
        baseline,
        compute_subset_importance(
            dataset, SUBSET_SETTINGS, Runner(progress=lambda stage, *_: stages.append(stage)), rank_result
        ),
    )
    assert not any(stage.startswith("Ranking") for stage in stages)
    assert_tables_equal(
        baseline,
        compute_subset_importance(
            dataset,
            SUBSET_SETTINGS,
            Runner(),
            compute_rankings(dataset, replace(RANK_SETTINGS, seed=1), Runner()),
        ),
    )


def test_importance_matches_its_definition():
    dataset, settings = simulate_dataset(80, 30), replace(SUBSET_SETTINGS, pool=8, subsets=40)
    rank_result = compute_rankings(dataset, replace(RANK_SETTINGS, rankings=RANKINGS), Runner())
    fits = fit_subsets(dataset, rank_result.rankings, settings, Runner())
    table = build_importance_table(fits, rank_result.rankings, rank_result.univariate_statistics)
    assert table["folds"].min() < 5 and table["importance"].is_monotonic_decreasing
    for row in table.itertuples():
        mean_aucs, centered_aucs = [], []
        for fold, auc in zip(fits.folds, fits.subset_auc, strict=True):
            column = dataset.features.index(row.feature)
            contains_feature = (fold.feature_indices[fold.subsets] == column).any(axis=1)
            if contains_feature.any():
                mean_aucs.append(auc[:, contains_feature].mean())
                centered_aucs.append(mean_aucs[-1] - auc.mean())
        assert (row.importance, row.paper_importance, row.folds) == pytest.approx(
            (np.mean(centered_aucs), np.mean(mean_aucs), len(mean_aucs))
        )
    (train, test), columns = fits.folds[0].split, fits.folds[0].feature_indices[fits.folds[0].subsets]
    scores = score_logistic_subsets(dataset.X[train], dataset.y[train], dataset.X[test], columns)
    assert fits.subset_auc[0][1] == pytest.approx([naive.compute_auc(dataset.y[test], row) for row in scores])


def test_subsets_contain_distinct_features_with_balanced_frequency():
    subsets = draw_subsets(83, 5, 3000, np.random.default_rng(0))
    assert subsets.shape == (3000, 5) and (np.diff(subsets) > 0).all()
    assert np.ptp(np.bincount(subsets.ravel())) < 20
    assert len({tuple(row) for row in draw_subsets(7, 5, 3000, np.random.default_rng(0))}) == 21


@pytest.mark.parametrize(("feature_count", "expected_size"), [(1, 1), (2, 1), (4, 2), (5, 2), (6, 5)])
def test_subset_size_is_reduced_for_few_features(feature_count, expected_size):
    dataset = simulate_dataset(120, 6)
    X = np.column_stack(
        [dataset.y + dataset.X[:, 0], np.random.default_rng(0).random((120, feature_count - 1))]
    )
    result = compute_subset_importance(replace_features(dataset, X), SUBSET_SETTINGS, Runner())
    top_row = result.tables["subset_importance"].iloc[0]
    assert (result.subset_size, top_row["feature"]) == (expected_size, "taxon 0")
    assert top_row["importance"] > 0.05 or feature_count == 1


def test_fold_count_is_capped_by_positive_subject_count():
    dataset = replace(simulate_dataset(30, 10), y=(np.arange(30) < 8).astype(np.int8))
    result = compute_subset_importance(dataset, replace(SUBSET_SETTINGS, folds=10), Runner())
    assert result.fold_count == len(result.tables["subset_folds"]) == 8
    assert result.tables["subset_importance"]["importance"].notna().all()


@pytest.mark.parametrize(
    ("negative_count", "mixed_count", "positive_count"), [(4, 8, 4), (0, 8, 20), (30, 3, 5), (1, 20, 0)]
)
def test_every_fold_contains_both_classes_when_labels_change_between_visits(
    negative_count, mixed_count, positive_count
):
    dataset = simulate_dataset(negative_count + mixed_count + positive_count, 6, visits=3)
    y = (dataset.subject_ids >= negative_count + mixed_count) | (
        (dataset.subject_ids >= negative_count) & (np.arange(dataset.y.size) % 3 == 0)
    )
    result = compute_subset_importance(
        replace(dataset, y=y.astype(np.int8)), replace(SUBSET_SETTINGS, folds=12), Runner()
    )
    assert result.tables["subset_folds"]["auc_forest"].count() == result.fold_count >= 8


def test_fold_without_varying_features_is_excluded():
    result = compute_subset_importance(
        replace_features(simulate_dataset(60, 6), np.eye(60)[:, :1]), SUBSET_SETTINGS, Runner()
    )
    assert (len(result.tables["subset_folds"]), result.fold_count) == (4, 5)


@pytest.mark.parametrize(
    ("make_dataset", "reason"),
    [
        (lambda: simulate_dataset(12, 8), simulate_dataset(12, 8).check_sample_size()),
        (lambda: replace_features(simulate_dataset(60, 8), np.ones((60, 1))), "no feature"),
    ],
)
def test_skipped_analysis_reports_reason(make_dataset, reason):
    result = compute_subset_importance(make_dataset(), SUBSET_SETTINGS, Runner())
    assert result.skip_reason.startswith(reason)
    assert list(result.tables["subset_importance"])[:2] == ["feature", "importance"]


def test_pool_not_larger_than_subset_raises_input_error():
    with pytest.raises(InputError, match=r"(--|`)pool\b"):
        SubsetSettings(pool=5)
