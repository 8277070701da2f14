"""Feature alignment across databases and ranks, and imputation of unresolved taxa."""

from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.predict.compute import compute_prediction
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.analyses.train.compute import train_model
from bvkit.cohort.feature_taxa import collapse_to_rank
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.execution.tasks import Runner
from bvkit.inference.align import FeatureMapping
from bvkit.io.load import load_cohort
from bvkit.model.inputs import Inputs
from bvkit.model.steps import Log
from bvkit.training.dataset import Dataset
from tests.model.factories import (
    QUICK_SETTINGS,
    get_trained_model,
    make_cohort,
    make_linear_model,
    predict_calls,
)
from tests.taxonomy.spellings import DATABASES, format_database_lineage, rename_features

CRISPATUS, INERS, GARDNERELLA = "Lactobacillus crispatus", "Lactobacillus iners", "Gardnerella vaginalis"
BIFIDOBACTERIUM = "p__Actinobacteriota;o__Actinomycetales;f__Bifidobacteriaceae;g__Bifidobacterium"
TRAINING_COHORT = make_cohort(
    {CRISPATUS: 990, "Lactobacillus": 10},
    {INERS: 800, GARDNERELLA: 200},
    {GARDNERELLA: 500, "Atopobium vaginae": 300, "BVAB1": 100, "Bifidobacterium breve": 100},
)
SPECIES_MODEL = make_linear_model(TRAINING_COHORT, [-5, 0, 3, 8, 8, 8, -9], 0)


def build_input_matrix(inputs, table):
    mapping = FeatureMapping(inputs, table)
    return mapping.impute_mean(mapping.align_samples(table.to_relative_abundance()))


@pytest.mark.parametrize(
    ("name", "expected_taxon"),
    [
        ("L. crispatus", CRISPATUS),
        (
            "k__Bacteria;p__Firmicutes;c__Bacilli;o__Lactobacillales;f__Lactobacillaceae;g__Lactobacillus;s__iners",
            INERS,
        ),
        (f"{BIFIDOBACTERIUM};s__Bifidobacterium vaginale", GARDNERELLA),
        ("Gardnerella piotii", GARDNERELLA),
        ("Gardnerella", GARDNERELLA),
        ("Fannyhessea_vaginae", "Atopobium vaginae"),
        (
            "D_0__Bacteria;D_1__Actinobacteria;D_2__Coriobacteriia;D_3__Coriobacteriales;D_4__Atopobiaceae;D_5__Atopobium",
            "Atopobium vaginae",
        ),
        ("UBA629 sp005465875", "BVAB1"),
        ("Shuttleworthia", "BVAB1"),
    ],
)
def test_synonym_from_other_database_matches_model_taxon(name, expected_taxon):
    row = build_input_matrix(SPECIES_MODEL.inputs, make_cohort({name: 500}).table)[0]
    assert row.tolist() == [float(taxon == expected_taxon) for taxon in TRAINING_COHORT.table.features]


@pytest.mark.parametrize("database", DATABASES)
@pytest.mark.parametrize("rank", [None, "genus"])
def test_trained_model_calls_are_stable_across_databases(data_dir, database, rank):
    cohort = load_cohort("srinivasan2012", InputOptions())
    model = train_model(
        Dataset.from_cohort(cohort, replace(QUICK_SETTINGS, rank=rank)), QUICK_SETTINGS, Runner()
    )
    renamed_calls = predict_calls(
        rename_features(cohort, lambda name: format_database_lineage(name, database)), model
    )
    assert np.mean(renamed_calls["call"] == predict_calls(cohort, model)["call"]) >= 0.95


def test_numbered_clusters_match_their_aggregated_remainder():
    cohort = make_cohort({"Lachnospiraceae_4": 300, "Lachnospiraceae_8": 600, "Blautia": 100}, {INERS: 900})
    genera = collapse_to_rank(cohort.table, "genus")
    assert build_input_matrix(Inputs.from_table(genera, genera.features), cohort.table) == pytest.approx(
        genera.to_relative_abundance().toarray()
    )


def test_training_table_aligns_to_unchanged_abundances():
    assert np.array_equal(
        build_input_matrix(SPECIES_MODEL.inputs, TRAINING_COHORT.table),
        TRAINING_COHORT.table.to_relative_abundance().toarray(),
    )


