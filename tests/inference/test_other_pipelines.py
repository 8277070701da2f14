"""The built-in model on tables from other pipelines, reference databases and supplementary files."""

import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.analyses.predict.compute import compute_prediction
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.feature_taxa import compute_lactobacillus_abundance
from bvkit.core.errors import InputError
from bvkit.inference.named_models import load_model, resolve_model_path
from bvkit.taxonomy.taxon import parse_taxon
from tests.model.factories import make_cohort, make_linear_model, predict_calls

BUILTIN_MODEL = load_model()
BV = {"Lactobacillus iners": 100, "Gardnerella vaginalis": 400, "Sneathia": 200, "Prevotella": 300}
HEALTHY = {"Lactobacillus iners": 990, "Gardnerella vaginalis": 10}


def predict_probabilities(*samples, **options):
    return predict_calls(make_cohort(*samples, **options), BUILTIN_MODEL)["probability"].tolist()


@pytest.mark.parametrize(
    ("name", "lineage"),
    [
        ("UNCLASSIFIED", ""),
        ("Unassigned;__;__;__;__;__", ""),
        ("ASV7", "Unassigned"),
        ("Otu007", "unknown(100);unknown_unclassified(100);"),
        ("ASV7", "Bacteria;Proteobacteria;Alphaproteobacteria;Rickettsiales;Mitochondria"),
        ("k__Bacteria;p__Cyanobacteria;c__Chloroplast;o__Streptophyta", ""),
        ("Toxoplasma gondii", ""),
    ],
)
def test_non_bacterial_reads_are_excluded_from_total(name, lineage):
    diluted = predict_probabilities(BV | {name: 9000}, HEALTHY | {name: 9000}, lineages={name: lineage})
    assert diluted == pytest.approx(predict_probabilities(BV, HEALTHY))
    assert compute_lactobacillus_abundance(
        make_cohort(HEALTHY | {name: 9000}, lineages={name: lineage}).table
    ) == [0.99]


def test_unclassified_row_in_genus_table_counts_as_bacterial():
    assert predict_calls(make_cohort(HEALTHY | {"Unclassified": 9000}), BUILTIN_MODEL)["call"][0] == "no_call"


def test_metaphlan_unclassified_estimate_does_not_change_abundances(tmp_path):
    genus = "k__Bacteria|g__Lactobacillus"
    rows = {"UNCLASSIFIED": [80, 0], "k__Bacteria": [20, 100], genus: [20, 100]}
    rows |= {f"{genus}|s__Lactobacillus_iners": [15, 75], f"{genus}|s__Lactobacillus_gasseri": [5, 25]}
    pd.DataFrame(rows, index=["a", "b"]).T.to_csv(tmp_path / "t.tsv", sep="\t", index_label="clade_name")
    table = bvkit.read(tmp_path / "t.tsv").table
    assert (table.unit, table.values.toarray().tolist()) == ("percent", [[75, 25]] * 2)


@pytest.mark.parametrize(
    "name",
    [
        "d__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridia;f__Hungateiclostridiaceae;g__uncultured",
        "Bacteria;Firmicutes;Clostridia;Peptostreptococcales-Tissierellales;Family XI",
        "d__Bacteria;p__Bacillota_C;c__Negativicutes;o__Veillonellales;f__Megasphaeraceae",
        "k__Bacteria|p__Firmicutes|c__CFGB1|o__OFGB1|f__FGB1|g__GGB2|s__GGB2_SGB3",
    ],
)
def test_ancestor_of_vaginal_taxa_passes_habitat_check(name):
    sample = {"Lactobacillus iners": 50, "Megasphaera": 350, "Prevotella": 350, name: 250}
    assert predict_calls(make_cohort(sample), BUILTIN_MODEL)["call"][0] == "positive"


def test_genus_level_vaginal_sample_with_gut_taxa_is_not_classified_as_rodent_gut():
    vaginal_sample = {"Lactobacillus": 850, "Bacteroides": 130, "Finegoldia": 20}
    mouse_gut_sample = {"Lactobacillus": 870, "Bacteroides": 130}
    assert predict_calls(make_cohort(vaginal_sample, mouse_gut_sample), BUILTIN_MODEL)["call"].tolist() == [
        "negative",
        "no_call",
    ]


