"""The roles of rows and columns in wide tables."""

import numpy as np
import pandas as pd
import pytest

from bvkit.api.reading import from_frames
from bvkit.core.errors import InputError
from tests.io import tables
from tests.io.tables import IDS, NUGENT, load_table, transpose_rows, write_file
from tests.io.test_layout_property import TAXA

RNG = np.random.default_rng(7)
COUNTS = (RNG.lognormal(5, 2, (len(IDS), len(TAXA))) * (RNG.random((len(IDS), len(TAXA))) < 0.6)).round()
COUNTS[:, 1] += 500
PERCENT = (100 * COUNTS / COUNTS.sum(axis=1, keepdims=True)).round(3)
LEUKOCYTES = [score * 7 if score > 2 else 0 for score in NUGENT]


def build_rows(values=COUNTS, before=None, after=None, **options):
    return tables.build_rows(values, before, after, **{"taxa": TAXA} | options)


def assert_table_equal(cohort, values=COUNTS, ids=IDS, taxa=TAXA):
    tables.assert_table_equal(cohort, values, ids, taxa)


def insert_column(rows, index, name, cells):
    return [[*row[:index], cell, *row[index:]] for row, cell in zip(rows, [name, *cells], strict=True)]


@pytest.mark.parametrize("values", [COUNTS, PERCENT], ids=["counts", "percent"])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("S_ab_score", RNG.uniform(0.2, 1, 16).round(3)),
        ("Ident", RNG.uniform(90, 100, 16).round(1)),
        ("bp", RNG.integers(250, 256, 16)),
        ("GC", RNG.integers(30, 60, 16)),
        ("NCBI", RNG.integers(1000, 2_000_000, 16)),
        ("16S copy number", RNG.integers(2, 8, 16)),
        ("#", np.arange(1, 17)),
        ("best hit (%)", ["", "", *RNG.uniform(97, 100, 14).round(1)]),
        ("n", (COUNTS > 0).sum(axis=0)),
    ],
)
def test_feature_annotation_is_not_a_sample(tmp_path, values, name, cells):
    rows = insert_column(transpose_rows(build_rows(values, id_header="taxon")), 1, name, list(cells))
    cohort = load_table(tmp_path, rows)
    assert_table_equal(cohort, values)
    assert cohort.origin.non_taxon_fields == (name,)


@pytest.mark.parametrize("name", ["Mock", "Posterior fornix 2", "extra", "Max"])
def test_sample_with_irregular_name_is_kept(tmp_path, name):
    values, ids = COUNTS.copy(), [*IDS[:-1], name]
    values[-1] = 1000 if name == "Mock" else values[-1] + 1
    assert_table_equal(load_table(tmp_path, transpose_rows(build_rows(values, ids=ids))), values, ids)


def test_percentages_beside_counts_are_not_samples(tmp_path):
    rows = build_rows(np.vstack([COUNTS, PERCENT]), ids=[*IDS, *(f"{name} (%)" for name in IDS)])
    assert_table_equal(load_table(tmp_path, transpose_rows(rows)))


@pytest.mark.parametrize("taxa_in_rows", [False, True])
@pytest.mark.parametrize(
    "summaries",
    [
        {"": COUNTS.sum(axis=0)},
        {"Total (n=24)": COUNTS.sum(axis=0), "% of total": 100 * COUNTS.sum(axis=0) / COUNTS.sum()},
        {"Summe": COUNTS.sum(axis=0), "Mittelwert": COUNTS.mean(axis=0).round(1)},
        {
            "All samples": COUNTS.sum(axis=0),
            "SD": COUNTS.std(axis=0, ddof=1),
            "Max": COUNTS.max(axis=0),
            "Min": COUNTS.min(axis=0),
        },
    ],
    ids=lambda summaries: ",".join(summaries),
)
def test_summaries_under_the_table_are_not_samples(tmp_path, summaries, taxa_in_rows):
    rows = build_rows(before={"nugent": NUGENT})
    rows += [[name, "", *cells.tolist()] for name, cells in summaries.items()]
    assert_table_equal(load_table(tmp_path, transpose_rows(rows) if taxa_in_rows else rows, label="nugent"))


def test_subtotals_are_not_samples(tmp_path):
    rows = build_rows()
    first, second = (part.sum(axis=0).tolist() for part in (COUNTS[:10], COUNTS[10:]))
    assert_table_equal(load_table(tmp_path, [*rows[:11], ["BV", *first], *rows[11:], ["Rest", *second]]))