def test_feature_matches_lowest_guild_member_and_host_reads_are_excluded():
    inputs = Inputs.from_guilds({"iners": [INERS], "others": ["Lactobacillus"], "family": ["Prevotellaceae"]})
    sample = {
        INERS: 1,
        "Limosilactobacillus reuteri": 2,
        "Alloprevotella": 3,
        "Finegoldia": 4,
        "k__Eukaryota;g__Homo": 90,
    }
    assert build_input_matrix(inputs, make_cohort(sample).table)[0] == pytest.approx([0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    "sample",
    [
        {"Lactobacillus": 1000},
        {"Lactobacillus": 950, INERS: 50},  # Greengenes names L. iners but not L. crispatus.
        {"Lactobacillaceae": 1000},
        {BIFIDOBACTERIUM: 900, "Lactobacillus": 10},
    ],
)
def test_decisive_unresolved_feature_gives_no_call(sample):
    model = replace(SPECIES_MODEL, threshold=0.9)
    (result,) = predict_calls(make_cohort(sample), model).itertuples()
    assert (result.call, result.reason[:10]) == ("no_call", "unresolved")
    assert np.isnan(result.probability) and result.unresolved > 0.9


def test_non_decisive_unresolved_feature_keeps_call():
    calls = predict_calls(make_cohort({"Lactobacillus": 100, "Gardnerella": 900}), SPECIES_MODEL)
    assert calls["call"].tolist() == ["positive"]


def test_rare_marker_in_unresolved_genus_is_not_treated_as_absent():
    training = make_cohort({"Prevotella bivia": 1000}, {"Prevotella bivia": 960, "Prevotella amnii": 40})
    model = make_linear_model(training, [0, 200], -4)
    assert predict_calls(training, model)["call"].tolist() == ["negative", "positive"]
    assert predict_calls(make_cohort({"Prevotella": 1000}), model)["call"].tolist() == ["no_call"]


def test_genus_is_distributed_over_large_otu_cluster():
    otus = [f"OTU{index:02d}" for index in range(12)]
    training = make_cohort(dict.fromkeys(otus, 100), lineages=dict.fromkeys(otus, "g__Gardnerella"))
    presence_model = replace(make_linear_model(training, [1] * 12, 60), steps=(Log(1e-4),))
    assert predict_calls(make_cohort({GARDNERELLA: 1000}), presence_model)["call"].tolist() == ["positive"]


def test_species_model_on_genus_table_withholds_calls_instead_of_flipping_them():
    cohort = simulate(150, 15, seed=1)
    species = predict_calls(cohort, get_trained_model("forest"))["call"]
    genus = predict_calls(
        replace(cohort, table=collapse_to_rank(cohort.table, "genus")), get_trained_model("forest")
    )["call"]
    assert ((species == "positive") & (genus == "negative")).mean() <= 0.02
    assert set(genus) == {"positive", "negative", "no_call"}


def test_decisive_unnamed_reads_give_no_call():
    model = make_linear_model(TRAINING_COHORT, [-1, -1, -1, 30, 30, 30, 0], -1)
    calls = predict_calls(
        make_cohort({CRISPATUS: 600, "Unassigned": 400}, {CRISPATUS: 980, "Unassigned": 20}), model
    )
    assert calls["call"].tolist() == ["no_call", "negative"]
    assert calls["placed"].tolist() == [0.6, 0.98]


def test_unlisted_percentage_is_not_placed():
    calls = predict_calls(make_cohort({CRISPATUS: 100}, {CRISPATUS: 20}, unit="percent"), SPECIES_MODEL)
    assert calls["call"].tolist() == ["negative", "no_call"]
    assert calls["placed"].tolist() == [1, 0.2]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"ASV1": 500, "ASV2": 500}, "`taxonomy`"),
        ({"k__Bacteria;p__Firmicutes": 900, "k__Bacteria;p__Actinobacteria": 100}, "too high a rank"),
    ],
)
def test_unalignable_table_raises(sample, message):
    with pytest.raises(InputError, match=message):
        predict_calls(make_cohort(sample), SPECIES_MODEL)


def test_table_without_bv_taxa_gets_no_calls_and_one_missing_taxon_warns():
    samples = [{CRISPATUS: 900 + index, INERS: index, "Bifidobacteriaceae": 1} for index in range(25)]
    assert predict_calls(make_cohort(*samples), SPECIES_MODEL)["reason"].str.startswith("incomplete").all()
    partial_cohort = make_cohort(*samples, {"Atopobium": 5, "BVAB1": 5, "Bifidobacterium breve": 900})
    assert (
        GARDNERELLA in compute_prediction(partial_cohort, SPECIES_MODEL, PredictSettings(), None).warnings[0]
    )


def test_id_based_model_warns_and_rejects_ids_from_another_run():
    model = make_linear_model(
        make_cohort({"ASV1": 990, "ASV3": 10}, {"ASV1": 100, "ASV2": 900}), [-4, 0, 4], 0
    )
    other_run = make_cohort({"ASV1": 900}, {"ASV3": 900}, {"ASV9": 900})
    with pytest.raises(InputError, match="`same_ids=True`"):
        predict_calls(other_run, model)
    assert predict_calls(make_cohort({"ASV3": 0, "ASV2": 0, "ASV1": 900}), model)["call"].tolist() == [
        "negative"
    ]
    prediction = compute_prediction(other_run, model, PredictSettings(same_ids=True), None)
    assert prediction.calls["call"].tolist() == ["negative", "no_call", "no_call"]
    assert "by ID only" in prediction.warnings[0]
    with pytest.raises(InputError, match="has only feature IDs"):
        predict_calls(make_cohort({CRISPATUS: 900}), model)


def test_reused_id_is_matched_by_taxon():
    lineages = {"ASV1": "g__Lactobacillus;s__crispatus", "ASV2": "g__Gardnerella"}
    model = make_linear_model(make_cohort({"ASV1": 900}, {"ASV2": 900}, lineages=lineages), [-4, 4], 0)
    swapped = dict(zip(lineages, reversed(lineages.values()), strict=True))
    calls = predict_calls(make_cohort({"ASV1": 900}, {"ASV2": 900}, lineages=swapped), model)
    assert calls["call"].tolist() == ["positive", "negative"]
    with pytest.raises(InputError, match="`taxonomy`"):
        predict_calls(make_cohort({"ASV1": 900, "ASV2": 5, "ASV3": 5}), model)
