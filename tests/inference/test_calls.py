from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bvkit.cohort.feature_taxa import collapse_to_rank
from bvkit.cohort.simulate import simulate
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.inference import model_alignment
from bvkit.inference.named_models import load_model
from bvkit.io.datasets import get_public_cohorts
from bvkit.io.load import load_cohort
from bvkit.model.file import read_model
from bvkit.model.preprocess import Preprocess
from tests.model.factories import (
    extract_sample,
    get_trained_model,
    make_cohort,
    make_linear_model,
    predict_calls,
)
from tests.model.write_format_files import FORMATS_DIRECTORY

CRISPATUS, GARDNERELLA = "Lactobacillus crispatus", "Gardnerella vaginalis"
TRAINING_COHORT = make_cohort(
    {CRISPATUS: 900, GARDNERELLA: 50, "Prevotella": 50}, {GARDNERELLA: 500, "Prevotella": 500}
)
PANEL_MODEL = make_linear_model(TRAINING_COHORT, [-4, 4], 0, columns=[0, 1], basis="targets")
GUILD_MODEL = read_model(FORMATS_DIRECTORY / "v1" / "guilds.bvm")


@pytest.mark.parametrize("rank", ["species", "genus"])
@pytest.mark.parametrize(
    "get_model",
    [lambda: get_trained_model("forest"), lambda: get_trained_model("svm"), lambda: GUILD_MODEL, load_model],
)
def test_sample_result_is_independent_of_batch(get_model, rank, monkeypatch):
    cohort, model = simulate(12, 30, seed=2), get_model()
    cohort = replace(cohort, table=collapse_to_rank(cohort.table, rank))
    batch_calls = predict_calls(cohort, model)
    individual_calls = pd.concat(
        [predict_calls(extract_sample(cohort, row), model) for row in range(12)], ignore_index=True
    )
    # A warning about missing features depends on the feature list, which `extract_sample` changes.
    individual_calls["warning"] = [
        predict_calls(cohort.take(np.array([row])), model)["warning"][0] for row in range(12)
    ]
    pd.testing.assert_frame_equal(individual_calls, batch_calls, rtol=0, atol=1e-11)
    monkeypatch.setattr(model_alignment, "_MAX_BATCH_ELEMENTS", 500)
    pd.testing.assert_frame_equal(predict_calls(cohort, model), batch_calls, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        ({CRISPATUS: 0}, "empty"),
        ({CRISPATUS: 99}, "shallow: 99 reads, where 100 are needed"),
        ({CRISPATUS: 20, "k__Eukaryota;g__Homo": 9000}, "shallow: 20 reads"),
        ({"Bacteroides": 500, "Faecalibacterium": 200, "Prevotella": 300}, "not vaginal: 70%"),
        ({"Prevotella copri": 900, "Prevotella": 100}, "not vaginal"),
        ({"Lactobacillus": 800, "Muribaculum": 100, "Alistipes": 100}, "not vaginal"),
        ({CRISPATUS: 300, "OTU_7": 700}, "unrecognised: the model could place only 30%"),
    ],
)
def test_unusable_sample_gets_reason_and_no_estimates(sample, reason):
    unusable, usable = predict_calls(make_cohort(sample, {CRISPATUS: 100}), GUILD_MODEL).itertuples()
    assert unusable.call == "no_call" and unusable.reason.startswith(reason)
    assert np.isnan([unusable.probability, unusable.nugent_estimate]).all() and unusable.drivers == ""
    assert (usable.call, usable.reason) == ("negative", "")


def test_depth_and_habitat_checks_are_configurable():
    cohort = make_cohort({CRISPATUS: 50}, {"Bacteroides": 500, GARDNERELLA: 400})
    assert predict_calls(cohort, GUILD_MODEL, min_reads=10, check_habitat=False)["call"].tolist() == [
        "negative",
        "positive",
    ]


@pytest.mark.parametrize(
    "taxon", ["Streptococcus agalactiae", "Bifidobacterium breve", "Escherichia coli", "Prevotella"]
)
def test_vaginal_sample_without_lactobacillus_passes_habitat_check(taxon):
    assert predict_calls(make_cohort({taxon: 970, "Bacteroides": 30}), load_model())["reason"].tolist() == [
        ""
    ]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("metaphlan4/ERR7569997.txt", {}),
        ("biom_json/Aggregated_humanization2.biom", {}),
        ("bracken/example_bracken_merged_G.txt", {}),
        ("dada2_asv_ids/table.csv", {"taxonomy": "dada2_asv_ids/taxonomy.csv"}),
        ("qiime2_level_csv/level-6.csv", {}),
    ],
)
def test_gut_table_gets_no_calls(formats_dir, table, options):
    options = InputOptions(**{name: formats_dir / path for name, path in options.items()})
    cohort = load_cohort(formats_dir / table, options, keep_empty=True)
    if "body-site" in cohort.metadata:
        cohort = cohort.take(np.flatnonzero(cohort.metadata["body-site"] == "gut"))
    for model in (load_model(), get_trained_model()):
        assert set(predict_calls(cohort, model)["call"]) == {"no_call"}


