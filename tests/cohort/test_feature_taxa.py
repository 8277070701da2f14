import pytest

from bvkit.cohort.feature_taxa import (
    build_display_names,
    build_name_table,
    collapse_to_rank,
    compute_lactobacillus_abundance,
    parse_table_taxa,
)
from bvkit.core.errors import InputError
from tests.cohort.factories import get_columns, make_table
from tests.taxonomy.spellings import format_database_lineage

MIXED_RANK_TABLE = make_table(
    {
        "L. iners": [50, 0],
        "g__Lactobacillus;s__": [20, 0],
        "Lactobacillus vaginalis": [10, 0],
        "Atopobium vaginae": [5, 60],
        "Ruminococcaceae_3": [5, 30],
        "ASV9": [10, 10],
    }
)


def test_display_names_use_current_nomenclature_and_keep_cluster_numbers():
    assert build_display_names(MIXED_RANK_TABLE) == (
        *("Lactobacillus iners", "Lactobacillus", "Limosilactobacillus vaginalis"),
        *("Fannyhessea vaginae", "Ruminococcaceae 3", "ASV9"),
    )


def test_display_names_are_unique():
    ids = ["ASV1", "ASV2", "ACGT" * 30, "ACGT" * 31, "Sneathia", "TTTT" * 30, "TTTT" * 31]
    names = build_display_names(
        make_table(dict.fromkeys(ids, (1,)), lineages=("g__Sneathia",) * 4 + ("",) * 3)
    )
    assert names[:3] == ("Sneathia (ASV1)", "Sneathia (ASV2)", "Sneathia (ACGTACGT...)")
    assert len(set(names)) == len(ids)


def test_name_table_distinguishes_renamed_from_suspected():
    rows = build_name_table(MIXED_RANK_TABLE).set_index("feature")
    assert rows.loc["Atopobium vaginae", ["renamed", "suspected", "genus"]].tolist() == [
        True,
        "",
        "Fannyhessea",
    ]
    assert rows.loc["Ruminococcaceae_3", ["suspected", "genus"]].tolist() == ["Amygdalobacter indicium", ""]
    assert rows.index[~rows["recognised"]].tolist() == ["ASV9"]


def test_collapse_preserves_totals_and_unresolved_reads():
    assert get_columns(collapse_to_rank(MIXED_RANK_TABLE, "genus")) == {
        "Lactobacillus": [70, 0],
        "Limosilactobacillus": [10, 0],
        "Fannyhessea": [5, 60],
        "Oscillospiraceae (unresolved)": [5, 30],
        "Unassigned": [10, 10],
    }
    assert get_columns(collapse_to_rank(MIXED_RANK_TABLE, "species"))["Lactobacillus (unresolved)"] == [20, 0]


def test_collapse_via_genus_equals_direct_collapse_to_family():
    assert get_columns(
        collapse_to_rank(collapse_to_rank(MIXED_RANK_TABLE, "genus"), "family")
    ) == get_columns(collapse_to_rank(MIXED_RANK_TABLE, "family"))


def test_collapse_preserves_suspected_gardnerella_in_gtdb():
    names = [
        format_database_lineage(name, "gtdb")
        for name in ("Gardnerella", "Gardnerella vaginalis", "Bifidobacterium breve")
    ]
    genera = collapse_to_rank(make_table(dict.fromkeys(names, (1,))), "genus")
    assert [(taxon.name, taxon.suspected) for taxon in parse_table_taxa(genera)] == [
        ("Bifidobacterium", "Gardnerella"),
        ("Gardnerella", ""),
        ("Bifidobacterium", ""),
    ]


def test_collapse_without_taxonomy_raises():
    with pytest.raises(InputError, match="`taxonomy`"):
        collapse_to_rank(make_table({"ASV1": [1], "ASV2": [2]}), "genus")


def test_lactobacillus_abundance_includes_split_genera():
    assert compute_lactobacillus_abundance(MIXED_RANK_TABLE) == pytest.approx([0.8, 0])