@pytest.mark.parametrize("index", [2, 9, 18])
@pytest.mark.parametrize(
    "name", ["Leukocytes", "Phagocytes", "Inflammation", "Dysuria", "MMP8", "Lymphocytes"]
)
def test_clinical_count_is_not_a_predictor(tmp_path, name, index):
    rows = insert_column(build_rows(before={"nugent": NUGENT}), index, name, LEUKOCYTES)
    for layout in (rows, transpose_rows(rows)):
        cohort = load_table(tmp_path, layout, label="nugent")
        assert_table_equal(cohort)
        assert name in cohort.metadata


def test_short_series_of_measurements_is_not_taxa(tmp_path):
    markers = {f"MMP{number}": np.roll(LEUKOCYTES, number).tolist() for number in (1, 8, 9)}
    assert_table_equal(load_table(tmp_path, build_rows(before={"nugent": NUGENT}, after=markers)))


@pytest.mark.parametrize(
    "name",
    ["Peptoniphilug_B", "Gardnerela", "Class Bacteroidia", "Family Veillonellaceae", "Georgenia", "UBA1819"],
)
def test_taxon_like_name_is_a_taxon(tmp_path, name):
    taxa = [*TAXA[:-1], name]
    assert_table_equal(load_table(tmp_path, build_rows(before={"nugent": NUGENT}, taxa=taxa)), taxa=taxa)


def test_unknown_name_in_alphabetical_order_is_a_taxon(tmp_path):
    taxa = sorted([*TAXA[:-1], "JABC"], key=str.lower)
    assert_table_equal(load_table(tmp_path, build_rows(before={"nugent": NUGENT}, taxa=taxa)), taxa=taxa)


@pytest.mark.parametrize(
    "values", [PERCENT, PERCENT / 100, 0.8 * PERCENT], ids=["percent", "proportion", "filtered"]
)
@pytest.mark.parametrize("name", ["Gardnerella", "Gardnerella qPCR (copies/swab)", "Prevotella_abs"])
def test_copies_beside_relative_abundances_are_metadata(tmp_path, values, name):
    copies = RNG.lognormal(12, 2, len(IDS)).round().tolist()
    cohort = load_table(tmp_path, insert_column(build_rows(values), 5, name, copies))
    assert_table_equal(cohort, values)
    assert name in cohort.metadata


@pytest.mark.parametrize("names", [["Gardnerella"], ["Gardnerella", "Atopobium", "Sneathia"]])
def test_small_values_that_break_percentages_are_metadata(tmp_path, names):
    logarithms = {name: RNG.uniform(2, 9, len(IDS)).round(2).tolist() for name in names}
    assert_table_equal(load_table(tmp_path, build_rows(PERCENT, logarithms)), PERCENT)
    assert len(load_table(tmp_path, build_rows(PERCENT, logarithms), taxon=names).table.features) > len(TAXA)


def test_column_that_breaks_read_totals_is_metadata(tmp_path):
    extra = {"Atopobium": RNG.integers(500, 9000, len(IDS)).tolist()}
    assert_table_equal(
        load_table(tmp_path, build_rows(COUNTS, {"reads": COUNTS.sum(axis=1).tolist()}, extra))
    )
    rarefied = RNG.multinomial(1000, COUNTS / COUNTS.sum(axis=1, keepdims=True))
    assert_table_equal(load_table(tmp_path, build_rows(rarefied, extra)), rarefied)


def test_mistyped_percentage_does_not_remove_its_taxon(tmp_path):
    values = PERCENT.copy()
    values[[3, 8, 9], 4] = 9664
    assert load_table(tmp_path, build_rows(values)).table.features == tuple(TAXA)


@pytest.mark.parametrize("name", ["Gardnerella qPCR", "Lactobacillus (%)", "Prevotella log10 copies/mL"])
def test_column_in_another_unit_than_counts_is_metadata(tmp_path, name):
    assert_table_equal(load_table(tmp_path, build_rows(after={name: COUNTS[::-1, 0].tolist()})))


@pytest.mark.parametrize("taxa_in_rows", [False, True])
def test_nameless_feature_keeps_its_reads(tmp_path, taxa_in_rows):
    rows = build_rows(taxa=[*TAXA[:-1], ""], id_header="")
    cohort = load_table(tmp_path, transpose_rows(rows) if taxa_in_rows else rows)
    assert_table_equal(cohort, taxa=[*TAXA[:-1], "Unnamed feature"])


