from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bvkit.analyses.rank.compute import compute_rankings
from bvkit.analyses.rank.settings import RankSettings
from bvkit.analyses.rank.univariate import compute_univariate_statistics
from bvkit.cohort.simulate import PLANTED, POPULATION_SPECIFIC
from bvkit.core.errors import InputError
from bvkit.evaluation.significance import adjust_p_values_holm
from bvkit.execution.tasks import Runner
from bvkit.training.associations import compute_pearson
from tests.analyses.importance_cases import RANK_SETTINGS, replace_features, simulate_dataset


def test_simulated_taxa_rank_first_under_every_method():
    tables = compute_rankings(simulate_dataset(), RANK_SETTINGS, Runner()).tables
    top_features = tables["feature_ranks"].head(5).set_index("feature")
    assert set(top_features.index) == {*PLANTED, POPULATION_SPECIFIC}
    assert list(top_features.loc[list(PLANTED), "with_bv"]) == ["lower", "higher", "higher", "higher"]
    assert (top_features["p_holm"] < 0.001).all()
    simulated_taxa = tables["rankings"][tables["rankings"]["feature"].isin(PLANTED)]
    assert len(simulated_taxa) == 4 * len(RANK_SETTINGS.rankings)
    assert (simulated_taxa["place"] <= 6).all()
    # A single decision tree can omit one of the simulated taxa.
    assert (simulated_taxa.query("ranking != 'entropy'")["chosen"] == 1).all()


def test_importance_is_mean_over_training_sets_of_all_repeats():
    dataset = simulate_dataset(60, 12)
    result = compute_rankings(
        dataset, replace(RANK_SETTINGS, rankings=("pearson",), rank_repeats=3, top=4), Runner()
    )
    correlations = np.abs(
        [compute_pearson(dataset.X[train], dataset.y[train]) for train, _ in result.rankings.splits]
    )
    table = result.tables["rankings"].set_index("feature").loc[list(dataset.features)]
    assert len({split.test.tobytes() for split in result.rankings.splits}) == 15
    np.testing.assert_allclose(table["importance"], correlations.mean(axis=0))
    np.testing.assert_allclose(table["chosen"], (stats.rankdata(-correlations, axis=1) <= 4).mean(axis=0))


def test_rankings_are_independent_of_test_rows_and_splits_group_subjects():
    dataset = simulate_dataset(40, 20, visits=3)
    settings = replace(RANK_SETTINGS, transform="clr", min_prevalence=0.2)
    before = compute_rankings(dataset, settings, Runner()).rankings
    assert all(
        set(dataset.subject_ids[train]).isdisjoint(dataset.subject_ids[test]) for train, test in before.splits
    )
    X = dataset.X.copy()
    X[before.splits[0].test] = np.random.default_rng(0).random(20)
    after = compute_rankings(replace(dataset, X=X), settings, Runner()).rankings
    assert (before.scores[0] == after.scores[0]).all() and (before.ranks[0] == after.ranks[0]).all()
    assert (before.scores[1] != after.scores[1]).any()


def test_tables_are_independent_of_worker_count():
    serial, parallel = (
        compute_rankings(simulate_dataset(60, 20), RANK_SETTINGS, Runner(jobs=jobs)).tables for jobs in (1, 2)
    )
    for name, table in serial.items():
        pd.testing.assert_frame_equal(table, parallel[name], check_exact=True)


def test_filtered_and_constant_features_rank_last():
    dataset = simulate_dataset(60, 6)
    X = np.column_stack([np.zeros(60), np.arange(60) == 7, dataset.X[:, :5]])
    ranks = compute_rankings(
        replace_features(dataset, X), replace(RANK_SETTINGS, min_prevalence=0.1), Runner()
    ).tables["feature_ranks"]
    assert set(ranks["feature"][-2:]) == {"taxon 0", "taxon 1"}
    assert not ranks["chosen"][-2:].any()


def test_rank_sum_p_values_are_at_least_wilcoxon_p_values():
    dataset = simulate_dataset(200, 30, signal=0.3)
    actual = compute_univariate_statistics(dataset, RANK_SETTINGS)
    reference = stats.mannwhitneyu(dataset.X[dataset.y == 1], dataset.X[dataset.y == 0], use_continuity=False)
    np.testing.assert_allclose(
        actual["auc_alone"], reference.statistic / dataset.y.sum() / (1 - dataset.y).sum()
    )
    assert (actual["p_holm"] >= adjust_p_values_holm(reference.pvalue) * (1 - 1e-9)).all()
    assert actual["p_holm"].min() < 0.01


def test_duplicated_samples_do_not_inflate_significance():
    subject_ids = np.repeat(np.arange(30), 40)
    noise = np.random.default_rng(0).random((30, 200))[subject_ids]
    duplicated = replace(
        replace_features(simulate_dataset(30, 6), noise),
        y=(subject_ids % 2).astype(np.int8),
        subject_ids=subject_ids,
    )
    assert compute_univariate_statistics(duplicated, RANK_SETTINGS)["p_holm"].min() > 0.05


def test_subject_with_half_the_samples_does_not_mask_associations():
    dataset = simulate_dataset(100, 12)
    rows = np.r_[np.arange(100), np.full(100, dataset.y.argmax())]
    unbalanced = replace(dataset, X=dataset.X[rows], y=dataset.y[rows], subject_ids=rows)
    statistics = compute_univariate_statistics(unbalanced, RANK_SETTINGS).set_index("feature")
    assert statistics.loc[list(PLANTED), "p_holm"].max() < 0.001


def test_clr_does_not_make_rare_or_absent_taxa_significant():
    dataset, clr = simulate_dataset(200, 8), replace(RANK_SETTINGS, transform="clr", rankings=("pearson",))
    dataset = replace_features(
        dataset, np.column_stack([dataset.X, np.zeros(200), 1e-3 * (np.arange(200) == 0)])
    )
    table = compute_rankings(dataset, clr, Runner()).tables["feature_ranks"].set_index("feature")
    assert table.loc["taxon 8", "chosen"] == 0 and table.loc["taxon 8", "with_bv"] == ""
    assert table.loc["taxon 9", "p_holm"] > 0.5
    pd.testing.assert_series_equal(
        *(compute_univariate_statistics(dataset, settings)["p_holm"] for settings in (clr, RANK_SETTINGS))
    )


def test_too_few_subjects_gives_empty_tables_with_standard_columns():
    skipped, complete = (
        compute_rankings(simulate_dataset(subject_count, 8), RANK_SETTINGS, Runner())
        for subject_count in (12, 60)
    )
    assert skipped.skip_reason == simulate_dataset(12, 8).check_sample_size() is not None
    for name, table in skipped.tables.items():
        assert table.empty and set(table) <= set(complete.tables[name])


def test_invalid_rankings_raise_input_error():
    with pytest.raises(InputError, match="Did you mean 'relieff'"):
        compute_rankings(simulate_dataset(12, 8), RankSettings(rankings=("ReliefF",)), Runner())
    with pytest.raises(InputError, match=r"rankings`? (names no ranking|is empty)"):
        RankSettings(rankings=())