@pytest.mark.parametrize("gtdb_name", ["UBA629", "28L", "Peptoniphilus_A"])
def test_bifidobacterium_among_bare_gtdb_genera_matches_gardnerella(gtdb_name):
    background = {"Lactobacillus": 200, "Prevotella": 200, gtdb_name: 20}
    expected = predict_probabilities(background | {"Gardnerella": 600})
    assert predict_probabilities(background | {"Bifidobacterium": 600}) == expected
    assert predict_probabilities(background | {"Bifidobacterium": 600, "Gardnerella": 0}) < expected


def test_only_unnamed_gtdb_bifidobacteria_match_gardnerella():
    names = ("Bifidobacterium sp946891915", "Gardnerella vaginalis", "Bifidobacterium breve")
    unnamed, gardnerella, breve = predict_probabilities(
        *({"Lactobacillus iners": 300, name: 700} for name in names)
    )
    assert unnamed == gardnerella > breve


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Other Lactobacillus", "Lactobacillus"),
        ("12_Lactobacillus_iners", "Lactobacillus iners"),
        ("X12.L.iners", "Lactobacillus iners"),
        ("0123456789abcdef0123456789abcdef_Sneathia", "Sneathia"),
        ("RA_Prevotella_bivia", "Prevotella bivia"),
        ("Bacteria/Fusobacteria/Fusobacteriia/Fusobacteriales/Leptotrichiaceae/Sneathia", "Sneathia"),
        ("Bacteria, Firmicutes, Negativicutes, Selenomonadales, Veillonellaceae, Dialister", "Dialister"),
        ("Firmicutes_Clostridia_Lachnospirales_Lachnospiraceae_Shuttleworthia_NA", "Shuttleworthia"),
        ("Bacteria;Cyanobacteria/Chloroplast", "Cyanobacteriota"),
        ("1-68", "1-68"),
    ],
)
def test_concatenated_feature_names_are_parsed(text, name):
    assert parse_taxon(text).name == name


def test_heavily_filtered_table_gets_no_calls_or_warns():
    calls = predict_calls(make_cohort(*[HEALTHY] * 19, {"Lactobacillus crispatus": 5000}), BUILTIN_MODEL)
    assert calls["reason"].str.startswith("incomplete").all()
    without_zeros = make_cohort(*[BV | {"Megasphaera": 5, "BVAB1": 5}] * 20)
    assert (
        "Fannyhessea" in compute_prediction(without_zeros, BUILTIN_MODEL, PredictSettings(), None).warnings[0]
    )


def test_small_table_with_lineages_is_not_detected_as_assay():
    sample = {"f__Lactobacillaceae;g__Lactobacillus": 30, "f__Bifidobacteriaceae;g__Gardnerella": 10}
    panel = make_linear_model(make_cohort(sample), [-4, 4], 0, basis="targets")
    assert predict_calls(make_cohort(sample), panel)["reason"][0].startswith("shallow")


def to_proportions(counts):
    return counts.div(counts.sum(axis=1), axis=0)


@pytest.mark.parametrize(
    ("transform", "name"),
    [
        (lambda counts: np.log10(counts + 1).round(2), "logarithms"),
        (lambda counts: np.log2(counts + 1), "logarithms"),
        (lambda counts: np.log10(counts * 12345.6 + 1), "logarithms"),
        (lambda counts: np.log1p(100 * to_proportions(counts)), "logarithms"),
        (lambda counts: np.sqrt(to_proportions(counts)), "square roots"),
        (lambda counts: np.arcsin(np.sqrt(to_proportions(counts))), "square roots"),
    ],
)
def test_transformed_abundances_raise(transform, name):
    table = bvkit.simulate(40, 15).table
    counts = pd.DataFrame(table.values.toarray(), index=table.sample_ids, columns=table.features)
    with pytest.raises(InputError, match=name):
        bvkit.from_frames(transform(counts))
    for untransformed in (
        counts / 7,
        to_proportions(counts).round(2),
        to_proportions(counts).iloc[:, 3:] / 300,
    ):
        assert bvkit.from_frames(untransformed, keep_empty=True).table.values.shape == untransformed.shape


def test_binary_test_result_with_taxon_name_is_not_an_abundance():
    frame = to_proportions(pd.DataFrame([BV, HEALTHY, {"Lactobacillus crispatus": 1}] * 2).fillna(0))
    frame = frame.set_axis(list("abcdef")).assign(**{"Mycoplasma genitalium": [1, 0, 0, 0, 1, 0]})
    assert bvkit.from_frames(frame.iloc[[0, 1, 3, 4]]).table.totals == pytest.approx([1] * 4)
    assert bvkit.from_frames(frame).table.totals == pytest.approx([1] * 6)
    assert bvkit.from_frames(frame, taxon="Mycoplasma genitalium").table.totals[0] == pytest.approx(2)


