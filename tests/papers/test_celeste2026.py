from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.cohort.simulate import simulate
from bvkit.core.settings.base import RunSettings
from bvkit.execution.tasks import Runner
from bvkit.papers.celeste2026 import reproduce
from bvkit.papers.celeste2026_boundaries import compare_population_maps
from bvkit.papers.celeste2026_settings import build_published_settings
from bvkit.papers.reproduction import load_published_values
from bvkit.training import pipeline
from bvkit.training.dataset import Dataset

POPULATIONS = ["Total", "White", "Black", "Asian", "Other"]


@pytest.fixture(scope="module")
def reproduction(data_dir):
    """A reduced grid: `reproduce` forwards the `CompareSettings` fields to the comparison."""
    return reproduce(CompareSettings(effort="quick", repeats=2, models=("logistic", "forest")), Runner())


@pytest.fixture(scope="module")
def tables(reproduction):
    named_tables = [item for section in reproduction.sections for item in section.tables.items()]
    assert len(named_tables) == len(dict(named_tables))
    return dict(named_tables)


def test_published_lists_contain_sixteen_taxa():
    paper = load_published_values("celeste2026")
    key_taxa = {taxon for population in paper["populations"].values() for taxon in population["key_taxa"]}
    assert key_taxa == {*paper["protective"], *paper["dysbiotic"]}
    assert len(key_taxa) == 16


@pytest.mark.parametrize("effort", ["standard", "full"])
def test_settings_specify_the_published_grid(effort):
    settings = build_published_settings(RunSettings(effort=effort))
    assert (len(settings.model_names), len(settings.selector_names), settings.trial_count) == (5, 6, 50)
    assert (settings.resolved_scheme, settings.repeat_count, settings.test_fraction) == ("holdout", 10, 0.25)


def test_published_settings_tune_for_the_best_trial_at_one_half(monkeypatch):
    recorded_options = []

    def record_options(learner, validation, trial_count, **options):
        recorded_options.append(options)
        return learner.defaults

    monkeypatch.setattr(pipeline, "tune_hyperparameters", record_options)
    settings = build_published_settings(RunSettings())
    dataset = Dataset.from_cohort(simulate(60, 6), settings)
    fitted = pipeline.fit_pipeline(dataset, np.arange(60), pipeline.Pipeline("logistic"), settings, 0)
    assert recorded_options == [{"threshold": 0.5, "select_best": True}]
    assert fitted.threshold == 0.5 != dataset.y.mean()


@pytest.mark.parametrize(("cutoffs", "is_significant"), [((0.3, 0.7), True), ((0.5, 0.5), False)])
def test_map_permutation_test_detects_population_specific_cutoff(cutoffs, is_significant):
    dataset = Dataset.from_cohort(simulate(160, 6), CompareSettings())
    X = np.random.default_rng(0).random(dataset.X.shape)
    y = (X[:, 0] > np.where(dataset.population == "Group A", *cutoffs)).astype(dataset.y.dtype)
    table = compare_population_maps(replace(dataset, X=X, y=y), [(0, 1), (0, 2)], 19, 0, Runner())
    assert list(table["populations"]) == ["all pairs of populations", "Group A and Group B"]
    assert (table["p_value"][0] <= 0.05) == is_significant


def test_winner_has_the_highest_mean_accuracy(tables):
    performance = tables["performance"]
    winners = performance.query("standing == 'winner'").set_index("population")["balanced_accuracy"]
    assert winners.to_dict() == pytest.approx(
        performance.groupby("population")["balanced_accuracy"].max().to_dict()
    )


def test_merge_ignores_suspected_identities(tables):
    assert tables["merge_mapping"]["merged"].nunique() == 96  # 98 with BVAB1 and BVAB2.


def test_total_spans_both_cohorts_and_populations_only_ravel(tables):
    table = tables["table_1"]
    assert list(table["population"]) == POPULATIONS
    assert (table["women"][0], table["women"][1:].sum()) == (614, 394)


def test_table_1_scores_match_their_source_tables(tables):
    table = tables["table_1"].set_index("population")
    unbiased, leaky = tables["performance"], tables["performance_selected_before_split"]
    for column, grid in ("selected_in_training", unbiased), ("as_published", leaky):
        best = grid.groupby("population")["balanced_accuracy"].max()
        assert list(table[column]) == pytest.approx(list(best[POPULATIONS]))
    nested = tables["estimates"].query("method == 'nested choice'").set_index("population")
    assert list(table["nested"]) == pytest.approx(list(nested.loc[POPULATIONS, "balanced_accuracy"]))
    is_unchanged = np.isclose(unbiased["brier"], leaky["brier"])
    assert is_unchanged[unbiased["selector"] == "none"].all()
    assert not is_unchanged[unbiased["selector"] == "ttest"].any()


def test_every_published_pair_is_mapped_and_validated(tables):
    assert tables["boundaries"].query("population == 'Total'")["fidelity"].count() == 60
    total = tables["best_pairs"].query("population == 'Total'").set_index("choice")
    assert total.loc["the paper's pair", "pair"] == "Gardnerella against Lactobacillus iners"
    assert total["balanced_accuracy"].max() == total.loc["best in hindsight", "balanced_accuracy"]
    assert total.loc["chosen in training", "balanced_accuracy_low"] > 0.5


def test_only_population_claims_are_untestable(reproduction):
    for claim in reproduction.claims:
        is_population_claim = claim.claim.startswith(tuple(POPULATIONS[1:]))
        assert (claim.verdict == "cannot be tested") == is_population_claim
        assert "no race" in claim.reason or not is_population_claim
        assert "nan" not in f"{claim.ours} {claim.spread} {claim.reason}".split()