def test_empty_padding_is_ignored(tmp_path):
    rows = [[*row[:4], "", *row[4:], *[""] * 40] for row in build_rows()]
    for layout in (rows, transpose_rows(rows)):
        assert_table_equal(load_table(tmp_path, layout))


def test_features_with_equal_counts_and_different_ids_are_kept(tmp_path):
    sequence = "ACGT" * 20
    text = f"hit,Taxonomy,Sequence,a,b\nH1,g__Sneathia,{sequence},90,70\nH2,g__Sneathia,{sequence},90,70\n"
    assert_table_equal(load_table(tmp_path, text), [[90, 90], [70, 70]], ["a", "b"], ["H1", "H2"])
    cohort = load_table(tmp_path, "taxon,a,b\nSneathia,12,0\nSneathia,12,0\nPrevotella,700,900\n")
    assert cohort.table.totals.tolist() == [724, 900]


def test_commented_row_under_the_header_is_metadata(tmp_path):
    rows = transpose_rows(build_rows(before={"#CLASS": ["BV", "healthy"] * 12}, id_header="#NAME"))
    cohort = load_table(tmp_path, rows, label="class")
    assert_table_equal(cohort)
    assert cohort.labels.y.tolist() == [1, 0] * 12


def test_header_that_is_data_is_not_read_as_names(tmp_path):
    for rows in (build_rows()[1:], transpose_rows(build_rows())[1:]):
        with pytest.raises(InputError, match="which is a row of data"):
            load_table(tmp_path, rows)
    profile = [row[:2] for row in transpose_rows(build_rows())[1:]]
    assert_table_equal(load_table(tmp_path, profile), COUNTS[:1], ["table"])


def test_stacked_tables_are_not_pooled(tmp_path):
    first, second = (build_rows(COUNTS[rows], ids=IDS[rows]) for rows in (slice(12), slice(12, 24)))
    assert_table_equal(load_table(tmp_path, first + second))
    reordered = [[row[0], *row[:0:-1]] for row in second]
    for rows in (first + reordered, transpose_rows(first) + transpose_rows(second)):
        with pytest.raises(InputError, match="second header"):
            load_table(tmp_path, rows)
    by_week = insert_column(
        transpose_rows(first) + transpose_rows(second)[1:], 1, "week", [0] * 16 + [1] * 16
    )
    with pytest.raises(InputError, match="would pool samples"):
        load_table(tmp_path, by_week)


def test_any_id_column_of_the_taxonomy_determines_orientation(tmp_path):
    features = [f"t{number}" for number in range(len(TAXA))]
    rows = [
        ["", "genus", "key"],
        *zip(range(1, 17), (name.split()[0] for name in TAXA), features, strict=True),
    ]
    taxonomy = write_file(tmp_path, rows, "taxonomy.csv")
    table = build_rows(taxa=features, id_header="x")
    for layout in (table, transpose_rows(table)):
        assert_table_equal(load_table(tmp_path, layout, taxonomy=taxonomy), taxa=features)


def test_id_column_is_preferred_to_the_row_numbers_of_a_subset():
    frame = pd.DataFrame(COUNTS, index=range(3, 75, 3), columns=TAXA)
    frame.insert(0, "barcode", IDS)
    assert_table_equal(from_frames(frame))
    assert_table_equal(from_frames(frame, pd.DataFrame({"y": NUGENT}, IDS), label="y"))
    by_index = from_frames(frame, pd.DataFrame({"y": NUGENT}, frame.index), label="y")
    assert by_index.labels.score.tolist() == NUGENT


def test_maxima_are_not_a_sample_if_one_sample_has_most_of_them(tmp_path):
    values = COUNTS.copy()
    values[0, 1] = 100 * COUNTS.sum()
    rows = [*build_rows(values), ["mx", *values.max(axis=0).tolist()]]
    assert_table_equal(load_table(tmp_path, rows), values)


def test_ct_values_are_reported_before_an_unknown_header(tmp_path):
    cycles = (40 - 1.5 * np.log1p(COUNTS)).round(2)
    rows = insert_column(build_rows(cycles), 6, "delta/epsilon subdivisions", cycles[::-1, 0].tolist())
    with pytest.raises(InputError, match="appears to contain Ct values"):
        load_table(tmp_path, rows)
