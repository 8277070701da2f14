from dataclasses import replace

import numpy as np
import pytest

from bvkit.cohort.merge import merge_cohorts
from bvkit.core.errors import InputError
from tests.cohort.factories import get_columns, make_cohort
from tests.taxonomy.spellings import format_database_lineage

FINE = make_cohort(
    "fine",
    {
        "L. iners": [40, 1],
        "L. crispatus": [50, 0],
        "Gardnerella piotii": [5, 60],
        "Fannyhessea vaginae": [5, 39],
    },
    nugent=[0, 8],
)
COARSE = make_cohort(
    "coarse",
    {"Lactobacillus iners": [7], "Lactobacillus crispatus": [1], "G. vaginalis": [1], "Atopobium": [1]},
)


def get_merged_names(first, second):
    cohorts = [
        make_cohort(name, {taxon: [count] for taxon, count in counts.items()})
        for name, counts in (("a", first), ("b", second))
    ]
    return merge_cohorts(cohorts).mapping["merged"].tolist()


def test_taxa_merge_at_lowest_shared_level():
    merged = merge_cohorts([FINE, COARSE]).cohort
    assert get_columns(merged.table) == {
        "Lactobacillus iners": [40, 1, 7],
        "Gardnerella": [5, 60, 1],
        "Lactobacillus crispatus": [50, 0, 1],
        "Atopobium": [5, 39, 1],
    }
    assert merged.study.tolist() == ["fine", "fine", "coarse"]
    assert merged.labels.y.tolist() == [0, 1, -1]


def test_split_species_merges_into_broad_name_only_if_required():
    split_species = {"L. jensenii": 1, "L. mulieris": 1}
    assert set(get_merged_names(split_species, {"L. jensenii": 1})) == {"Lactobacillus jensenii"}
    assert (
        get_merged_names(split_species, split_species)
        == ["Lactobacillus jensenii", "Lactobacillus mulieris"] * 2
    )


def test_poorly_resolved_species_merges_into_genus():
    greengenes = {"L. iners": 500, "Lactobacillus": 499, "L. crispatus": 1}
    assert get_merged_names(greengenes, {"L. iners": 1, "L. crispatus": 1})[3:] == [
        "Lactobacillus iners",
        "Lactobacillus",
    ]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["Shuttleworthia"], ["BVAB1"], ["Lachnocurva vaginae"] * 2),
        (["Ruminococcaceae_3"], ["BVAB2"], ["Amygdalobacter indicium"] * 2),
        (["Ruminococcaceae_3"], ["Fastidiosipila"], ["Amygdalobacter indicium"] * 2),
        (["Eggerthella"], ["Eggerthella"], ["Eggerthella"] * 2),
        (["Shuttleworthia"], ["Lachnospiraceae"], ["Lachnospiraceae"] * 2),
        (
            ["BVAB1", "Shuttleworthia"],
            ["BVAB1"],
            ["Lachnocurva vaginae", "Lachnospiraceae", "Lachnocurva vaginae"],
        ),
    ],
)
def test_marker_survives_if_every_cohort_resolves_it(first, second, expected):
    assert get_merged_names(dict.fromkeys(first, 1), dict.fromkeys(second, 1)) == expected


def test_gtdb_bifidobacterium_merges_at_family_level():
    merged = get_merged_names(
        {format_database_lineage("Gardnerella", "gtdb"): 1}, {"Gardnerella": 1, "Bifidobacterium": 1}
    )
    assert merged == ["Bifidobacteriaceae"] * 3


def test_equal_feature_ids_are_not_matched_across_cohorts():
    assert get_merged_names({"Sneathia": 9, "ASV1": 1}, {"Sneathia": 9, "ASV1": 1})[1] == "Unassigned"
    with pytest.raises(InputError, match="`taxonomy`"):
        get_merged_names({"ASV1": 1}, {"ASV1": 1})


def test_mixed_units_preserve_totals_and_depths():
    table = merge_cohorts([FINE, replace(COARSE, table=replace(COARSE.table, unit="percent"))]).cohort.table
    assert table.totals.tolist() == [100, 100, 10]
    np.testing.assert_array_equal(table.depth, [100, 100, np.nan])


def test_colliding_sample_and_subject_ids_are_prefixed():
    first = make_cohort(
        "a", {"Sneathia": [1, 2]}, ids=["1", "2"], subject=["w", "w"], population=["Black", ""]
    )
    second = make_cohort("b", {"Sneathia": [3]}, ids=["1"], subject=["w"], population=["black"])
    merged = merge_cohorts([first, second]).cohort
    assert merged.table.sample_ids == tuple(merged.metadata.index) == ("a:1", "a:2", "b:1")
    assert merged.subject.tolist() == ["a:w", "a:w", "b:w"]
    assert merged.population.tolist() == ["Black", "", "Black"]


def test_subject_id_is_shared_within_one_study():
    runs = [make_cohort(name, {"Sneathia": [1]}, subject=["w"], study=["trial"]) for name in "ab"]
    assert merge_cohorts(runs).cohort.subject.tolist() == ["w", "w"]


def test_duplicate_samples_raise():
    with pytest.raises(InputError, match="duplicate samples"):
        merge_cohorts([FINE, FINE])


def test_merging_nugent_and_amsel_labels_raises():
    amsel = replace(COARSE, labels=replace(FINE.labels.take([0]), kind="amsel"))
    with pytest.raises(InputError, match="different diagnoses"):
        merge_cohorts([FINE, amsel])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows.iloc[1:], "no row with cohort 'fine' for 'L. iners'"),
        (lambda rows: rows.drop(columns="merged"), "no column 'merged'"),
        (lambda rows: rows.assign(merged=""), "empty 'merged' cell"),
        (lambda rows: rows.assign(feature="L. iners"), "to both"),
    ],
)
def test_invalid_mapping_raises(edit, message):
    with pytest.raises(InputError, match=message):
        merge_cohorts([FINE, COARSE], edit(merge_cohorts([FINE, COARSE]).mapping))
