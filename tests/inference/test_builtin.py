"""The built-in model."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

from bvkit.analyses.predict.compute import compute_prediction
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.feature_taxa import collapse_to_rank
from bvkit.core.settings.input import InputOptions
from bvkit.inference.named_models import load_model
from bvkit.io.load import load_cohort
from scripts.builtin.guilds import GROUPS, LACTOBACILLI, build_guild_inputs, build_guild_steps
from scripts.builtin.targets import build_target_table
from tests.cohort.factories import make_cohort
from tests.taxonomy.spellings import DATABASES, format_database_lineage, rename_features

TARGET_TABLES = ("by_cohort", "category_recall", "background", "prevalence")
TRANSFORMATIONS = {
    **{
        database: partial(rename_features, rename=partial(format_database_lineage, database=database))
        for database in DATABASES
    },
    "genus": lambda cohort: replace(cohort, table=collapse_to_rank(cohort.table, "genus")),
    "first word": partial(rename_features, rename=lambda name: name.split()[0]),
}


def predict_builtin_calls(cohort):
    return compute_prediction(cohort, load_model(), PredictSettings(), None).calls


@cache
def load_cohort_with_calls(name):
    cohort = load_cohort(name, InputOptions())
    return cohort, predict_builtin_calls(cohort)["call"]


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize("name", ["ravel2011", "srinivasan2012", "ravel2013_daily"])
def test_calls_are_stable_under_feature_renaming(data_dir, name, transformation):
    cohort, original_calls = load_cohort_with_calls(name)
    assert (
        predict_builtin_calls(TRANSFORMATIONS[transformation](cohort))["call"] == original_calls
    ).mean() >= 0.95


@pytest.mark.parametrize("name", ["gajer2012", "holm2023", "usyk2022_molbv"])
def test_calls_are_stable_under_genus_aggregation(data_dir, name):
    cohort, original_calls = load_cohort_with_calls(name)
    assert (predict_builtin_calls(TRANSFORMATIONS["genus"](cohort))["call"] == original_calls).mean() >= 0.95


def test_gtdb_genera_preserve_calls_of_samples_without_bifidobacteria(data_dir):
    """GTDB's Bifidobacterium includes Gardnerella, so calls of samples with bifidobacteria may change."""
    cohort, original_calls = load_cohort_with_calls("ravel2013_daily")
    bifidobacteria = cohort.table.to_relative_abundance() @ np.char.startswith(
        cohort.table.features, "Bifidobacterium"
    )
    renamed_calls = predict_builtin_calls(
        rename_features(cohort, lambda name: format_database_lineage(name, "gtdb").partition(";s__")[0])
    )["call"]
    assert (renamed_calls == original_calls)[bifidobacteria < 0.01].mean() >= 0.95


def test_typical_communities_get_expected_calls_drivers_and_nugent_estimates():
    columns = {
        "L. crispatus": [990, 0, 0, 0],
        "L. iners": [10, 980, 50, 0],
        "Gardnerella vaginalis": [0, 20, 300, 0],
        "Prevotella amnii": [0, 0, 250, 0],
        "BVAB1": [0, 0, 400, 0],
        "Streptococcus agalactiae": [0, 0, 0, 1000],
    }
    calls = predict_builtin_calls(make_cohort("typical", columns))
    assert calls["call"].tolist() == ["negative", "negative", "positive", "negative"]
    assert calls["nugent_estimate"][0] < 2 < 7 < calls["nugent_estimate"][2]
    assert calls["drivers"][0].startswith("Lactobacillus crispatus 99%")
    assert "Lachnocurva vaginae 40%" in calls["drivers"][2]


def test_card_metrics_exceed_every_baseline():
    card = load_model().card
    means = {row["model"]: row for row in card["by_cohort"] if row["cohort"] == "Mean"}
    builtin_row = means.pop("builtin")
    for metric in ("balanced_accuracy", "auc"):
        assert builtin_row[metric] > max(row[metric] for row in means.values()) + 0.015
    assert builtin_row["no_calls"] < 0.03
    assert all(card[key] for key in ("by_population", "by_nugent_band", "calibration", "limits", "credit"))


def test_card_metrics_meet_the_required_targets():
    card = load_model().card
    tables = {name: pd.DataFrame(rows) for name, rows in card.items() if name in TARGET_TABLES}
    assert "missed" not in set(build_target_table(tables)["status"])
    us_rows = tables["by_cohort"].query("model == 'builtin' and cohort not in ('hummelen2010', 'Mean')")
    assert us_rows["auc"].mean() >= 0.94


def test_card_describes_every_training_cohort():
    card = load_model().card
    assert list(card["cohort_details"]) == card["cohorts"]
    assert card["cohort_details"]["hummelen2010"]["country"] == "Tanzania"


def test_shipped_model_matches_current_guild_definitions():
    model = load_model()
    assert model.inputs.taxa == build_guild_inputs().taxa
    np.testing.assert_allclose(model.steps[0].weights, build_guild_steps()[0].weights)


def test_guild_covered_by_its_family_is_not_reported_missing(data_dir):
    cohort = rename_features(
        load_cohort_with_calls("srinivasan2012")[0],
        lambda name: "Lachnospiraceae" if name == "BVAB1" else name,
    )
    assert not any(
        "BVAB1" in text for text in compute_prediction(cohort, load_model(), PredictSettings(), None).warnings
    )


def test_probability_is_monotonic_in_every_guild():
    model, abundances = load_model(), np.random.default_rng(0).dirichlet(np.full(len(GROUPS), 0.1), 300)
    protective = (*LACTOBACILLI, "Bifidobacterium", "Streptococcus or other aerobes")
    for group, increment in zip(GROUPS, np.eye(len(GROUPS)), strict=True):
        change = model.predict_probability(abundances + 0.02 * increment) - model.predict_probability(
            abundances
        )
        assert ((-change if group in protective else change) > 0).all(), group


def test_multigenera_reads_are_excluded_from_total():
    named = {"L. iners": [600, 50], "Gardnerella vaginalis": [400, 500], "BVAB1": [0, 450]}
    without_shared, with_shared = (
        predict_builtin_calls(make_cohort("virgo", named | extra_columns))
        for extra_columns in ({}, {"MultiGenera": [400, 400]})
    )
    assert with_shared["call"].tolist() == ["negative", "positive"]
    assert with_shared["probability"].tolist() == pytest.approx(without_shared["probability"].tolist())


@pytest.mark.parametrize("order", ["Enterobacterales", "k__Bacteria;o__Enterobacteriales;f__;g__"])
def test_order_level_enterobacteria_match_aerobe_guild(order):
    coarse, fine = (
        predict_builtin_calls(make_cohort("c", {"L. iners": [400], name: [600]}))
        for name in (order, "Escherichia")
    )
    assert coarse["probability"][0] == fine["probability"][0]


def test_trace_taxon_affects_probability_but_is_not_a_driver():
    calls = predict_builtin_calls(make_cohort("c", {"L. iners": [9990, 9990], "Corynebacterium": [0, 10]}))
    assert calls["probability"][1] < calls["probability"][0]
    assert calls["drivers"][1] == "Lactobacillus iners 100%"