def test_no_call_rate_on_public_cohorts_is_low(data_dir):
    cohorts = (load_cohort(name, InputOptions(), keep_empty=True) for name in get_public_cohorts())
    assert (
        pd.concat([predict_calls(cohort, load_model())["call"] for cohort in cohorts]) == "no_call"
    ).mean() < 0.03


def test_drivers_use_taxon_names_from_the_table():
    cohort = make_cohort(
        {"Gardnerella piotii": 600, "Hoylesella timonensis": 380, CRISPATUS: 20}, {CRISPATUS: 1000}
    )
    positive, negative = predict_calls(cohort, GUILD_MODEL)["drivers"]
    assert positive == "Gardnerella piotii 60%; Hoylesella timonensis 38%; little Lactobacillus (2%)"
    assert negative.startswith("Lactobacillus crispatus 100%; no ")


def test_panel_probability_is_equal_for_reads_and_copies():
    reads = make_cohort(
        {CRISPATUS: 300, GARDNERELLA: 100, "Prevotella": 500, "Sneathia": 50, "Dialister": 50}
    )
    copies = make_cohort(
        {"L. crispatus": 3e7, "G. vaginalis": 1e7, "Total 16S": 9e9},
        {"L. crispatus": 3e3, "G. vaginalis": 1e3},
    )
    expected = 1 / (1 + np.exp(2))
    assert predict_calls(reads, PANEL_MODEL)["probability"].tolist() == pytest.approx([expected])
    assert predict_calls(copies, PANEL_MODEL)["probability"].tolist() == pytest.approx([expected] * 2)


def test_non_detects_are_zeros_and_unmeasured_target_raises():
    calls = predict_calls(
        make_cohort({CRISPATUS: 0, GARDNERELLA: 5e4}, {CRISPATUS: 0, GARDNERELLA: 0}), PANEL_MODEL
    )
    assert calls["call"].tolist() == ["positive", "no_call"] and "no target" in calls["reason"][1]
    for sample in ({CRISPATUS: 5e4}, {CRISPATUS: 5e4, "Bifidobacteriaceae": 1e4}):
        with pytest.raises(InputError, match="no target 'Gardnerella vaginalis'"):
            predict_calls(make_cohort(sample), PANEL_MODEL)
    assert predict_calls(make_cohort({CRISPATUS: 5e4}), PANEL_MODEL, assay=False)["call"].tolist() == [
        "negative"
    ]


def test_assay_requires_panel_model():
    with pytest.raises(InputError, match="requires a panel model"):
        predict_calls(TRAINING_COHORT, GUILD_MODEL, assay=True)


def test_covariates_are_read_from_metadata_and_decisive_missing_value_gives_no_call():
    covariates = {"ph": np.array([4.0, 5.5]), "smoker=yes": np.array([0.0, 1.0])}
    model = make_linear_model(TRAINING_COHORT, [-4, 9, 0, 4, 0.5], -16, covariates=covariates)
    model = replace(
        model, steps=(Preprocess(np.arange(5), np.arange(5) < 3, np.array([0, 0, 0, 4.2, 0]), "shares"),)
    )
    metadata = {"pH": ["4,0", "5.5", "NA", "4.0"], "smoker": ["no", "Yes", "no", ""]}
    samples = [{CRISPATUS: 1000, GARDNERELLA: 0, "Prevotella": 0}] * 4
    calls = predict_calls(make_cohort(*samples, metadata=metadata), model)
    assert calls["probability"][:2].tolist() == pytest.approx(1 / (1 + np.exp([4, -2.5])))
    assert calls["reason"][2].startswith("missing covariate") and calls["call"][3] == "negative"
    with pytest.raises(InputError, match="requires the covariate 'ph'"):
        predict_calls(make_cohort(*samples), model)
    with pytest.raises(InputError, match="'high'"):
        predict_calls(make_cohort(*samples, metadata=metadata | {"pH": ["4", "4", "4", "high"]}), model)


def test_named_metadata_columns_are_appended_as_text_without_replacing_results():
    metadata = {"woman": ["007", "=1+1"], "call": ["a", ""], "age": ["30", "40"]}
    cohort = make_cohort({CRISPATUS: 500}, {CRISPATUS: 500}, metadata=metadata)
    calls = predict_calls(replace(cohort, named_columns={"subject": "woman", "group": "call"}), GUILD_MODEL)
    assert calls.iloc[:, -2:].to_dict("list") == {"woman": ["007", "=1+1"], "metadata_call": ["a", ""]}
    assert calls["call"].tolist() == ["negative"] * 2 and "age" not in calls


def test_model_warnings_accompany_each_call():
    model = replace(GUILD_MODEL, card={"warnings": ["No better than chance."]})
    calls = predict_calls(make_cohort({CRISPATUS: 500}, {CRISPATUS: 5}), model)
    assert calls["warning"].tolist() == ["No better than chance.", ""]


def test_sorting_the_table_indices_does_not_permute_relative_abundances():
    values = sparse.csr_array(([3.0, 1.0], [1, 0], [0, 2]), shape=(1, 2))
    abundances = AbundanceTable(values, ("S1",), ("a", "b"), "counts").to_relative_abundance()
    values.sort_indices()
    assert abundances.toarray().tolist() == [[0.25, 0.75]]