def test_home_directory_is_expanded_and_bvkit_output_is_skipped(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "a.csv").write_text("taxon,a\nLactobacillus iners,900\nGardnerella,10\n")
    bvkit.predict(bvkit.read("~")).calls.to_csv(tmp_path / "calls.csv", index=False)
    (tmp_path / "copy.bvm").write_bytes(resolve_model_path(None).read_bytes())
    assert bvkit.read("~").table.sample_ids == ("a",)
    assert load_model("~/copy.bvm").name == BUILTIN_MODEL.name


BORDERLINE = {"Lactobacillus iners": 500, "Gardnerella vaginalis": 400}
CLOSTRIDIA = "d__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;"


@pytest.mark.parametrize(
    ("name", "equivalent_name"),
    [
        ("BV-associated bacterium 1", "BVAB1"),
        ("Bacterial_vaginosis_associated_bacteria_2", "BVAB2"),
        ("AY959069_s", "BVAB1"),
        (CLOSTRIDIA + "f__Lachnospiraceae;g__Lachnospiracea_incertae_sedis", "BVAB1"),
        (CLOSTRIDIA + "f__Lachnospiraceae;g__Lachnospiraceae_noname", "BVAB1"),
        (CLOSTRIDIA + "f__Lachnospiraceae;g__GGB2;s__GGB2_SGB3", "BVAB1"),
        (CLOSTRIDIA + "f__Lachnospiraceae;g__AB123_g", "BVAB1"),
        (CLOSTRIDIA + "f__Lachnospiraceae;g__Lachnospiraceae_NK4A136_group", "Blautia"),
        (CLOSTRIDIA + "f__Oscillospiraceae;g__UCG-002", "Blautia"),
        (CLOSTRIDIA + "f__Christensenellaceae", "Blautia"),
        ("Ruminococcaceae_UCG-014", "Blautia"),
        ("Clostridium perfringens", "Blautia"),
        ("Clostridium sensu stricto", "Blautia"),
        ("Hallella colorans", "Prevotella colorans"),
        ("Coriobacteriaceae_OTU27", "Eggerthella"),
    ],
)
def test_name_matches_expected_guild(name, equivalent_name):
    actual, expected, other = predict_probabilities(
        *(BORDERLINE | {n: 50} for n in (name, equivalent_name, "Streptococcus"))
    )
    assert actual == expected != other


def test_name_of_two_species_scores_between_them():
    names = ("Lactobacillus crispatus", "Lactobacillus iners/crispatus", "Lactobacillus iners")
    low, actual, high = (predict_probabilities({"Gardnerella": 400, name: 50})[0] for name in names)
    assert low < actual < high


def test_bv_associated_bacteria_are_taxa_and_excluded_rows_are_reported(tmp_path):
    rows = ["BV-associated bacterium 1,600,9", "Gardnerella,100,0", "BV score,8,1", "Lactobacillus,200,900"]
    rows.insert(1, "BV bacterium X,70,0")
    (path := tmp_path / "t.csv").write_text("\n".join(["taxon,a,b", *rows]))
    cohort = bvkit.read(path)
    assert cohort.table.totals.tolist() == [970, 909]
    assert any("metadata by name: 'BV score'" in note for note in cohort.notes)


@pytest.mark.parametrize(
    ("name", "other"), [("Bifidobacterium", "UBA1819"), ("o__Bifidobacteriales;g__Bifidobacterium", "UBA629")]
)
def test_silva_bifidobacterium_is_not_treated_as_gtdb(name, other):
    actual, breve = (
        predict_probabilities({n: 900, "Prevotella": 99, other: 1}) for n in (name, "Bifidobacterium breve")
    )
    assert actual == breve


def test_sample_that_resembles_no_centroid_is_cst_iv(data_dir):
    haemophilus = {"Haemophilus": 950, "Lactobacillus iners": 50}
    helveticus = {"Lactobacillus helveticus": 950, "Lactobacillus iners": 50}
    assert bvkit.predict(make_cohort(haemophilus, helveticus)).calls["cst"].tolist() == ["IV", "I"]
